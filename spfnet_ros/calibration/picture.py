"""The depth's outlines on the colour image, under the given and the corrected transform."""

from io import BytesIO

import numpy as np
from matplotlib.figure import Figure

from spfnet_ros.arrays import Array
from spfnet_ros.calibration.edges import find_edges, in_space
from spfnet_ros.calibration.projection import project
from spfnet_ros.calibration.samples import Guess, Sample
from spfnet_ros.calibration.solution import Solution

_MOST_DOTS = 6000
_ZOOM = 4  # of the lower row


def draw_before_and_after(sample: Sample, solution: Solution) -> bytes:
    """Return a PNG file: the whole frame above, and its busiest part enlarged below."""
    rig = sample.calibration
    edges = in_space(find_edges(sample.depth, _MOST_DOTS), rig.depth)
    before = "A first guess" if any(solution.missing) else "As given"
    after = "Corrected" if solution.depth_to_color is not solution.given else "Left unchanged"
    found = Guess(solution.depth_to_color, zoom=np.log(solution.focal_factor))
    panels = {before: Guess(solution.given), after: found}
    dots = [
        np.array(guess.lens(rig.color).project(*project(edges, guess.depth_to_color).places.T))
        for guess in panels.values()
    ]
    size = np.array(rig.color.size)
    corner = _busiest_corner(dots[1], size)

    figure = Figure(figsize=(14, 14 * size[1] / size[0] + 0.7), layout="constrained")
    for title, places, (whole, part) in zip(panels, dots, figure.subplots(2, 2).T, strict=True):
        for axes, start, extent, dot in (
            (whole, 0 * size, size, 1),
            (part, corner, size / _ZOOM, 9),
        ):
            axes.imshow(sample.color)
            axes.scatter(*places, s=dot, color="#00ff3c", linewidths=0)
            (left, top), (right, bottom) = start - 0.5, start + extent - 0.5
            axes.set(xlim=(left, right), ylim=(bottom, top), xticks=[], yticks=[])
        whole.set_title(title)
    figure.supxlabel("Green dots are the depth's outlines. They should lie on the picture's edges.")
    file = BytesIO()
    figure.savefig(file, format="png", dpi=100, metadata={"Software": None})
    return file.getvalue()


def _busiest_corner(dots: Array, size: Array) -> Array:
    """Return the top left corner of the window that holds most of the 2xN dots."""
    cells = np.histogramdd(np.nan_to_num(dots.T, nan=-1), 2 * _ZOOM, [(0, side) for side in size])[
        0
    ]
    windows = cells[:-1, :-1] + cells[1:, :-1] + cells[:-1, 1:] + cells[1:, 1:]
    best = np.array(np.unravel_index(windows.argmax(), windows.shape))
    return np.asarray(best * size / (2 * _ZOOM))
