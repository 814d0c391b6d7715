"""SIGKILL of every kind of process, at random moments, while several users work."""

import os
import random
import signal
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import CONF, DAEMON, NOBODY, needs_root, wait_for
from hosts import CONF as LAB_CONF, needs_hosts

KILLS = int(os.environ.get("BERTH_KILLS", 500))
USERS = [DAEMON, 2, NOBODY]
SETTINGS = "MinJobAge=600\nReturnToService=2\nMaxBatchRequeue=100\n"

# The lock goes only with the last process that has it.
WORK = """\
umask 0
echo "$SLURM_JOB_ID.${SLURM_RESTART_COUNT:-0}" >>started
for gpu in $(echo "$SLURM_JOB_GPUS" | tr , ' '); do
    set -- flock -n -E 99 "lock.$SLURMD_NODENAME.$gpu" "$@"
done
"$@"
status=$?
test $status != 99 || echo "$SLURM_JOB_ID" >>doubled
test $status != 0 || echo "$SLURM_JOB_ID" >>finished
exit $status
"""


class Load:
    def __init__(self, front, gpus):
        self.front, self.gpus = front, gpus
        self.is_over = threading.Event()
        self.acknowledged, self.cancelled, self.stepped = [], set(), set()
        (front.work / "work").write_text("#!/bin/sh\n" + WORK)

    def command(self, user, *words):
        return self.front.run(*words, user=user, status=None)

    def batch(self, user, dice):
        tasks, has_step = dice.choice([1, 1, 1, 3]), dice.random() < 0.3
        options = [f"--array=1-{tasks}"] * (tasks > 1) + ["-N2"] * has_step
        if self.gpus:
            options += [f"--gres=gpu:{dice.randint(1, 2)}", *dice.choice([[], ["--gpu-freq=low"], ["--gpu-power=200"]])]
        done = self.command(user, "sbatch", "--parsable", "--requeue", "-o", "/dev/null", *options, "work",
                            *["srun"] * has_step, "sleep", dice.choice([0, 0.05, 0.3]))
        if not done.stdout:
            return
        ids = range(int(done.stdout), int(done.stdout) + tasks)
        self.acknowledged += ids
        self.stepped.update(ids if has_step else [])
        if dice.random() < 0.1:
            self.cancelled.update(ids)
            self.command(user, "scancel", ids[0])

    def work(self, user):
        dice = random.Random()
        while not self.is_over.is_set():
            if len(self.command(user, "squeue", "--me", "-hr").stdout.splitlines()) > 5:
                self.is_over.wait(0.02)
            elif dice.random() < 0.15:
                self.command(user, "srun", "-N2", *["--gres=gpu:1"] * self.gpus, "sleep", "0.1")
            else:
                self.batch(user, dice)

    def lines(self, name):
        path = self.front.work / name
        return path.read_text().split() if path.exists() else []


def processes(programs):
    """By kind. Only this test runs anything from that folder."""
    found = defaultdict(list)
    for path in Path("/proc").glob("[0-9]*"):
        try:
            if Path(os.readlink(path / "exe")).parent == programs:
                found[(path / "comm").read_text().strip()].append(int(path.name))
        except OSError:
            pass
    return found


def kill_at_random(programs, machines):
    kills = Counter()
    while kills.total() < KILLS:
        for _ in range(random.choice([1, 1, 2, 3])):
            time.sleep(random.random() ** 2 * 0.3)
            found = processes(programs)
            found.pop("berth", None)
            kind = random.choice(sorted(found))
            try:
                os.kill(random.choice(found[kind]), signal.SIGKILL)
                kills[kind] += 1
            except ProcessLookupError:
                pass
        time.sleep(random.random() * 0.1)
        for machine in machines:
            machine.run("berth", "up", status=None)
    return kills


def campaign(programs, machines, load):
    with ThreadPoolExecutor(len(USERS)) as pool:
        users = [pool.submit(load.work, user) for user in USERS]
        try:
            kills = kill_at_random(programs, machines)
        finally:
            load.is_over.set()
        for machine in machines:
            machine.run("berth", "up")
    assert [user.result() for user in users] == [None] * len(USERS)
    # The job of an srun that was killed while it was cut off is kept for five minutes, in case it comes back.
    wait_for(lambda: [line for line in machines[0].out("squeue", "-ho", "%i %T %r").splitlines()
                      if not line.endswith("ClientAway")], [])
    states = dict(row.split("|") for row in machines[0].history("JobIDRaw,State", "-aX"))
    started, finished = load.lines("started"), set(load.lines("finished"))
    print(f"\n{dict(kills)}\n{len(load.acknowledged)} batch jobs acknowledged, {len(started)} attempts;",
          dict(Counter(states.get(str(job), "LOST").split()[0] for job in load.acknowledged)))

    assert len(set(load.acknowledged)) == len(load.acknowledged) > KILLS / 5
    assert len(set(started)) == len(started) and not load.lines("doubled")
    for job in load.acknowledged:
        allowed = ["COMPLETED"] + ["CANCELLED"] * (job in load.cancelled)
        allowed += ["FAILED"] * (job in load.stepped)  # whose srun may have been a victim
        assert states[str(job)].split()[0] in allowed, job
        assert states[str(job)] != "COMPLETED" or str(job) in finished, job
    for machine in machines:
        wait_for(lambda: list(machine.state.glob("nodes/*/[0-9]*")), [])
    return kills


@needs_root
def test_on_one_machine(site, programs):
    site.up(CONF + SETTINGS)
    kills = campaign(programs, [site], Load(site, True))
    wait_for(lambda: {path.read_text() for path in site.state.glob("nodes/*/GPU-*/*_m[hw]*")}, {"1095\n", "400000\n"})
    site.submit("--wait", "-N2", "-G4")
    assert {"berth-controlle", "berth-agent", "berth-superviso", "berth-probe", "srun"} <= set(kills)


@needs_hosts
def test_on_several_machines(lab, programs):
    lab.up(LAB_CONF + SETTINGS, nodes=2)
    kills = campaign(programs, list(lab.hosts.values()), Load(lab["login"], False))
    assert {"berth-controlle", "berth-agent", "berth-superviso", "berth-relay", "berth-tunnel"} <= set(kills)
