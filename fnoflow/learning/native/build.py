"""Compile the kernels. The installer runs this file too, so it imports nothing of fnoflow's."""

import ctypes
import hashlib
import os
import platform
import shlex
import subprocess
import tempfile
from pathlib import Path

SOURCE = Path(__file__).with_name("kernels.c")
FLAGS = ["-O2", "-ffp-contract=fast", "-fno-math-errno", "-fPIC", "-shared"]
# Under PyTorch's names for what a processor can do. The default suits any processor.
X86_FLAGS = {"AVX2": ["-mavx2", "-mfma"], "AVX512": ["-mavx512f", "-mavx512dq", "-mfma"]}
VARIANTS = {"DEFAULT": [], **(X86_FLAGS if platform.machine() == "x86_64" else {})}


def binary(variant: str) -> Path:
    """The name holds a hash of the source and the flags, so a stale binary is never found."""
    recipe = repr([FLAGS, VARIANTS[variant], platform.system(), platform.machine()])
    digest = hashlib.sha256(SOURCE.read_bytes() + recipe.encode()).hexdigest()
    return SOURCE.with_name(f"kernels-{variant.lower()}-{digest[:12]}.so")


def build(variant: str) -> Path:
    """The binary, compiled if it is missing. An `OSError` says why it cannot be."""
    path = binary(variant)
    if not path.exists():
        with tempfile.TemporaryDirectory(prefix=".", dir=path.parent) as folder:
            partial = Path(folder, path.name)
            compile_to(partial, VARIANTS[variant])
            partial.replace(path)  # other jobs may be loading it
    return path


def obstacle(variant: str) -> str:
    """A warning, if the binary is missing and cannot be built, or does not load."""
    try:
        ctypes.CDLL(str(build(variant)))
    except OSError as error:
        return (
            f"The native step could not be built ({error}), so training on a CPU takes two to "
            "three times as long. Install a C compiler, or name one in CC."
        )
    return ""


def compile_to(path: Path, flags: list[str]) -> None:
    compiler = shlex.split(os.environ.get("CC") or "cc")
    command = [*compiler, *FLAGS, *flags, str(SOURCE), "-o", str(path)]
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        raise OSError(f"{compiler[0]} failed on {SOURCE.name}: {done.stderr.strip()}")
