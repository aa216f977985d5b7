MACHINE = STUDY.study.machine
CUDA = MACHINE.device != "cpu"


rule train:
    """Train one run. A retry resumes from its checkpoint, with more memory and time."""
    input:
        dataset=STUDY.data_to_train_on,
    output:
        model=f"{RESULTS}/runs/{{run}}/model.nc",
        initial=f"{RESULTS}/runs/{{run}}/initial.nc",
        outcome=f"{RESULTS}/runs/{{run}}/outcome.nc",
    log:
        f"{LOGS}/train/{{run}}.log",
    wildcard_constraints:
        run=STUDY.runs_to_train(),
    conda:
        "../envs/learning.yaml"
    threads: MACHINE.threads
    resources:
        # SLURM allots a card. On one machine, `--resources gpu=N` limits the runs at once.
        gpu=int(CUDA),
        mem_mb=lambda w, attempt: attempt * memory_mb(STUDY.run(w.run), CUDA),
        runtime=lambda w, attempt: attempt * runtime_minutes(STUDY.run(w.run)),
    params:
        fnoflow=step("train", briefs.run, context=briefs.machine),
    shell:
        "exec {params.fnoflow} --log {log:q}"


rule train_twin:
    """Train a run again on half of its samples, under `analysis.twin`."""
    input:
        dataset=STUDY.if_trained("dataset"),
        initial=STUDY.if_trained("initial"),
    output:
        twin=f"{RESULTS}/runs/{{run}}/twin.nc",
    log:
        f"{LOGS}/train_twin/{{run}}.log",
    wildcard_constraints:
        run="[0-9a-f]+",
    conda:
        "../envs/learning.yaml"
    threads: MACHINE.threads
    resources:
        gpu=int(CUDA),
        mem_mb=lambda w, attempt: attempt * memory_mb(STUDY.run(w.run), CUDA),
        runtime=lambda w, attempt: attempt * runtime_minutes(STUDY.run(w.run)),
    params:
        fnoflow=step("train_twin", context=briefs.twin),
    shell:
        "exec {params.fnoflow} --log {log:q}"
