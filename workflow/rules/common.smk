# Every rule has the same three params. `settings` and `code` decide whether it reruns; `step`, and
# `context` where there is one, never do. Only `train` goes to a cluster's queue.
from functools import partial

from snakemake.settings.types import DeploymentMethod

from fnoflow.fingerprint import fingerprint
from fnoflow.formats.settings import canonical
from fnoflow.wiring.launch import context, launcher
from fnoflow.wiring.resources import memory_mb, runtime_minutes
from fnoflow.wiring.wires import one_of

step = partial(
    launcher, conda=DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
)
EXPERIMENT = f"{RESULTS}/experiments/{{experiment}}"
LOGS = f"{RESULTS}/logs"


wildcard_constraints:
    experiment=one_of(WIRES.plan),
    table=one_of(WIRES.tables),
    figure=one_of(WIRES.figures),
