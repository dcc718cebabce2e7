"""A calibration's result as sentences and as JSON."""

from itertools import compress
from typing import Any

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.calibration.holding import DELAY
from spfnet_ros.calibration.solution import Finding, Solution
from spfnet_ros.calibration.tracker import TOLERATED_OFFSET
from spfnet_ros.geometry.transforms import change_between, matrix_to_pose

COMPONENTS = {  # name and unit. The transform's are along the colour camera's axes.
    "pitch": "deg",
    "yaw": "deg",
    "roll": "deg",
    "x": "mm",
    "y": "mm",
    "z": "mm",
    "focal": "%",  # the colour camera's focal length
}
_PER_SI_UNIT = np.array([*np.degrees([1, 1, 1]), 1000, 1000, 1000, 100])

WHAT_TO_RECORD = (
    "Record twenty seconds in good light, turning slowly back and forth, with several things both "
    "near (under 1 m) and far all over the image."
)

_HEADLINES = {
    Finding.RIGHT: "The calibration is right, as far as this recording shows.",
    Finding.CORRECTED: "The depth lies {error:.1f} sensor pixels from the colour image.",
    Finding.INVERTED: (
        "The transform is inverted: it leads from the colour frame to the depth frame. That puts "
        "the depth {error:.1f} sensor pixels from the colour image."
    ),
    Finding.FEW_OUTLINES: (
        "Cannot tell: the depth has too few outlines. Record things that stand in front of others."
    ),
    Finding.BLANK_COLOR: (
        "Cannot tell: the colour image is dark or blank where the depth has outlines."
    ),
    Finding.AMBIGUOUS: (
        "Cannot tell: no offset fits clearly best. That happens on stripes, when all outlines run "
        "one way, and in clutter seen from a fast camera. Record a few large things before a plain "
        "background, and move slowly."
    ),
    Finding.NO_FIT: (
        "Cannot tell: the colour image's edges fit the depth nowhere within 15 degrees and 15 cm. "
        "Check that the topics and their CameraInfo belong to one camera. If they do, record in "
        "good light, and before a plain background."
    ),
}


def headline(solution: Solution) -> str:
    parts = "the transform", "the colour camera's focal length"
    if solution.finding.is_measured and (sought := list(compress(parts, solution.missing))):
        outcome = "Found" if solution.is_recommended else "There is only an estimate of"
        return f"{outcome} {' and '.join(sought)}, which the recording does not give."
    return _HEADLINES[solution.finding].format(error=solution.error)


def pose_text(depth_to_color: Array) -> str:
    return " ".join(f"{round(value, 6) + 0.0:.6f}" for value in matrix_to_pose(depth_to_color))


def components(solution: Solution) -> dict[str, dict[str, Any]]:
    """Each one's change and standard deviation. The deviation is None if it was left alone."""
    moves = change_between(solution.given, solution.depth_to_color)
    changes = np.append(moves, solution.focal_factor - 1) * _PER_SI_UNIT
    deviations = np.delete(solution.deviations, DELAY) * _PER_SI_UNIT
    return {
        name: {"change": change, "deviation": None if np.isnan(sigma) else sigma, "unit": unit}
        for (name, unit), change, sigma in zip(
            COMPONENTS.items(), changes.tolist(), deviations.tolist(), strict=True
        )
    }


def remarks(solution: Solution) -> list[str]:
    """Say what was left alone, and what was found of the stamps."""
    if not solution.finding.is_measured:
        return []
    lines, is_left = [], np.isnan(solution.deviations)
    if solution.finding is Finding.RIGHT and solution.error_after > TOLERATED_OFFSET:
        lines.append(
            "Single frames are off, but no one transform helps all through the recording. The "
            "two images are probably not taken at the same moment."
        )
    for part, cure in (
        (slice(0, 3), "outlines all over the image"),
        (slice(3, 6), "things both near (under 1 m) and far, all over the image"),
    ):
        if names := np.array(list(COMPONENTS))[part][is_left[part]].tolist():
            lines.append(f"Left alone: {', '.join(names)}. To measure that, record {cure}.")
    if solution.missing.lens:
        lines.append(
            "The colour lens is taken to be centred and free of distortion. If straight lines look "
            "bent, calibrate it with camera_calibration, and give that file with --color-info."
        )
    elif solution.focal_factor != 1:
        lines.append("The colour camera's focal length is not what its CameraInfo says.")
    if solution.finding is Finding.CORRECTED and not solution.is_recommended:
        lines.append(f"{doubt(solution)} {WHAT_TO_RECORD}")
    elif solution.is_thin:
        lines.append(
            "Few outlines match, so the error may be several times these deviations. Record more "
            "views before you rely on it."
        )
    if solution.delay:
        lines += delay_remark(solution)
    elif is_left[DELAY]:
        lines.append("The stamps were not checked: that needs a camera that turns back and forth.")
    else:
        lines.append("No offset between the colour and depth stamps was found.")
    return lines


def doubt(solution: Solution) -> str:
    """Say why a correction is not recommended."""
    if solution.is_vague:
        return (
            "The deviations are too large: this recording cannot tell a translation from a "
            "rotation, or a step forward from a longer focal length."
        )
    cause = (
        "Near and far outlines disagree" if solution.is_lopsided else "No other frames confirm it"
    )
    return f"{cause}, so the correction may be off by much more than its deviations."


def delay_remark(solution: Solution) -> list[str]:
    if not solution.delay:
        return []
    return [
        f"The colour stamps are {1000 * abs(solution.delay):.0f} ms too "
        f"{'late' if solution.delay > 0 else 'early'} against the depth stamps. No transform "
        "fixes that. color_time_offset pairs the images by their true times, but only the driver "
        "can take them together."
    ]


def as_dict(solution: Solution) -> dict[str, Any]:
    """NaN stands for what was not measured."""
    before = solution.error if np.isnan(solution.error_before) else solution.error_before
    return {
        "finding": solution.finding.value,
        "headline": headline(solution),
        "depth_to_color": matrix_to_pose(solution.depth_to_color),
        "focal_factor": solution.focal_factor,
        "recommended": solution.is_recommended,
        "given": matrix_to_pose(solution.given),
        "offset_px": solution.offset if solution.finding.is_measured else None,
        "error_sensor_px": {"before": before, "after": solution.error_after},
        "components": components(solution),
        "stamp_offset_ms": None if np.isnan(solution.deviations[DELAY]) else 1000 * solution.delay,
        "remarks": remarks(solution),
    }
