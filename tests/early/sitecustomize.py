"""Hands a job to the server of warm.py before its script imports Snakemake, and not after."""

import os
import sys

if len(sys.orig_argv) == 2 and "/.snakemake/scripts/" in sys.orig_argv[1]:
    from fnoflow.study import forking

    try:
        forking.hand_over()
    except SystemExit as end:  # which Python takes for a crash while it starts
        os._exit(end.code if isinstance(end.code, int) else 1)
