# Every rule has one param, which runs fnoflow/steps/RULE.py on the rule's named inputs and outputs.
# Its settings and its code decide whether it reruns; the shell line and the context never do.
# Only `train`, `train_twin`, and `generate` where it is long, go to a cluster's queue.
from fnoflow.study.costs import memory_mb, runtime_minutes
from fnoflow.wiring import briefs
from fnoflow.wiring.wires import one_of

step = STUDY.step
RESULTS = STUDY.results
EXPERIMENT = f"{RESULTS}/experiments/{{experiment}}"
LOGS = f"{RESULTS}/logs"


wildcard_constraints:
    experiment=one_of(STUDY.plan),
    table=one_of(STUDY.tables),
    figure=one_of(STUDY.figures),
