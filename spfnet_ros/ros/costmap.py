"""Publish the costmap's clouds from a thread of their own, so that nothing else can delay them."""

import threading

from std_msgs.msg import Header

from spfnet_ros.errors import InputError
from spfnet_ros.messages.decoding import Decoder
from spfnet_ros.messages.frames import SensorFrame
from spfnet_ros.ros.ledger import Ledger, describe_error
from spfnet_ros.ros.messages import build
from spfnet_ros.ros.publishers import Publishers
from spfnet_ros.ros.worker import NewestWins
from spfnet_ros.sensor.costmap import load_costmap_kernels
from spfnet_ros.sensor.witness import Witness


class CostmapFeed:
    def __init__(self, publishers: Publishers, ledger: Ledger, stop: threading.Event) -> None:
        self._publishers, self._ledger, self._decoder = publishers, ledger, Decoder()
        self._witness = Witness()
        self.worker = NewestWins(self._publish, lambda _: True, stop, "costmap")
        self.worker.start(load_costmap_kernels)

    def submit(self, frame: SensorFrame) -> None:
        if self._publishers.has_costmap():
            self.worker.submit(frame)
            if frame.is_lost:
                self._ledger.doubts.add(
                    f"The costmap's clouds are in frame {frame.frame_id!r}, which TF does not "
                    "know. Publish that frame, or set color_frame and depth_to_color to move them "
                    "into the colour camera's"
                )

    def _publish(self, frame: SensorFrame) -> None:
        try:
            readings = self._decoder.decode_depth(
                frame.depth, frame.camera, frame.settings, for_costmap=True
            )
            header = Header(stamp=frame.depth.header.stamp, frame_id=frame.frame_id)
            self._publishers.publish(build.costmap_outputs(header, readings, frame, self._witness))
        except InputError as error:
            # The map's way explains the same fault, if this image gets that far.
            if not (self._ledger.network and frame.settings.color_timeout):
                self._ledger.fault(f"No clouds for the costmap: {error}")
        except Exception as error:  # out of memory, say: the next frame may still work
            self._ledger.fault(f"No clouds for the costmap: {describe_error(error)}")
        else:
            self._ledger.costmap_clouds.add(None)
