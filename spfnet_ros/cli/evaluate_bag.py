"""`spfnet eval` on a bag."""

from pathlib import Path
from typing import NamedTuple

from spfnet_ros.bags.launch_line import corrections_for, launch_line
from spfnet_ros.bags.locate import bag_name
from spfnet_ros.bags.poses import Trajectory
from spfnet_ros.bags.reader import open_bag
from spfnet_ros.cli.bag_options import Options, find_recording
from spfnet_ros.cli.output import console, error_console, print_table, report_pipeline, track, warn
from spfnet_ros.errors import InputError
from spfnet_ros.evaluation.bags.comparisons import Comparer
from spfnet_ros.evaluation.bags.findings import Findings
from spfnet_ros.evaluation.bags.points import COLUMNS
from spfnet_ros.evaluation.bags.scoring import evaluate_bag
from spfnet_ros.evaluation.bags.verdict import Verdict, judge
from spfnet_ros.evaluation.report.json_file import findings_as_json
from spfnet_ros.formats.output_files import write_all


class BagRequest(NamedTuple):
    needs_truth: bool
    is_dense: bool
    frames: int
    world: str
    map_grid: tuple[float, float] | None  # voxel and range, in metres
    folder: Path | None
    prints_json: bool


def score_bag(path: Path, options: Options, request: BagRequest) -> None:
    folder, maps = request.folder or Path(f"{bag_name(path)}_report"), None
    if folder.suffix.lower() in (".html", ".json") or folder.is_file():
        raise InputError(f"--out names the folder for the report's files, and {folder} is a file")
    if request.map_grid:
        from spfnet_ros.evaluation.maps.builder import MapBuilder  # Open3D is optional

        maps = MapBuilder(*request.map_grid, folder)
    with open_bag(path) as bag:
        chosen, as_chosen = options.for_bag(bag)
        settings = as_chosen.model_copy(update={"filter": False} if request.is_dense else {})
        recording = find_recording(bag, chosen, settings, "scoring")
        if request.needs_truth and "truth" not in recording.sources:
            raise InputError("--degrade real needs a ground truth: name it with --truth-topic")
        trajectory = Trajectory(recording, request.world)
        comparer = Comparer(settings)
        report_pipeline(comparer.pipeline)
        findings = evaluate_bag(recording, comparer, trajectory, request.frames, maps, track)
    warn(findings.notes[len(bag.notes) + len(recording.notes) :])
    corrections = corrections_for(recording, findings.calibration)
    line = launch_line(recording, as_chosen, corrections, options.params_file)
    _present(findings, judge(findings, line), folder, request.prints_json)


def _present(findings: Findings, verdict: Verdict, folder: Path, prints_json: bool) -> None:
    # The other commands start faster without the plotting library.
    from spfnet_ros.evaluation.report.page import render_page

    figures = findings_as_json(findings, verdict)
    if prints_json:
        print(figures)
    else:
        rows = [[point.title, *point.cells] for point in verdict.points]
        console.print(verdict.headline)
        print_table("", COLUMNS, {f"Mean of {len(findings.frames)} frame(s)": rows})
        console.print("\n".join([f"Calibration: {verdict.calibration}", *verdict.remarks]))
    page = folder / "spfnet_report.html"
    html = render_page(findings, verdict)
    write_all({page.with_suffix(".json"): figures.encode(), page: html.encode()})
    (error_console if prints_json else console).print(f"Report: {page}, with its JSON beside it")
    if not prints_json:
        console.print(f"\nWhat to do: {verdict.advice}\n  {verdict.command}".rstrip())
