"""`spfnet eval`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from spfnet_ros.bags.locate import is_bag
from spfnet_ros.cli import bag_options
from spfnet_ros.cli.evaluate_bag import BagRequest, score_bag
from spfnet_ros.cli.evaluate_data_set import DataSetRequest, score_data_set
from spfnet_ros.cli.options import (
    DATA_HELP,
    FRAME_SETTINGS,
    LENS_SETTINGS,
    Peers,
    with_settings,
)
from spfnet_ros.errors import InputError
from spfnet_ros.evaluation.protocols import DEFAULT_NOISE, DEFAULT_SCALE, Degradation
from spfnet_ros.settings import ENGINE_SETTINGS

_DEGRADE_HELP = (
    "How the coarse depth is made. noise is the paper's test on depth, noise-both on colour too; "
    "blur-noise is DORNet's; tof-rough is a ToF sensor with misplaced outlines; holes masks a ToF "
    "image and scores its completion; real takes the data's own sensor images. tof, tof-rough, "
    "holes and real score the filtered output."
)
_DATA_SET_OPTIONS = {"path", "scale", "degrade", "dense", "json", "noise", "peers"}
_DATA_SET_SETTINGS = {
    *ENGINE_SETTINGS,
    *("min_range", "max_range", "min_confidence", "max_hole", "complete", "network_range"),
}


def _for_bags(text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Bags", **more)


@with_settings(
    *FRAME_SETTINGS,
    *LENS_SETTINGS,
    *("refine_calibration", "temporal", "sync_tolerance", "color_time_offset", "color_timeout"),
)
@bag_options.with_bag_options(has_truth=True)
def evaluate(
    options: bag_options.Options,
    context: typer.Context,
    path: Annotated[Path, typer.Argument(help=f"A bag, or a data set. {DATA_HELP}")],
    scale: Annotated[
        float | None,
        typer.Option(min=1, help="How far to reduce the true depth.", show_default="4"),
    ] = None,
    degrade: Annotated[
        Degradation | None, typer.Option(help=_DEGRADE_HELP, show_default="bicubic")
    ] = None,
    noise: Annotated[
        float | None,
        typer.Option(
            min=0, max=1, help="Deviation in a noise test.", show_default=str(DEFAULT_NOISE)
        ),
    ] = None,
    peers: Peers = None,
    dense: Annotated[
        bool, typer.Option("--dense", help="Score tof or real with the filter off.")
    ] = False,
    json: Annotated[bool, typer.Option("--json", help="Print JSON and no table.")] = False,
    out: Annotated[
        Path | None, _for_bags("Folder for the report.", "--out", "-o", show_default="NAME_report")
    ] = None,
    frames: Annotated[int, _for_bags("Score this many, evenly spread. 0 is all.", min=0)] = 60,
    world_frame: Annotated[str, _for_bags("A fixed frame.", show_default="TF's root")] = "",
    maps: Annotated[bool, _for_bags("Fuse and compare maps, with Open3D.", "--map")] = False,
    voxel: Annotated[float, _for_bags("The maps' voxel, in metres.", min=0.002, max=1)] = 0.01,
    map_range: Annotated[float, _for_bags("Maps take depth up to these metres.", min=0.1)] = 3,
) -> None:
    """Score the model beside plain upsampling and filters. For a bag, write a report."""
    given = options.settings
    if is_bag(path) and not (path / "rgb").is_dir():
        is_simulated = scale or noise is not None or degrade not in (None, Degradation.REAL)
        if peers or is_simulated or "complete" in given:
            raise InputError(
                f"{path} is a bag, which is scored as it was recorded: --peer, --complete, "
                "--scale, --noise and a simulated --degrade need a data set"
            )
        grid = (voxel, map_range) if maps else None
        request = BagRequest(bool(degrade), dense, frames, world_frame, grid, out, json)
        score_bag(path, options, request)
        return
    for option in context.command.params if path.exists() else ():
        is_given = context.params[str(option.name)] != option.default
        if is_given and option.name not in _DATA_SET_OPTIONS | _DATA_SET_SETTINGS:
            raise InputError(f"{option.opts[0]} is for bags, and {path} is not one")
    degrade = degrade or Degradation.BICUBIC
    if noise is not None and not degrade.is_noisy:
        raise InputError(f"--noise is for the noise tests, and --degrade is {degrade.value}")
    noise = DEFAULT_NOISE if noise is None else noise
    score_data_set(
        path,
        given,
        DataSetRequest(degrade, scale or DEFAULT_SCALE, noise, dense, peers or [], json),
    )
