"""What one job cannot take from the others on its node: memory, GPUs, process ids, and CPUs that it has lent."""

import os
import signal
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from harness import CONF, NOBODY, STOPPABLE_UNTIL_GO, is_alive, needs_root, process_field, wait_for
from standins import opens, site_conf
from wire import Line, kind_of

SMALL = """\
KillWait=1
JobAcctGatherFrequency=1
NodeName=a NodeAddr=localhost Sockets=2 CoresPerSocket=16 RealMemory=1280
PartitionName=main Nodes=ALL Default=YES
"""
WITH_CGROUPS = pytest.param("ConstrainRAMSpace=yes\n", marks=needs_root, id="cgroups")
WITHOUT = pytest.param("ConstrainRAMSpace=yes\nCgroupPlugin=disabled\n", id="polled")
# A timer sends it SIGCONT every millisecond.
RESTLESS = """\
import ctypes, os, signal
signal.signal(signal.SIGCONT, lambda *_: None)
libc, timer = ctypes.CDLL(None), ctypes.c_void_p()
event = (ctypes.c_int * 16)(0, 0, signal.SIGCONT, 0)
assert libc.timer_create(1, event, ctypes.byref(timer)) == 0
assert libc.timer_settime(timer, 0, (ctypes.c_long * 4)(0, 1000000, 0, 1000000), None) == 0
print(os.getpid(), file=open("pid", "w"), flush=True)
while True:
    pass
"""


def hold(megabytes, name):
    return (f"python3 -c 'import time; kept = b\"x\" * ({megabytes} << 20); "
            f"print(file=open(\"{name}\", \"w\"), flush=True); time.sleep(999)'")


@pytest.mark.parametrize("cgroup", [WITH_CGROUPS, WITHOUT])
def test_a_job_that_named_no_memory_cannot_take_what_another_asked_for(machine, cgroup):
    cluster = machine.up(SMALL, cgroup=cgroup)
    sized = cluster.stay("--mem=1000M")
    cluster.wait_state(cluster.submit(wrap=hold(400, "first")), "OUT_OF_MEMORY")
    modest = cluster.submit(wrap=hold(100, "modest"))
    cluster.wait_file("modest")
    cluster.end(sized)
    greedy = cluster.submit(wrap=hold(400, "second"))
    cluster.wait_file("second")
    assert cluster.field(modest, "%T") == cluster.field(greedy, "%T") == "RUNNING"


@pytest.mark.parametrize("cgroup", [WITH_CGROUPS, WITHOUT])
def test_the_job_furthest_past_its_share_makes_room_for_one_that_asks(machine, cgroup):
    cluster = machine.up(SMALL, cgroup=cgroup)
    large = cluster.submit("-c10", wrap=hold(300, "large"))
    greedy = cluster.submit(wrap=hold(250, "greedy"))
    cluster.wait_file("large")
    cluster.wait_file("greedy")
    sized = cluster.stay("--mem=800M")
    cluster.wait_state(greedy, "OUT_OF_MEMORY")
    assert cluster.field(large, "%T") == cluster.field(sized, "%T") == "RUNNING"


def test_with_no_cgroup_conf_the_pool_is_what_the_machine_has_left(machine):
    total_mb = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") >> 20
    cpus = 2048
    cluster = machine.up(f"NodeName=a NodeAddr=localhost CPUs={cpus} RealMemory={total_mb}\n"
                         "PartitionName=main Nodes=ALL Default=YES\n")
    left_mb = 200 + total_mb // cpus
    sized = cluster.stay(f"--mem={total_mb - left_mb}M")
    cluster.wait_state(cluster.submit(wrap=hold(left_mb + 100, "greedy")), "OUT_OF_MEMORY")
    assert cluster.field(sized, "%T") == "RUNNING"


@needs_root
def test_a_full_pool_costs_the_job_that_is_past_its_share(machine):
    cluster = machine.up(SMALL, cgroup="ConstrainRAMSpace=yes\n")
    cluster.stay("--mem=700M")
    within = cluster.submit("-c10", wrap=hold(300, "within"))
    cluster.wait_file("within")
    cluster.wait_state(cluster.submit(wrap=hold(280, "past")), "OUT_OF_MEMORY")
    assert cluster.field(within, "%T") == "RUNNING"


@needs_root
def test_a_job_that_the_kernel_kills_has_its_true_peak(machine):
    cluster = machine.up(SMALL, cgroup="ConstrainRAMSpace=yes\nConstrainSwapSpace=yes\n")
    worker = hold(40, "held")
    (cluster.work / "workers").write_text(f"{worker} & {worker} & {worker} & wait -n")
    cluster.wait_state(cluster.submit("--mem=100M", wrap="bash workers"), "OUT_OF_MEMORY")
    assert int(cluster.history("MaxRSS", "--units=K")[-1].rstrip("K")) >> 10 >= 95


@pytest.mark.parametrize("launcher", ["", "srun"])
def test_over_memory_kill_ends_the_whole_of_what_is_over(site, launcher):
    cluster = site.up(CONF + "JobAcctGatherParams=OverMemoryKill\nJobAcctGatherFrequency=1\n")
    within = cluster.submit("--mem=200M", wrap=f"{launcher} {hold(100, 'within')}")
    (cluster.work / "hog").write_text(f"{hold(100, 'over')}; touch went-on")
    cluster.wait_file("within")
    over = cluster.submit("--mem=50M", "-o", "out", wrap=f"{launcher} sh hog")
    cluster.wait_state(over, "OUT_OF_MEMORY")
    assert "Exceeded job memory limit" in cluster.wait_file("out") and not (cluster.work / "went-on").exists()
    assert cluster.field(within, "%T") == "RUNNING"


@needs_root
@pytest.mark.parametrize("detect", ["", "AutoDetect=off\n"])
@pytest.mark.parametrize("vendor, variable", [("nvidia", "CUDA_VISIBLE_DEVICES"), ("amd", "ROCR_VISIBLE_DEVICES")])
def test_a_gpu_that_the_config_leaves_out_is_closed_to_every_job(machine, detect, vendor, variable):
    files = [card.file for card in getattr(machine, vendor)().cards]
    flags = "Flags=amd_gpu_env" if vendor == "amd" else ""
    lines = "".join(f"Name=gpu File={file} {flags}\n" for file in files[1:])
    cluster = machine.up(site_conf("gpu:3"), gres=detect + lines)
    assert cluster.out("srun", "sh", "-c", opens(*files)) == "cccc"
    assert cluster.out("srun", "-G3", "sh", "-c", f"printf ${variable}; {opens(*files)}") == "0,1,2cooo"


@needs_root
@pytest.mark.parametrize("gres", [None, "AutoDetect=off\n"])
def test_gpus_are_closed_on_a_node_that_offers_none(machine, gres):
    script = opens(*(card.file for card in machine.nvidia().cards))
    cluster = machine.up(SMALL, gres=gres)
    assert cluster.out("srun", "sh", "-c", script) == "cccc"
    cluster.run("berth", "down", "--force")
    assert machine.up(SMALL, gres=gres, cgroup="ConstrainDevices=no\n").out("srun", "sh", "-c", script) == "oooo"


@needs_root
def test_a_slice_that_the_config_leaves_out_is_closed(machine):
    first, second = machine.nvidia(1).slice(0, "3g.40gb", "1g.10gb")
    cluster = machine.up(site_conf("gpu:3g.40gb:1"))
    assert cluster.out("srun", "-G1", "sh", "-c", opens(machine.cards[0].file, *first, *second)) == "ooocc"


@needs_root
def test_a_device_whose_file_appears_late_is_closed(machine):
    late = machine.root / "dev/late"
    cluster = machine.up(site_conf("gpu:2"), gres=f"AutoDetect=off\nName=gpu File={machine.device('early')}\n"
                         f"Name=gpu File={late}\n")
    cluster.submit("-o", "out", wrap=f"while true; do {opens(late)}; sleep 0.02; done")
    cluster.wait_file("out")
    machine.device("late")
    wait_for(lambda: cluster.wait_file("out")[-1], "c")


def own_cgroup(pid, controller):
    """The folder of the job that a process is in."""
    rows = dict(line.split(":")[1:] for line in Path(f"/proc/{pid}/cgroup").read_text().split())
    if controller in rows:
        return Path(f"/sys/fs/cgroup/{controller}{rows[controller]}").parent
    return Path(f"/sys/fs/cgroup{rows['']}").parent


@needs_root
def test_a_job_cannot_use_up_the_process_ids(machine):
    cluster = machine.up(SMALL)
    cluster.submit(wrap="echo $$ >pid; exec sleep 999")
    most = int((own_cgroup(cluster.wait_file("pid"), "pids") / "pids.max").read_text())
    assert 1000 < most < int(Path("/proc/sys/kernel/pid_max").read_text())


@needs_root
def test_files_that_are_being_received_count_as_connections(site):
    site.configure(CONF)
    site.run("prlimit", "--nofile=128", "berth", "up", "--emulate", "--conf", site.conf)
    job = site.submit("-w", "n1", wrap="echo >up; exec sleep 999", user=NOBODY)
    site.wait_file("up")
    with ExitStack() as lines:
        answers = [kind_of(lines.enter_context(Line(site.state / f"nodes/n1/{job}.0.sock", NOBODY))
                           .ask(file_header={"path": str(site.work / f"file{number}")})) for number in range(40)]
    assert answers[0] == "input_taken" and answers[-1] == "failure"


def is_frozen(pid):
    group = own_cgroup(pid, "freezer")
    if (group / "freezer.state").exists():
        return (group / "freezer.state").read_text() == "FROZEN\n"
    return "frozen 1" in (group / "cgroup.events").read_text()


def start_restless(cluster, launcher=""):
    (cluster.work / "restless.py").write_text(RESTLESS)
    job = cluster.submit(wrap=f"{launcher} python3 restless.py; sleep 999")
    return job, int(cluster.wait_file("pid"))


@needs_root
@pytest.mark.parametrize("end", ["resume", "cancel", "cancel the step", "kill the supervisor"])
def test_a_suspended_job_is_frozen_until_it_is_resumed_or_ended(machine, end):
    cluster = machine.up(SMALL)
    job, pid = start_restless(cluster, "srun")
    cluster.run("scontrol", "suspend", job)
    wait_for(lambda: is_frozen(pid))
    if end == "resume":
        cluster.run("scontrol", "resume", job)
        wait_for(lambda: process_field(pid, 0), "R")
        return
    if end == "kill the supervisor":
        os.kill(int(process_field(pid, 1)), signal.SIGKILL)
    else:
        cluster.run("scancel", job if end == "cancel" else f"{job}.0")
    wait_for(lambda: is_alive(pid), False)


def test_without_a_cgroup_a_suspended_job_that_is_woken_is_stopped_again(cluster):
    job = cluster.submit(wrap="echo $$ >pid; exec sleep 999")
    pid = int(cluster.wait_file("pid"))
    cluster.run("scontrol", "suspend", job)
    for _ in range(3):
        wait_for(lambda: process_field(pid, 0), "T")
        os.kill(pid, signal.SIGCONT)
    assert cluster.field(job, "%T") == "SUSPENDED"


def test_without_a_cgroup_a_suspended_job_that_keeps_waking_is_cancelled(cluster):
    job, pid = start_restless(cluster)
    cluster.run("scontrol", "suspend", job)

    def wake():
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)
        return is_alive(pid)
    wait_for(wake, False)
    cluster.wait_state(job, "CANCELLED")
    assert "kept running while it was suspended" in cluster.out("berth", "why", job)


def test_the_script_of_such_a_job_is_shown_as_running_until_it_has_gone(site):
    cluster = site.up(CONF.replace("KillWait=2", "KillWait=999"))
    job = cluster.submit(wrap="trap '' TERM; echo $$ > pid; until [ -e go ]; do :; done")
    pid = int(cluster.wait_file("pid"))
    cluster.run("scontrol", "suspend", job)
    wait_for(lambda: os.kill(pid, signal.SIGCONT) or cluster.field(job, "%T"), "COMPLETING")
    states = cluster.history("State", "-j", f"{job}.batch")
    cluster.go()
    assert states == ["RUNNING"]


def test_a_signal_to_srun_waits_until_its_job_is_resumed(cluster):
    srun = cluster.start("srun", "sh", "-c", f"trap 'exit 7' USR1; echo $$ >pid; {STOPPABLE_UNTIL_GO}")
    pid = int(cluster.wait_file("pid"))
    cluster.run("scontrol", "suspend", 1)
    wait_for(lambda: process_field(pid, 0), "T")
    srun.send_signal(signal.SIGUSR1)
    cluster.run("scontrol", "resume", 1)
    wait_for(srun.poll, 7)
