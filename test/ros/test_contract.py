"""What nvblox and RTAB-Map assume of a camera, over a whole run that goes wrong in many ways."""

from itertools import pairwise

import numpy as np
from sensor_msgs.msg import Image
from support.rigs import RIG, cards, mistaken, shoot
from support.ros import IMAGES, OUTPUTS, Driver
from support.ros import RIG as SMALL_RIG
from support.scenes import transform

from spfnet_ros import Calibration
from spfnet_ros.geometry.transforms import matrix_to_pose
from spfnet_ros.messages.images import stamp_of

COLOR_TOPICS = "color/image", "color/camera_info"
MAP_TOPICS = "depth/image", "depth/camera_info", *COLOR_TOPICS
ODD_RIG = Calibration(RIG.color.cropped((318, 239)), RIG.depth, RIG.depth_to_color)


def test_one_camera_comes_out_of_a_faulty_run(bench):
    heard, sent = {topic: [] for topic in MAP_TOPICS}, []
    for topic, messages in heard.items():
        bench.node.create_subscription(OUTPUTS[topic], f"spfnet/{topic}", messages.append, 100)
    scene, told = cards(), mistaken((0, 1, 0), rig=ODD_RIG)

    def images(yaw, lag=0):
        poses = (transform(degrees=(0, each, 0)) for each in (yaw, yaw - lag))
        return shoot(scene, ODD_RIG, *poses)

    driver = Driver(bench, *images(0), told)

    def send():
        driver.send()
        sent.append(driver.stamp)

    def stream(count, topic="depth/image"):
        goal = len(heard[topic]) + count
        bench.wait_for(lambda: len(heard[topic]) >= goal, send)

    def silence_color():
        return {name: driver.publishers.pop(name) for name in COLOR_TOPICS}

    # The colour camera starts a second late.
    color_publishers = silence_color()
    bench.start(depth_to_color=matrix_to_pose(told.depth_to_color))
    bench.wait_for(lambda: "listening to" in bench.log and driver.is_heard())
    bench.wait_for(lambda: len(sent) > 12, send)
    driver.publishers |= color_publishers
    stream(4, "color/image")
    for yaw in range(0, 24, 6):  # a turn, with colour that lags
        driver.show(*images(yaw, lag=1), told)
        stream(1)
    color_publishers = silence_color()
    stream(4)
    driver.publishers |= color_publishers
    # A driver that restarts, and has no calibration at first.
    driver.quit()
    driver.messages["color/camera_info"].k = driver.messages["color/camera_info"].p[:9] * 0
    driver.messages["color/camera_info"].p *= 0
    driver.advertise(5)
    stream(6)
    driver.show(*images(0), told)
    stream(3, "color/image")
    driver.stamp -= 500 * 10**9  # the bag loops
    stream(6, "color/image")
    bench.wait_for(lambda: len({stamp_of(each[-1]) for each in heard.values()}) == 1, send, 0.5)

    everything = [message for messages in heard.values() for message in messages]
    assert {(m.width, m.height, m.header.frame_id) for m in everything} == {(316, 236, "eye")}
    infos = heard["depth/camera_info"] + heard["color/camera_info"]
    assert {(*m.k, *m.p[:3], *m.d) for m in infos} == {
        (*RIG.color.matrix.ravel(), *RIG.color.matrix[0], *np.zeros(5))
    }
    stamps = {topic: list(map(stamp_of, messages)) for topic, messages in heard.items()}
    assert stamps["depth/image"] == stamps["depth/camera_info"]
    assert stamps["color/image"] == stamps["color/camera_info"]
    assert set(stamps["color/image"]) < set(stamps["depth/image"])
    places = [sent.index(stamp) for stamp in stamps["depth/image"]]
    assert all(earlier < later for earlier, later in pairwise(places))
    assert "has changed" not in bench.log


def test_a_colour_camera_that_comes_after_all_changes_the_output_once_and_says_so(bench):
    driver, heard = Driver(bench, *IMAGES, SMALL_RIG), []
    bench.node.create_subscription(Image, "spfnet/depth/image", heard.append, 100)
    driver.quit(*COLOR_TOPICS)
    bench.start(depth_to_color="0.001 0 0 0 0 0 1")
    bench.wait_for(lambda: heard, driver.send)
    driver.quit()
    driver.advertise(5)
    line = bench.complaint(driver, "has changed")
    assert "160x120 in frame 'eye'. The output has changed from 40x30 in frame 'tof'" in line
    views = [(each.width, each.header.frame_id) for each in heard]
    assert sum(earlier != later for earlier, later in pairwise(views)) == 1
