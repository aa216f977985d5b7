"""`fnoflow train`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from fnoflow.errors import InputError


def command(
    data: Annotated[Path, typer.Argument(help="From `fnoflow generate` or `fnoflow import`.")],
    out: Annotated[Path, typer.Option(help="The model file to write.")],
    modes: Annotated[str, typer.Option(help="Fourier bins kept: 16, or 8x6 in 2-D.")] = "16",
    kernel: Annotated[str, typer.Option(help="An odd size, none or dense.")] = "1",
    depth: Annotated[int, typer.Option(help="Fourier layers.")] = 2,
    width: Annotated[int, typer.Option(help="Hidden channels.")] = 64,
    activation: Annotated[str, typer.Option(help="gelu or relu.")] = "gelu",
    padding: Annotated[str, typer.Option(help="zeros or circular.")] = "zeros",
    epochs: int = 50,
    batch_size: int = 20,
    learning_rate: float = 1e-3,
    weight_decay: float = 0.0,
    loss: Annotated[str, typer.Option(help="squared or relative.")] = "squared",
    seed: int = 0,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or cuda:N.")] = "auto",
    threads: Annotated[int, typer.Option(help="CPU threads.")] = 1,
) -> None:
    """Train one FNO. If it is stopped, the same command resumes. The defaults are the paper's."""
    given = dict(locals())

    from fnoflow.config import schema
    from fnoflow.fingerprint import fingerprint
    from fnoflow.formats.dataset import read_dataset
    from fnoflow.formats.digests import file_digest
    from fnoflow.formats.provenance import provenance
    from fnoflow.formats.settings import Machine
    from fnoflow.plan import Source, make_run, run_settings

    settings: dict[str, Any] = {}
    for section in (schema.Model, schema.Training, schema.Machine):
        chosen = {key: given[key] for key in section.model_fields if key in given}
        settings |= section.read(chosen, "").model_dump()
    dataset = read_dataset(data)
    paths = [out, out.with_suffix(".initial.nc"), out.with_suffix(".outcome.nc")]
    if out.is_dir() or data.resolve() in map(Path.resolve, paths):
        raise InputError(f"--out is {out}, a folder or the data set itself. Name another file.")
    counts = {split: int((dataset.split == split).sum()) for split in ("train", "test")}
    run = make_run(settings, Source(file_digest(data)[:12], {}, dataset.grid, counts))
    record = provenance(run_settings(run), fingerprint("train"))

    from fnoflow.steps.train import train_to

    machine = Machine(settings["device"], threads)
    with _progress(epochs) as progress:
        outcome = train_to(
            paths,
            dataset,
            run.architecture,
            run.training,
            machine,
            record,
            progress,
            store_diverged=False,
        )
    if outcome.diverged:
        raise InputError(
            f"Training diverged: {outcome.diverged}. Nothing was written. "
            "Try a lower --learning-rate."
        )
    losses = {s: outcome.errors.of(s, "squared").mean() for s, count in counts.items() if count}
    if "test" in losses:
        losses["gap"] = losses["test"] - losses["train"]
    typer.echo("Squared error: " + ", ".join(f"{k} {value:.4g}" for k, value in losses.items()))
    typer.echo(f"Wrote {', '.join(map(str, paths))} ({outcome.seconds:.1f} s, {record['device']}).")


@contextmanager
def _progress(epochs: int) -> Iterator[Callable[[int, float], None]]:
    """A bar on a terminal, and a plain line per epoch in a log."""
    if not sys.stderr.isatty():
        yield lambda epoch, loss: typer.echo(f"epoch {epoch}/{epochs}, loss {loss:.6g}", err=True)
        return

    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True)) as bar:
        task = bar.add_task("starting", total=epochs)
        yield lambda epoch, loss: bar.update(
            task, completed=epoch, description=f"epoch {epoch}/{epochs}, loss {loss:.4g}"
        )
