"""Say in words whether the node improves on a bag's raw depth, which is `nearest`."""

from collections.abc import Iterator
from statistics import median
from typing import Literal, NamedTuple

from spfnet_ros.evaluation.bags.findings import STRAY_DISTANCE, Findings

Grade = Literal["better", "worse", "similar"]
Outcome = Literal["better", "worse", "similar", "mixed"]

_CLEAR = 0.05  # share by which two figures must differ
_LEAST_ERROR = 0.02  # and by this many centimetres,
_LEAST_SHARE = 0.0002  # this share of the points,
_LEAST_AREA = 0.005  # or these square metres
_COVERAGE_MARGIN = 0.05  # the node leaves out edges on purpose
_SUSPECT_ERROR = 0.03  # mean, as a share of the truth: several times a ToF sensor's noise
_COMPLETENESS_MARGIN = 0.01

_HEADLINES: dict[Outcome, str] = {
    "better": "The node improves on the raw depth",
    "worse": "The node does worse than the raw depth",
    "similar": "The node makes no clear difference",
    "mixed": "The node is better in some ways and worse in others",
}


class Point(NamedTuple):
    grade: Grade
    text: str


class Verdict(NamedTuple):
    outcome: Outcome
    headline: str
    points: list[Point]
    remarks: list[str]


def judge(findings: Findings) -> Verdict:
    points = [*_accuracy(findings), *_agreement(findings), *_map(findings)]
    grades = {point.grade for point in points} - {"similar"}
    outcome: Outcome = "mixed" if len(grades) > 1 else grades.pop() if grades else "similar"
    shared = findings.report.on_model_pixels
    rival = min(shared.keys() - {"nearest"}, key=lambda name: shared[name].mae)
    points.insert(1, _error_against(findings, rival, f"by {rival}"))
    if outcome == "better" and points[1].grade == "worse":
        outcome = "mixed"
    headline = _HEADLINES[outcome]
    remarks = []
    if findings.is_real and (error := findings.report.methods["model"].rel) > _SUSPECT_ERROR:
        remarks.append(f"The output is {error:.0%} off the truth: check the calibration.")
    if not findings.is_real:
        if not any(point.grade == outcome for point in _agreement(findings)):
            headline += ", in a simulated test"
        remarks.append(
            f"Figures not marked “as recorded” are scored {findings.protocol}. They show how the "
            "node does on these scenes, not the errors of the camera or of the real output."
        )
    latency = median(frame.latency for frame in findings.frames)
    speed = f"A frame takes {latency:.0f} ms on {findings.device}"
    if rate := findings.timing.rate:
        kept = min(1, 1000 / latency / rate)
        speed += f": live, the node would keep about {kept:.0%} of this camera's {rate:.3g} Hz"
    return Verdict(outcome, f"{headline}.", points, [*remarks, f"{speed}."])


def _grade(model: float, other: float, least: float) -> Grade:
    """Less is better."""
    if abs(model - other) > max(_CLEAR * max(model, other), least):
        return "better" if model < other else "worse"
    return "similar"


def _grade_share(model: float, other: float, margin: float) -> Grade:
    """More is better."""
    return "similar" if abs(model - other) <= margin else "better" if model > other else "worse"


def _error_against(findings: Findings, method: str, words: str) -> Point:
    model, other = findings.report.methods["model"], findings.report.on_model_pixels[method]
    return Point(
        _grade(model.mae, other.mae, _LEAST_ERROR),
        f"Mean error on the pixels that the node keeps: {model.mae:.2f} cm, against "
        f"{other.mae:.2f} cm {words}.",
    )


def _accuracy(findings: Findings) -> Iterator[Point]:
    model, raw = (findings.report.methods[name] for name in ("model", "nearest"))
    yield _error_against(findings, "nearest", "raw")
    yield Point(
        _grade(model.flying, raw.flying, _LEAST_SHARE),
        f"Flying pixels: {model.flying:.2%}, against {raw.flying:.2%} raw.",
    )
    yield Point(
        _grade_share(model.coverage, raw.coverage, _COVERAGE_MARGIN),
        f"Pixels filled: {model.coverage:.1%}, against {raw.coverage:.1%} raw. "
        "The node leaves doubtful edges unknown.",
    )


def _agreement(findings: Findings) -> Iterator[Point]:
    if findings.agreements:
        model, raw = (findings.agreements.methods[name] for name in ("model", "nearest"))
        yield Point(
            _grade(model.gap, raw.gap, _LEAST_ERROR),
            f"Gap between frames, as recorded: {model.gap:.2f} cm, against {raw.gap:.2f} cm raw.",
        )
        yield Point(
            _grade(model.conflicts, raw.conflicts, _LEAST_SHARE),
            f"Points where another frame sees empty space, as recorded: {model.conflicts:.2%}, "
            f"against {raw.conflicts:.2%} raw.",
        )


def _map(findings: Findings) -> Iterator[Point]:
    if findings.maps:
        model, raw = (findings.maps.methods[name] for name in ("model", "nearest"))
        yield Point(
            _grade(model.stray, raw.stray, _LEAST_AREA),
            f"Map surface over {100 * STRAY_DISTANCE:g} cm from the reference: "
            f"{model.stray:.2f} m², against {raw.stray:.2f} m² raw.",
        )
        yield Point(
            _grade_share(model.completeness, raw.completeness, _COMPLETENESS_MARGIN),
            f"Map completeness: {model.completeness:.1%}, against {raw.completeness:.1%} raw.",
        )
