"""The findings as rows of a table, and as JSON."""

import numpy as np

from spfnet_ros.calibration import words
from spfnet_ros.evaluation.bags.findings import Findings
from spfnet_ros.evaluation.bags.verdict import Verdict
from spfnet_ros.evaluation.tables import Rows, accuracy_sections, as_dicts, report_as_json, rows


def sections(findings: Findings) -> dict[str, Rows]:
    """What was measured on the recording comes first."""
    measured = [row for row in rows(findings.recorded) if "nan" not in row[1]]
    found = {"As recorded": measured} if measured else {}
    if agreements := findings.agreements:
        found[f"Between {agreements.pairs} pairs of frames"] = rows(agreements.methods)
    scored = accuracy_sections(findings.report, ("rmse", "mae", "flying", "coverage"))
    if maps := findings.maps:
        scored[f"Map of {maps.frames} frames"] = rows(maps.methods)
    kind = "Truth" if findings.is_real else "Simulated"
    short = {"Each on its own pixels": "own pixels", "On the model's pixels": "model's pixels"}
    return found | {f"{kind}, {short.get(t, t.lower())}": lines for t, lines in scored.items()}


def findings_as_json(findings: Findings, verdict: Verdict) -> str:
    timing, agreements, maps = findings.timing, findings.agreements, findings.maps
    still = findings.steadiness
    latencies = [frame.latency for frame in findings.frames]
    offsets = np.abs(timing.offsets[timing.is_paired])
    points = {
        name: [point._asdict() for point in getattr(verdict, name)]
        for name in ("points", "simulated")
    }
    return report_as_json(
        findings.report,
        images=len(findings.frames),
        scale=None if findings.is_real else findings.scale,
        degrade=findings.degradation.value,
        filter=findings.is_filtered,
        verdict=verdict._asdict() | points,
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
