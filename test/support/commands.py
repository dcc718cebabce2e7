"""The `spfnet` command in a process of its own."""

import subprocess
import tempfile
from pathlib import Path

from spfnet_ros.cli.main import main
from support.processes import Forked


def spfnet(*arguments):
    with tempfile.TemporaryDirectory() as folder:
        out, err = Path(folder, "out"), Path(folder, "err")
        process = Forked(main, arguments, out, err)
        try:
            status = process.wait(600)
        finally:
            process.kill()
        return subprocess.CompletedProcess(arguments, status, out.read_text(), err.read_text())
