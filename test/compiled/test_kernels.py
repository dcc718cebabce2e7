"""The kernels' arithmetic, their threads and their cache."""

import multiprocessing
import subprocess
import sys
import threading
from unittest.mock import Mock

import numba
import numpy as np
import pytest
from support.scenes import flat_color

from spfnet_ros import Pipeline, Settings, kernel_cache, stage_choice
from spfnet_ros.compiled import bands, jit, vector_math
from spfnet_ros.compiled.scalars import exp, log
from spfnet_ros.compiled.vectors import LANES, load, store

FRAME = flat_color(64, 48), np.full((12, 16), 2, np.float32)


def test_exp_and_log_are_right_to_float32():
    both = numba.njit(lambda values: [(exp(log(value)), log(value)) for value in values])
    values = np.geomspace(1e-20, 1e20, 9999, dtype=np.float32)
    again, logs = np.transpose(both(values))
    np.testing.assert_allclose(logs, np.log(values.astype(float)), rtol=3e-7)
    np.testing.assert_allclose(again, np.exp(logs.astype(float)), rtol=3e-7)
    assert np.isnan(both(np.float32([np.nan]))).all()


def test_the_functions_of_vectors_are_right_and_pass_nan_on():
    @numba.njit
    def apply(values, out):
        for first in range(0, len(values), LANES):
            vector = load(values, (first,))
            store(out, (0, first), vector_math.exp(vector))
            store(out, (1, first), vector_math.tanh(vector))

    values = np.append(np.linspace(-50, 50, 8191), np.nan).astype(np.float32)
    apply(values, found := np.empty((2, len(values)), np.float32))
    np.testing.assert_allclose(found[0], np.exp(values), rtol=1e-5)
    np.testing.assert_allclose(found[1], np.tanh(values), atol=1e-5)


def test_an_error_on_any_thread_reaches_the_caller(monkeypatch):
    monkeypatch.setattr(bands, "_thread_count", lambda: 2)
    both_started = threading.Barrier(2, timeout=30)

    def fail_on_the_helper():
        both_started.wait()
        if threading.current_thread().name.startswith("kernels"):
            raise MemoryError

    with pytest.raises(MemoryError):
        bands.together(fail_on_the_helper, fail_on_the_helper)


def rows_in_bands(rows):
    return [row for band in bands.in_bands(range, rows, 10**6) for row in band]


def test_bands_cover_each_row_once_in_a_forked_process_too(monkeypatch):
    monkeypatch.setattr(bands, "_thread_count", lambda: 4)
    for rows in (1, 3, 4, 7, 100):
        assert rows_in_bands(rows) == list(range(rows))
    child = multiprocessing.get_context("fork").Process(
        target=lambda: sys.exit(rows_in_bands(9) != list(range(9)))
    )
    child.start()
    child.join(30)
    assert child.exitcode == 0


def test_a_change_of_a_constant_elsewhere_takes_another_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(kernel_cache, "_PACKAGE", tmp_path)
    (source := tmp_path / "stages" / "filter" / "links.py").parent.mkdir(parents=True)
    folders = set()
    for jump in (0.03, 0.04, 0.03):
        source.write_text(f"JUMP = {jump}")
        folders.add(kernel_cache._digest())
    assert len(folders) == 2


@pytest.mark.parametrize("succeeds", [True, False])
def test_frames_flow_while_another_process_compiles(monkeypatch, succeeds):
    compiler, is_complete = Mock(**{"poll.return_value": None}), Mock(return_value=False)
    monkeypatch.setattr(kernel_cache, "is_complete", is_complete)
    monkeypatch.setattr(stage_choice, "_start_compiler", start := Mock(return_value=compiler))
    pipeline = Pipeline(Settings(device="cpu"), waits_for_kernels=False)
    for state in ("compiling", "compiling", "compiled" if succeeds else "torch"):
        if state != "compiling":
            compiler.poll.return_value, is_complete.return_value = 0, succeeds
        assert np.abs(pipeline.process(*FRAME).depth - 2).max() < 0.01
        assert pipeline.kernels.state == state
        assert (pipeline._prepared[0].stages == stage_choice.Stages()) == (state != "compiled")
    start.assert_called_once()
    assert (pipeline.backend.plan.engine == "numba") == succeeds
    assert ("failed" in pipeline.kernels.failure) != succeeds


def test_the_compiler_ends_with_the_process_that_started_it(monkeypatch, tmp_path):
    monkeypatch.setattr(kernel_cache, "kernel_folder", lambda: tmp_path / "spfnet_ros" / "kernels")
    compiler = stage_choice._start_compiler()
    compiler.stdin.close()
    assert compiler.wait(60) == 1
    assert not list(tmp_path.rglob("complete"))


def test_without_numba_frames_still_come_and_the_log_says_why():
    code = """
import sys, numpy as np
sys.modules["numba"] = None
from spfnet_ros import Pipeline, Settings
pipeline = Pipeline(Settings(device="cpu"))
sys.exit(not np.isfinite(pipeline.process(None, np.ones((12, 16))).depth).all())
"""
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert run.returncode == 0, run.stderr
    assert "Running slowly, because the compiled kernels cannot be used" in run.stderr


def test_a_cache_that_cannot_be_written_is_copied_to_one_that_can(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    (kernel_cache.kernel_folder.__wrapped__() / "complete").touch()
    monkeypatch.setattr("tempfile.TemporaryFile", Mock(side_effect=PermissionError))
    monkeypatch.setattr("tempfile.mkdtemp", lambda: tmp_path / "private")
    folder = kernel_cache.kernel_folder.__wrapped__()
    assert folder.is_relative_to(tmp_path / "private")
    assert (folder / "complete").exists()


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_cache_file_that_a_power_cut_emptied_is_made_again(monkeypatch, tmp_path, suffix):
    def doubled(value: float):
        return 2.0 * value

    monkeypatch.setattr(jit, "kernel_folder", lambda: tmp_path)
    jit.kernel(doubled)
    (file,) = tmp_path.rglob(f"*.{suffix}")
    file.write_bytes(b"")
    assert jit.kernel(doubled)(4) == 8
    assert file.read_bytes()


def test_bands_are_done_even_if_no_thread_can_be_had(monkeypatch):
    monkeypatch.setattr(bands, "_thread_count", lambda: 4)
    monkeypatch.setattr(bands, "_pool", Mock(side_effect=RuntimeError))
    assert rows_in_bands(9) == list(range(9))
