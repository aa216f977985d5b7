rule tabulate:
    """Lay a table out as the paper does."""
    input:
        correlations=lambda w: WIRES.in_experiment(WIRES.tables[w.table], "correlations.csv"),
    output:
        table=report(f"{RESULTS}/{{table}}.csv", category="Tables"),
    log:
        f"{LOGS}/tabulate/{{table}}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        step=step("tabulate"),
        code=fingerprint("tabulate"),
        settings=lambda w: canonical({}),
    shell:
        "exec {params.step} --settings {params.settings:q}"
        " --inputs {input:q} --outputs {output:q} --log {log:q}"


rule compare:
    """Set a table beside the published one."""
    input:
        correlations=lambda w: WIRES.in_experiment(WIRES.tables[w.table], "correlations.csv"),
    output:
        comparison=f"{RESULTS}/{{table}}_comparison.csv",
    log:
        f"{LOGS}/compare/{{table}}.log",
    wildcard_constraints:
        table=one_of(made.table for made in WIRES.outputs.values() if made.published),
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        step=step("compare"),
        code=fingerprint("compare"),
        settings=lambda w: WIRES.table_settings(w.table),
    shell:
        "exec {params.step} --settings {params.settings:q}"
        " --inputs {input:q} --outputs {output:q} --log {log:q}"


rule typeset:
    """Write a table as LaTeX and as a heat map."""
    input:
        correlations=lambda w: WIRES.in_experiment(WIRES.tables[w.table], "correlations.csv"),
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
        step=step("typeset"),
        code=fingerprint("typeset"),
        settings=lambda w: WIRES.table_settings(w.table),
    shell:
        "exec {params.step} --settings {params.settings:q}"
        " --inputs {input:q} --outputs {output:q} --log {log:q}"


rule plot:
    """Draw a figure's scatter plots."""
    input:
        points=lambda w: [WIRES.in_experiment(e, "points.csv") for e in WIRES.figures[w.figure]],
        tables=lambda w: [
            file for e in WIRES.figures[w.figure] for file in WIRES.experiment_files(e)
        ],
    output:
        png=report(f"{RESULTS}/{{figure}}.png", category="Figures"),
        pdf=f"{RESULTS}/{{figure}}.pdf",
    log:
        f"{LOGS}/plot/{{figure}}.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        step=step("plot"),
        code=fingerprint("plot"),
        settings=lambda w: WIRES.figure_settings(w.figure),
    shell:
        "exec {params.step} --settings {params.settings:q}"
        " --inputs {input.points:q} --outputs {output:q} --log {log:q}"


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
        step=step("plot_rademacher"),
        code=fingerprint("plot_rademacher"),
        settings=lambda w: canonical({}),
    shell:
        "exec {params.step} --settings {params.settings:q}"
        " --inputs {input:q} --outputs {output:q} --log {log:q}"


rule write_report:
    """Write the page that says what was found."""
    input:
        analysis=WIRES.report_inputs(),
    output:
        page=report(f"{RESULTS}/report.html", category="Findings"),
    log:
        f"{LOGS}/write_report.log",
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        step=step("write_report"),
        code=fingerprint("write_report"),
        settings=lambda w: WIRES.report_settings(),
    shell:
        "exec {params.step} --settings {params.settings:q}" " --outputs {output:q} --log {log:q}"
