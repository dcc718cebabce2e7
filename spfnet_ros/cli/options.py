"""Command options made from the settings."""

import functools
import inspect
from collections.abc import Callable, Iterable
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any

import typer

from spfnet_ros.errors import InputError
from spfnet_ros.pipeline.pipeline import Pipeline
from spfnet_ros.settings import ENGINE_SETTINGS, NodeSettings, as_text, help_text

DATA_HELP = "A folder with rgb/ and depth/, an RGB-D-D or TOFDSR folder, or NYU's labelled .mat."

FRAME_SETTINGS = (  # those that shape a frame from a real camera
    *ENGINE_SETTINGS,
    *("max_width", "min_range", "max_range", "min_confidence", "max_hole"),
    *("complete", "network_range"),
    *("registered", "rectified", "depth_to_color", "depth_unit", "radial", "inverse_distortion"),
    *("depth_offset", "check_intrinsics", "color_frame", "depth_frame"),
)
LENS_SETTINGS = "color_info", "depth_info"

_INFO_HELP = "The {} CameraInfo, as YAML from camera_calibration or `ros2 topic echo`."
ColorInfo = Annotated[Path | None, typer.Option(help=_INFO_HELP.format("colour"))]
DepthInfo = Annotated[Path | None, typer.Option(help=_INFO_HELP.format("depth"))]
Peers = Annotated[
    list[Path] | None,
    typer.Option("--peer", help="Weights of another model to set beside it. May be repeated."),
]
Force = Annotated[bool, typer.Option("--force", help="Replace output that exists.")]

Given = dict[str, Any]  # the text typed for each setting
Command = Callable[..., None]


def frame_settings(given: Given) -> NodeSettings:
    settings = NodeSettings(**given)
    if settings.registered is True and settings.depth_to_color:
        raise InputError(
            "--registered true says that depth is already in the colour view, so that "
            "--depth-to-color would be ignored. Give one of them"
        )
    return settings


def load_peers(files: list[Path] | None, pipeline: Pipeline) -> dict[str, Pipeline]:
    """By the shortest kind of name that tells them apart, and from `pipeline`."""
    own = {"engine": "auto", "network_range": ()}  # those were chosen for another model
    changes = (own | {"weights": str(file)} for file in files or ())
    peers = [Pipeline(pipeline.settings.model_copy(update=change)) for change in changes]
    for attribute in ("network.descriptor.name", "network.weights_path.stem", "settings.weights"):
        name_of = attrgetter(attribute)
        if len(set(map(name_of, [pipeline, *peers]))) > len(peers):
            break
    return {name_of(peer): peer for peer in peers}


def with_settings(*names: str) -> Callable[[Command], Command]:
    """Give a command an option for each named setting. Those that were typed arrive in `given`."""

    def decorate(command: Command) -> Command:
        def run(**options: Any) -> None:
            texts = {name: options.pop(name) for name in names}
            command(given={name: text for name, text in texts.items() if text}, **options)

        return standing_for(command, run, "given", map(_option, names))

    return decorate


def standing_for(
    command: Command, run: Command, gathered: str, options: Iterable[inspect.Parameter]
) -> Command:
    """Show Typer `run` as `command`, with `options` in place of its parameter `gathered`."""
    own = [p for p in inspect.signature(command).parameters.values() if p.name != gathered]
    parameters = [*own, *options]
    functools.update_wrapper(run, command)
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _option(name: str) -> inspect.Parameter:
    option = typer.Option(
        help=help_text(name),
        show_default=as_text(NodeSettings.model_fields[name].default) or False,
        metavar="VALUE",
        rich_help_panel="Settings",
    )
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default="", annotation=Annotated[str, option]
    )
