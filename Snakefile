# config -> datasets/ID.nc -> runs/RUN/model.nc -> experiments/NAME/*.csv -> tables, figures, report
from snakemake.utils import min_version

min_version("9.27")

from fnoflow.wiring.compat import has_own_config_file
from fnoflow.wiring.hooks import default_config, wire

# A file given by --configfile stands alone, instead of being merged into the paper's study.
if not has_own_config_file(workflow):

    configfile: default_config()


STUDY = wire(workflow, config)


report: "workflow/report/study.rst"


include: "workflow/rules/common.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/train.smk"
include: "workflow/rules/measure.smk"
include: "workflow/rules/analyse.smk"
include: "workflow/rules/report.smk"


rule all:
    default_target: True
    input:
        STUDY.targets(),
