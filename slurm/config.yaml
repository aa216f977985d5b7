# snakemake --profile slurm
executor: slurm

# Your cluster. Uncomment and edit these lines; nothing else needs to change.
# set-resources:
#   train:
#     slurm_partition: gpu
#     slurm_account: my-project
#   generate:
#     slurm_account: my-project
# Under `analysis.twin`, give the rule train_twin the same.

# Each run asks for one GPU. To train on CPUs, set `machine: {device: cpu}` in the study's config.

jobs: 100 # in the queue at once
local-cores: 2 # for the second-long steps, which run where Snakemake does
retries: 2 # each with more memory and time, from where the job stopped
keep-going: true
latency-wait: 60
max-jobs-per-timespan: 2/1s
