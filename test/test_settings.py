"""Settings, and the files that are written from them."""

import runpy

import pytest
import yaml
from support import ROOT

from spfnet_ros.errors import InputError
from spfnet_ros.settings import NodeSettings


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ({"max_width": 0}, "max_width.*greater than or equal to 16"),
        ({"min_confidence": 50}, "min_confidence.*less than or equal to 1"),
        ({"max_range": float("nan")}, "max_range"),
        ({"max_range": "4,5"}, "max_range.*'4,5'"),
        ({"min_range": 3, "max_range": 2}, "min_range 3.0 must be below max_range 2.0"),
        ({"device": "gpu"}, "auto, cpu, cuda"),
        ({"sync": "closest"}, "nearest"),
        ({"depth_to_color": [0.03, 0, 0]}, "seven"),
        ({"depth_to_color": "0 0 0 0 0 0 0"}, "length 1"),
        ({"depth_to_color": "-32 0 0 0 0 0 1"}, "in metres"),
        ({"max_rnage": 5}, "max_rnage"),
    ],
)
def test_a_bad_value_is_refused_with_its_name(values, cause):
    with pytest.raises(InputError, match=cause):
        NodeSettings(**values)


@pytest.mark.parametrize(
    "pose", ["0.03 0 0 0 0 0 1", "[0.03, 0, 0, 0, 0, 0, 1]", "3e-2,0,0,0,0,0,1"]
)
def test_text_gives_the_same_settings_as_values(pose):
    typed = NodeSettings(depth_to_color=pose, filter="False", registered="False", max_range="5")
    assert typed == NodeSettings(
        depth_to_color=(0.03, 0, 0, 0, 0, 0, 1), filter=False, registered=False, max_range=5.0
    )


def test_the_reference_files_are_current():
    files = runpy.run_path(str(ROOT / "scripts" / "write_reference.py"))["reference_files"]()
    for path, content in files.items():
        assert path.read_text() == content, "run scripts/write_reference.py"


def test_the_parameter_file_holds_the_defaults():
    values = yaml.safe_load((ROOT / "config" / "spfnet.yaml").read_text())["/**"]["ros__parameters"]
    assert NodeSettings(**values) == NodeSettings()
