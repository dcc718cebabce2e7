"""The scripts need data, a GPU or minutes, so these tests catch what a renaming would break."""

import re
import runpy
import subprocess
import sys

import pytest
from support import ROOT, TOOL_MODULES

from spfnet_ros.cli.needs import NEEDS

SCRIPTS = [path for path in sorted((ROOT / "scripts").iterdir()) if path.is_file()]
PYTHON = [p for p in SCRIPTS if p.suffix == ".py" or "python3" in p.read_text().partition("\n")[0]]
SHELL = [path for path in SCRIPTS if path not in PYTHON and path.suffix != ".txt"]


@pytest.mark.parametrize("script", PYTHON, ids=lambda path: path.name)
def test_a_python_script_finds_all_that_it_imports(script, monkeypatch):
    if script.name in ("score_maps.py", "score_holes.py", "score_tracking.py"):
        pytest.importorskip("open3d", exc_type=ImportError)
    monkeypatch.syspath_prepend(script.parent)
    assert any(map(callable, runpy.run_path(str(script)).values()))


@pytest.mark.parametrize("script", SHELL, ids=lambda path: path.name)
def test_a_shell_script_parses_and_the_scripts_that_it_names_exist(script):
    subprocess.run(["bash", "-n", script], check=True)
    for name in re.findall(r"\bscripts/([\w.]+\w)", script.read_text()):
        assert (ROOT / "scripts" / name).exists(), name


def without(modules, code):
    start = f"import runpy, sys; sys.modules.update(dict.fromkeys({sorted(modules)})); "
    command = sys.executable, "-c", start + code
    return subprocess.run(command, cwd=ROOT, capture_output=True, text=True)


def test_gpu_check_names_all_that_is_missing_in_its_first_error():
    done = without({"pydantic", "skimage", "torch"}, "runpy.run_path('scripts/gpu_check')")
    assert done.stderr.endswith("pip install torch pydantic scikit-image\n")


def test_gpu_check_and_training_need_no_ros_and_no_other_library_than_they_name():
    unnamed = {*TOOL_MODULES, "rclpy", "onnx", "openvino"} - {*NEEDS["bench"], *NEEDS["train"]}
    code = """import pytest, spfnet_ros.cli.train, spfnet_ros.cli.bench
from spfnet_ros.evaluation.benchmark import peers, timing
tests = map(str, runpy.run_path('scripts/gpu_check')['TESTS'])
sys.exit(pytest.main(['--collect-only', '-m', 'gpu', '-p', 'no:cacheprovider', *tests]))"""
    done = without(unnamed, code)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "skipped" not in done.stdout


def test_the_last_check_of_check_install_runs(capsys):
    code = (ROOT / "scripts" / "check_install").read_text().rpartition("python -c '")[2]
    lines = code.rstrip("'\n").splitlines()
    exec("\n".join(line for line in lines if "numpy" not in line))  # a robot has NumPy 1
    assert "The network runs on" in capsys.readouterr().out
