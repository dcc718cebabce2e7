"""The scripts need data, a GPU or minutes, so these tests catch what a renaming would break."""

import re
import runpy
import subprocess

import pytest
from support import ROOT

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


def test_the_last_check_of_check_install_runs(capsys):
    code = (ROOT / "scripts" / "check_install").read_text().rpartition("python -c '")[2]
    lines = code.rstrip("'\n").splitlines()
    exec("\n".join(line for line in lines if "numpy" not in line))  # a robot has NumPy 1
    assert "The network runs on" in capsys.readouterr().out
