"""The list of commands."""

import subprocess
import sys

import pytest

from spfnet_ros.cli.main import COMMANDS


def test_the_list_of_commands_loads_neither_torch_nor_numpy():
    command = sys.executable, "-X", "importtime", "-m", "spfnet_ros", "--help"
    printed = subprocess.run(command, capture_output=True, text=True, check=True)
    assert all(name in printed.stdout for name in COMMANDS)
    assert not {"torch", "numpy"} & {
        line.split("|")[-1].strip() for line in printed.stderr.splitlines()
    }


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_its_own_options(run, name):
    assert "Settings" in run(name, "--help").out
