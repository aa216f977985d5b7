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
        run=one_of(STUDY.imported),
    localrule: True
    conda:
        "../envs/learning.yaml"
    params:
        fnoflow=step("import_checkpoint", briefs.checkpoint, context=briefs.checkpoint_file),
    shell:
        "exec {params.fnoflow} --log {log:q}"
