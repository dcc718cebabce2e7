"""`spfnet eval`."""

from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from spfnet_ros.bags.locate import is_bag
from spfnet_ros.cli import bag_options
from spfnet_ros.cli.evaluate_bag import BagRequest, score_bag
from spfnet_ros.cli.options import (
    DATA_HELP,
    FRAME_SETTINGS,
    ColorInfo,
    DepthInfo,
    Given,
    frame_settings,
    with_settings,
)
from spfnet_ros.cli.output import print_table, report_pipeline, track
from spfnet_ros.datasets.frames import read_all
from spfnet_ros.datasets.layouts import find_entries
from spfnet_ros.errors import InputError
from spfnet_ros.evaluation import scoring
from spfnet_ros.evaluation.protocols import DEFAULT_SCALE, Degradation
from spfnet_ros.evaluation.tables import accuracy_sections, report_as_json
from spfnet_ros.pipeline import Pipeline
from spfnet_ros.settings import ENGINE_SETTINGS, WIDEST_OUTPUT, Settings

_DEGRADE_HELP = (
    "How the coarse depth is made. noise is the paper's test on depth, noise-both on colour too; "
    "real takes the data's own sensor images. tof and real score the filtered output."
)
_DEGRADE_DEFAULT = "bicubic; for a bag, real if it has a ground truth, else tof"
_DATA_SET_OPTIONS = {"path", "scale", "degrade", "dense", "json"}
_DATA_SET_SETTINGS = {*ENGINE_SETTINGS, "min_range", "max_range", "min_confidence", "max_hole"}


def _for_bags(text: str, *names: str, **more: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel="Bags", **more)


@with_settings(*FRAME_SETTINGS, "sync_tolerance")
def evaluate(
    given: Given,
    context: typer.Context,
    path: Annotated[Path, typer.Argument(help=f"A bag, or a data set. {DATA_HELP}")],
    scale: Annotated[
        float | None,
        typer.Option(min=1, help="How far to reduce the true depth.", show_default="4"),
    ] = None,
    degrade: Annotated[
        Degradation | None, typer.Option(help=_DEGRADE_HELP, show_default=_DEGRADE_DEFAULT)
    ] = None,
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
    color_topic: bag_options.ColorTopic = "",
    depth_topic: bag_options.DepthTopic = "",
    truth_topic: bag_options.TruthTopic = "",
    color_info_topic: bag_options.ColorInfoTopic = "",
    depth_info_topic: bag_options.DepthInfoTopic = "",
    truth_info_topic: bag_options.TruthInfoTopic = "",
    color_info: ColorInfo = None,
    depth_info: DepthInfo = None,
) -> None:
    """Score the model beside nearest, bicubic and joint bilateral. For a bag, write a report."""
    if is_bag(path) and not (path / "rgb").is_dir():
        chosen = bag_options.choices(
            (color_topic, depth_topic, truth_topic),
            (color_info_topic, depth_info_topic, truth_info_topic),
            (color_info, depth_info),
        )
        grid = (voxel, map_range) if maps else None
        request = BagRequest(degrade, scale, dense, frames, world_frame, grid, out, json)
        score_bag(path, chosen, frame_settings(given), request)
        return
    for option in context.command.params if path.exists() else ():
        is_given = context.params[str(option.name)] != option.default
        if is_given and option.name not in _DATA_SET_OPTIONS | _DATA_SET_SETTINGS:
            raise InputError(f"{option.opts[0]} is for bags, and {path} is not one")
    _score_data_set(
        path, given, scale or DEFAULT_SCALE, degrade or Degradation.BICUBIC, dense, json
    )


def _score_data_set(
    path: Path, given: Given, scale: float, degrade: Degradation, dense: bool, json: bool
) -> None:
    entries = find_entries(path, "test")
    is_filtered = degrade.is_filtered and not dense
    pipeline = Pipeline(Settings(filter=is_filtered, max_width=WIDEST_OUTPUT, **given))
    report_pipeline(pipeline)
    requirement = partial(scoring.unfit_for, degrade, scale)
    count = sum(1 for _ in read_all(track(entries, "checking", len(entries)), requirement))
    report = scoring.evaluate(pipeline, track(entries, "scoring", count), scale, degrade)
    shown_scale = None if degrade is Degradation.REAL else scale
    if json:
        facts = {"scale": shown_scale, "degrade": degrade.value, "filter": is_filtered}
        print(report_as_json(report, images=count, **facts))
    else:
        protocol = degrade.value + (f" x{scale:g}" if shown_scale else "")
        print_table(
            f"Mean of {count} images, {protocol}", report.methods, accuracy_sections(report)
        )
