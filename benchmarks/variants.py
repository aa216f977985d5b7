"""How often `inspect` finds the forward pass of a trained model from its tensors alone.

Usage: python -m benchmarks.variants [MODELS]
"""

import math
import sys
from collections import Counter

import numpy as np

import fnoflow
from fnoflow.formats.dataset import Dataset
from fnoflow.importers.checkpoints.forward import as_flags

CHOICES = {  # the first of each is what is assumed
    "activation": ["gelu", "relu", "tanh"],
    "domain_padding": [0, 2, 9],
    "last_activation": [False, True],
    "coordinate_length": [1.0, math.tau],
    "coordinate_endpoint": [True, False],
    "normalize": ["none", "target", "both"],
}
STANDARD = {"modes": 8, "width": 12, "bias": True, "coordinates": True, "head": 24}


def burgers(random: np.random.Generator) -> Dataset:
    spectrum = random.normal(size=(160, 4, 2)) @ [1, 1j] * [0, 16, 8, 4]
    a = np.fft.irfft(spectrum, 64)
    u = fnoflow.solve_burgers(a, length=math.tau, viscosity=0.1, time=1.0)
    a, u = (fields[:, None].astype(np.float32) for fields in (a + 0.5, u))
    return Dataset(a, u, np.repeat(["train", "test"], [100, 60]))


def outcome(data: Dataset, variant: dict, seed: int) -> str:
    model = fnoflow.train(data, **STANDARD, **variant, epochs=40, learning_rate=0.01, seed=seed)
    true = fnoflow.inspect(model, data).errors["relative"][1]
    tensors = {key: one for key, one in model.state_dict().items() if "mean" not in key}
    tensors = {key: one for key, one in tensors.items() if "std" not in key}
    found = fnoflow.inspect(tensors, data)
    if found.errors.empty:
        changed = {key: value for key, value in variant.items() if value != CHOICES[key][0]}
        named = found.cautions["caution"][0].partition("With ")[2].partition(" its error")[0]
        wrong = set(f" {named}".split(" --")) ^ set(f" {as_flags(changed)}".split(" --"))
        if wrong == {"no-coordinate-endpoint"}:
            return "named its variant, but for the end point"
        return "gave no error, but named another variant" if wrong else "named its variant"
    if found.diagnoses.empty:
        return "said that it is no better than the mean target"
    close = math.isclose(found.errors["relative"][1], true, rel_tol=0.1)
    return "gave its error to within 10%" if close else "gave a wrong error, as assumed"


def main(models: int = 40) -> None:
    random = np.random.default_rng(1)
    data = burgers(random)
    counts: Counter[tuple[int, str]] = Counter()
    for seed in range(models):
        differing = random.permutation(list(CHOICES))[: seed % 4]
        variant = {key: values[0] for key, values in CHOICES.items()}
        for key in differing:
            variant[key] = CHOICES[key][random.integers(1, len(CHOICES[key]))]
        counts[len(differing), outcome(data, variant, seed)] += 1
    for (differing, result), count in sorted(counts.items()):
        print(f"{differing} settings differ: {count} {result}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
