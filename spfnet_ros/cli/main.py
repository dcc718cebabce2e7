"""The commands of `spfnet`. Only the one that is asked for is imported: torch takes seconds."""

import sys
from importlib import import_module
from typing import Annotated

import typer

from spfnet_ros.allocator import importing, keep_freed_memory
from spfnet_ros.cli.version import version_line
from spfnet_ros.errors import SpfnetError

COMMANDS = {  # by name: the module and function in this package, and a line for the list
    "demo": ("demo", "Run the live node on a sample scene, and draw the result."),
    "image": ("image", "Enhance one depth image."),
    "bag": ("bag", "Enhance every frame of a bag."),
    "eval": ("evaluate", "Score the node on a bag or a data set, beside plain filters."),
    "calibrate": ("calibrate", "Find or correct how the depth lies against the colour."),
    "maps": ("maps", "Compare the node's maps of rendered rooms with plain filters'."),
    "train": ("train", "Train or fine-tune weights."),
    "export": ("export", "Write the network as ONNX."),
    "bench": ("bench", "Time a frame and the live node on this machine."),
}


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(version_line())
        raise typer.Exit


def _options(
    _version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    """Holds the options that come before a command."""


def _only_listed() -> None:
    """Stands for a command that was not asked for."""


def _app(asked: str | None) -> typer.Typer:
    app = typer.Typer(
        help="Colour-guided super-resolution of time-of-flight depth.",
        callback=_options,
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for name, (home, summary) in COMMANDS.items():
        command = _only_listed
        if name == asked:
            command = getattr(import_module(f"spfnet_ros.cli.{home}"), home)
        app.command(name, short_help=summary)(command)
    return app


def main() -> None:
    sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]
    keep_freed_memory()
    try:
        with importing():
            app = _app(next((word for word in sys.argv[1:] if word in COMMANDS), None))
        app(prog_name="spfnet")
    except (SpfnetError, OSError) as error:
        from spfnet_ros.cli.output import error_console

        error_console.print(f"error: {error}")
        sys.exit(1)
