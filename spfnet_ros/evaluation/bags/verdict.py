"""Say in words whether the node is worth running on a bag's camera.

Once the calibration is sound, only the rows of the report's table decide. The node must beat a
filter that needs neither colour nor a network, and colour must have a part in that.
"""

from collections.abc import Callable
from statistics import median
from typing import Literal, NamedTuple

from spfnet_ros.calibration import words
from spfnet_ros.calibration.solution import Finding, Solution
from spfnet_ros.calibration.tracker import TOLERATED_OFFSET
from spfnet_ros.evaluation.bags.findings import Findings
from spfnet_ros.evaluation.bags.points import ERROR, FROM_COLOR, Point, points_of

Outcome = Literal["better", "worse", "similar", "mixed"]

_SUSPECT_ERROR = 0.03  # mean, as a share of the truth: several times a ToF sensor's noise

# By reason. {gains} and {losses} name the rows of the table that are marked so.
_VERDICTS: dict[str, tuple[Outcome, str]] = {
    "already_enhanced": ("similar", "This bag was already enhanced. Score the camera's own depth."),
    "miscalibrated": ("mixed", "The depth does not lie on the colour image."),
    "color_unusable": ("similar", "The colour is unusable, so it cannot sharpen the depth."),
    "worse_than_raw": ("worse", "The node does worse than the raw depth in {losses_to_raw}."),
    "worse_than_filter": ("worse", "A plain filter does better than the node in {losses}."),
    "trade_off": ("mixed", "The node beats a plain filter in {gains}, but loses {all_losses}."),
    "filter_would_do": ("similar", "A plain filter does as well as the node."),
    "no_gain": ("similar", "No gain over the raw depth was measured on this recording."),
    "no_gain_from_color": (
        "mixed",
        "The node beats a plain filter in {gains}, but no gain from colour was measured.",
    ),
    "gain": ("better", "The node beats a plain filter in {gains}, and loses in nothing."),
}
_ADVICE = {
    "already_enhanced": "Fix this first: record the driver's depth, or name it with --depth-topic.",
    "color_unusable": (
        "Fix the colour first: record in good light, and check that both images are one camera's."
    ),
    "trade_off": "Use the node if the measures marked better matter most to you:",
    **dict.fromkeys(("gain", "no_gain_from_color"), "Use the node, with this launch line:"),
    **dict.fromkeys(("worse_than_raw", "no_gain"), "The raw depth would do for this camera's map."),
    **dict.fromkeys(
        ("worse_than_filter", "filter_would_do"), "A plain filter would do for this camera's map."
    ),
}


class Verdict(NamedTuple):
    outcome: Outcome
    reason: str  # a key of `_VERDICTS`
    headline: str
    calibration: str
    points: list[Point]
    remarks: list[str]
    advice: str  # what to do
    command: str  # to type for that, or empty


def judge(findings: Findings, launch_line: str) -> Verdict:
    """`launch_line` starts the node for this camera, with any corrections."""
    points = list(points_of(findings))
    reason = _obstacle(findings) or weigh(points)
    calibration, advice = findings.calibration, _advise(reason, findings.calibration, launch_line)
    said = headline(reason, points), _describe(calibration), points, _remarks(findings)
    return Verdict(_VERDICTS[reason][0], reason, *said, *advice)


def weigh(points: list[Point]) -> str:
    """Return the verdict's reason. Nothing but the table's grades has a say."""
    if any(point.name == ERROR and point.against_raw == "worse" for point in points):
        return "worse_than_raw"
    from_color = {point.grade for point in points if point.name == FROM_COLOR}
    grades = {point.grade for point in points if point.name != FROM_COLOR}
    against_raw = {point.against_raw for point in points if point.name != FROM_COLOR}
    if "worse" in against_raw and "better" not in against_raw:
        return "worse_than_raw"
    if "worse" in grades | against_raw:
        if "better" in grades:
            return "trade_off"
        return "worse_than_filter" if "worse" in grades else "filter_would_do"
    if "better" not in against_raw:
        return "no_gain"
    if "better" not in grades:
        return "filter_would_do"
    return "gain" if from_color == {"better"} else "no_gain_from_color"


def headline(reason: str, points: list[Point]) -> str:
    def named(is_chosen: Callable[[Point], bool]) -> str:
        names = [point.name for point in points if is_chosen(point) and point.name != FROM_COLOR]
        return " and ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))

    losses = named(lambda point: point.grade == "worse")
    to_raw_alone = named(lambda point: point.against_raw == "worse" != point.grade)
    rivals = ("it", losses), ("the raw depth", to_raw_alone)
    return _VERDICTS[reason][1].format(
        gains=named(lambda point: point.grade == "better"),
        losses=losses,
        losses_to_raw=named(lambda point: point.against_raw == "worse"),
        all_losses=" and ".join(f"to {rival} in {names}" for rival, names in rivals if names),
    )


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
        return _ADVICE[reason], launch_line if _ADVICE[reason].endswith(":") else ""
    if calibration.is_recommended:
        return "Fix the calibration first. This launch line has the right one:", launch_line
    return f"Fix the calibration first. {words.WHAT_TO_RECORD} Run spfnet calibrate on that.", ""


def _describe(calibration: Solution) -> str:
    is_estimate = calibration.finding is Finding.CORRECTED and not calibration.is_recommended
    doubt = [words.doubt(calibration)] if is_estimate else []
    return " ".join([words.headline(calibration), *doubt, *words.delay_remark(calibration)])


def _remarks(findings: Findings) -> list[str]:
    remarks = []
    if findings.truth and (error := findings.truth.report.methods["model"].rel) > _SUSPECT_ERROR:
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
