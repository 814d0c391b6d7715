"""Disks that fill and fail, a clock that jumps, callers that vanish, and a new binary."""

import os
import re
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest
from harness import CONF, PATIENCE, UNTIL_GO, is_alive, needs_root, wait_for
from hosts import needs_hosts
from wire import dial, frame

pytestmark = pytest.mark.own_store


@contextmanager
def traced(cluster, *options):
    """Gives the file with the controller's system calls."""
    pid, path = cluster.pid("controller"), cluster.folder / "trace"
    with subprocess.Popen(["strace", "-fy", "-o", path, "-p", str(pid), *options], stderr=subprocess.PIPE) as tracer:
        try:
            assert b"attached" in tracer.stderr.readline()
            yield path
        finally:
            tracer.terminate()


def state_of(cluster, job):
    return cluster.out("squeue", "-h", "-t", "all", "-j", job, "-o", "%T", status=None)


def try_to_submit(cluster, *words):
    return cluster.run("sbatch", "--parsable", "-o", "/dev/null", *(words or ["--wrap", "true"]), status=None)


@needs_root
def test_the_flush_comes_before_the_acknowledgement(cluster):
    cluster.submit("-H")
    with traced(cluster, "-s", "5000", "-e", "trace=pwrite64,fsync,fdatasync,sendto") as path:
        for number in range(5):
            cluster.submit("-H", "-J", f"traced-{number}")
    steps = {r"pwrite64\(\d+<.*-wal>.*traced-{}": "write", r"sync(\(\d+<.*-wal>\)| resumed>\)) += 0": "flush",
             r"sendto\(": "answer"}
    for number in range(5):
        seen = [step for line in path.read_text().splitlines() for pattern, step in steps.items()
                if re.search(pattern.format(number), line)]
        first = seen.index("write")
        assert seen[:first].count("answer") == number
        assert [step for step in seen[first:] if step != "write"][:2] == ["flush", "answer"]


@needs_root
@pytest.mark.parametrize("calls", ["pwrite64", "fsync,fdatasync"])
def test_io_errors(cluster, calls):
    job = cluster.submit(wrap=f"echo >up; {UNTIL_GO}; echo >through; exit 4")
    cluster.wait_file("up")
    with traced(cluster, "-e", f"inject={calls}:error=EIO"):
        refused = try_to_submit(cluster)
        assert refused.returncode == 1 and "cannot store its state: disk I/O error" in refused.stderr
        cluster.go()
        cluster.wait_file("through")
    wait_for(lambda: state_of(cluster, job), "FAILED")
    cluster.submit("-W")
    cluster.kill("controller")
    cluster.run("berth", "up")
    assert cluster.history("JobID,ExitCode", "-X") == ["1|4:0", "2|0:0"]


@needs_hosts
def test_a_full_disk(lab):
    head = lab["head"]
    head.state.mkdir()
    head.space.shell(f"mount -t tmpfs -o size=16m,mode=755 small {head.state}")
    job = head.up().submit(wrap=f"echo >up; {UNTIL_GO}; echo >through; exit 4")
    head.wait_file("up")
    (head.work / "large").write_text("#!/bin/sh\n".ljust(1 << 20, "#"))
    head.run("cp", "/dev/zero", head.state / "filler", status=1)
    held = []
    while (done := try_to_submit(head, "-H", "large")).returncode == 0:
        held.append(int(done.stdout))
    assert "cannot store its state: database or disk is full" in done.stderr
    wait_for(lambda: state_of(head, job), "RUNNING")
    head.go()
    head.wait_file("through")
    head.run("rm", head.state / "filler")
    wait_for(lambda: state_of(head, job), "FAILED")
    head.run("scontrol", "release", *held, head.submit("-H"))
    head.wait_idle()
    assert head.history("ExitCode,Restarts", "-X") == ["4:0|0"] + ["0:0|0"] * (len(held) + 1)


@pytest.mark.parametrize("jump", ["+30d", "-30d"])
def test_a_jump_of_the_clock_ends_no_job_and_holds_none_up(site, set_clock, jump):
    site.up(CONF + "PriorityType=priority/multifactor\nPriorityWeightAge=100\nPriorityWeightFairshare=100\n")
    job = site.submit("-N2", "-G4", "-t", "60", wrap=f"echo >up; {UNTIL_GO}; srun true")
    site.submit("-G1", "-t", "60")
    site.submit("-d", f"afterok:{job}")
    site.wait_file("up")
    set_clock(jump)
    site.run("sstat", "-j", job)
    site.submit("-W", "-t", "1")
    site.go()
    site.wait_idle()
    rows = site.history("State,Restarts,ElapsedRaw", "-X", "-j", "1,2,3,4")
    assert [re.sub(r"\d+$", "", row) for row in rows] == ["COMPLETED|0|"] * 4 and "-" not in "".join(rows)


def test_a_job_whose_end_is_heard_of_late_is_still_listed_for_min_job_age(site, set_clock):
    job = site.up().submit(wrap=f"echo >up; {UNTIL_GO}")
    site.wait_file("up")
    set_clock("+1h")
    site.go()
    site.wait_idle()
    set_clock("+62m")
    site.submit("-W")
    assert site.field(job, "%T") == "COMPLETED"
    set_clock("+70m")
    site.submit("-W")
    wait_for(lambda: site.run("squeue", "-t", "all", "-j", job, status=None).returncode, 1)


def descriptors(pid):
    return len(os.listdir(f"/proc/{pid}/fd"))


def test_callers_that_vanish_leave_nothing_behind(cluster):
    blocker = cluster.stay("-N2", "-G4")
    cluster.run("sacct")
    before = descriptors(cluster.pid("controller"))
    request = frame(submit={"spec": {"kind": "SRUN", "gpus": "1"}})
    for size in range(len(request) + 1):
        with dial(cluster) as line:
            line.put(frame(list_history={"filter": {}}) + frame(await_end=blocker) + request[:size])
    for command in (["srun", "-G1", "true"], ["salloc", "-G1", "true"]):
        waiting = cluster.start(*command)
        waiting.stderr.readline()
        waiting.kill()
    wait_for(lambda: cluster.out("squeue", "-h", "-o", "%i"), str(blocker))
    wait_for(lambda: descriptors(cluster.pid("controller")) <= before)


def test_an_srun_that_never_reads_holds_up_only_its_own_job(cluster):
    srun = cluster.start("srun", "-w", "n1", "sh", "-c", "echo $$ >task; exec yes")
    task = int(cluster.wait_file("task"))
    srun.send_signal(signal.SIGSTOP)
    assert cluster.out("srun", "-w", "n1", "echo", "other") == "other"
    cluster.run("scancel", 1)
    wait_for(lambda: is_alive(task), False)
    cluster.wait_state(1, "CANCELLED")


def test_every_daemon_restarts_onto_a_new_binary(site, programs):
    own = site.folder / "bin"
    shutil.copytree(programs, own, symlinks=True)
    site.env["PATH"] = f"{own}:/usr/bin:/bin"
    job = site.up().submit("-w", "n1", "-G1", "--gpu-freq=low", wrap=f"echo >up; {UNTIL_GO}; srun true")
    srun = site.start("srun", "-N2", "sh", "-c", f"echo >up$SLURM_PROCID; {UNTIL_GO}; echo end")
    site.submit("-G1", "--gpu-freq=high", "-d", f"afterok:{job}")
    for name in ("up", "up0", "up1"):
        site.wait_file(name)
    for path in own.iterdir():
        if not path.is_symlink():
            shutil.copy(path, own / ".new")
            (own / ".new").replace(path)
    for pid in [*site.daemons(), int((site.state / "nodes/n1/probe.pid").read_text())]:
        assert os.readlink(f"/proc/{pid}/exe").endswith("(deleted)")
        os.kill(pid, signal.SIGTERM)
        wait_for(lambda: is_alive(pid), False)
    site.run("berth", "up")
    assert not any(os.readlink(f"/proc/{pid}/exe").endswith("(deleted)") for pid in site.daemons())
    site.go()
    assert srun.communicate(timeout=PATIENCE)[0] == "end\nend\n"
    site.wait_idle()
    assert site.history("State,Restarts", "-X") == ["COMPLETED|0"] * 3
    assert {path.read_text() for path in site.state.glob("nodes/*/GPU-*/core_mhz")} == {"1095\n"}
