rule generate:
    """Draw random fields and solve Burgers' equation."""
    output:
        dataset=WIRES.dataset("{dataset}"),
    log:
        f"{LOGS}/generate/{{dataset}}.log",
    wildcard_constraints:
        dataset=WIRES.datasets_to_make(imported=False),
    localrule: True
    conda:
        "../envs/analysis.yaml"
    params:
        step=step("generate"),
        code=fingerprint("generate"),
        settings=lambda w: canonical(WIRES.sources[w.dataset].settings),
    shell:
        "exec {params.step} --settings {params.settings:q}" " --outputs {output:q} --log {log:q}"


rule import_data:
    """Read a user's data. The id holds the file's content hash, so the file is not an input."""
    output:
        dataset=WIRES.dataset("{dataset}"),
    log:
        f"{LOGS}/import_data/{{dataset}}.log",
    wildcard_constraints:
        dataset=WIRES.datasets_to_make(imported=True),
    localrule: True
    conda:
        "../envs/learning.yaml"
    params:
        step=step("import_data"),
        code=fingerprint("import_data"),
        settings=lambda w: canonical(WIRES.sources[w.dataset].settings),
        context=context(lambda w: {"files": WIRES.sources[w.dataset].files}),
    shell:
        "exec {params.step} --settings {params.settings:q} --context {params.context:q}"
        " --outputs {output:q} --log {log:q}"


rule import_checkpoint:
    """Read one checkpoint of a user's sweep."""
    output:
        model=f"{RESULTS}/imported/{{run}}/model.nc",
    log:
        f"{LOGS}/import_checkpoint/{{run}}.log",
    wildcard_constraints:
        run=one_of(WIRES.imported),
    localrule: True
    conda:
        "../envs/learning.yaml"
    params:
        step=step("import_checkpoint"),
        code=fingerprint("import_checkpoint"),
        settings=lambda w: canonical({"digest": WIRES.imported[w.run].digest}),
        context=context(lambda w: {"file": str(WIRES.imported[w.run].entry.path)}),
    shell:
        "exec {params.step} --settings {params.settings:q} --context {params.context:q}"
        " --outputs {output:q} --log {log:q}"
