"""`spfnet image`."""

from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from spfnet_ros.arrays import Depth, Size, size_of, to_millimetres
from spfnet_ros.cli.options import (
    FRAME_SETTINGS,
    ColorInfo,
    DepthInfo,
    Force,
    Given,
    frame_settings,
    with_settings,
)
from spfnet_ros.cli.output import console, report_pipeline, warn
from spfnet_ros.errors import CalibrationError, InputError, prefix_errors
from spfnet_ros.formats.image_files import (
    DEPTH_SUFFIXES,
    encode_depth,
    read_color,
    read_depth,
    read_maps,
)
from spfnet_ros.formats.info_files import read_camera_info
from spfnet_ros.formats.output_files import check_output, write_all
from spfnet_ros.formats.ply import cloud_as_ply
from spfnet_ros.geometry.cameras import Calibration
from spfnet_ros.messages.camera_state import CameraState, CameraTopics, intrinsics_of
from spfnet_ros.messages.readings import as_depth, check_unit, explain_empty_result
from spfnet_ros.messages.rig import Rig
from spfnet_ros.pipeline.frame import require_one_view
from spfnet_ros.pipeline.pipeline import Pipeline
from spfnet_ros.pipeline.points import colored_points
from spfnet_ros.settings import NodeSettings

_PREVIEW_SUFFIXES = (".png", ".jpg", ".jpeg")
_OUT_HELP = "Depth: .png for 16-bit millimetres, .tif or .npy for float metres."
_DENSE_HELP = "Also write the network's depth at every pixel here, holes included. Not safe to map."
_MAP_HELP = "For SPFNet's own weights: an image or NumPy array of {}, at the colour image's size."


@with_settings(*FRAME_SETTINGS, "filter")
def image(
    given: Given,
    color: Annotated[Path, typer.Argument(help="PNG, JPEG, TIFF, or NumPy in RGB.")],
    depth: Annotated[Path, typer.Argument(help="PNG, TIFF or NumPy: millimetres or float metres.")],
    out: Annotated[Path, typer.Option("--out", "-o", help=_OUT_HELP)],
    color_info: ColorInfo = None,
    depth_info: DepthInfo = None,
    dense: Annotated[Path | None, typer.Option(help=_DENSE_HELP)] = None,
    preview: Annotated[Path | None, typer.Option(help="Also draw before and after here.")] = None,
    ply: Annotated[Path | None, typer.Option(help="Also write coloured points here.")] = None,
    normal_map: Annotated[Path | None, typer.Option(help=_MAP_HELP.format("normals"))] = None,
    semantic_map: Annotated[Path | None, typer.Option(help=_MAP_HELP.format("segments"))] = None,
    force: Force = False,
) -> None:
    """Enhance one depth image. Without CameraInfo, the two images must show the same view."""
    settings = frame_settings(given)
    inputs = [path for path in (color, depth, normal_map, semantic_map) if path]
    outputs = [
        (out, DEPTH_SUFFIXES),
        (dense, DEPTH_SUFFIXES),
        (preview, _PREVIEW_SUFFIXES),
        (ply, (".ply",)),
    ]
    _check_outputs([(path, ends) for path, ends in outputs if path], inputs, force)
    if ply and not color_info:
        raise InputError("--ply needs the camera's focal length: give --color-info")
    if settings.radial is True and not color_info:
        raise InputError("--radial needs the camera's focal length: give --color-info")
    if bool(normal_map) != bool(semantic_map):
        raise InputError("give both --normal-map and --semantic-map, or neither")
    maps = read_maps(normal_map, semantic_map) if normal_map and semantic_map else None
    colors = read_color(color)
    sensor = read_depth(depth, settings.depth_unit, settings.depth_offset)
    calibration = _calibration(color_info, depth_info, size_of(colors), size_of(sensor), settings)
    with prefix_errors(depth):
        check_unit(sensor, settings)
    if calibration:
        sensor = as_depth(sensor, calibration.depth, settings)

    pipeline = Pipeline(settings)
    report_pipeline(pipeline)
    if maps and not pipeline.network.descriptor.needs_maps:
        raise InputError(
            f"{pipeline.network.descriptor.name} reads no maps: give SPFNet's --weights"
        )
    result = pipeline.process(colors, sensor, calibration, maps)
    if np.isnan(result.depth).all():
        raise InputError(f"{depth}: {explain_empty_result(sensor, settings)}")
    stored = _as_stored(result.depth, out)
    files = {out: encode_depth(result.depth, out.suffix)}
    if dense:
        files[dense] = encode_depth(_as_stored(result.dense, dense), dense.suffix)
    if preview:
        from spfnet_ros.evaluation.preview import draw_preview  # matplotlib is slow to import

        files[preview] = draw_preview(sensor, result, preview.suffix)
    if ply and result.camera:
        files[ply] = cloud_as_ply(colored_points(result.depth, result.color, result.camera))
    write_all(files)
    for path in files:
        console.print(f"Wrote {path}")
    width, height = size_of(result.depth)
    known = stored[np.isfinite(stored)]
    console.print(
        f"{width}x{height}, {known.size / result.depth.size:.1%} known, "
        f"from {known.min():.2f} to {known.max():.2f} m"
    )
    if lens := result.camera:
        console.print(f"Pinhole: fx {lens.fx:g}, fy {lens.fy:g}, cx {lens.cx:g}, cy {lens.cy:g}")


def _as_stored(depth: Depth, file: Path) -> Depth:
    """Return the depth that `file` will hold, and tell of any that it cannot."""
    if file.suffix.lower() != ".png":
        return depth
    stored = np.where(to_millimetres(depth) > 0, depth, np.nan)
    if lost := np.count_nonzero(np.isfinite(depth) & np.isnan(stored)):
        loss = (
            f"{lost / depth.size:.1%} of the pixels are past 65.5 m, which 16-bit millimetres "
            f"cannot hold, so {file} has them as unknown. Write .tif or .npy to keep them"
        )
        if np.isnan(stored).all():
            raise InputError(loss)
        warn([loss])
    return stored


def _check_outputs(
    outputs: list[tuple[Path, tuple[str, ...]]], inputs: list[Path], force: bool
) -> None:
    taken = {path.resolve() for path in inputs}
    for path, suffixes in outputs:
        if path.resolve() in taken:
            raise InputError(f"{path} is an input, or another output. Choose another name")
        check_output(path, suffixes, force)
        taken.add(path.resolve())


def _calibration(
    color_file: Path | None, depth_file: Path | None, color: Size, depth: Size, given: NodeSettings
) -> Calibration | None:
    if color_file and depth_file:
        rig = Rig(given, tf_advice="CameraInfo files hold no transform")
        rig.topics["color"] = CameraTopics("the colour image", str(color_file))
        rig.topics["depth"] = CameraTopics("the depth image", str(depth_file))
        infos = [read_camera_info(file) for file in (color_file, depth_file)]
        states = [
            CameraState(info.header.frame_id, info, size)
            for info, size in zip(infos, (color, depth), strict=True)
        ]
        calibration = rig.calibration(*states)
        warn(rig.doubts)
        return calibration
    if depth_file or given.depth_to_color:
        raise CalibrationError("to register depth, give both --color-info and --depth-info")
    fix = "Give both --color-info and --depth-info, with --depth-to-color"
    require_one_view(color, depth, given.registered, fix)
    if not color_file:
        return None
    info = read_camera_info(color_file)
    with prefix_errors(color_file):
        color_camera, doubt = intrinsics_of("color", info, given, color)
        depth_camera = intrinsics_of("depth", info, given, color).camera.resized(depth)
    warn([f"{color_file}: {doubt}"] if doubt else [])
    return Calibration(color_camera, depth_camera, np.eye(4))
