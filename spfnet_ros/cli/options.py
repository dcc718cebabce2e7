"""Command options made from the settings."""

import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

from spfnet_ros.settings import Settings, as_text, help_text

DATA_HELP = "A folder with rgb/ and depth/, an RGB-D-D or TOFDSR folder, or NYU's labelled .mat."

Command = Callable[..., None]


def with_settings(*names: str) -> Callable[[Command], Command]:
    """Give a command an option for each named setting. Those that were typed arrive in `given`."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**options: Any) -> None:
            texts = {name: options.pop(name) for name in names}
            command(given={name: text for name, text in texts.items() if text}, **options)

        own = [p for p in inspect.signature(command).parameters.values() if p.name != "given"]
        parameters = [*own, *map(_option, names)]
        run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
        run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
        return run

    return decorate


def _option(name: str) -> inspect.Parameter:
    option = typer.Option(
        help=help_text(name),
        show_default=as_text(Settings.model_fields[name].default) or False,
        metavar="VALUE",
        rich_help_panel="Settings",
    )
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default="", annotation=Annotated[str, option]
    )
