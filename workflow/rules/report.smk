rule tabulate:
    """Lay a table out as the paper does."""
    input:
        correlations=STUDY.correlations_of,
    output:
        table=report(f"{RESULTS}/{{table}}.csv", category="Tables"),
    log:
        f"{LOGS}/tabulate/{{table}}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        fnoflow=step("tabulate"),
    shell:
        "exec {params.fnoflow} --log {log:q}"


rule compare:
    """Set a table beside the published one."""
    input:
        correlations=STUDY.correlations_of,
    output:
        comparison=f"{RESULTS}/{{table}}_comparison.csv",
    log:
        f"{LOGS}/compare/{{table}}.log",
    wildcard_constraints:
        table=one_of(made.table for made in STUDY.outputs.values() if made.published),
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        fnoflow=step("compare", briefs.table),
    shell:
        "exec {params.fnoflow} --log {log:q}"


rule typeset:
    """Write a table as LaTeX and as a heat map."""
    input:
        correlations=STUDY.correlations_of,
    output:
        latex=f"{RESULTS}/{{table}}.tex",
        png=report(f"{RESULTS}/{{table}}_heatmap.png", category="Tables"),
        pdf=f"{RESULTS}/{{table}}_heatmap.pdf",
    log:
        f"{LOGS}/typeset/{{table}}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        fnoflow=step("typeset", briefs.table),
    shell:
        "exec {params.fnoflow} --log {log:q}"


rule plot:
    """Draw a figure's scatter plots."""
    input:
        points=lambda w: STUDY.in_experiments(STUDY.figures[w.figure], ["points.csv"]),
        tables=lambda w: STUDY.in_experiments(STUDY.figures[w.figure]),
    output:
        png=report(f"{RESULTS}/{{figure}}.png", category="Figures"),
        pdf=f"{RESULTS}/{{figure}}.pdf",
    log:
        f"{LOGS}/plot/{{figure}}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        fnoflow=step("plot", briefs.figure, finds=("tables",)),
    shell:
        "exec {params.fnoflow} --log {log:q}"


rule plot_curves:
    """Draw an experiment's learning curves."""
    input:
        curves=STUDY.curve_files(["{experiment}"]),
        design=f"{EXPERIMENT}/design.json",
    output:
        png=report(f"{EXPERIMENT}/learning_curve.png", category="Figures"),
        pdf=f"{EXPERIMENT}/learning_curve.pdf",
    log:
        f"{LOGS}/plot_curves/{{experiment}}.log",
    wildcard_constraints:
        experiment=one_of(STUDY.curves),
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        fnoflow=step("plot_curves", briefs.curve_figure),
    shell:
        "exec {params.fnoflow} --log {log:q}"


rule plot_rademacher:
    """Draw the Monte-Carlo estimate against its bounds."""
    input:
        estimate=f"{RESULTS}/rademacher.csv",
    output:
        png=report(f"{RESULTS}/rademacher.png", category="Figures"),
        pdf=f"{RESULTS}/rademacher.pdf",
    log:
        f"{LOGS}/plot_rademacher.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        fnoflow=step("plot_rademacher"),
    shell:
        "exec {params.fnoflow} --log {log:q}"


rule write_report:
    """Write the page that says what was found."""
    input:
        tables=STUDY.in_experiments(STUDY.plan),
        correlations=STUDY.in_experiments(STUDY.plan, ["correlations.csv"]),
        points=STUDY.in_experiments(STUDY.plan, ["points.csv"]),
        statistics=STUDY.in_experiments(STUDY.plan, ["statistics.csv"]),
        curves=STUDY.curve_files(STUDY.curves),
        # The page only links to these, so a user's edit of one leaves it current.
        linked=ancient(STUDY.in_results(STUDY.tables_and_figures)),
        rademacher=f"{RESULTS}/rademacher.csv" if STUDY.study.rademacher else [],
    output:
        page=report(f"{RESULTS}/report.html", category="Findings"),
    log:
        f"{LOGS}/write_report.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        fnoflow=step(
            "write_report",
            briefs.report,
            finds=("tables", "correlations", "points", "curves", "linked"),
        ),
    shell:
        "exec {params.fnoflow} --log {log:q}"
