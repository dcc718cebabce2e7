"""Outlines follow the colour image, against a background and against nothing."""

import numpy as np
import pytest
from support.misses import expect_miss
from support.scenes import flat_color

ROWS, COLUMNS = np.indices((160, 192))


def disc(radius, shift=0):
    return np.hypot(ROWS - 80, COLUMNS - 96 - shift) < radius


@pytest.mark.parametrize("behind", [3, np.nan])
@pytest.mark.parametrize(("radius", "shift"), [(54, 0), (51, 4)])
def test_a_fat_or_shifted_outline_moves_to_the_colour_edge(pipeline, behind, radius, shift):
    thing = disc(50)
    color = np.where(thing[..., None], np.uint8((200, 60, 40)), flat_color(192, 160))
    sensor = np.where(disc(radius, shift), 1, behind).astype(np.float32)[2::4, 2::4]
    wrong = (pipeline.process(color, sensor).depth < 2) != thing
    left = wrong.sum() / (disc(radius, shift) != thing).sum()
    assert left < (0.6 if shift and np.isnan(behind) else 0.35)
    expect_miss(left < 0.35, "a shifted outline against nothing moves only part of the way")


def test_a_frayed_outline_against_a_hole_comes_out_smooth(pipeline):
    thing, random = disc(50), np.random.default_rng(0)
    color = np.where(thing[..., None], np.uint8((200, 60, 40)), flat_color(192, 160))
    is_read = thing & (disc(48) | (random.random(thing.shape) < 0.6))
    is_kept = np.isfinite(pipeline.process(color, np.where(is_read, 1.0, np.nan)).depth)

    def excess_length(mask):
        return sum(np.diff(mask, axis=n).sum() - np.diff(thing, axis=n).sum() for n in (0, 1))

    assert excess_length(is_kept) < 0.3 * excess_length(is_read)
