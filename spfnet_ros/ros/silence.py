"""Put into words why an input is silent or its frames do not pair, and what to do."""

import math
import os
from statistics import median

import numpy as np
from rclpy.node import Node

from spfnet_ros.ros.ledger import WINDOW, Ledger
from spfnet_ros.ros.source import Source
from spfnet_ros.ros.subscriptions import MatchedSubscription
from spfnet_ros.ros.transport import PROFILE, profile_variable
from spfnet_ros.settings import NodeSettings

_MOST_LISTED = 12
_LONGEST_FRAME = 0.2  # seconds; a larger gap is not one between two cameras that run freely
_LOSS = 0.25  # share of images that must be missing beside their CameraInfo
_LEAST_INFOS = 10


def explain_no_images(node: Node, sources: list[Source]) -> str:
    causes = [_explain_publishers(s.image) for s in sources if s.image.publishers()]
    if absent := [source for source in sources if not source.image.publishers()]:
        topics = " or ".join(source.image.topic for source in absent)
        if others := _published(node, absent[0].image):
            options = " and ".join(f"{source.stream.name}_topic:=" for source in absent)
            cure = (
                f"Name the right one with {options}, or give camera:=. There are images on {others}"
            )
        else:
            cure = (
                "No node publishes any image: start the driver or the bag, in ROS_DOMAIN_ID "
                + os.environ.get("ROS_DOMAIN_ID", "0")
            )
        causes.append(f"nobody publishes {topics}. {cure}")
    return ". Also, ".join(causes)


def explain_missing_info(node: Node, source: Source) -> str:
    if any(publisher.topic_type in source.info.types for publisher in source.info.publishers()):
        return "Its publisher is there: if that sends it once and does not latch it, restart it"
    others = _published(node, source.info)
    if not others:
        return "No node publishes any CameraInfo: calibrate the camera, and have its driver send it"
    return f"Name the right one with {source.stream.name}_info_topic:=. There is some on {others}"


def explain_no_pairs(ledger: Ledger, settings: NodeSettings) -> str:
    colors, depths = (np.array(stamps.events()) for stamps in ledger.stamps.values())
    skew = ledger.clock_skew() or 0.0
    gap = median(np.abs(depths[:, None] - colors).min(axis=1, initial=math.inf).tolist() or [0])
    if abs(skew) > _LONGEST_FRAME or gap > _LONGEST_FRAME:
        return (
            f"nothing pairs: depth stamps run {skew * 1000:+.0f} ms from the colour stamps that "
            "arrive with them. The two clocks differ, or one stream is late: mend that in the "
            "driver, since sync_tolerance cannot"
        )
    cure = f"sync_tolerance to {math.ceil(gap * 100 + 0.2) / 100:g}"
    return (
        f"nothing pairs: the nearest colour stamp is {gap * 1000:.1f} ms from each depth stamp, "
        f"with sync {settings.sync} and sync_tolerance {settings.sync_tolerance:g} s. Turn on the "
        f"driver's frame sync, or set {'sync to nearest and ' * (settings.sync == 'exact')}{cure}"
    )


def explain_lag(ledger: Ledger) -> str:
    """Empty unless the images of a pair arrive far apart, as they do while two clocks drift."""
    lag = median(ledger.lags.events() or [0])
    if abs(lag) <= _LONGEST_FRAME or ledger.lags.age() < WINDOW / 2:
        return ""
    return (
        f"Depth arrives {lag * 1000:+.0f} ms from the colour of the same stamp. One stream is "
        "late, or the two clocks differ and the pairs show different moments: check the driver"
    )


def explain_no_color(node: Node, ledger: Ledger, source: Source) -> str:
    alone = [at for at, publication in ledger.publications.timed() if not publication.had_color]
    if any(at > min(alone, default=math.inf) for at, _ in ledger.stamps["color"].timed()):
        return (
            f"it comes at {ledger.stamps['color'].rate():.1f} Hz, with gaps past color_timeout or "
            "with a frozen stamp. For a slow camera, raise color_timeout"
        )
    return explain_no_images(node, [source])


def explain_loss(ledger: Ledger, source: Source) -> str:
    """Empty unless images go missing beside their CameraInfo, which is too small to be lost."""
    name = source.stream.name
    images, infos = len(ledger.stamps[name].events()), len(ledger.infos[name].events())
    if ledger.stamps[name].age() < WINDOW / 1.2:
        return ""  # the images have only just started
    is_sibling = source.info.topic.rpartition("/")[0] in source.image.topic
    if source.image.is_lossy and is_sibling and _LEAST_INFOS <= infos > images / (1 - _LOSS):
        return f"{images} of {infos} images came on {source.image.topic}. {_cure_for_loss()}"
    return ""


def _explain_publishers(subscription: MatchedSubscription) -> str:
    types = sorted({publisher.topic_type for publisher in subscription.publishers()})
    if not subscription.types.keys() & types:
        return f"{subscription.topic} carries {', '.join(types)}. Name a topic of images"
    cure = "Check that the driver is streaming, or that the bag is playing"
    cure += f". {_cure_for_loss()}" * subscription.is_lossy
    return f"{subscription.topic} has a publisher, but no images come. {cure}"


def _cure_for_loss() -> str:
    return (
        "Fast DDS loses large best-effort images: make the driver reliable, or start it with "
        f"{profile_variable()}={PROFILE}"
    )


def _published(node: Node, like: MatchedSubscription) -> str:
    """The topics of that kind that other nodes publish."""
    own = node.get_fully_qualified_name() + "/"
    names = sorted(
        name
        for name, types in node.get_topic_names_and_types()
        if like.types.keys() & types and not name.startswith(own) and node.count_publishers(name)
    )
    names = [name for name in names if name.rpartition("/")[0] not in names]  # not its transports
    more = [f"and {len(names) - _MOST_LISTED} more"] if len(names) > _MOST_LISTED else []
    return ", ".join(names[:_MOST_LISTED] + more)
