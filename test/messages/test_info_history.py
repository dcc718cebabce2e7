"""Waiting for a CameraInfo that follows its image."""

from support import bags
from support.scenes import pinhole

from spfnet_ros.messages.info_history import InfoHistory
from spfnet_ros.messages.pairing import Arrival


def test_a_late_info_is_still_awaited_where_each_image_has_one():
    history, (first, second) = InfoHistory(), (Arrival(None, stamp, 0) for stamp in (1, 2))
    history.add(Arrival(bags.info(1, "tof", pinhole(8, 6)), 1, 0))
    for image in (first, second):
        history.note_image(image)
    assert history.is_still_to_come(second)
    history.add(Arrival(bags.info(2, "tof", pinhole(8, 6)), 2, 0))
    assert not history.is_still_to_come(second)


def test_an_info_that_changes_its_frame_id_replaces_the_old_one():
    history, infos = InfoHistory(), [bags.info(n, f, pinhole(8, 6)) for n, f in enumerate("ab", 1)]
    for seconds, info in enumerate(infos, 1):
        history.add(Arrival(info, seconds, seconds))
    assert history.in_force(Arrival(None, 9, 9)) == infos[1:]
