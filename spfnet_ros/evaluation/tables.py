"""Scores as rows of text and as JSON, for the terminal and the page alike."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pydantic_core import to_json

from spfnet_ros.evaluation.metrics import Scores
from spfnet_ros.evaluation.scoring import Report

MEASURES = {  # a field of Scores, or of a map's: its heading and format
    "rmse": ("RMSE, cm", ".2f"),
    "mae": ("MAE, cm", ".2f"),
    "mse": ("MSE, cm²", ".1f"),
    "rel": ("REL", ".4f"),
    "delta1": ("delta 1", ".2%"),
    "delta2": ("delta 2", ".2%"),
    "delta3": ("delta 3", ".2%"),
    "flying": ("flying", ".2%"),
    "coverage": ("coverage", ".1%"),
    "accuracy": ("accuracy, cm", ".2f"),
    "precision": ("precision", ".1%"),
    "completeness": ("completeness", ".1%"),
    "f_score": ("F-score", ".3f"),
    "stray": ("stray, m²", ".2f"),
    "phantoms": ("phantom cells", ".0f"),
}

Rows = list[list[str]]  # a heading, then a cell for each method


def rows(methods: Mapping[str, NamedTuple], only: tuple[str, ...] = ()) -> Rows:
    return [
        [heading, *(format(getattr(scores, name), style) for scores in methods.values())]
        for name, (heading, style) in MEASURES.items()
        if name in (only or methods["model"]._fields)
    ]


def accuracy_sections(report: Report, only: tuple[str, ...] = ()) -> dict[str, Rows]:
    sections = {"Each on its own pixels": rows(report.methods, only)}
    if (shared := report.methods | report.on_model_pixels) != report.methods:
        sections["On the model's pixels"] = rows(shared, only)
    return sections


def as_dicts(methods: Mapping[str, NamedTuple]) -> dict[str, dict[str, Any]]:
    return {method: scores._asdict() for method, scores in methods.items()}


def scores_as_json(scores: dict[str, Scores], **facts: object) -> str:
    """The model's scores stand at the top level, and every method's under `methods`."""
    methods = as_dicts(scores)
    return as_json(**methods["model"] | {"methods": methods} | facts)


def as_json(**facts: object) -> str:
    return to_json(facts, indent=2, inf_nan_mode="null").decode()


def report_as_json(report: Report, **facts: object) -> str:
    return scores_as_json(report.methods, on_model_pixels=as_dicts(report.on_model_pixels), **facts)
