"""Outlines follow the colour image, against a background and against nothing."""

import numpy as np
import pytest
from support.networks import saying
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
    assert wrong.sum() < 0.35 * (disc(radius, shift) != thing).sum()


def columns_at(metres, pipeline, sensor_row, has_edges=True):
    """The sensor columns, in quarters, that the middle row of the output has at that depth."""
    color = flat_color(320, 240)
    color[:, ::3] //= 1 + has_edges
    depth = pipeline.process(color, np.tile(np.float32(sensor_row), (60, 1))).depth
    return np.flatnonzero(np.abs(depth[120] / metres - 1) < 0.03) / 4


@pytest.mark.parametrize(("behind", "answer", "presence"), [(3, 3, 9), (np.nan, 1, -9)])
@pytest.mark.parametrize("width", [2, 3, 5, 20])
def test_a_network_may_trim_a_thing_but_never_erase_it(behind, answer, presence, width):
    row = np.full(80, behind, float)
    row[30 : 30 + width] = 1
    pipeline = saying(answer, presence=presence)
    assert len(columns_at(1, pipeline, row)) >= 4 * max(1, width - 5)
    assert len(columns_at(1, pipeline, row, has_edges=False)) == 4 * width


def test_only_the_thing_in_front_grows_into_a_hole_and_only_so_far():
    row = [1] * 30 + [np.nan] * 2 + [3] * 20 + [np.nan] * 2 + [3] * 26  # a shadow; a black pole
    assert not {30, 31, 52, 53} & set(columns_at(3, saying(3), row))
    assert columns_at(1, saying(1), [1] * 30 + [np.nan] * 50).max() < 32.5


@pytest.mark.parametrize("near", [1, 2.7])
def test_the_middle_of_a_line_never_gives_way_to_its_background(near):
    assert {40.25, 40.5} <= set(columns_at(near, saying(3), [3] * 40 + [near] + [3] * 39))


def test_a_frayed_outline_against_a_hole_comes_out_smooth(pipeline):
    thing, random = disc(50), np.random.default_rng(0)
    color = np.where(thing[..., None], np.uint8((200, 60, 40)), flat_color(192, 160))
    is_read = thing & (disc(48) | (random.random(thing.shape) < 0.6))
    is_kept = np.isfinite(pipeline.process(color, np.where(is_read, 1.0, np.nan)).depth)

    def excess_length(mask):
        return sum(np.diff(mask, axis=n).sum() - np.diff(thing, axis=n).sum() for n in (0, 1))

    assert excess_length(is_kept) < 0.3 * excess_length(is_read)
