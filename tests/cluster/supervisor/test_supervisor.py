"""What a supervisor lets its children have, and that nothing outside it can hold it up or fill it."""

import base64
import os
import re
import select
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import CONF, DAEMON, NOBODY, UNTIL_GO, frozen, needs_preload, needs_root, wait_for
from hosts import needs_hosts
from standins import site_conf
from wire import Line, frame, kind_of


def test_a_child_that_hangs_before_its_exec_holds_none_of_the_supervisors_descriptors(site):
    """With a TaskProlog, the process waits for that before it runs its command."""
    prolog = site.write_hook("prolog", f'[ -z "$SLURM_STEP_ID" ] || {{ echo $PPID >>waiting; {UNTIL_GO}; }}')
    site.up(CONF + f"TaskProlog={prolog}\n").submit("-n2", "-N1", wrap="srun --mpi=none true")
    wait_for(lambda: len(site.wait_file("waiting").split()), 2)
    for pid in site.wait_file("waiting").split():
        held = [os.readlink(entry.path) for entry in os.scandir(f"/proc/{pid}/fd")
                if int(entry.name) > 2 and os.path.exists(entry.path)]
        assert not [name for name in held if name.startswith(("socket:", "pipe:", "anon_inode:[signalfd]"))]


def probe_of(cluster):
    return int((cluster.state / "nodes/a/probe.pid").read_text())


def test_a_hung_probe_delays_sstat_and_nothing_else(machine):
    cluster = machine.nvidia(1).up(site_conf("gpu:1"))
    job = cluster.stay("--gpus=1")
    path = cluster.state / f"nodes/a/{job}.0.sock"
    wait_for(lambda: len(list((cluster.state / "nodes/a").glob("*.script"))), 1)

    def is_overtaken():
        sstat.put(frame(measure={}) + frame(attach=7))
        assert kind_of(sattach.ask(attach=7)) == "step_done"
        still_waits = not select.select([sstat], [], [], 0)[0]
        assert [kind_of(sstat.next()) for _ in range(2)] == ["measured", "step_done"]
        return still_waits

    with frozen(probe_of(cluster)), Line(path) as sstat, Line(path) as sattach:
        assert kind_of(sstat.ask(attach=7)) == kind_of(sattach.ask(attach=7)) == "step_done"
        wait_for(is_overtaken)


def test_a_job_can_be_cancelled_while_its_clocks_are_being_set(machine):
    cluster, [card] = machine.nvidia(1).up(site_conf("gpu:1")), machine.cards
    cluster.run("srun", "--gpus=1", "true")
    with frozen(probe_of(cluster)):
        job = cluster.submit("--gpus=1", "--gpu-freq=low", wrap="touch ran")
        cluster.run("scancel", job)
        wait_for((cluster.state / f"nodes/a/{job}.0.journal").exists)
    cluster.wait_state(job, "CANCELLED")
    cluster.wait_idle()
    assert not (cluster.work / "ran").exists() and card["locked_core"] is None


def test_a_step_waits_for_its_clocks_while_the_rest_of_its_job_goes_on(machine):
    cluster, [card] = machine.nvidia(1).up(site_conf("gpu:1")), machine.cards
    job = cluster.stay("--gpus=1")
    wait_for(lambda: len(list((cluster.state / "nodes/a").glob("*.script"))), 1)
    step = ["srun", "--jobid", job, "--overlap"]
    with frozen(probe_of(cluster)):
        tuned = cluster.start(*step, "--gpu-freq=low", "sh", "-c", f"echo >tuned; {UNTIL_GO}")
        wait_for(lambda: cluster.out("squeue", "-h", "-s", "-o", "%i").count(f"{job}.0"), 1)
        assert cluster.out(*step, "--gres=none", "echo", "other") == "other"
        assert not (cluster.work / "tuned").exists()
    cluster.wait_file("tuned")
    assert card["locked_core"] == 210
    cluster.go()
    assert tuned.wait() == 0 and card["locked_core"] is None


@pytest.mark.parametrize("options", [[], ["--full"]])
def test_a_signal_to_the_job_reaches_a_step_that_was_waiting_for_its_clocks(machine, options):
    cluster = machine.nvidia(1).up(site_conf("gpu:1"))
    job = cluster.submit("--gpus=1", wrap="trap '' USR1; echo >up; exec sleep infinity")
    cluster.wait_file("up")
    step = ["srun", "--jobid", job, "--overlap"]

    def has_its_srun():
        with Line(cluster.state / f"nodes/a/{job}.0.sock") as sattach:
            return kind_of(sattach.ask(attach=0)) != "step_done"

    with frozen(probe_of(cluster)):
        tuned = cluster.start(*step, "--gpu-freq=low", "sleep", "infinity")
        wait_for(has_its_srun)
        cluster.run("scancel", *options, "--signal=USR1", job)
        cluster.run(*step, "--gres=none", "true")  # its order comes after the signal's
    wait_for(tuned.poll, 128 + signal.SIGUSR1)


def test_input_from_sattaches_that_come_and_go_does_not_pile_up(cluster):
    cluster.start("srun", "-w", "n1", "sh", "-c", f"echo >up; {UNTIL_GO}", stdin=subprocess.PIPE)
    cluster.wait_file("up")
    piece = frame(input=base64.b64encode(bytes(6 << 20)).decode()) + frame(measure={})
    answers = []
    for _ in range(3):
        with Line(cluster.state / "nodes/n1/1.0.sock") as sattach:
            assert kind_of(sattach.ask(attach=0)) == "input_taken"
            sattach.put(piece)
            answers.append(kind_of(sattach.next()))
    assert answers == ["measured", "measured", "failure"]


def test_sstat_reads_of_each_process_once_however_many_steps_there_are(cluster):
    steps = 20
    job = cluster.submit("-N1", "-w", "n1", wrap=f"""echo $PPID > supervisor
        for i in $(seq {steps}); do srun --overlap sh -c 'echo x >> started; exec sleep infinity' & done; wait""")
    wait_for(lambda: cluster.wait_file("started").count("x"), steps)
    counts = Path("/proc", cluster.wait_file("supervisor").strip(), "io")

    def reads_so_far():
        return int(re.search(r"syscr: (\d+)", counts.read_text())[1])

    def reads_for_sstat():
        before = reads_so_far()
        assert len(cluster.out("sstat", "-an", "-j", job, "-o", "JobID").split()) > steps
        return reads_so_far() - before

    # Each step has an srun and a task. The least leaves out any sample that fell between.
    assert min(reads_for_sstat() for _ in range(5)) < 10 * 2 * steps


@needs_root
@needs_preload
def test_a_job_whose_user_is_being_looked_up_can_be_cancelled_or_go_on(site, faults):
    asked, slow = faults / "berth-supervisor-asked", faults / f"berth-supervisor-slow-{NOBODY}"
    asked.touch()
    slow.touch()
    site.up()
    cancelled, kept = (site.submit("-o", "/dev/null", wrap="id -un >> ran", user=NOBODY) for _ in range(2))
    wait_for(lambda: asked.read_text().split().count(str(NOBODY)), 2)
    site.end(cancelled)
    slow.unlink()
    site.wait_state(kept, "COMPLETED")
    assert site.wait_file("ran").split() == ["nobody"]


@needs_root
@needs_preload
def test_a_burst_of_jobs_shares_a_look_up_of_their_user(site, faults):
    asked = faults / "berth-supervisor-asked"
    asked.touch()
    began = time.monotonic()
    site.up().submit("-W", "-w", "n1", "--array=1-30%1", "-o", "/dev/null", wrap="id -un >> ran", user=NOBODY)
    assert asked.read_text().split().count(str(NOBODY)) <= 1 + time.monotonic() - began
    assert site.wait_file("ran").split() == ["nobody"] * 30


@needs_root
@needs_hosts
def test_a_change_to_the_file_of_groups_counts_for_the_next_job(lab):
    head, node = lab.up(nodes=1)["head"], lab["n1"]
    groups = lab.work / "group"
    groups.write_text(Path("/etc/group").read_text())
    node.space.shell(f"mount --bind {groups} /etc/group")
    assert "4321" not in head.out("srun", "-w", "n1", "id", "-G", user=DAEMON).split()
    groups.write_text(groups.read_text() + "late:x:4321:daemon\n")
    assert "4321" in head.out("srun", "-w", "n1", "id", "-G", user=DAEMON).split()


def test_the_end_of_a_step_is_reported_though_its_srun_keeps_the_job(site):
    epilog = site.write_hook("epilog", UNTIL_GO)
    srun = site.up().start("srun", f"--epilog={epilog}", "true")
    wait_for(lambda: site.history("State"), ["RUNNING", "COMPLETED"])
    site.go()
    wait_for(srun.poll, 0)
