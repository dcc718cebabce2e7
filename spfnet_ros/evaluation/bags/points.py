"""The few measures that the report shows, each graded against the raw depth and a plain filter."""

import math
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from spfnet_ros.evaluation.bags.comparisons import BLANK, FILTER, RAW
from spfnet_ros.evaluation.bags.findings import STRAY_DISTANCE, Findings

Grade = Literal["better", "worse", "similar"]

ERROR, FROM_COLOR = "error", "the gain from colour"  # the two rows that a verdict treats apart
COLUMNS = "raw", "plain filter", "node", "against raw", "against filter"

_CLEAR = 0.1  # share by which two errors must differ


class Point(NamedTuple):
    """One row of the table."""

    name: str  # for a sentence
    title: str
    figures: tuple[str, ...]  # of the raw depth, the plain filter and the node
    against_raw: Grade
    grade: Grade  # against the plain filter

    @property
    def cells(self) -> list[str]:
        return [*self.figures, self.against_raw, self.grade]

    @property
    def text(self) -> str:
        raw, plain, model = self.figures
        return f"{self.title}: {model}, against {plain} by a plain filter and {raw} raw."


class _Measure(NamedTuple):
    field: str
    name: str
    title: str
    style: str  # of one figure
    least: float  # difference that counts
    is_more_better: bool = False

    def grade(self, model: float, other: float) -> Grade:
        least = self.least if self.is_more_better else max(self.least, _CLEAR * max(model, other))
        if abs(model - other) <= least:
            return "similar"
        return "better" if (model > other) == self.is_more_better else "worse"

    def point(self, raw: float, plain: float, model: float) -> Iterator[Point]:
        """Yield nothing if the measure could not be taken."""
        if not math.isnan(raw + plain + model):
            figures = tuple(map(self.style.format, (raw, plain, model)))
            grades = self.grade(model, raw), self.grade(model, plain)
            yield Point(self.name, self.title, figures, *grades)


_RECORDED = (
    _Measure("outline", "outlines", "Outline error, sensor pixels", "{:.2f}", 0.03),
    _Measure("noise", "noise", "Noise inside surfaces, cm", "{:.2f}", 0.02),
    _Measure("edge_flying", "flying pixels", "Flying pixels at outlines", "{:.1%}", 0.01),
    _Measure("thin_kept", "thin things", "Thin things kept", "{:.0%}", 0.05, True),
)
_FROM_COLOR = _Measure("", FROM_COLOR, "Colour's gain, pixels", "{:.2f}", 0.03, True)
_COVERAGE = _Measure("coverage", "coverage", "Pixels with depth", "{:.1%}", 0.05, True)
_OTHER_FRAMES = (
    _Measure("right", "right pixels", "Right, by other frames", "{:.1%}", 0.02, True),
    _Measure("wrong", "wrong pixels", "Wrong, by other frames", "{:.1%}", 0.003),
)
_CONFLICTS = _Measure("conflicts", "conflicts", "In another frame's free space", "{:.2%}", 0.001)
_ERROR = _Measure("mae", ERROR, "Error on shared pixels, cm", "{:.2f}", 0.02)
_FLYING = _Measure("flying", "false points", "Off every true surface", "{:.2%}", 0.0002)
_STRAY = f"Map over {100 * STRAY_DISTANCE:g} cm off, m²"
_MAP = (
    _Measure("stray", "stray surface", _STRAY, "{:.2f}", 0.005),
    _Measure("completeness", "completeness", "Map completeness", "{:.1%}", 0.01, True),
)


def points_of(findings: Findings) -> Iterator[Point]:
    """Those against a ground truth come first."""
    if truth := findings.truth:
        yield from _points(truth.on_filter_pixels, _ERROR)
        yield from _points(truth.report.methods, _FLYING)
    if findings.maps and findings.maps.methods:
        yield from _points(findings.maps.methods, *_MAP)
    recorded = findings.recorded
    if findings.other_frames:
        yield from _points(findings.other_frames, *_OTHER_FRAMES)
    else:
        yield from _points(truth.report.methods if truth else recorded, _COVERAGE)
        if findings.agreements:
            yield from _points(findings.agreements.methods, _CONFLICTS)
    yield from _points(recorded, *_RECORDED)
    if findings.calibration.finding.is_measured:  # outlines would follow unrelated colour too
        for point in _FROM_COLOR.point(0, 0, recorded[BLANK].outline - recorded["model"].outline):
            yield point._replace(figures=("none", "none", point.figures[2]))


def _points(methods: Mapping[str, NamedTuple], *measures: _Measure) -> Iterator[Point]:
    for measure in measures:
        figures = (getattr(methods[name], measure.field) for name in (RAW, FILTER, "model"))
        yield from measure.point(*figures)
