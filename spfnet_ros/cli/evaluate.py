"""`spfnet eval`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.progress import track

from spfnet_ros.cli.options import with_settings
from spfnet_ros.cli.output import error_console, print_scores, report_device, scores_as_json
from spfnet_ros.datasets import find_pairs
from spfnet_ros.evaluation import protocols
from spfnet_ros.evaluation.protocols import Degradation
from spfnet_ros.pipeline import Pipeline
from spfnet_ros.settings import WIDEST_OUTPUT, Settings


@with_settings("weights", "device", "min_range", "max_range", "min_confidence", "max_hole")
def evaluate(
    given: dict[str, str],
    path: Annotated[Path, typer.Argument(help="A folder with rgb/ and depth/.")],
    scale: Annotated[float, typer.Option(min=1, help="How far to reduce the true depth.")] = 4,
    degrade: Annotated[
        Degradation,
        typer.Option(help="tof scores the filtered output; the others the dense one."),
    ] = Degradation.BICUBIC,
    json: Annotated[bool, typer.Option("--json", help="Print JSON and no table.")] = False,
) -> None:
    """Score the model beside nearest and bicubic upsampling."""
    pairs = find_pairs(path)
    settings = Settings(filter=degrade is Degradation.TOF, max_width=WIDEST_OUTPUT, **given)
    pipeline = Pipeline(settings)
    report_device(pipeline.device)
    hidden = not error_console.is_terminal
    shown = track(pairs, "scoring", console=error_console, transient=True, disable=hidden)
    scores = protocols.evaluate(pipeline, shown, scale, degrade)
    if json:
        print(scores_as_json(scores, scale=scale, degrade=degrade.value, images=len(pairs)))
    else:
        print_scores(f"Mean of {len(pairs)} images, {degrade.value} x{scale:g}", scores)
