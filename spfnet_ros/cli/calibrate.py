"""`spfnet calibrate`."""

import math
from pathlib import Path
from typing import Annotated

import typer

from spfnet_ros.bags.calibration import calibrate_recording
from spfnet_ros.bags.launch_line import (
    LAUNCH,
    as_arguments,
    as_options,
    corrections_for,
    parameters_of,
)
from spfnet_ros.bags.locate import bag_name
from spfnet_ros.bags.reader import open_bag
from spfnet_ros.bags.recording import Recording
from spfnet_ros.calibration import words
from spfnet_ros.calibration.solution import Finding, Solution
from spfnet_ros.cli import bag_options
from spfnet_ros.cli.options import LENS_SETTINGS, Force, with_settings
from spfnet_ros.cli.output import console, error_console, track, warn
from spfnet_ros.errors import InputError
from spfnet_ros.evaluation.tables import as_json
from spfnet_ros.formats.output_files import check_output, write_whole
from spfnet_ros.presets.parameter_files import as_parameter_file

_PICTURE = "NAME_calibration.png"


@with_settings(
    *("max_width", "registered", "rectified", "depth_to_color", "depth_unit"),
    *("radial", "inverse_distortion", "sync_tolerance", "color_time_offset"),
    *("depth_offset", "check_intrinsics", "color_frame", "depth_frame", *LENS_SETTINGS),
)
@bag_options.with_bag_options()
def calibrate(
    options: bag_options.Options,
    path: Annotated[Path, typer.Argument(help=bag_options.BAG_HELP)],
    out: Annotated[
        Path | None,
        typer.Option("--out", "-o", help="The before-and-after picture.", show_default=_PICTURE),
    ] = None,
    save: Annotated[
        Path | None, typer.Option(help="Write a parameter file for the node and the bag tools.")
    ] = None,
    frames: Annotated[int, typer.Option(min=1, max=500, help="Use this many, evenly spread.")] = 24,
    json: Annotated[bool, typer.Option("--json", help="Print JSON and no text.")] = False,
    force: Force = False,
) -> None:
    """Find or correct how the depth lies against the colour. It needs no checkerboard."""
    # The other commands start faster without the plotting library.
    from spfnet_ros.calibration.picture import draw_before_and_after

    picture = out or Path(_PICTURE.replace("NAME", bag_name(path)))
    check_output(picture, (".png",), may_replace=force or not out)
    if save:
        check_output(save, (".yaml", ".yml"), may_replace=force)
    with open_bag(path) as bag:
        chosen, settings = options.for_bag(bag)
        # With no timeout, a frame without usable colour is refused with its cause.
        strict = settings.model_copy(update={"color_timeout": 0})
        recording = bag_options.find_recording(bag, chosen, strict, "calibrating")
        outcome = calibrate_recording(recording, frames, track)
        recording.assume(color_timeout=settings.color_timeout)
    warn(outcome.notes)
    solution = outcome.solution
    if json:
        facts: dict[str, object] = {
            "frames": outcome.frames,
            "notes": outcome.notes,
            "picture": str(picture),
        }
        facts["parameters"] = corrections_for(recording, solution)
        print(as_json(**words.as_dict(solution) | facts))
    else:
        console.print("\n".join(_report(solution, recording, is_saved=bool(save))))
    write_whole(picture, draw_before_and_after(outcome.example, solution))
    (error_console if json else console).print(f"Picture: {picture}")
    if save:
        if not (solution.is_recommended or solution.finding is Finding.RIGHT):
            raise InputError(f"{save} was not written, because no calibration can be recommended")
        parameters = parameters_of(recording, solution)
        write_whole(save, as_parameter_file(parameters).encode())
        if "depth_topic" not in parameters:
            warn(
                ["this bag lacks the driver's topics: launch with color_topic:= and depth_topic:="]
            )
        file = {"params_file": str(save.absolute())}
        (error_console if json else console).print(
            f"Saved. Start the node with:\n  {LAUNCH} {as_arguments(file)}\n"
            f"Give spfnet bag and spfnet eval:\n  {as_options(file)}"
        )


def _report(solution: Solution, recording: Recording, is_saved: bool) -> list[str]:
    lines = [words.headline(solution)]
    if not solution.finding.is_measured:
        return lines
    if not any(solution.missing):
        offset = "({:+.1f}, {:+.1f}) colour pixels".format(*solution.offset)
        lines += ["", f"On average, the colour's edges lie {offset} from the depth's."]
        if not math.isnan(before := solution.error_before):
            lines += [f"Offset before: {before:.2f} sensor pixels in a typical frame."]
            if solution.finding is not Finding.RIGHT:
                lines += [f"Offset after:  {solution.error_after:.2f} sensor pixels."]
    lines += ["", f"{'':7}{'change':>8}{'':5}standard deviation"]
    for name, part in words.components(solution).items():
        sureness = "not measured" if part["deviation"] is None else f"{part['deviation']:.2f}"
        lines.append(f"  {name:5}{round(part['change'], 2) + 0.0:+8.2f} {part['unit']:4}{sureness}")
    lines += ["", *words.remarks(solution), ""]
    pose = words.pose_text(solution.depth_to_color)
    if corrections := corrections_for(recording, solution):
        ways_to_apply = [
            f"Add to your launch line:\n  {as_arguments(corrections)}",
            f"Or to spfnet bag and spfnet eval:\n  {as_options(corrections)}",
            "Or run this again with --save FILE.yaml, which writes all that the node needs.",
        ]
        return lines if is_saved else lines + ways_to_apply
    if solution.finding is Finding.RIGHT:
        return [*lines, f"Nothing needs to change. depth_to_color is {pose}"]
    return [*lines, f"Change nothing yet. The estimate from this recording is {pose}"]
