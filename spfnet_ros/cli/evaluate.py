"""`spfnet eval`."""

from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from spfnet_ros.cli.options import DATA_HELP, with_settings
from spfnet_ros.cli.output import print_report, report_as_json, report_device, track
from spfnet_ros.datasets.frames import read_all
from spfnet_ros.datasets.layouts import find_entries
from spfnet_ros.evaluation import scoring
from spfnet_ros.evaluation.protocols import Degradation
from spfnet_ros.pipeline import Pipeline
from spfnet_ros.settings import WIDEST_OUTPUT, Settings

_DEGRADE_HELP = (
    "How the coarse depth is made. noise is the paper's test on depth, noise-both on colour too; "
    "real takes the data's own sensor images. tof and real score the filtered output."
)


@with_settings("weights", "device", "min_range", "max_range", "min_confidence", "max_hole")
def evaluate(
    given: dict[str, str],
    path: Annotated[Path, typer.Argument(help=DATA_HELP)],
    scale: Annotated[float, typer.Option(min=1, help="How far to reduce the true depth.")] = 4,
    degrade: Annotated[Degradation, typer.Option(help=_DEGRADE_HELP)] = Degradation.BICUBIC,
    dense: Annotated[
        bool, typer.Option("--dense", help="Score tof or real with the filter off.")
    ] = False,
    json: Annotated[bool, typer.Option("--json", help="Print JSON and no table.")] = False,
) -> None:
    """Score the model beside nearest, bicubic and joint bilateral upsampling."""
    entries = find_entries(path, "test")
    is_filtered = degrade.is_filtered and not dense
    pipeline = Pipeline(Settings(filter=is_filtered, max_width=WIDEST_OUTPUT, **given))
    report_device(pipeline.device)
    checked = read_all(track(entries, "checking"), partial(scoring.unfit_for, degrade, scale))
    count = sum(1 for _ in checked)
    report = scoring.evaluate(pipeline, track(entries, "scoring"), scale, degrade)
    shown_scale = None if degrade is Degradation.REAL else scale
    if json:
        facts = {"scale": shown_scale, "degrade": degrade.value, "filter": is_filtered}
        print(report_as_json(report, images=count, **facts))
    else:
        protocol = degrade.value + (f" x{scale:g}" if shown_scale else "")
        print_report(f"Mean of {count} images, {protocol}", report)
