rule measure:
    """Compute one run's capacities, rival measures, estimates and bounds."""
    input:
        model=STUDY.model_of,
        initial=STUDY.if_trained("initial"),
        outcome=STUDY.if_trained("outcome"),
        dataset=STUDY.if_trained("dataset"),
        twin=STUDY.if_trained("twin") if STUDY.study.analysis.twin else [],
    output:
        measures=f"{EXPERIMENT}/measures/{{run}}.json",
    log:
        f"{LOGS}/measure/{{experiment}}/{{run}}.log",
    wildcard_constraints:
        run="[0-9a-f]+",
    localrule: True
    conda:
        "../envs/learning.yaml"
    params:
        fnoflow=step("measure", briefs.measures),
    shell:
        "exec {params.fnoflow} --log {log:q}"


rule collect:
    """Gather an experiment's runs into runs.csv, capacities.csv and the tables beside them."""
    input:
        measures=STUDY.measure_files,
    output:
        tables=STUDY.in_experiments(["{experiment}"]),
    log:
        f"{LOGS}/collect/{{experiment}}.log",
    localrule: True
    conda:
        "../envs/learning.yaml"
    params:
        fnoflow=step(
            "collect", briefs.experiment, context=briefs.experiment_config, finds=("measures",)
        ),
    shell:
        "exec {params.fnoflow} --log {log:q}"
