"""The live node under a wrong calibration."""

from diagnostic_msgs.msg import DiagnosticStatus
from support.rigs import RIG, cards, mistaken, shoot
from support.ros import Driver

from spfnet_ros.geometry.transforms import matrix_to_pose


def test_the_camera_info_ignores_the_correction_and_the_diagnostics_name_the_cure(bench):
    bench.start(engine="torch", depth_to_color=matrix_to_pose(mistaken((0, 1.1, 0)).depth_to_color))
    bench.listen("depth/image", "depth/camera_info", "color/camera_info")
    driver = Driver(bench, *shoot(cards()), RIG)
    frame = bench.frame(driver)
    assert frame["depth/camera_info"].k[2] == frame["color/camera_info"].k[2] == RIG.color.cx
    bench.diagnosis(DiagnosticStatus.WARN, "spfnet calibrate my_bag", driver.send)
    assert bench.values["calibration"] == "measured"
    assert 2 < float(bench.values["calibration_error_px"]) < 3
