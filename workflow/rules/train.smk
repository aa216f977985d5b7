MACHINE = WIRES.study.machine
CUDA = MACHINE.device != "cpu"


rule train:
    """Train one run. A retry resumes from its checkpoint, with more memory and time."""
    input:
        dataset=lambda w: WIRES.dataset(WIRES.run(w.run).data.id),
    output:
        model=f"{RESULTS}/runs/{{run}}/model.nc",
        initial=f"{RESULTS}/runs/{{run}}/initial.nc",
        outcome=f"{RESULTS}/runs/{{run}}/outcome.nc",
    log:
        f"{LOGS}/train/{{run}}.log",
    wildcard_constraints:
        run=WIRES.runs_to_train(),
    conda:
        "../envs/learning.yaml"
    threads: MACHINE.threads
    resources:
        gpu=int(CUDA),
        mem_mb=lambda w, attempt: attempt * memory_mb(WIRES.run(w.run), CUDA),
        runtime=lambda w, attempt: attempt * runtime_minutes(WIRES.run(w.run)),
    params:
        step=step("train"),
        code=fingerprint("train"),
        settings=lambda w: WIRES.train_settings(w.run),
        context=context(lambda w: MACHINE.model_dump()),
    shell:
        "exec {params.step} --settings {params.settings:q} --context {params.context:q}"
        " --inputs {input:q} --outputs {output:q} --log {log:q}"
