import gc
import os
import re
import sys
from pathlib import Path
from unittest.mock import patch

import pytest

sys.path.insert(0, str(Path(__file__).parent))  # Ubuntu 22.04's pytest has no `pythonpath` option

from support import ROOT, TOOL_MODULES
from support.datasets import write_folder

from spfnet_ros import Pipeline, Settings
from spfnet_ros.ros.isolation import DOMAINS, confine_to_this_machine
from spfnet_ros.ros.transport import PROFILE_VARIABLES, carry_large_messages

# Every CPU then convolves alike: OpenVINO in int8 without VNNI, and torch in float32.
os.environ["ONEDNN_MAX_CPU_ISA"] = "AVX2"

confine_to_this_machine()
if worker := os.environ.get("PYTEST_XDIST_WORKER"):
    # TF is not namespaced, so workers that drew the same domain would hear each other's.
    run_id, number = int(os.environ["PYTEST_XDIST_TESTRUNUID"], 16), int(worker.removeprefix("gw"))
    os.environ["ROS_DOMAIN_ID"] = str(DOMAINS[(run_id + number) % len(DOMAINS)])


def pytest_collection_modifyitems(items):
    """Start with the long tests, so that no worker is left alone with one at the end."""
    first = "ros", "training", "test_packaging.py", "evaluation", "network"

    def rank(item):
        return next(
            (n for n, name in enumerate(first) if name in Path(item.fspath).parts[-2:]), len(first)
        )

    items.sort(key=rank)


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    _skip_without_tools((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    _skip_without_tools((yield).get_result())


def _skip_without_tools(report):
    """On a robot that has installed only the node, `colcon test` tests only the node."""
    error = rf"^E +ModuleNotFoundError: No module named '({'|'.join(TOOL_MODULES)})'"
    if report.failed and re.search(error, report.longreprtext, re.MULTILINE):
        report.outcome = "skipped"
        report.longrepr = __file__, 0, "needs the tools: pip install -r requirements.txt"


def pytest_collection_finish():
    gc.freeze()  # or each full collection walks through all that torch has imported


@pytest.fixture(scope="session")
def pipeline():
    return Pipeline()


@pytest.fixture(scope="session")
def dense_pipeline():
    return Pipeline(Settings(filter=False))


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("SPFNET_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip(
            f"no test data at {folder}: set SPFNET_DATA (see docs/reference/architecture.md)"
        )
    return folder


@pytest.fixture
def without_joint_bilateral(monkeypatch):
    """For tests that read no figure of this baseline, which takes longer than the model."""
    from spfnet_ros.evaluation import baselines

    def nearest(color, sensor):
        return baselines.resize_nearest(sensor, color.shape[1::-1])

    monkeypatch.setattr(baselines, "joint_bilateral", nearest)


@pytest.fixture
def folder(tmp_path):
    return write_folder(tmp_path / "my [red] data")


@pytest.fixture
def run(capsys, monkeypatch, tmp_path):
    """The `spfnet` command in this process, which spares the seconds that torch takes to load."""
    from spfnet_ros.cli.main import main  # not above: the gpu tests need few of its libraries

    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        monkeypatch.setattr(sys, "argv", ["spfnet", *map(str, arguments)])
        with patch.dict(os.environ), pytest.raises(SystemExit) as stop:  # bench picks a domain
            main()
        gc.unfreeze()  # a command freezes all that lives at its start, as suits a whole process
        output = capsys.readouterr()
        assert stop.value.code == status, output.err
        return output

    return run


@pytest.fixture(scope="session")
def _ros():
    import rclpy

    carry_large_messages()  # as the docs ask of a camera's process
    rclpy.init(args=[])
    for name in PROFILE_VARIABLES:  # the node must find the profile by itself
        os.environ.pop(name, None)
    yield
    rclpy.try_shutdown()


@pytest.fixture
def bench(_ros, tmp_path):
    from support.ros import Bench

    bench = Bench(tmp_path)
    yield bench
    bench.close()


@pytest.fixture(scope="module")
def shared_bench(_ros, tmp_path_factory):
    """For tests that leave the node as they found it."""
    from support.ros import Bench

    bench = Bench(tmp_path_factory.mktemp("bench"))
    yield bench
    bench.close()


@pytest.fixture
def driver(bench):
    """A camera that registers its depth, and a listener to the node's."""
    from support.ros import IMAGES, REGISTERED, RIG, Driver

    bench.listen("depth/image")
    return Driver(bench, *IMAGES, RIG, REGISTERED)


@pytest.fixture(scope="session")
def reference(data):
    """The authors' weights, and what their code made of some inputs."""
    return data / "reference"
