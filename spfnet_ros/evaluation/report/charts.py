"""The page's charts over the time of the recording, as PNG files."""

from io import BytesIO

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spfnet_ros.evaluation.bags.findings import Findings, Timing

_COLORS = {"model": "#0b63ce", "nearest": "#d1495b", "bicubic": "#c98a00"}
_COLORS |= {"colour-blind": "#17753a", "blank colour": "#8ab8ee"}


def error_chart(findings: Findings) -> bytes:
    figure, axes = _chart("mean error, cm")
    times = [frame.time for frame in findings.frames]
    for method in findings.frames[0].mae:
        errors = [frame.mae[method] for frame in findings.frames]
        style = {"color": _COLORS.get(method, "gray"), "lw": 2 if method == "model" else 1}
        axes.plot(times, errors, ".-", label=method, **style)  # type: ignore[arg-type]
    axes.set_ylim(bottom=0)
    return _as_png(figure)


def latency_chart(findings: Findings) -> bytes:
    figure, axes = _chart("ms")
    times, latencies = zip(*((f.time, f.latency) for f in findings.frames), strict=True)
    axes.plot(times, latencies, ".-", color=_COLORS["model"], label="to decode and enhance a frame")
    if rate := findings.timing.rate:
        axes.axhline(1000 / rate, color="gray", ls="--", label="between the camera's frames")
    axes.set_ylim(bottom=0)
    return _as_png(figure)


def offset_chart(timing: Timing) -> bytes:
    figure, axes = _chart("depth - colour stamp, ms")
    for chosen, marker, method, label in (
        (timing.is_paired, ".", "model", "paired"),
        (~timing.is_paired, "x", "nearest", "unpaired, to the nearest colour stamp"),
    ):
        points = timing.times[chosen], timing.offsets[chosen]
        axes.plot(*points, marker, color=_COLORS[method], label=f"{chosen.sum()} {label}")
    low, high = axes.get_ylim()
    axes.set_ylim(min(low, -1), max(high, 1))
    return _as_png(figure)


def _chart(quantity: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(11, 2.9), layout="constrained")
    axes = figure.subplots()
    axes.set(xlabel="seconds into the bag", ylabel=quantity)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    return figure, axes


def _as_png(figure: Figure) -> bytes:
    figure.legend(loc="outside upper right", ncols=6, frameon=False)
    file = BytesIO()
    figure.savefig(file, format="png", dpi=130, metadata={"Software": None})
    return file.getvalue()
