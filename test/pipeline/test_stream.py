"""One camera over time, in Python."""

import gc
import weakref

import numpy as np
import pytest
from support.scenes import Panel, capture, pinhole, transform

from spfnet_ros import Calibration, Pipeline, Settings, SpfnetError, Stream
from spfnet_ros.bags.messages import build, header
from spfnet_ros.errors import InputError
from spfnet_ros.messages.frames import MessageFrame
from spfnet_ros.messages.pairing import Arrival, Pair
from spfnet_ros.messages.stream import MessageStream
from spfnet_ros.settings import NodeSettings

RIG = Calibration(pinhole(160, 120), pinhole(40, 30), transform((0.03, 0, 0)))
COLOR, DEPTH = capture([Panel(3), Panel(1, x=(-0.2, 0.2), paint=(200, 30, 30))], RIG)


@pytest.fixture(scope="module")
def shared_stream():
    return MessageStream(Settings(sync_tolerance=0.05))


@pytest.fixture
def stream(shared_stream):
    shared_stream.reset()
    settings = shared_stream.pipeline.settings
    yield shared_stream
    shared_stream.pipeline.adjust(settings)


def test_a_frame_gives_what_the_pipeline_gives(stream, pipeline):
    found, expected = (
        stream.process(COLOR, DEPTH, RIG, stamp=1),
        pipeline.process(COLOR, DEPTH, RIG),
    )
    np.testing.assert_array_equal(found.depth, expected.depth)


@pytest.mark.parametrize("calibration", [RIG, None])
def test_a_frame_without_colour_keeps_the_view_until_a_reset(stream, calibration):
    first = stream.process(COLOR, DEPTH, calibration)
    later = stream.process(None, DEPTH)
    assert (later.depth.shape, later.camera, later.has_color) == ((120, 160), first.camera, False)
    assert later.depth[60, [20, 80]] == pytest.approx([3, 1], rel=0.005)
    stream.reset()
    assert stream.process(None, DEPTH).depth.shape == DEPTH.shape


@pytest.mark.parametrize(("stamp", "has_color"), [(7.04, True), (7.06, False), (0.0, False)])
def test_the_last_colour_image_serves_while_it_is_near_in_time(stream, stamp, has_color):
    buffer = COLOR.copy()
    stream.process(buffer, DEPTH, RIG, stamp=7.0)
    buffer[:] = 0
    result = stream.process(None, DEPTH, stamp=stamp)
    assert result.has_color == np.array_equal(result.color, COLOR) == has_color


def test_without_colour_the_network_still_removes_noise(stream):
    noise = 0.01 * np.random.default_rng(0).standard_normal(DEPTH.shape)
    depth = stream.process(None, 2 + noise, RIG).depth
    assert np.nanstd(depth) < 0.5 * noise.std()
    assert np.isfinite(depth).mean() > 0.95


def test_a_covered_lens_is_marked_once_the_unit_has_been_seen_to_be_right(stream):
    def send(pixels, encoding):
        depth = Arrival(build.image(header(0, "tof"), pixels, encoding), 0, 0)
        frame = MessageFrame(Pair(None, depth), RIG, "eye", NodeSettings(engine=engine))
        return stream.process_messages(frame).result

    engine = stream.pipeline.settings.engine
    covered, open_field = (np.full((30, 40), value, np.uint16) for value in (15, 45_000))
    with pytest.raises(InputError, match="wrong unit"):
        send(open_field, "16UC1")
    send(np.full((30, 40), 2000, np.uint16), "16UC1")
    assert send(covered, "16UC1").too_near.mean() > 0.5
    assert send(open_field, "16UC1").too_far.mean() > 0.9
    with pytest.raises(InputError, match="wrong unit"):
        send(1000 * DEPTH, "32FC1")


@pytest.mark.parametrize("make", [Pipeline, Stream])
def test_without_a_calibration_python_refuses_what_the_command_refuses(make):
    landscape, portrait = np.zeros((48, 64, 3), np.uint8), np.zeros((64, 48, 3), np.uint8)
    depth = np.full((12, 16), 2000, np.uint16)
    with pytest.raises(SpfnetError, match=r"differ in shape\. Give a Calibration"):
        make(Settings(engine="torch")).process(portrait, depth)
    with pytest.raises(SpfnetError, match="registered is false"):
        make(Settings(engine="torch", registered=False)).process(landscape, depth)
    result = make(Settings(engine="torch", registered=True)).process(portrait, depth)
    assert result.depth.shape == (64, 48)


def test_a_frame_with_corrupt_colour_is_freed_without_the_garbage_collector(stream):
    color, depth = (
        build.image(header(0, "eye"), COLOR, "h264"),
        build.image(header(0, "tof"), DEPTH, "32FC1"),
    )
    pair = Pair(Arrival(color, 0, 0), Arrival(depth, 0, 0))
    frame = MessageFrame(pair, RIG, "eye", NodeSettings(**stream.pipeline.settings.model_dump()))
    gc.disable()
    try:
        readings = weakref.ref(stream.process_messages(frame).frame.depth)
        assert readings() is None
    finally:
        gc.enable()
