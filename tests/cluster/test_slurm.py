import re

import pytest

from fnoflow.formats.weights import read_weights
from studies import Clone, wait_until

pytestmark = pytest.mark.slurm

# The shipped profile, with the polling of a test and for a cluster that keeps no accounts.
PROFILE = [
    "--profile=slurm",
    "--slurm-no-account",
    "--slurm-status-command=squeue",
    "--slurm-init-seconds-before-status-checks=2",
    "--seconds-between-status-checks=2",
    "results/table1.csv",
]


def minutes(job):
    hours, rest, _ = map(int, job["TimeLimit"].split(":"))
    return 60 * hours + rest


def test_a_study_survives_scancel_and_equals_a_local_one(cluster, tmp_path):
    queued = Clone.fresh(tmp_path / "queued")
    queued.set("training.epochs", 4000)
    local = queued.copy(tmp_path / "local")
    local.run("results/table1.csv")

    with queued.start(*PROFILE, env=cluster.environment) as snakemake:
        try:
            log = wait_until(lambda: queued.log_that_says("epoch 100/"))
            (first,) = [job for job in cluster.jobs(queued.folder) if log.stem in job["Comment"]]
            cluster.run("scancel", first["JobId"])
            assert snakemake.wait(900) == 0
        finally:
            snakemake.terminate()

    jobs = cluster.jobs(queued.folder)
    assert len(jobs) == 4, "three runs and a retry; the other steps stay out of the queue"
    assert {job["TresPerJob"] for job in jobs} == {"gres:gpu:1"}
    cancelled, retried = [job for job in jobs if log.stem in job["Comment"]]
    assert (cancelled["JobState"], retried["JobState"]) == ("CANCELLED", "COMPLETED")
    assert minutes(retried) == 2 * minutes(cancelled)
    assert int(retried["MinMemoryNode"][:-1]) == 2 * int(cancelled["MinMemoryNode"][:-1])
    assert re.search(r"CUDA_VISIBLE_DEVICES=[01]\n", log.read_text())
    assert int(re.search(r"epoch (\d+)/", log.read_text())[1]) > 100, "the retry started over"

    digests = [[read_weights(path).digest() for path in run.models()] for run in (queued, local)]
    assert digests[0] == digests[1]
    assert (queued.results / "table1.csv").read_text() == (local.results / "table1.csv").read_text()


def test_a_queued_job_never_takes_an_edited_config(cluster, tmp_path):
    """This also follows the profile's own instructions for a partition without GPUs."""
    study = Clone.fresh(tmp_path / "edited")
    study.set("experiments.random.runs", 1)
    profile = study.folder / "slurm" / "config.yaml"
    text = re.sub(r"(?m)^# (set-resources:|  +\w+:)", r"\1", profile.read_text())
    text = re.sub(r" +slurm_account.*\n", "", text).replace("partition: gpu", "partition: other")
    profile.write_text(text)

    cluster.run("scontrol", "update", "PartitionName=other", "State=DOWN")
    with study.start(*PROFILE, "--retries=0", env=cluster.environment) as snakemake:
        try:
            (job,) = wait_until(lambda: cluster.jobs(study.folder))
            study.set("training.epochs", 3)
            cluster.run("scontrol", "update", "PartitionName=other", "State=UP")
            assert snakemake.wait(300) != 0
        finally:
            snakemake.terminate()

    assert job["Partition"] == "other"
    assert "TresPerJob" not in job
    assert study.models() == []
    (output,) = study.folder.glob(".snakemake/slurm_logs/**/*.log")
    assert "edited while this job was queued" in output.read_text()
