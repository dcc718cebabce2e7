"""A calibration's result as sentences and as JSON."""

from typing import Any

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.calibration.solver import Finding, Solution
from spfnet_ros.geometry.transforms import change_between, matrix_to_pose

COMPONENTS = {  # of the transform, along the colour camera's axes: name, and unit
    "pitch": "deg",
    "yaw": "deg",
    "roll": "deg",
    "x": "mm",
    "y": "mm",
    "z": "mm",
}
_PER_SI_UNIT = np.array([*np.degrees([1, 1, 1]), 1000, 1000, 1000])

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
        "Cannot tell: several offsets fit equally well, as on stripes or when all outlines run "
        "one way. Record a more varied scene."
    ),
    Finding.NO_FIT: (
        "Cannot tell: the colour image's edges fit the depth nowhere within 5 degrees and 6 cm. "
        "Check that the topics and their CameraInfo belong to one camera, and that it has light."
    ),
}


def headline(solution: Solution) -> str:
    return _HEADLINES[solution.finding].format(error=solution.error)


def pose_text(depth_to_color: Array) -> str:
    return " ".join(f"{round(value, 6) + 0.0:.6f}" for value in matrix_to_pose(depth_to_color))


def components(solution: Solution) -> dict[str, dict[str, Any]]:
    """Each one's change and standard deviation. The deviation is None if it was left alone."""
    changes = change_between(solution.given, solution.depth_to_color) * _PER_SI_UNIT
    deviations = solution.deviations[:6] * _PER_SI_UNIT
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
    if solution.is_lopsided:
        lines.append(
            "Near and far outlines disagree, so this correction helps some and harms others. "
            "Record more views before you use it."
        )
    elif solution.is_thin:
        lines.append(
            "Few outlines match, so the error may be several times these deviations. Record more "
            "views before you rely on it."
        )
    for part, cure in (
        (slice(0, 3), "outlines all over the image"),
        (slice(3, 6), "things both near (under 1 m) and far, all over the image"),
    ):
        if names := np.array(list(COMPONENTS))[part][is_left[part]].tolist():
            lines.append(f"Left alone: {', '.join(names)}. To measure that, record {cure}.")
    if solution.delay:
        lines += delay_remark(solution)
    elif is_left[6]:
        lines.append("The stamps were not checked: that needs a camera that turns back and forth.")
    else:
        lines.append("No offset between the colour and depth stamps was found.")
    return lines


def delay_remark(solution: Solution) -> list[str]:
    if not solution.delay:
        return []
    return [
        f"The colour stamps are {1000 * abs(solution.delay):.0f} ms too "
        f"{'late' if solution.delay > 0 else 'early'} against the depth stamps. No transform "
        "fixes that: correct the driver's clock or time offset."
    ]


def as_dict(solution: Solution) -> dict[str, Any]:
    """NaN stands for what was not measured."""
    return {
        "finding": solution.finding.value,
        "headline": headline(solution),
        "depth_to_color": matrix_to_pose(solution.depth_to_color),
        "given": matrix_to_pose(solution.given),
        "offset_px": solution.offset if solution.finding.is_measured else None,
        "error_sensor_px": {"before": solution.error, "after": solution.error_after},
        "components": components(solution),
        "stamp_offset_ms": None if np.isnan(solution.deviations[6]) else 1000 * solution.delay,
        "remarks": remarks(solution),
    }
