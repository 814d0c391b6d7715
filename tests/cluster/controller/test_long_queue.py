"""Submissions beside a queue that is too long for one stint, or for a forecast to go through."""

from datetime import datetime, timedelta

import pytest
from harness import CONF
from wire import dial, frame, kind_of


@pytest.fixture
def busy(site):
    """Partition main is full, and spare is idle."""
    cluster = site.up(CONF + "NodeName=spare CPUs=2 RealMemory=1000\nPartitionName=spare Nodes=spare\n")
    cluster.stay("-N2", "--gres=gpu:2", "-t60")
    with dial(cluster) as line:
        for first in range(1, 1500, 100):
            line.put(b"".join(frame(submit={
                "spec": {"gres": "gpu:1", "time_limit_min": minutes, "work_dir": str(cluster.work)},
                "payload": {"script": b"#!/bin/sh\n"}}) for minutes in range(first, first + 100)))
            assert {kind_of(line.next()) for _ in range(100)} == {"submitted"}
    return cluster


def test_an_srun_that_has_room_is_told_that_it_has_started_though_the_rules_are_changing(busy):
    """That is what keeps `srun --immediate` from giving up."""
    change = {"name": "main", "settings": [{"key": "DefMemPerCPU", "value": "50"}]}
    spec = {"kind": "SRUN", "partition": "spare", "work_dir": str(busy.work)}
    with dial(busy) as administrator, dial(busy) as user:
        administrator.put(frame(change_partition=change))
        user.put(frame(submit={"spec": spec, "payload": {}}))
        assert user.next().submitted.started
        assert kind_of(administrator.next()) == "done"


def test_a_trial_submission_is_given_its_booked_time(busy):
    blocker = busy.stay("-pspare", "-c2", "-t300-0")
    busy.submit("-pspare", "-c2", "-t1-0")
    start = datetime.fromisoformat(busy.field(blocker, "%e")) + timedelta(days=1)
    trial = busy.run("sbatch", "--test-only", "-pspare", "-c2", "-t60", "--wrap=true")
    assert f"to start at {start.isoformat()} " in trial.stderr
