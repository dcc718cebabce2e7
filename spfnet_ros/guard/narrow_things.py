"""Ask more of the network on things that are too narrow to have one clean reading.

Their error is mostly a blend with the background, which puts a point in mid-air. On a wide thing it
is mostly an outline that is a pixel off, which a map does not mind.
"""

import numpy as np

from spfnet_ros.arrays import Array
from spfnet_ros.network.model import Estimate
from spfnet_ros.runtime.jit import Floats1, kernel
from spfnet_ros.runtime.windows import window_max, window_min
from spfnet_ros.sensor.surfaces import INSIDE, JUMP, THIN
from spfnet_ros.sensor.survey import Survey
from spfnet_ros.view.sightlines import Sightlines

_REACH = 3, 3  # sensor pixels from an outline to the inside of its surface
_ODDS = 4.0  # by which the odds of being right are divided: 0.83 becomes 0.55


def discounted_confidence(estimate: Estimate, sensor: Survey, sightlines: Sightlines) -> Array:
    """The network's confidence, less where its answer lies before every wide surface close by."""
    is_clean = sensor.kind & (INSIDE | THIN) == INSIDE
    wide = window_min(np.where(is_clean, sensor.anchor, np.float32(np.inf)), _REACH)
    # With no reading behind it, a thing has nothing to blend with.
    background = np.minimum(wide, window_max(np.fmax(sensor.depth, np.float32(0)), _REACH))
    confidence = sightlines.depth(background)  # until the kernel writes over it
    _discount(estimate.depth.ravel(), estimate.confidence.ravel(), confidence.ravel())
    return confidence


@kernel
def _discount(answers: Floats1, confidences: Floats1, plane: Floats1) -> None:
    for pixel in range(len(plane)):
        sure = confidences[pixel]
        is_narrow = answers[pixel] * (1.0 + JUMP) < plane[pixel]
        plane[pixel] = sure / (sure + _ODDS * (1.0 - sure)) if is_narrow else sure
