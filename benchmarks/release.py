"""Today's code beside release 3f8bd7e, in turns: whole epochs, a study of small jobs, the demo.

python -m benchmarks.release [epochs] [small] [demo]
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.jobs import ROOT, watch
from benchmarks.tables import print_table

RELEASE = "3f8bd7e"
FNOFLOW = [sys.executable, "-c", "from fnoflow.cli import app; app()"]
SHAPES = [  # modes, kernel and depth, across the paper's five experiments
    *((modes, 1, 2) for modes in (8, 16, 50)),
    *((16, kernel, 2) for kernel in (3, 5, 7)),
    *((modes, "none", depth) for depth in (1, 2) for modes in (13, 39)),
]
SMALL = {  # 64 jobs
    "data": {"points": 32, "correlation_length": 0.6, "train": 24, "test": 8, "holdout": 8},
    "model": {"width": 4},
    "training": {"epochs": 10, "batch_size": 8},
    "analysis": {"resamples": 100, "permutations": 100},
    "rademacher": None,
    "experiments": {"small": {"grid": {"modes": [3, 4], "kernel": [1, 3]}, "seeds": 7}},
}


def beside(old: float, new: float, unit: str) -> dict[str, float]:
    return {f"{RELEASE}, {unit}": old, f"now, {unit}": new, "times as fast": old / new}


def epochs(released: Path) -> None:
    data = released / "data.nc"
    watch(*FNOFLOW, "generate", "--holdout", 0, "--out", data, code=released)
    rows = {}
    for modes, kernel, depth in SHAPES:
        shape = ["--modes", modes, "--kernel", kernel, "--depth", depth, "--weight-decay", 0.02]
        train = [*FNOFLOW, "train", data, "--out", released / "model.nc", "--device", "cpu", *shape]
        turns = [
            [watch(*train, "--epochs", 5, code=code)["epoch, s"] for code in (released, ROOT)]
            for _ in range(2)
        ]
        old, new = map(statistics.mean, zip(*turns, strict=True))
        rows[f"{modes}, {kernel}, {depth}"] = beside(old, new, "s")
    print_table("An epoch of `fnoflow train` at the paper's size", "modes, kernel, depth", rows)


def study(released: Path, config: Path) -> None:
    seconds = []
    for code in (released, ROOT):
        folder = released / "study"
        options = ["--cores", 2, "--directory", folder, "--configfile", config]
        seconds.append(watch(sys.executable, "-m", "snakemake", *options, code=code)["CPU, s"])
        shutil.rmtree(folder)
    print_table("A whole study", "config", {config.name: beside(*seconds, "CPU s")})


def small(released: Path) -> None:
    config = released / "small.yaml"
    config.write_text(json.dumps(SMALL))
    study(released, config)


def demo(released: Path) -> None:
    study(released, released / "config/quick.yaml")


def main() -> None:
    parts = {part.__name__: part for part in (epochs, small, demo)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="by default, all of them")
    chosen = parser.parse_args().parts or parts
    if unknown := set(chosen) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}. Choose from {', '.join(parts)}.")
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
        for name in chosen:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
