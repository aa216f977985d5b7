rule generate:
    """Draw random inputs, and solve the equation for them. A retry keeps what was solved."""
    input:
        larger=STUDY.larger_datasets,
    output:
        dataset=f"{RESULTS}/datasets/{{dataset}}.nc",
    log:
        f"{LOGS}/generate/{{dataset}}.log",
    wildcard_constraints:
        dataset=STUDY.datasets_to_make(imported=False),
    localrule: not STUDY.solves_for_long()
    conda:
        "../envs/analysis.yaml"
    threads: STUDY.cores_to_solve_on
    resources:
        mem_mb=lambda w, threads, attempt: attempt * STUDY.solving[w.dataset].memory_mb(threads),
        runtime=lambda w, threads, attempt: attempt * STUDY.solving[w.dataset].minutes(threads),
    params:
        fnoflow=step("generate", briefs.data, finds=("larger",)),
    shell:
        "exec {params.fnoflow} --cores {threads} --log {log:q}"


rule import_data:
    """Read a user's data. The id holds the file's content hash, so the file is not an input."""
    output:
        dataset=f"{RESULTS}/datasets/{{dataset}}.nc",
    log:
        f"{LOGS}/import_data/{{dataset}}.log",
    wildcard_constraints:
        dataset=STUDY.datasets_to_make(imported=True),
    localrule: True
    conda:
        "../envs/learning.yaml"
    params:
        fnoflow=step("import_data", briefs.data, context=briefs.data_files),
    shell:
        "exec {params.fnoflow} --log {log:q}"


rule import_checkpoint:
    """Read one checkpoint of a user's sweep."""
    output:
        model=f"{RESULTS}/imported/{{run}}/model.nc",
    log:
        f"{LOGS}/import_checkpoint/{{run}}.log",
    wildcard_constraints:
        run=STUDY.checkpoints(scored=False),
    localrule: True
    conda:
        "../envs/learning.yaml"
    params:
        fnoflow=step("import_checkpoint", briefs.checkpoint, context=briefs.checkpoint_file),
    shell:
        "exec {params.fnoflow} --log {log:q}"


rule score_checkpoint:
    """Read one checkpoint of a sweep that lists no losses, and run it on the data."""
    input:
        dataset=STUDY.data_to_score_on,
    output:
        model=f"{RESULTS}/imported/{{run}}/model.nc",
        outcome=f"{RESULTS}/imported/{{run}}/outcome.nc",
    log:
        f"{LOGS}/score_checkpoint/{{run}}.log",
    wildcard_constraints:
        run=STUDY.checkpoints(scored=True),
    localrule: True
    conda:
        "../envs/learning.yaml"
    params:
        fnoflow=step("score_checkpoint", briefs.checkpoint, context=briefs.checkpoint_file),
    shell:
        "exec {params.fnoflow} --log {log:q}"
