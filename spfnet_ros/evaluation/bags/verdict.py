"""Say in words whether the node is worth running on a bag's camera.

Only what was measured on the recording decides. The node must beat a filter that needs neither
colour nor a network, and colour must have a part in that.
"""

from statistics import median
from typing import Literal, NamedTuple

from spfnet_ros.calibration import words
from spfnet_ros.calibration.solver import Finding, Solution
from spfnet_ros.calibration.tracker import TOLERATED_OFFSET
from spfnet_ros.evaluation.bags import points
from spfnet_ros.evaluation.bags.findings import Findings
from spfnet_ros.evaluation.bags.points import Point

Outcome = Literal["better", "worse", "similar", "mixed"]

_SUSPECT_ERROR = 0.03  # mean, as a share of the truth: several times a ToF sensor's noise

_VERDICTS: dict[str, tuple[Outcome, str]] = {  # by reason
    "already_enhanced": ("similar", "This bag was already enhanced. Score the camera's own depth."),
    "miscalibrated": ("mixed", "The depth does not lie on the colour image."),
    "color_unusable": ("similar", "The colour is unusable, so it cannot sharpen the depth."),
    "worse_than_raw": ("worse", "The node does worse than the raw depth."),
    "worse_than_filter": ("worse", "A plain filter would do better than the node."),
    "trade_off": (
        "mixed",
        "The node gains in some ways, and loses to a filter or raw depth in others.",
    ),
    "filter_would_do": ("similar", "A plain filter would do as well as the node."),
    "no_gain": ("similar", "No gain was measured on this recording."),
    "no_gain_from_color": ("mixed", "The node filters well, but no gain from colour was measured."),
    "gain": ("better", "The node improves on the raw depth."),
}
_FILTER_WOULD_DO = "A plain filter would do for this camera's map, and costs far less."
_ADVICE = {
    "already_enhanced": "Fix this first: record the driver's depth, or name it with --depth-topic.",
    "color_unusable": (
        "Fix the colour first: record in good light, and check that both images are one camera's."
    ),
    "worse_than_raw": "Do not use the node for this camera's map. The raw depth would do.",
    "trade_off": "Use the node if the measures marked better matter most to you:",
    "gain": "Use the node, with this launch line:",
    **dict.fromkeys(
        ("worse_than_filter", "filter_would_do", "no_gain", "no_gain_from_color"), _FILTER_WOULD_DO
    ),
}


class Verdict(NamedTuple):
    outcome: Outcome
    reason: str  # a key of `_VERDICTS`
    headline: str
    calibration: str
    points: list[Point]  # measured on the recording
    simulated: list[Point]  # these decide nothing
    remarks: list[str]
    advice: str  # what to do
    command: str  # to type for that, or empty


def judge(findings: Findings, launch_line: str) -> Verdict:
    """`launch_line` starts the node for this camera, with any corrections."""
    recorded, scored = [*points.without_reference(findings)], [*points.against_reference(findings)]
    true, simulated = (scored, []) if findings.is_real else ([], scored)
    from_color = [*points.from_color(findings)]
    reason = _obstacle(findings) or weigh(true, recorded, from_color)
    outcome, headline = _VERDICTS[reason]
    calibration = _describe(findings.calibration)
    measured = [*true, *recorded, *from_color]
    rest = _remarks(findings), *_advise(reason, findings.calibration, launch_line)
    return Verdict(outcome, reason, headline, calibration, measured, simulated, *rest)


def weigh(true: list[Point], recorded: list[Point], from_color: list[Point]) -> str:
    """Return the verdict's reason. `true` are against a ground truth, with the error first."""
    if true and true[0].against_raw == "worse":
        return "worse_than_raw"
    grades = {point.grade for point in true + recorded}
    against_raw = {point.against_raw for point in true + recorded}
    if "worse" in against_raw and "better" not in against_raw:
        return "worse_than_raw"
    if "worse" in grades:
        return "trade_off" if "better" in grades else "worse_than_filter"
    if "better" not in against_raw:
        return "no_gain"
    if "better" not in grades:
        return "filter_would_do"
    if "worse" in against_raw:
        return "trade_off"
    color_grades = {point.grade for point in from_color} - {"similar"}
    return "gain" if color_grades == {"better"} else "no_gain_from_color"


def _obstacle(findings: Findings) -> str:
    """Name what must be fixed before the measures mean anything, if there is such a thing."""
    calibration = findings.calibration
    if findings.is_already_enhanced:
        return "already_enhanced"
    if calibration.finding in (Finding.BLANK_COLOR, Finding.NO_FIT):
        return "color_unusable"
    is_wrong = calibration.finding is Finding.CORRECTED and calibration.error > TOLERATED_OFFSET
    return "miscalibrated" if is_wrong or calibration.finding is Finding.INVERTED else ""


def _advise(reason: str, calibration: Solution, launch_line: str) -> tuple[str, str]:
    if reason != "miscalibrated":
        return _ADVICE[reason], launch_line if reason in ("gain", "trade_off") else ""
    if calibration.is_recommended:
        return "Fix the calibration first. This launch line has the right one:", launch_line
    return f"Fix the calibration first. {words.WHAT_TO_RECORD} Run spfnet calibrate on that.", ""


def _describe(calibration: Solution) -> str:
    is_estimate = calibration.finding is Finding.CORRECTED and not calibration.is_recommended
    doubt = [words.doubt(calibration)] if is_estimate else []
    return " ".join([words.headline(calibration), *doubt, *words.delay_remark(calibration)])


def _remarks(findings: Findings) -> list[str]:
    remarks = []
    if findings.is_real and (error := findings.report.methods["model"].rel) > _SUSPECT_ERROR:
        remarks.append(f"The output is {error:.0%} off the truth: check the calibration.")
    if still := findings.steadiness:
        model, single, raw = still.methods.values()
        remarks.append(
            f"Where the camera stands still, at {still.time:.1f} s, {model.blinks:.0f} pixels in "
            f"10,000 blink and surfaces jitter by {model.jitter:.1f} mm. Single frames give "
            f"{single.blinks:.0f} and {single.jitter:.1f} mm, and the raw depth {raw.blinks:.0f} "
            f"and {raw.jitter:.1f} mm."
        )
    else:
        remarks.append("To measure steadiness, let the camera stand still for a few seconds.")
    latency = median(frame.latency for frame in findings.frames)
    speed = f"A frame takes {latency:.0f} ms on {findings.device}"
    if rate := findings.timing.rate:
        kept = min(1, 1000 / latency / rate)
        speed += f": live, the node would keep about {kept:.0%} of this camera's {rate:.3g} Hz"
    return [*remarks, f"{speed}."]
