"""Grade the node against a plain filter, one measure at a time, and put each in a sentence."""

import math
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from spfnet_ros.evaluation.bags.comparisons import BLANK, FILTER, RAW
from spfnet_ros.evaluation.bags.findings import STRAY_DISTANCE, Findings

Grade = Literal["better", "worse", "similar"]

_CLEAR = 0.05  # share by which two figures must differ


class Point(NamedTuple):
    grade: Grade
    text: str
    against_raw: Grade = "similar"


class _Measure(NamedTuple):
    field: str
    title: str
    style: str  # of one figure
    least: float  # difference that counts
    least_share: float = 0  # the same, as a share of the raw depth's figure
    is_more_better: bool = False

    def grade(self, model: float, other: float, raw: float) -> Grade:
        least = max(self.least, self.least_share * raw)
        if not self.is_more_better:
            least = max(least, _CLEAR * max(model, other))
        if not abs(model - other) > least:
            return "similar"
        return "better" if (model > other) == self.is_more_better else "worse"


# Blur lowers the noise and the gap as much as denoising does. So those two count only where they
# differ by a good part of what the raw depth has.
_OUTLINE = _Measure("outline", "Outlines from the colour edges, in sensor pixels", "{:.2f}", 0.03)
_RECORDED = (
    _OUTLINE,
    _Measure("noise", "Noise inside surfaces", "{:.2f} cm", 0.05, least_share=0.25),
    _Measure("edge_flying", "Flying pixels at outlines", "{:.1%}", 0.01, least_share=0.1),
    _Measure("thin_kept", "Thin things kept", "{:.0%}", 0.05, is_more_better=True),
)
_AGREEMENT = (
    _Measure("gap", "Gap between frames", "{:.2f} cm", 0.02, least_share=0.1),
    _Measure("conflicts", "Points where another frame sees empty space", "{:.2%}", 0.001),
)
_ERROR = _Measure("mae", "Mean error on the pixels that both keep", "{:.2f} cm", 0.02)
_ACCURACY = (
    _Measure("flying", "Flying pixels", "{:.2%}", 0.0002, least_share=0.1),
    _Measure("coverage", "Pixels filled", "{:.1%}", 0.05, is_more_better=True),
)
_STRAY = f"Map surface over {100 * STRAY_DISTANCE:g} cm from the reference"
_MAP = (
    _Measure("stray", _STRAY, "{:.2f} m²", 0.005),
    _Measure("completeness", "Map completeness", "{:.1%}", 0.01, is_more_better=True),
)


def without_reference(findings: Findings) -> Iterator[Point]:
    yield from _against_filter(findings.recorded, *_RECORDED)
    if findings.agreements:
        yield from _against_filter(findings.agreements.methods, *_AGREEMENT)


def against_reference(findings: Findings) -> Iterator[Point]:
    """The reference is a ground truth, or the start of a simulated test. The error comes first."""
    yield from _against_filter(findings.on_filter_pixels, _ERROR)
    shared = findings.report.methods | findings.report.on_model_pixels
    rival = min(shared.keys() - {"model", RAW, FILTER, BLANK}, key=lambda name: shared[name].mae)
    # To beat plain upsampling proves nothing, but to lose to it counts.
    beside_rival = _against(shared, _ERROR, rival, f"by {rival} upsampling")
    yield from (point for point in beside_rival if point.grade == "worse")
    yield from _against_filter(findings.report.methods, *_ACCURACY)
    if findings.maps:
        yield from _against_filter(findings.maps.methods, *_MAP)


def from_color(findings: Findings) -> Iterator[Point]:
    """Set the node against itself with a blank colour image, on the recording."""
    measure = _OUTLINE._replace(title="Outlines again, to show what colour adds")
    yield from _against(findings.recorded, measure, BLANK, "by the node with blank colour")


def _against_filter(methods: Mapping[str, NamedTuple], *measures: _Measure) -> Iterator[Point]:
    for measure in measures:
        raw = measure.style.format(getattr(methods[RAW], measure.field))
        yield from _against(methods, measure, FILTER, f"by a plain filter and {raw} raw")


def _against(
    methods: Mapping[str, NamedTuple], measure: _Measure, rival: str, words: str
) -> Iterator[Point]:
    """Yield nothing if the measure could not be taken."""
    model, other, raw = (getattr(methods[name], measure.field) for name in ("model", rival, RAW))
    if not math.isnan(model + other + raw):
        figures = f"{measure.style.format(model)}, against {measure.style.format(other)}"
        yield Point(
            measure.grade(model, other, raw),
            f"{measure.title}: {figures} {words}.",
            against_raw=measure.grade(model, raw, raw),
        )
