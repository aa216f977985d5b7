rule correlate:
    """Correlate capacities with gaps at every (p, q)."""
    input:
        tables=WIRES.experiment_files("{experiment}"),
    output:
        correlations=f"{EXPERIMENT}/correlations.csv",
        points=f"{EXPERIMENT}/points.csv",
    log:
        f"{LOGS}/correlate/{{experiment}}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        step=step("correlate"),
        code=fingerprint("correlate"),
        settings=lambda w: canonical({}),
    shell:
        "exec {params.step} --settings {params.settings:q}"
        " --inputs {input:q} --outputs {output:q} --log {log:q}"


rule compute_statistics:
    """Put intervals and controls on every measure."""
    input:
        tables=WIRES.experiment_files("{experiment}"),
    output:
        statistics=report(f"{EXPERIMENT}/statistics.csv", category="Statistics"),
    log:
        f"{LOGS}/compute_statistics/{{experiment}}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        step=step("compute_statistics"),
        code=fingerprint("compute_statistics"),
        settings=lambda w: WIRES.statistics_settings(),
    shell:
        "exec {params.step} --settings {params.settings:q}"
        " --inputs {input:q} --outputs {output:q} --log {log:q}"


rule estimate_rademacher:
    """Estimate a small class's Rademacher complexity by Monte Carlo."""
    output:
        estimate=f"{RESULTS}/rademacher.csv",
    log:
        f"{LOGS}/estimate_rademacher.log",
    localrule: True
    conda:
        "../envs/learning.yaml"
    params:
        step=step("estimate_rademacher"),
        code=fingerprint("estimate_rademacher"),
        settings=lambda w: WIRES.rademacher_settings(),
    shell:
        "exec {params.step} --settings {params.settings:q}" " --outputs {output:q} --log {log:q}"
