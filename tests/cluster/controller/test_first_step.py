"""The step of an srun is made with its job."""

import pytest
from wire import dial


def test_an_srun_that_starts_at_once_is_given_the_step_that_was_stored_with_its_job(cluster):
    spec = {"kind": "SRUN", "token": 77}
    step = {"spec": spec, "whole_job": True}
    with dial(cluster) as line:
        job = line.ask(submit={"spec": spec, "first_step": step}).submitted.job_id
        assert cluster.history("JobID") == [str(job), f"{job}.0"]
        assert line.next().allocation.job.id == job
        assert line.ask(step_create=step | {"job_id": job}).step_created.step.token == 77
        assert cluster.history("JobID") == [str(job), f"{job}.0"]


@pytest.mark.parametrize("step", [{}, {"spec": {"token": 77, "ntasks": 1000}}, {"spec": {}, "whole_job": True}])
def test_a_first_step_that_cannot_be_made_ahead_does_not_keep_its_job_from_starting(cluster, step):
    with dial(cluster) as line:
        job = line.ask(submit={"spec": {"kind": "SRUN", "token": 77}, "first_step": step}).submitted.job_id
        assert line.next().allocation.job.id == job
        assert cluster.history("JobID") == [str(job)]


def test_a_step_that_was_made_ahead_has_its_jobs_port(cluster):
    step, port = cluster.out("srun", "sh", "-c", "echo $SLURM_STEP_ID $BERTH_HEAD_PORT").split()
    assert step == "0" and int(port) >= 20000
