"""Tell intrinsics that a real camera can have from those that were filled in wrongly."""

import math

from spfnet_ros.geometry.cameras import Camera

_NARROWEST = 1.0  # degrees across
_WIDEST_PINHOLE, _WIDEST_FISHEYE = 165.0, 360.0  # a fisheye's circle need not fill the image
# As a share of the image's side. The depth camera of a Femto Bolt is 10 % off centre.
_USUAL_OFFSET = 0.12
_USUAL_ASPECT = 1.1  # of a pixel's sides


def explain_impossible(camera: Camera) -> str:
    """Return an empty text if a camera can be so. `camera` is the whole sensor, before any ROI."""
    widest = _WIDEST_FISHEYE if camera.lens.is_fisheye else _WIDEST_PINHOLE
    for side, focal in ((camera.width, camera.fx), (camera.height, camera.fy)):
        angle = side / focal if camera.lens.is_fisheye else 2 * math.atan(side / focal / 2)
        is_too_narrow = max(camera.size) / focal < math.radians(_NARROWEST)  # a strip may be thin
        if is_too_narrow or math.degrees(angle) > widest:
            return (
                f"a focal length of {focal:g} gives a field of view of {math.degrees(angle):.3g} "
                f"degrees over {side} pixels. It is probably a placeholder, or not in pixels"
            )
    # The intrinsics of another resolution are off along both axes. A crop is often off along one.
    if min(_offsets(camera)) > _USUAL_OFFSET or max(_offsets(camera)) > 0.5:
        return _describe_principal_point(camera)
    return ""


def explain_unusual(camera: Camera) -> str:
    """Return an empty text unless `camera` is right only if its images are cropped or stretched."""
    if max(camera.fx / camera.fy, camera.fy / camera.fx) > _USUAL_ASPECT:
        return (
            f"fx is {camera.fx:g} and fy is {camera.fy:g}, so the pixels are far from square. "
            "Unless the image is stretched, one of them comes from the wrong field of view"
        )
    return _describe_principal_point(camera) if max(_offsets(camera)) > _USUAL_OFFSET else ""


def have_one_lens(first: Camera, second: Camera) -> bool:
    """Whether the two may be one camera, at any two resolutions."""
    second = second.resized(first.size)
    return math.isclose(first.fx, second.fx, rel_tol=0.02)


def _offsets(camera: Camera) -> tuple[float, float]:
    """Of the principal point from the centre, less the half pixel on which conventions differ."""
    along_x, along_y = (
        (abs(centre - (side - 1) / 2) - 0.5) / side
        for centre, side in ((camera.cx, camera.width), (camera.cy, camera.height))
    )
    return along_x, along_y


def _describe_principal_point(camera: Camera) -> str:
    text = (
        f"the principal point ({camera.cx:g}, {camera.cy:g}) is far from the centre of the "
        f"{camera.width}x{camera.height} image. "
    )
    if min(camera.cx, camera.cy) < 1:
        return text + "It was probably left unset, or is not in pixels"
    return text + (
        f"The intrinsics probably belong to an image of about {2 * camera.cx:.0f}x"
        f"{2 * camera.cy:.0f}, such as another camera mode or a simulator's default"
    )
