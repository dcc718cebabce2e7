"""The findings as JSON."""

from functools import partial

import numpy as np

from spfnet_ros.calibration import words
from spfnet_ros.evaluation.bags.findings import Findings
from spfnet_ros.evaluation.bags.verdict import Verdict
from spfnet_ros.evaluation.tables import as_dicts, as_json, report_as_json


def findings_as_json(findings: Findings, verdict: Verdict) -> str:
    timing, agreements, maps = findings.timing, findings.agreements, findings.maps
    still = findings.steadiness
    latencies = [frame.latency for frame in findings.frames]
    offsets = np.abs(timing.offsets[timing.is_paired])
    points = [point._asdict() | {"text": point.text} for point in verdict.points]
    truth = findings.truth
    return (partial(report_as_json, truth.report) if truth else as_json)(
        images=len(findings.frames),
        scale=None,
        degrade="real" if truth else None,
        filter=findings.is_filtered,
        verdict=verdict._asdict() | {"points": points},
        other_frames=findings.other_frames and as_dicts(findings.other_frames),
        recorded=as_dicts(findings.recorded),
        calibration=words.as_dict(findings.calibration),
        bag=findings.bag,
        topics=findings.topics,
        device=findings.device,
        weights=findings.weights,
        agreement=agreements and agreements._asdict() | {"methods": as_dicts(agreements.methods)},
        steadiness=still and still._asdict() | {"methods": as_dicts(still.methods)},
        map=maps
        and {
            "voxel": maps.voxel,
            "range": maps.reach,
            "frames": maps.frames,
            "methods": as_dicts(maps.methods),
        },
        latency_ms={"median": np.median(latencies), "most": max(latencies)},
        pairing={
            "color_images": timing.color_images,
            "depth_images": len(timing.times),
            "unpaired": int((~timing.is_paired).sum()),
            "offset_ms": {"median": np.median(offsets), "most": offsets.max()},
        },
        refused=findings.refused,
        notes=findings.notes,
        frames=[frame._asdict() for frame in findings.frames],
    )
