"""The live node under a replayed bag, and beside the bag tool."""

import time
from functools import partial

import numpy as np
import pytest
import sensor_msgs.msg
from rclpy.duration import Duration
from rclpy.serialization import deserialize_message
from rosbags import rosbag2
from rosgraph_msgs.msg import Clock
from support import bags
from support.captures import write_capture
from support.ros import LATCHED, MILLISECOND, Driver

from spfnet_ros.messages.images import decode_depth, stamp_of


@pytest.mark.parametrize("name", ["azure_kinect", "chair_scan", "tum_cabinet"])
def test_a_real_capture_gives_the_same_depth_offline_as_live(bench, run, data, tmp_path, name):
    tf_messages = pytest.importorskip("tf2_msgs.msg")
    bag = write_capture(name, data, tmp_path, frames=4)
    run("bag", bag, "-o", "out", "--without", "points")
    written = bags.read(tmp_path / "out")
    offline = {stamp_of(image): image for image in written[bags.OUTPUT]}

    bench.start(engine="auto")
    bench.listen("depth/image")
    live = bench.received["depth/image"]
    with rosbag2.Reader(bag) as reader:
        publishers = {}
        for link in reader.connections:
            kind = getattr(sensor_msgs.msg, link.msgtype.split("/")[-1], tf_messages.TFMessage)
            topic = link.topic.removeprefix("/camera/").removesuffix("_raw")
            qos = LATCHED if topic == "/tf_static" else 5
            publishers[link.topic] = bench.node.create_publisher(kind, topic, qos)
        messages = [(publishers[link.topic], at, raw) for link, at, raw in reader.messages()]

    # Behind a large image DDS can lose an info, and resend it after the node has used the last.
    # Depth goes last: a frame that missed its colour is sent again, and the history then has two.
    messages.sort(key=lambda message: [x in message[0].topic_name for x in ("image", "depth")])

    def play(moment):
        for publisher, at, raw in messages:
            if at == moment:
                publisher.publish(deserialize_message(raw, publisher.msg_type))
                if name == "chair_scan":
                    # Its lens changes with every frame and its colour is large. Neither may lag.
                    assert publisher.wait_for_all_acked(Duration(seconds=10))

    # Frame by frame, so that the node skips none, and again while DDS is still connecting.
    with_color = {stamp_of(info) for info in written["/spfnet/color/camera_info"]}
    bench.wait_for(lambda: all(each.get_subscription_count() for each in publishers.values()))
    for moment in offline:
        while moment not in live or (moment in with_color and moment not in bench.with_color):
            live.pop(moment, None)  # its colour image was slow to come
            bench.wait_for(partial(live.get, moment), partial(play, moment), period=25)
    assert live.keys() == offline.keys()
    for stamp, image in offline.items():
        assert image.header.frame_id == live[stamp].header.frame_id
        np.testing.assert_allclose(decode_depth(image), decode_depth(live[stamp]), rtol=1e-5)


@pytest.mark.parametrize("use_sim_time", [False, True])
def test_three_laps_of_a_bag_give_equal_output(bench, use_sim_time):
    rig, received = bags.RIG, []
    bench.start(use_sim_time=use_sim_time, depth_unit=0.002)
    color, depth = bags.images()
    driver = Driver(bench, color, depth // 2, rig, ("eye", "eye"))
    bench.listen("depth/image", "color/image")
    clock = bench.node.create_publisher(Clock, "/clock", 1)
    assert np.nanmin(bench.depth(driver)) == pytest.approx(1, abs=0.03)
    depths, colors = bench.received["depth/image"], bench.received["color/image"]
    for lap in range(3):
        for number in range(24):
            stamp, mark = 10**9 + 33 * number * MILLISECOND, 24 * lap + number
            driver.show(np.full_like(color, mark), depth // 2, rig, ("eye", "eye"))
            driver.send_one("color/image", stamp)
            time.sleep(0.033)  # the camera's pace
            clock.publish(Clock(clock=driver.messages["color/image"].header.stamp))
            if mark == 30:
                driver.send_one("color/image", 1)  # one message from long ago
            if number % 3 == 2:
                driver.send_one("depth/image", stamp)
                bench.wait_for(lambda stamp=stamp: stamp in depths and stamp in colors)
                received.append(colors.pop(stamp).data[0])
                del depths[stamp]
    assert received == list(range(2, 72, 3))
