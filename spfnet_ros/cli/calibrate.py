"""`spfnet calibrate`."""

from pathlib import Path
from typing import Annotated

import typer
from pydantic_core import to_json

from spfnet_ros.bags.calibration import calibrate_recording
from spfnet_ros.bags.launch_line import as_arguments, as_options, corrections_for
from spfnet_ros.bags.locate import bag_name
from spfnet_ros.bags.reader import open_bag
from spfnet_ros.bags.recording import Recording
from spfnet_ros.calibration import words
from spfnet_ros.calibration.solver import Finding, Solution
from spfnet_ros.cli import bag_options
from spfnet_ros.cli.options import Force, with_settings
from spfnet_ros.cli.output import console, error_console, track, warn
from spfnet_ros.formats.output_files import check_output, write_whole

_PICTURE = "NAME_calibration.png"


@with_settings(
    *("max_width", "registered", "rectified", "depth_to_color", "depth_unit"),
    *("radial", "inverse_distortion", "sync_tolerance", "color_time_offset"),
)
@bag_options.with_bag_options()
def calibrate(
    options: bag_options.Options,
    path: Annotated[Path, typer.Argument(help=bag_options.BAG_HELP)],
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", help="The before-and-after picture.", show_default=_PICTURE),
    ] = None,
    frames: Annotated[int, typer.Option(min=1, max=500, help="Use this many, evenly spread.")] = 24,
    json: Annotated[bool, typer.Option("--json", help="Print JSON and no text.")] = False,
    force: Force = False,
) -> None:
    """Check and correct the transform between depth and colour. It needs no checkerboard."""
    # The other commands start faster without the plotting library.
    from spfnet_ros.calibration.picture import draw_before_and_after

    # With no timeout, a bag without usable colour is refused with its cause.
    options = options._replace(settings=options.settings | {"color_timeout": 0})
    picture = out or Path(_PICTURE.replace("NAME", bag_name(path)))
    check_output(picture, (".png",), may_replace=force or not out)
    with open_bag(path) as bag:
        recording = bag_options.find_recording(bag, *options.for_bag(bag))
        outcome = calibrate_recording(recording, frames, track)
    warn(outcome.notes)
    solution = outcome.solution
    if json:
        facts: dict[str, object] = {
            "frames": outcome.frames,
            "notes": outcome.notes,
            "picture": str(picture),
        }
        facts["parameters"] = corrections_for(recording, solution)
        print(to_json(words.as_dict(solution) | facts, indent=2, inf_nan_mode="null").decode())
    else:
        console.print("\n".join(_report(solution, recording)))
    write_whole(picture, draw_before_and_after(outcome.example, solution))
    (error_console if json else console).print(f"Picture: {picture}")


def _report(solution: Solution, recording: Recording) -> list[str]:
    lines = [words.headline(solution)]
    if not solution.finding.is_measured:
        return [*lines, "The calibration is left as it was."]
    right, down = solution.offset
    lines += [
        "",
        f"On average, the colour's edges lie ({right:+.1f}, {down:+.1f}) colour pixels from the "
        "depth's.",
    ]
    if solution.error_before >= 0:  # NaN if no frame can tell by itself
        lines += [f"Offset before: {solution.error_before:.2f} sensor pixels in a typical frame."]
        if solution.finding is not Finding.RIGHT:
            lines += [f"Offset after:  {solution.error_after:.2f} sensor pixels."]
    lines += ["", f"{'':7}{'change':>8}{'':5}standard deviation"]
    for name, part in words.components(solution).items():
        sureness = "not measured" if part["deviation"] is None else f"{part['deviation']:.2f}"
        lines.append(f"  {name:5}{round(part['change'], 2) + 0.0:+8.2f} {part['unit']:4}{sureness}")
    lines += ["", *words.remarks(solution), ""]
    pose = words.pose_text(solution.depth_to_color)
    if corrections := corrections_for(recording, solution):
        return [
            *lines,
            f"Add to your launch line:\n  {as_arguments(corrections)}",
            f"Or to spfnet bag and spfnet eval:\n  {as_options(corrections)}",
        ]
    if solution.finding is Finding.RIGHT:
        return [*lines, f"Nothing needs to change. depth_to_color is {pose}"]
    return [*lines, f"Change nothing yet. The estimate from this recording is {pose}"]
