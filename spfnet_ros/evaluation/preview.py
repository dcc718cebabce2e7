"""A picture of one pair of images, before and after."""

from io import BytesIO

from matplotlib.figure import Figure

from spfnet_ros.arrays import Depth, size_of
from spfnet_ros.evaluation.pictures import DEPTH_COLORS, depth_span, outline_depth
from spfnet_ros.pipeline.frame import Result


def draw_preview(sensor: Depth, result: Result, suffix: str) -> bytes:
    height, width = result.depth.shape
    figure = Figure(figsize=(14, 1 + 12.5 * min(height / width, 2)), layout="constrained")
    axes = figure.subplots(2, 2).ravel()
    axes[0].imshow(outline_depth(result.color, result.depth))
    axes[0].set_title("Colour. The green edges of the depth should follow its own")
    near, far = depth_span(result.depth)
    depths = {"Input": sensor, "Dense": result.dense, "Published": result.depth}
    for panel, (name, depth) in zip(axes[1:], depths.items(), strict=True):
        painted = panel.imshow(depth, DEPTH_COLORS, vmin=near, vmax=far, interpolation="nearest")
        panel.set_title("{} depth, {}x{}".format(name, *size_of(depth)))
    for panel in axes:
        panel.set_axis_off()
    figure.colorbar(painted, ax=axes, label="metres (black: unknown)", shrink=0.6)
    file = BytesIO()
    figure.savefig(file, format=suffix[1:].lower(), dpi=120)
    return file.getvalue()
