"""Python without its imports of the libraries, which take longer than a tiny study does.

One of fnoflow's fork servers loads them for all tests. Run as a script, this file is `python` in a
fork of that server, and Snakemake's jobs are forks of it too. Each imports fnoflow anew, from the
folder that it runs in.
"""

import atexit
import json
import os
import runpy
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from functools import cache

from fnoflow.study import forking

TESTS = os.path.dirname(__file__)
EARLY = os.path.join(TESTS, "early")
FNOFLOW = ("-c", "from fnoflow.cli import main; main()")
SERVE = """
import gc, sys
gc.set_threshold(100_000)
sys.path.insert(1, sys.argv[2])
import h5py, jinja2, plotly.graph_objects, plotly.offline, rich.progress, smart_open, typer
import fontTools.subset, matplotlib.backends.backend_agg, matplotlib.backends.backend_pdf
import matplotlib.style, nbformat, snakemake.cli, xarray
snakemake.cli.get_argument_parser()  # these two find their plugins
xarray.backends.list_engines()
from fnoflow.study.forking import serve
for name in [name for name in sys.modules if name.startswith("fnoflow")]:
    del sys.modules[name]
serve()
"""
_held = ExitStack()  # a global, or a fork that drops its exit handlers would delete the socket


def start(*arguments, cold=False, **options):
    """`python ARGUMENTS`, as a Popen. It is cold, as a user's would be, if it is given `env`."""
    command = [sys.executable]
    if sys.platform == "linux" and not cold and "env" not in options:
        command.append(__file__)
        options["env"] = os.environ | _variables()
    return subprocess.Popen([*command, *map(str, arguments)], text=True, **options)


def run(*arguments, fails=False, **options):
    """What it prints, by default on both streams."""
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with start(*arguments, **pipes | options) as process:
        try:
            output, _ = process.communicate(timeout=900)
        finally:
            process.kill()
    assert process.returncode == int(fails), output
    return output


@cache
def _variables():
    """Those that lead this script to the server, which starts now."""
    atexit.register(_held.close)
    address = os.path.join(_held.enter_context(tempfile.TemporaryDirectory()), "tests")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen(socket.SOMAXCONN)
        server = subprocess.Popen(
            [sys.executable, "-c", SERVE, str(listener.fileno()), os.path.dirname(TESTS)],
            stdin=subprocess.PIPE,
            pass_fds=[listener.fileno()],
            env=os.environ | forking.ONE_THREAD,
        )
    _held.enter_context(server)
    server = json.dumps([sys.prefix, address])
    return forking.ONE_THREAD | {"FNOFLOW_SERVER": server, "WARM_SERVER": server}


def _snakemake():
    from snakemake.cli import main

    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), EARLY]))
    forking.prepare_jobs()
    os.environ["FNOFLOW_SERVER"] = os.environ.pop("WARM_SERVER")
    with forking._held:  # a fork runs no exit handlers
        main()


def _python(first, *rest):
    sys.argv = [first, *rest[first in ("-c", "-m") :]]
    if (first, *rest[:1]) == ("-m", "snakemake"):
        _snakemake()
    elif first == "-c":
        exec(rest[0], {"__name__": "__main__"})
    else:
        sys.path.insert(0, os.path.dirname(first))
        runpy.run_path(first, run_name="__main__")


if __name__ == "__main__":
    forking.hand_over()
    assert "torch" in sys.modules, "the server has ended, and this may not be the folder's code"
    os.execv = lambda _, words: _python(*words[1:])  # how `fnoflow run` becomes Snakemake
    _python(*sys.argv[1:])
