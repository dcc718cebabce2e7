"""Made-up recordings, written and read back by the libraries alone."""

from collections import defaultdict
from dataclasses import fields, is_dataclass

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

from spfnet_ros import Calibration
from spfnet_ros.arrays import to_millimetres
from spfnet_ros.bags.messages import STORE, build, header, make, tf_link, tf_message
from spfnet_ros.geometry.transforms import matrix_to_pose
from spfnet_ros.messages.images import decode_depth, stamp_of
from support.scenes import Panel, capture, pinhole, transform

MILLISECOND = 10**6
START = 1_700_000_000 * 10**9
COLOR, DEPTH = "/cam/color/image_raw", "/cam/depth/image_raw"
COLOR_INFO, DEPTH_INFO = "/cam/color/camera_info", "/cam/depth/camera_info"
OUTPUT = "/spfnet/depth/image"
RIG = Calibration(pinhole(96, 72), pinhole(48, 36), transform((0.03, 0, 0), (2, 0, 0)))

_STORES = {}  # by the definitions that a bag carries, which take longer to compile than it to read
NOETIC = get_typestore(Stores.ROS1_NOETIC)
NOETIC.register(
    get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage")
)


def images(number=0, rig=RIG):
    """Colour and millimetres of a box that is a little farther away in each frame."""
    box = Panel(1 + number % 50 / 100, x=(-0.2, 0.2), paint=(200, 30, 30))
    color, depth = capture([Panel(3), box], rig)
    return color, to_millimetres(depth)


def image(stamp, frame, pixels):
    encoding = {"uint8": "rgb8", "uint16": "16UC1", "float32": "32FC1"}[pixels.dtype.name]
    if encoding == "rgb8" and pixels.ndim == 2:
        encoding = "mono8"
    return build.image(header(stamp, frame), pixels, encoding)


def compressed(stamp, frame, image_format, data):
    fields = {"format": image_format, "data": np.frombuffer(data, np.uint8)}
    return make("sensor_msgs/CompressedImage", header=header(stamp, frame), **fields)


def info(stamp, frame, camera):
    return build.info(header(stamp, frame), camera)


def tf(stamp, parent, child, matrix):
    return tf_message([tf_link(stamp, parent, child, matrix_to_pose(np.asarray(matrix)))])


def stamps(count, period=100):
    return [START + number * period * MILLISECOND for number in range(count)]


def recording(count=3, rig=RIG):
    """(topic, time, message) as a driver sends them: colour is 3 ms ahead, and TF comes first."""
    events = [("/tf_static", START, tf(START, "eye", "tof", rig.depth_to_color))]
    for number, stamp in enumerate(stamps(count)):
        (color, depth), earlier = images(number, rig), stamp - 3 * MILLISECOND
        events += [
            (DEPTH_INFO, stamp + 1, info(stamp, "tof", rig.depth)),
            (DEPTH, stamp + 2, image(stamp, "tof", depth)),
            (COLOR_INFO, stamp + 3, info(earlier, "eye", rig.color)),
            (COLOR, stamp + 4, image(earlier, "eye", color)),
        ]
    return events


def without(events, *topics):
    return [event for event in events if event[0] not in topics]


def moved(events, topic, new_topic):
    return [(new_topic, time, message) for name, time, message in events if name == topic]


def write_ros2(path, events, storage="mcap", compression="none"):
    writer = rosbag2.Writer(path, version=9, storage_plugin=rosbag2.StoragePlugin[storage.upper()])
    mode = rosbag2.CompressionMode[compression.upper()]
    writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
    _write(writer, events, STORE, STORE.serialize_cdr)
    return path


def write_ros1(path, events, compression=None, serialize=None):
    writer = rosbag1.Writer(path)
    if compression:
        writer.set_compression(rosbag1.Writer.CompressionFormat[compression])
    _write(writer, events, NOETIC, serialize or serialize_ros1)
    return path


def serialize_ros1(message, kind):
    return bytes(NOETIC.serialize_ros1(_as_ros1(message), kind))


def _as_ros1(value):
    if isinstance(value, list):
        return [_as_ros1(item) for item in value]
    if not is_dataclass(value):
        return value
    kind = NOETIC.types[value.__msgtype__]
    names = (field.name for field in fields(kind) if field.name != "__msgtype__")
    return kind(**{name: _as_ros1(getattr(value, name.lower(), 0)) for name in names})


def _write(writer, events, store, serialize):
    connections = {}
    with writer:
        for topic, time, message in sorted(events, key=lambda event: event[1]):
            if isinstance(message, bytes):  # corrupt on purpose
                writer.write(connections[topic], time, message)
                continue
            kind = message.__msgtype__
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=store)
            writer.write(connections[topic], time, serialize(message, kind))


def read(path):
    """Messages by topic."""
    found = defaultdict(list)
    is_ros1 = path.suffix == ".bag"
    with (rosbag1 if is_ros1 else rosbag2).Reader(path) as reader:
        definitions = frozenset((link.msgtype, link.msgdef) for link in reader.connections)
        if definitions not in _STORES:
            with AnyReader([path]) as from_definitions:
                _STORES[definitions] = from_definitions.typestore
        store = _STORES[definitions]
        deserialize = store.deserialize_ros1 if is_ros1 else store.deserialize_cdr
        for link, _, data in reader.messages():
            found[link.topic].append(deserialize(data, link.msgtype))
    return dict(found)


def assert_enhanced(path, pipeline, numbers, rig=RIG):
    """The bag holds just these frames of `recording`, as the pipeline gives them."""
    outputs = read(path)[OUTPUT]
    assert [stamp_of(output) for output in outputs] == [stamps(n + 1)[n] for n in numbers]
    for number, output in zip(numbers, outputs, strict=True):
        expected = pipeline.process(*images(number, rig), rig).depth
        np.testing.assert_allclose(decode_depth(output), expected, rtol=1e-5)
