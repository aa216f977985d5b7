"""A job behaves the same in a fork of the server as in a process of its own."""

import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack
from unittest.mock import patch

import pytest

from fnoflow.study import forking
from studies import wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the server is for Linux")
JOB = """
from fnoflow.study.forking import hand_over
hand_over()
import os, signal, sys, time
print("torch" in sys.modules, hasattr(sys, "mark"), os.getcwd(), os.environ["WORD"], flush=True)
sys.mark = 1
exec(compile(sys.argv[1], "code", "exec"))
"""


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forking")
    (folder / "job.py").write_text(JOB)
    with patch.dict(os.environ), patch.object(forking, "_held", ExitStack()) as held, held:
        forking.prepare_jobs.__wrapped__()
        forking.start_server()
        yield folder


def start(folder, code, environment=sys.prefix, address=None, **variables):
    server = json.dumps([environment, address or json.loads(os.environ["FNOFLOW_SERVER"])[1]])
    env = os.environ | forking.ONE_THREAD | {"FNOFLOW_SERVER": server, "WORD": "é"} | variables
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    command = [sys.executable, "job.py", code]
    return subprocess.Popen(command, cwd=folder, env=env, text=True, **pipes)


@pytest.mark.parametrize(
    ("options", "forked"),
    [
        ({}, True),
        ({"address": "gone"}, False),
        ({"OMP_NUM_THREADS": "2"}, False),
        ({"environment": "conda"}, False),
    ],
)
@pytest.mark.parametrize(
    ("code", "status", "message"),
    [
        ("pass", 0, ""),
        ("sys.exit(7)", 7, ""),
        ("sys.exit('no such file')", 1, "no such file\n"),
        ("1 / 0", 1, "ZeroDivisionError"),
    ],
)
def test_streams_folder_environment_and_status(folder, options, forked, code, status, message):
    job = start(folder, code, **options)
    output, errors = job.communicate()
    assert output == f"{forked} False {folder} é\n"
    assert job.returncode == status
    assert message in errors if message else not errors


def test_a_job_that_is_killed_has_failed(folder):
    job = start(folder, "os.kill(os.getpid(), signal.SIGKILL)")
    assert "was killed" in job.communicate()[1]
    assert job.returncode == 1


@pytest.mark.parametrize(("number", "status"), [(signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_signal_to_the_script_reaches_the_job(folder, number, status):
    ready = folder / f"ready{number}"
    code = f"signal.signal(15, lambda *_: sys.exit(143)); os.mkdir({ready.name!r})\n"
    # Python acts on a signal that comes just before a sleep only when that sleep ends.
    code += "for _ in range(6000): time.sleep(0.1)"
    job = start(folder, code)
    wait_until(ready.exists)
    job.send_signal(number)
    job.communicate(timeout=60)  # the pipes close only when the job has ended too
    assert job.returncode == status


def test_a_clusters_job_finds_no_server(folder):
    """It inherits the login node's environment, and its own Snakemake prepares it again."""
    code = "from fnoflow.study import forking; forking.prepare_jobs(); forking.hand_over(); exit(5)"
    env = os.environ | forking.ONE_THREAD
    assert subprocess.run([sys.executable, "-c", code], env=env, check=False).returncode == 5
