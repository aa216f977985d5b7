"""The server that jobs on this machine are forked from (`fnoflow/launch.py`)."""

import atexit
import os
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack

from fnoflow.bundle import PACKAGE
from fnoflow.launch import ONE_THREAD

FEWEST_JOBS = 4  # that repay its start


class Server:
    address = ""  # until it starts; a job then runs by itself

    @classmethod
    def start(cls, jobs: int) -> None:
        """On Linux only, as macOS's own libraries do not survive a fork."""
        if cls.address or jobs < FEWEST_JOBS or sys.platform != "linux":
            return
        stack = ExitStack()
        atexit.register(stack.close)
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="fnoflow"))  # ours alone
        address = os.path.join(folder, "jobs")
        with socket.socket(socket.AF_UNIX) as listener:
            try:
                listener.bind(address)
            except OSError:  # a socket's path is short, and not every file system has them
                return
            listener.listen(socket.SOMAXCONN)
            code = "from fnoflow.launch import serve; serve()"
            server = subprocess.Popen(
                [sys.executable, "-P", "-c", code, str(listener.fileno())],
                stdin=subprocess.PIPE,
                pass_fds=[listener.fileno()],
                env=os.environ | ONE_THREAD | {"PYTHONPATH": search_path()},
            )
        stack.enter_context(server)
        cls.address = address


def search_path() -> str:
    """Jobs run from this very copy of fnoflow, the one that was hashed."""
    return os.pathsep.join(filter(None, [str(PACKAGE.parent), os.environ.get("PYTHONPATH")]))
