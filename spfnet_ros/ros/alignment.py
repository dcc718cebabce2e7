"""What the diagnostics say of the offset between depth and colour."""

from spfnet_ros.calibration.tracker import Alignment


def alignment_values(alignment: Alignment | None) -> dict[str, str]:
    if alignment is None:
        return {"calibration": "not checked"}
    values = {"calibration": alignment.state.value}
    if alignment.error:
        values |= {
            "calibration_offset_px": "{:.2f} {:.2f}".format(*alignment.offset),
            "calibration_roll_deg": f"{alignment.roll:.2f}",
            "calibration_error_px": f"{alignment.error:.2f}",
        }
    return values


def explain_misalignment(alignment: Alignment | None, topics: list[str]) -> str:
    """Return an empty text if there is nothing to fix. `topics` are the camera's four."""
    if not (fault := alignment and alignment.fault()):
        return ""
    return (
        f"{fault}. To find the right depth_to_color, record ten seconds with `ros2 bag record -o "
        f"my_bag {' '.join(topics)} /tf /tf_static`, and run `spfnet calibrate my_bag`"
    )
