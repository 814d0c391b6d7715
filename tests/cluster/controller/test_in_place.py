"""Changes to the rules under a queue that is too long for one stint, and questions about it."""

import base64
import json
from collections import Counter

import pytest
from harness import CONF, wait_for
from wire import dial, frame, kind_of

JOBS = 1500
SCRIPT = base64.b64encode(b"#!/bin/sh\nsleep 1000\n").decode()
TWO_PARTITIONS = CONF + "NodeName=spare CPUs=2 RealMemory=1000\nPartitionName=spare Nodes=spare\n"


def fill(cluster, **spec):
    """Each has its own time limit, from 11 minutes up."""
    ids, spec = [], {"gres": "gpu:1", "partition": "main", "work_dir": str(cluster.work), "output": "/dev/null", **spec}
    with dial(cluster) as line:
        while len(ids) < JOBS:
            line.put(b"".join(frame(submit={
                "spec": {"time_limit_min": 11 + len(ids) + i, **spec},
                "payload": {"script": SCRIPT}}) for i in range(100)))
            for answer in (line.next() for _ in range(100)):
                assert kind_of(answer) == "submitted", answer
                ids.append(answer.submitted.job_id)
    return ids


def reasons(cluster):
    return Counter(cluster.out("squeue", "-h", "-tPD", "-o%r").splitlines())


def why(cluster, job):
    return json.loads(cluster.out("berth", "why", "--json", job))


@pytest.fixture
def full(site):
    cluster = site.up(TWO_PARTITIONS)
    cluster.blocker = cluster.stay("-N2", "--gres=gpu:2", "-t60")
    return cluster


def test_a_change_to_a_partition_is_answered_once_every_job_is_under_it(full):
    fill(full)
    full.run("scontrol", "update", "partition=main", "MaxTime=1010")
    assert reasons(full) == {"Resources": 1, "Priority": 999, "PartitionTimeLimit": JOBS - 1000}
    full.run("scontrol", "update", "partition=main", "State=DOWN")
    assert reasons(full) == {"PartitionDown": 1000, "PartitionTimeLimit": JOBS - 1000}
    full.run("scontrol", "update", "partition=main", "State=UP", "MaxTime=UNLIMITED")
    assert reasons(full) == {"Resources": 1, "Priority": JOBS - 1}


def test_a_new_limit_counts_the_jobs_that_run_and_wait_already(site):
    cluster = site.up(TWO_PARTITIONS + "AccountingStorageEnforce=limits\n")
    cluster.run("sacctmgr", "-i", "add", "account", "lab")
    cluster.run("sacctmgr", "-i", "add", "user", cluster.out("id", "-un"), "account=lab")
    jobs = fill(cluster, account="lab")
    wait_for(lambda: sum(reasons(cluster).values()), JOBS - 4)
    cluster.run("sacctmgr", "-i", "modify", "account", "lab", "set", "GrpTRES=gres/gpu=2", f"GrpSubmitJobs={JOBS}")
    assert "AssocGrpSubmitJobsLimit" in cluster.refusal("sbatch", "-Alab", "--wrap=true")
    cluster.run("scancel", jobs[0])
    cluster.wait_state(jobs[0], "CANCELLED")
    assert reasons(cluster) == {"AssocGrpGRES": JOBS - 4}
    assert "Job(s) active" in cluster.refusal("sacctmgr", "-i", "delete", "account", "lab")
    cluster.run("sacctmgr", "-i", "modify", "account", "lab", "set", "GrpTRES=gres/gpu=-1")
    cluster.wait_state(jobs[4], "RUNNING")


def test_jobs_follow_a_feature_from_node_to_node(full):
    full.run("scontrol", "update", "node=n1", "Features=fast")
    jobs = fill(full, constraint="fast")
    full.run("scontrol", "update", "node=n2", "Features=fast")
    full.run("scontrol", "update", "node=n1", "Features=slow")
    full.run("scancel", full.blocker)
    full.wait_state(jobs[1], "RUNNING")
    assert full.out("squeue", "-h", "-tR", "-o%N").split() == ["n2", "n2"]


def test_why_names_only_so_many_of_the_jobs_ahead(full):
    jobs = fill(full)
    [ahead] = [blocker for blocker in why(full, jobs[-1])["blockers"] if blocker["resource"] == "priority"]
    assert ahead["held_by"] == jobs[:1000]
    assert "at least jobs 2, 3, 4 and 997 more are ahead of it" in full.out("berth", "why", jobs[-1])
    [ahead] = [blocker for blocker in why(full, jobs[500])["blockers"] if blocker["resource"] == "priority"]
    assert ahead["held_by"] == jobs[:500]
    assert "at least" not in full.out("berth", "why", jobs[500])


def test_a_forecast_sees_past_any_number_of_jobs_that_are_at_a_limit(site):
    cluster = site.up(TWO_PARTITIONS + "AccountingStorageEnforce=limits\n")
    cluster.run("sacctmgr", "-i", "add", "account", "lab,other")
    cluster.run("sacctmgr", "-i", "add", "user", cluster.out("id", "-un"), "account=lab,other")
    cluster.run("sacctmgr", "-i", "modify", "account", "lab", "set", "GrpJobs=1")
    cluster.stay("-Alab", "-pspare", "-t600")
    blocker = cluster.stay("-Aother", "-N2", "--gres=gpu:2", "-t60")
    fill(cluster, account="lab")
    job = cluster.submit("-Aother", "--gres=gpu:1")
    assert [blocker["resource"] for blocker in why(cluster, job)["blockers"]] == ["gpus"]
    assert f"should start at {cluster.field(blocker, '%e')}" in cluster.out("berth", "why", job)
