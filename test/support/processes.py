"""Start the package's programs from a server that has imported torch, which saves seconds each.

A program still gets a process of its own, with this one's environment and working directory.
"""

import gc
import multiprocessing
import os
import signal
import subprocess
import sys
from contextlib import suppress

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload(
    [
        "spfnet_ros.cli.main",
        *(f"spfnet_ros.cli.{module}" for module in ("bag", "evaluate", "image", "train")),
        "spfnet_ros.ros.node",
        # The programs import these when they need them. One that is not installed is passed over.
        "spfnet_ros.training.loop",
        "spfnet_ros.training.pictures",
        "torch._dynamo",
        "pytest",
    ]
)


class Forked:
    """The parts of `subprocess.Popen` that the tests use. `main` must be a module's function."""

    def __init__(self, main, arguments, stdout, stderr):
        state = [*map(str, arguments)], dict(os.environ), os.getcwd(), stdout, stderr
        self._process = _CONTEXT.Process(target=_run, args=(main, *state))
        self._process.start()
        self.pid = self._process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self._process.name, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.poll() is None:
            with suppress(ProcessLookupError):  # it has ended, and the server has yet to say so
                os.kill(self.pid, number)

    def kill(self):
        self.send_signal(signal.SIGKILL)


def _run(main, arguments, environment, folder, stdout, stderr):
    gc.freeze()  # a collection would copy every page that the server's objects lie in
    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    multiprocessing.set_start_method(None, force=True)  # as in a fresh interpreter
    for descriptor, path in ((1, stdout), (2, stderr)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT), descriptor)
    sys.argv = ["spfnet", *arguments]
    main()
