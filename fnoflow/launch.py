"""Start a job without importing the libraries again, which takes longer than most jobs do.

`python -m fnoflow.launch SOCKET MODULE ARGUMENT...` acts as `python -m MODULE ARGUMENT...`, but in
a fork of the server at SOCKET if there is one. The server holds other people's libraries only, so a
job reads fnoflow's code as it then is, and no job sees what another did.
"""

import gc
import importlib
import json
import os
import runpy
import select
import signal
import socket
import sys
import threading
import traceback
from contextlib import suppress
from typing import NoReturn, TextIO

LIBRARIES = ("torch", "netCDF4", "xarray", "scipy.stats", "matplotlib.figure")
# A library reads these as it loads, so the server can take only the jobs that have one thread.
ONE_THREAD = dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
_STREAMS = [0, 1, 2]


def launch(address: str, command: list[str]) -> int:
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rw") as channel:
        job = None
        if ONE_THREAD.items() <= os.environ.items():
            with suppress(OSError, ValueError):  # there is no server, or it has ended
                connection.connect(address)
                socket.send_fds(connection, [b"."], _STREAMS)
                job = int(channel.readline())
        if job is None:
            return _run(command)
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # the terminal sends it to the job too
        signal.signal(signal.SIGTERM, lambda number, _: os.kill(job, number))
        _send(channel, [command, os.getcwd(), dict(os.environ)])
        status = channel.readline()
    if not status:
        print(f"{command[0]} was killed, perhaps for lack of memory.", file=sys.stderr)
    return int(status or 1)


def serve() -> None:
    """Fork for each connection to the socket whose descriptor is given, until the input closes."""
    listener = socket.socket(fileno=int(sys.argv[1]))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    for library in LIBRARIES:
        importlib.import_module(library)
    gc.freeze()  # or each fork's collector would copy every page
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as connection:
            if os.fork() == 0:
                listener.close()
                _work(connection)
        with suppress(ChildProcessError):
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
    listener.close()
    with suppress(ChildProcessError):
        while True:
            os.wait()


def _work(connection: socket.socket) -> NoReturn:
    """Take on the launcher's streams, folder and environment, and tell it how the job ended."""
    try:
        for stream, descriptor in zip(_STREAMS, socket.recv_fds(connection, 1, 3)[1], strict=True):
            os.dup2(descriptor, stream)
            os.close(descriptor)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        channel = connection.makefile("rw")
        _send(channel, os.getpid())
        command, folder, environment = json.loads(channel.readline())
        os.chdir(folder)
        os.environ.clear()
        os.environ.update(environment)
        threading.Thread(target=_end_with_launcher, args=[connection], daemon=True).start()
        status = _run(command)
        sys.stdout.flush()
        _send(channel, status)
    finally:
        os._exit(0)


def _end_with_launcher(connection: socket.socket) -> None:
    connection.recv(1)
    os._exit(1)


def _run(command: list[str]) -> int:
    sys.argv = command
    try:
        runpy.run_module(command[0], run_name="__main__", alter_sys=True)
    except SystemExit as stop:
        if stop.code is None or isinstance(stop.code, int):
            return stop.code or 0
        print(stop.code, file=sys.stderr)
        return 1
    except KeyboardInterrupt:  # Snakemake says so once, for all its jobs
        return 128 + signal.SIGINT
    except BaseException:
        traceback.print_exc()
        return 1
    return 0


def _send(channel: TextIO, message: object) -> None:
    print(json.dumps(message), file=channel, flush=True)


if __name__ == "__main__":
    sys.exit(launch(sys.argv[1], sys.argv[2:]))
