"""The kernels' arithmetic, their threads and their cache."""

import multiprocessing
import os
import subprocess
import sys
import threading
from unittest.mock import Mock

import numpy as np
import pytest
from support.scenes import flat_color

from spfnet_ros import Pipeline, SpfnetError
from spfnet_ros.runtime import bands, jit, kernel_cache

FRAME = flat_color(64, 48), np.full((12, 16), 2, np.float32)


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


def test_bands_are_done_even_if_no_thread_can_be_had(monkeypatch):
    monkeypatch.setattr(bands, "_thread_count", lambda: 4)
    monkeypatch.setattr(bands, "_pool", Mock(side_effect=RuntimeError))
    assert rows_in_bands(9) == list(range(9))


def test_a_forked_child_gets_an_error_and_does_not_hang(pipeline):
    def use_it():
        for work in (lambda: pipeline.process(*FRAME), Pipeline):
            with pytest.raises(SpfnetError, match="spawn"):
                work()

    pipeline.process(*FRAME)
    child = multiprocessing.get_context("fork").Process(target=use_it)
    child.start()
    child.join(30)
    assert child.exitcode == 0


def test_a_change_of_a_constant_elsewhere_takes_another_cache(monkeypatch, tmp_path):
    monkeypatch.setattr(kernel_cache, "_PACKAGE", tmp_path)
    (source := tmp_path / "sensor" / "surfaces.py").parent.mkdir(parents=True)
    digests = set()
    for jump in (0.03, 0.04, 0.03):
        source.write_text(f"JUMP = {jump}")
        digests.add(kernel_cache._digest.__wrapped__())
    assert len(digests) == 2


def doubled(value: float):
    return 2.0 * value


@pytest.fixture
def archive(monkeypatch, tmp_path):
    """The cache's file for `doubled`."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    assert jit.Kernel(doubled)(4) == 8
    (file,) = tmp_path.rglob("*.zip")
    return file


def is_cached():
    compiled = jit.Kernel(doubled).load()
    assert compiled(4) == 8
    return not compiled.stats.cache_misses


@pytest.mark.parametrize("damage", ["empty", "cut", "zeros", "one bit"])
def test_a_damaged_cache_is_noticed_and_made_again(archive, damage):
    data = bytearray(archive.read_bytes())
    middle = len(data) // 2
    if damage == "one bit":
        data[middle] ^= 1
    elif damage == "zeros":
        data[middle : middle + 512] = bytes(512)
    else:
        del data[middle * (damage == "cut") :]
    archive.write_bytes(data)
    assert not is_cached()
    assert is_cached()


def test_kernels_run_without_a_temporary_folder(monkeypatch, tmp_path):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    assert not is_cached()


def test_a_cache_is_used_without_being_written_to(archive):
    def states():
        return [path.stat().st_mtime_ns for path in (archive, *archive.parents[:3])]

    os.utime(archive.parent, ns=(0, 0))
    before = states()
    assert is_cached()
    assert states() == before


def test_without_any_place_for_the_cache_kernels_still_run_and_the_command_says_so(
    monkeypatch, tmp_path
):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert not is_cached()
    code = "import spfnet_ros.compiled as c; c.compile_kernels = print; c.main()"
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (run.returncode, "Set XDG_CACHE_HOME" in run.stderr) == (1, True)
