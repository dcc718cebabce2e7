"""The report as one HTML file. The template escapes every value, so names stay text."""

from base64 import b64encode
from io import BytesIO
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from spfnet_ros.arrays import Color
from spfnet_ros.evaluation.bags.findings import STRAY_DISTANCE, Findings, ShownFrame, TrueScores
from spfnet_ros.evaluation.bags.points import COLUMNS
from spfnet_ros.evaluation.bags.verdict import Verdict
from spfnet_ros.evaluation.pictures import depth_span, outline_depth, paint_depth, paint_error
from spfnet_ros.evaluation.report import charts
from spfnet_ros.evaluation.report.side_view import side_views

_ERROR_LIMITS = (1, 2, 5, 10, 20, 50, 100)  # centimetres at the top of the colour scale
_ERROR_HEADROOM = 4  # times the raw depth's mean error
_THUMBNAIL = 640  # pixels across
_RAMP = np.linspace(0, 1, 128)[None]


def render_page(findings: Findings, verdict: Verdict) -> str:
    recorded = findings.typical.trial.recorded
    before, after = recorded.depths["nearest"], recorded.depths["model"]
    span = depth_span(before, after)

    templates = Environment(
        loader=PackageLoader(__package__, "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(photo=_photo, exact=_exact, chart=_data_url)
    return templates.get_template("page.html").render(
        findings=findings,
        verdict=verdict,
        columns=COLUMNS,
        side_views=side_views(recorded.color, recorded.camera, before, after),
        slider={"before": paint_depth(before, span), "after": paint_depth(after, span)},
        outline=outline_depth(recorded.color, after),
        span=span,
        depth_ramp=paint_depth(_RAMP, (0, 1)),
        errors=findings.truth and _errors(findings, findings.truth),
        latency_chart=charts.latency_chart(findings),
        offset_chart=charts.offset_chart(findings.timing),
        stray_distance=100 * STRAY_DISTANCE,
    )


def _errors(findings: Findings, truth: TrueScores) -> dict[str, Any]:
    wanted = _ERROR_HEADROOM * truth.report.methods["nearest"].mae
    limit = min(_ERROR_LIMITS, key=lambda limit: abs(limit - wanted))
    return {
        "limit": limit,
        "ramp": paint_error(_RAMP),
        "typical": _panels(findings.typical, limit),
        "worst": [_panels(example, limit) for example in truth.worst],
        "chart": charts.error_chart(findings),
    }


def _panels(example: ShownFrame, limit: float) -> dict[str, Any]:
    scored, reference = example.trial.recorded, example.trial.reference
    assert reference is not None
    return {
        "score": example.score,
        "color": scored.color,
        "reference": paint_depth(reference, depth_span(reference)),
        "errors": {
            method: paint_error(100 * np.abs(depth - reference) / limit)
            for method, depth in scored.depths.items()
        },
    }


def _photo(pixels: Color) -> str:
    image, file = Image.fromarray(pixels), BytesIO()
    image.thumbnail((_THUMBNAIL, _THUMBNAIL))
    image.save(file, "jpeg", quality=90, subsampling=0)
    return _data_url(file.getvalue(), "jpeg")


def _exact(pixels: Color) -> str:
    """Lossless, because JPEG would draw flying pixels of its own."""
    file = BytesIO()
    Image.fromarray(pixels).save(file, "png")
    return _data_url(file.getvalue())


def _data_url(contents: bytes, kind: str = "png") -> str:
    return f"data:image/{kind};base64,{b64encode(contents).decode()}"
