"""What a recording says of its calibration."""

import math
from enum import Enum
from typing import NamedTuple

from spfnet_ros.arrays import Array


class Finding(str, Enum):
    RIGHT = "right"
    CORRECTED = "corrected"
    INVERTED = "inverted"
    FEW_OUTLINES = "too few outlines"
    BLANK_COLOR = "blank colour"
    AMBIGUOUS = "ambiguous"
    NO_FIT = "no fit"

    @property
    def is_measured(self) -> bool:
        return self in (Finding.RIGHT, Finding.CORRECTED, Finding.INVERTED)


class Missing(NamedTuple):
    """What the recording does not give, so that the samples have only a guess for it."""

    transform: bool = False
    lens: bool = False  # of the colour camera


class Solution(NamedTuple):
    finding: Finding
    given: Array  # 4x4
    depth_to_color: Array  # 4x4; the given one unless it was found wrong
    deviations: Array  # of the `UNKNOWNS`; NaN for those that were left alone
    delay: float = 0.0  # seconds by which the colour stamps are late; 0 unless that is clear
    focal_factor: float = 1.0  # on the colour camera's given focal length
    missing: Missing = Missing()
    offset: tuple[float, float] = (math.nan, math.nan)  # mean colour pixels, from depth to colour
    error: float = math.nan  # sensor pixels: the RMS offset under the given transform
    # The same of the median frame's own offset, under the given and under the new transform.
    error_before: float = math.nan
    error_after: float = math.nan
    is_confirmed: bool = False  # the correction helps on frames that it was not fitted to
    is_thin: bool = False  # so few outlines match that another answer may fit as well
    is_lopsided: bool = False  # the correction suits near outlines or far ones, and harms the rest
    is_vague: bool = False  # something had to be fitted that the recording shows too poorly

    @property
    def is_recommended(self) -> bool:
        """Whether the user should take the new calibration. If not, it is only an estimate."""
        is_firm = self.is_confirmed and not (self.is_lopsided or self.is_vague)
        return self.finding is Finding.INVERTED or (self.finding is Finding.CORRECTED and is_firm)
