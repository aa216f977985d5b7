rule measure:
    """Compute one run's capacities, rival measures and bounds."""
    input:
        stored=lambda w: WIRES.measure_inputs(w.run),
    output:
        measures=f"{EXPERIMENT}/measures/{{run}}.json",
    log:
        f"{LOGS}/measure/{{experiment}}/{{run}}.log",
    wildcard_constraints:
        run="[0-9a-f]+",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        step=step("measure"),
        code=fingerprint("measure"),
        settings=lambda w: WIRES.measure_settings(w.experiment, w.run),
    shell:
        "exec {params.step} --settings {params.settings:q}"
        " --inputs {input:q} --outputs {output:q} --log {log:q}"


rule collect:
    """Gather an experiment's runs into runs.csv, capacities.csv and the tables beside them."""
    input:
        measures=lambda w: WIRES.measure_files(w.experiment),
    output:
        tables=WIRES.experiment_files("{experiment}"),
    log:
        f"{LOGS}/collect/{{experiment}}.log",
    localrule: True
    conda:
        "../envs/learning.yaml"
    params:
        step=step("collect"),
        code=fingerprint("collect"),
        settings=lambda w: WIRES.collect_settings(w.experiment),
        context=context(lambda w: {"config": WIRES.plan[w.experiment].experiment.written}),
    shell:
        "exec {params.step} --settings {params.settings:q} --context {params.context:q}"
        " --outputs {output:q} --log {log:q}"
