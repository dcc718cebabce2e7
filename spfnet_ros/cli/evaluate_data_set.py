"""`spfnet eval` on a data set."""

from functools import partial
from pathlib import Path
from typing import NamedTuple

from spfnet_ros.cli.options import Given, load_peers
from spfnet_ros.cli.output import print_table, report_pipeline, track
from spfnet_ros.datasets.examples import read_all
from spfnet_ros.datasets.layouts import find_entries
from spfnet_ros.errors import InputError
from spfnet_ros.evaluation import scoring
from spfnet_ros.evaluation.protocols import Degradation
from spfnet_ros.evaluation.tables import accuracy_sections, report_as_json
from spfnet_ros.pipeline.pipeline import Pipeline
from spfnet_ros.settings import WIDEST_OUTPUT, Settings


class DataSetRequest(NamedTuple):
    degrade: Degradation
    scale: float
    noise: float
    is_dense: bool
    peers: list[Path]
    prints_json: bool


def score_data_set(path: Path, given: Given, request: DataSetRequest) -> None:
    degrade, scale, noise = request[:3]
    entries = find_entries(path, "test")
    is_filtered = degrade.is_filtered and not request.is_dense
    given = {"complete": degrade is Degradation.HOLES} | given
    pipeline = Pipeline(Settings(filter=is_filtered, max_width=WIDEST_OUTPUT, **given))
    if degrade is Degradation.HOLES and not pipeline.settings.complete:
        raise InputError("--degrade holes scores completion: leave out --complete")
    report_pipeline(pipeline)
    peers = load_peers(request.peers, pipeline)
    requirement = partial(scoring.unfit_for, degrade, scale)
    count = sum(1 for _ in read_all(track(entries, "checking", len(entries)), requirement))
    tracked = track(entries, "scoring", count)
    report = scoring.evaluate(pipeline, tracked, scale, degrade, noise, peers)
    facts = {
        "model": pipeline.network.descriptor.name,
        "scale": None if degrade.takes_sensor_of(entries[0].read()) else scale,
        "degrade": degrade.value,
        "noise": noise if degrade.is_noisy else None,
        "filter": is_filtered,
    }
    if request.prints_json:
        print(report_as_json(report, images=count, **facts))
    else:
        title = f"Mean of {count} images, {degrade.value}"
        if degrade.is_noisy:
            title += f" {noise:g}"
        if facts["scale"]:
            title += f" x{scale:g}"
        print_table(title, report.methods, accuracy_sections(report))
