rule correlate:
    """Correlate capacities with gaps at every (p, q)."""
    input:
        tables=STUDY.in_experiments(["{experiment}"]),
    output:
        correlations=f"{EXPERIMENT}/correlations.csv",
        points=f"{EXPERIMENT}/points.csv",
    log:
        f"{LOGS}/correlate/{{experiment}}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        fnoflow=step("correlate"),
    shell:
        "exec {params.fnoflow} --log {log:q}"


rule compute_statistics:
    """Put intervals and controls on every measure."""
    input:
        tables=STUDY.in_experiments(["{experiment}"]),
    output:
        statistics=report(f"{EXPERIMENT}/statistics.csv", category="Statistics"),
    log:
        f"{LOGS}/compute_statistics/{{experiment}}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        fnoflow=step("compute_statistics", briefs.statistics),
    shell:
        "exec {params.fnoflow} --log {log:q}"


rule fit_curves:
    """Fit the gap, the errors and the bounds against the number of training samples."""
    input:
        tables=STUDY.in_experiments(["{experiment}"]),
    output:
        points=report(f"{EXPERIMENT}/learning_curve.csv", category="Statistics"),
        powers=report(f"{EXPERIMENT}/learning_curve_powers.csv", category="Statistics"),
    log:
        f"{LOGS}/fit_curves/{{experiment}}.log",
    wildcard_constraints:
        experiment=one_of(STUDY.curves),
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        fnoflow=step("fit_curves", briefs.curves),
    shell:
        "exec {params.fnoflow} --log {log:q}"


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
        fnoflow=step("estimate_rademacher", briefs.rademacher),
    shell:
        "exec {params.fnoflow} --log {log:q}"
