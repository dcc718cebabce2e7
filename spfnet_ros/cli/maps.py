"""`spfnet maps`."""

from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
import typer

from spfnet_ros.cli.options import Given, with_settings
from spfnet_ros.cli.output import console, print_table, report_pipeline, track
from spfnet_ros.errors import InputError
from spfnet_ros.evaluation.maps.hard_cases import score_cases
from spfnet_ros.evaluation.maps.octomap import require_octomap
from spfnet_ros.evaluation.maps.room_cameras import CAMERAS
from spfnet_ros.evaluation.tables import as_dicts, as_json, rows
from spfnet_ros.formats.output_files import write_whole
from spfnet_ros.pipeline.stream import Stream
from spfnet_ros.settings import ENGINE_SETTINGS, Settings
from spfnet_ros.simulation.rooms.room import held_out_room


@with_settings(*ENGINE_SETTINGS, "min_confidence", "max_hole")
def maps(
    given: Given,
    camera: Annotated[
        list[str] | None,
        typer.Option(help="phone, tof or azure_kinect. May be repeated.", show_default="all"),
    ] = None,
    rooms: Annotated[int, typer.Option(min=1, help="Driven and hand-held by turns.")] = 2,
    frames: Annotated[int, typer.Option(min=2, help="Key frames in each room.")] = 24,
    out: Annotated[Path, typer.Option("--out", "-o", help="For the JSON and the pictures.")] = Path(
        "spfnet_maps"
    ),
) -> None:
    """Map rendered rooms with the node and with plain filters, and score the maps."""
    if unknown := set(camera or ()) - CAMERAS.keys():
        raise InputError(f"--camera must be one of {', '.join(CAMERAS)}, not {min(unknown)!r}")
    require_octomap()
    # Open3D is optional.
    from spfnet_ros.evaluation.maps.room_benchmark import RoomScores, map_room, take_shots

    out.mkdir(parents=True, exist_ok=True)
    stream, found = Stream(Settings(**given)), {}
    report_pipeline(stream.pipeline)
    for name in camera or CAMERAS:
        mapped = []
        for number in range(rooms):
            room = held_out_room(number)
            shots = take_shots(room, CAMERAS[name], frames, by_hand=number % 2 == 1)
            shots = track(shots, f"{name}, room {number + 1}", frames)
            mapped.append(map_room(room, CAMERAS[name].rig, shots, stream))
        found[name] = {
            method: RoomScores(*np.mean([each.scores[method] for each in mapped], 0).tolist())
            for method in mapped[0].scores
        }
        picture = np.vstack([np.hstack(list(each.pictures.values())) for each in mapped])
        write_whole(out / f"{name}.png", cv2.imencode(".png", picture[..., ::-1])[1].tobytes())
    by_camera = {name: as_dicts(each) for name, each in found.items()}
    write_whole(out / "maps.json", as_json(**by_camera).encode())
    cases = score_cases(stream.pipeline)
    write_whole(out / "cases.json", as_json(**as_dicts(cases)).encode())
    lines = [[name, *(f"{share:.0%}" for share in shares)] for name, shares in cases.items()]
    print_table(
        "Simulated hard cases", ("kept", "painted over", "flying"), {"Of its pixels": lines}
    )
    sections = {name: rows(each) for name, each in found.items()}
    print_table(f"Simulated: mean of {rooms} room(s)", mapped[0].scores, sections)
    console.print(f"In {out}, the pictures show the maps in that order, with stray surface in red.")
