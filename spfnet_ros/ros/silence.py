"""Explain from the ROS graph why an input is silent, late or lossy, and what to do."""

import os
from collections.abc import Collection
from statistics import median

from rclpy.node import Node

from spfnet_ros.messages.topics import VIDEO_TRANSPORTS, explain_video
from spfnet_ros.messages.unpaired import LONGEST_PERIOD
from spfnet_ros.ros.ledger import WINDOW, Ledger
from spfnet_ros.ros.subscriptions import CameraSubscriptions, MatchedSubscription
from spfnet_ros.ros.transport import advice_on_loss

_MOST_LISTED = 12
_LOSS = 0.25  # share of images that must be missing beside their CameraInfo
_LEAST_INFOS = 10


def explain_no_images(node: Node, cameras: list[CameraSubscriptions]) -> str:
    causes = [_explain_publishers(s.image) for s in cameras if s.image.publishers()]
    if absent := [camera for camera in cameras if not camera.image.publishers()]:
        topics = " or ".join(camera.image.topic for camera in absent)
        if others := _published(node, absent[-1].image):
            options = " and ".join(f"{camera.side}_topic:=" for camera in absent)
            fix = (
                f"Name the right one with {options}, or give camera:=. Without a launch file, put "
                f"--ros-args -p before each topic. There are images on {others}"
            )
        else:
            fix = (
                "No node publishes any image: start the driver or the bag, in ROS_DOMAIN_ID "
                + os.environ.get("ROS_DOMAIN_ID", "0")
            )
        for kind in VIDEO_TRANSPORTS if absent[0].side == "color" else ():
            fix += "".join(f". {explain_video(name, kind)}" for name in _topics(node, {kind})[:1])
        causes.append(f"nobody publishes {topics}. {fix}")
    return ". Also, ".join(causes)


def explain_missing_info(node: Node, camera: CameraSubscriptions) -> str:
    if any(publisher.topic_type in camera.info.types for publisher in camera.info.publishers()):
        return "Its publisher is there: if that sends it once and does not latch it, restart it"
    others = _published(node, camera.info)
    if not others:
        finder = ", which spfnet calibrate --save finds from a recording" * (camera.side == "color")
        return f"No node publishes any CameraInfo. Give the lens as {camera.side}_info{finder}"
    return f"Name the right one with {camera.side}_info_topic:=. There is some on {others}"


def explain_lag(ledger: Ledger) -> str:
    """Empty unless the images of a pair arrive far apart, as they do while two clocks drift."""
    lag = median(ledger.arrival_offsets.events() or [0])
    if abs(lag) <= LONGEST_PERIOD or ledger.arrival_offsets.age() < WINDOW / 2:
        return ""
    return (
        f"Depth arrives {lag * 1000:+.0f} ms from the colour of the same stamp. One stream is "
        "late, or the two clocks differ and the pairs show different moments: check the driver"
    )


def explain_loss(ledger: Ledger, camera: CameraSubscriptions) -> str:
    """Empty unless images go missing beside their CameraInfo, which is too small to be lost."""
    name = camera.side
    images, infos = len(ledger.images[name].events()), len(ledger.infos[name].events())
    if ledger.images[name].age() < WINDOW / 1.2:
        return ""  # the images have only just started
    is_sibling = camera.info.topic.rpartition("/")[0] in camera.image.topic
    if camera.image.is_lossy and is_sibling and _LEAST_INFOS <= infos > images / (1 - _LOSS):
        return f"{images} of {infos} images came on {camera.image.topic}. {advice_on_loss()}"
    return ""


def _explain_publishers(subscription: MatchedSubscription) -> str:
    types = sorted({publisher.topic_type for publisher in subscription.publishers()})
    for kind in VIDEO_TRANSPORTS.keys() & types:
        return explain_video(subscription.topic_of(kind), kind)
    if not subscription.types.keys() & types:
        return f"{subscription.topic} carries {', '.join(types)}. Name a topic of images"
    fix = "Check that the driver is streaming, or that the bag is playing"
    if subscription.is_lossy:
        fix += f". {advice_on_loss()}"
    return f"{subscription.topic} has a publisher, but no images come. {fix}"


def _topics(node: Node, kinds: Collection[str]) -> list[str]:
    """List the topics of these types that other nodes publish."""
    own = node.get_fully_qualified_name() + "/"
    names = sorted(
        name
        for name, types in node.get_topic_names_and_types()
        if set(kinds) & set(types) and not name.startswith(own) and node.count_publishers(name)
    )
    return [name for name in names if name.rpartition("/")[0] not in names]  # not its transports


def _published(node: Node, like: MatchedSubscription) -> str:
    names = _topics(node, like.types)
    more = [f"and {len(names) - _MOST_LISTED} more"] if len(names) > _MOST_LISTED else []
    return ", ".join(names[:_MOST_LISTED] + more)
