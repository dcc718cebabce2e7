"""Read a depth image and its CameraInfo with Cyclone DDS: cyclone_reader.py DOMAIN TOPICS FILE."""

import sys
import time
from dataclasses import dataclass

import numpy as np
from cyclonedds.domain import Domain, DomainParticipant
from cyclonedds.idl import IdlStruct
from cyclonedds.idl.types import array, float64, int32, sequence, uint8, uint32
from cyclonedds.qos import Policy, Qos
from cyclonedds.sub import DataReader
from cyclonedds.topic import Topic

ON_LOOPBACK = """<CycloneDDS><Domain>
  <General>
    <Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces>
    <AllowMulticast>false</AllowMulticast>
  </General>
  <Discovery>
    <ParticipantIndex>auto</ParticipantIndex>
    <MaxAutoParticipantIndex>30</MaxAutoParticipantIndex>
    <Peers><Peer address="127.0.0.1"/></Peers>
  </Discovery>
</Domain></CycloneDDS>"""
PATIENCE = 60  # seconds


@dataclass
class Header(IdlStruct):
    sec: int32
    nanosec: uint32
    frame_id: str


@dataclass
class Image(IdlStruct, typename="sensor_msgs::msg::dds_::Image_"):
    header: Header
    height: uint32
    width: uint32
    encoding: str
    is_bigendian: uint8
    step: uint32
    data: sequence[uint8]


@dataclass
class CameraInfo(IdlStruct, typename="sensor_msgs::msg::dds_::CameraInfo_"):
    header: Header
    height: uint32
    width: uint32
    distortion_model: str
    d: sequence[float64]
    k: array[float64, 9]
    r: array[float64, 9]
    p: array[float64, 12]
    binning_and_roi: array[uint32, 6]
    do_rectify: bool


def main(domain, topics, file):
    _loopback = Domain(int(domain), ON_LOOPBACK)
    participant = DomainParticipant(int(domain))
    qos = Qos(Policy.Reliability.Reliable(10**9), Policy.History.KeepLast(10))
    image_reader, info_reader = (
        DataReader(participant, Topic(participant, f"rt{topics}/{name}", kind), qos)
        for name, kind in (("image", Image), ("camera_info", CameraInfo))
    )
    infos, deadline = [], time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        images = image_reader.take(10)
        infos += info_reader.take(10)
        for image in images:
            for info in (each for each in infos if each.header == image.header):
                depth = np.frombuffer(bytes(image.data), "<f4").reshape(info.height, info.width)
                np.savez(file, depth=depth, k=info.k, frame_id=image.header.frame_id)
                return
        time.sleep(0.02)
    sys.exit("no depth image came with its CameraInfo")


if __name__ == "__main__":
    main(*sys.argv[1:])
