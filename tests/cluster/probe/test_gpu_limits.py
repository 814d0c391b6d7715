"""Holding a job to its part of a GPU, and measuring it there, against the stand-in driver."""

import os
import signal
from pathlib import Path

import pytest
from harness import DAEMON, NOBODY, UNTIL_GO, frozen, is_alive, needs_preload, needs_root, wait_for
from standins import NOT_SUPPORTED, UNIFIED, UNKNOWN, gpus, put, site_conf, wait_gpus

EXCLUSIVE_PROCESS = 3
needs_v2 = pytest.mark.skipif(not UNIFIED, reason="needs version 2 of cgroups")


def alloc(machine):
    return machine.libraries / "gpu-alloc"


def hold(machine, mb, *options, before="", **how):
    """A job whose program has taken that much. Returns the job, the process and the size of GPU that it sees."""
    job = machine.cluster.submit("-o", "%j.out", *options, wrap=f"{before} {alloc(machine)} {mb} hold", **how)
    pid, total = map(int, machine.cluster.wait_file(f"{job}.out").split())
    return job, pid, total


def take(card, pid, mb, percent=0):
    """Behind the back of any limit."""
    put(card.folder / "processes", **{str(pid): [mb, percent]})


def group_of(pid):
    """The job's, in version 2."""
    return (UNIFIED / Path(f"/proc/{pid}/cgroup").read_text().split("0::/")[1].strip()).parent


def limits_on(card):
    return sorted(path.read_text() for path in card.folder.glob("limit.*"))


def own_figures(cluster):
    return [(holder["memory_used_mb"], holder["utilization_percent"]) for holder in gpus(cluster, "holders")[0]]


def probe_of(cluster):
    return int((cluster.state / "nodes/a/probe.pid").read_text())


def supervisor_of(pid):
    return os.getsid(pid)


def submit_while_limits_hang(machine, script):
    """Returns when the probe is stuck in the call for this job's limit. The next probe will not be."""
    [card] = machine.cards
    card.set(hung=None)
    card.fail("hang", "DeviceSetMemoryLimits_v1")
    job = machine.cluster.submit("--gpu-mem=1G", "--no-requeue", wrap=script)
    wait_for(lambda: bool(card["hung"]))
    card.fail(None, "DeviceSetMemoryLimits_v1")
    return job


@needs_root
@needs_v2
@pytest.mark.parametrize("back_end, kernel", [("misc", None), pytest.param("misc", "misc", marks=needs_preload),
                                              pytest.param("dmem", "dmem misc", marks=needs_preload)])
def test_the_driver_holds_each_users_job_to_its_part(machine, back_end, kernel):
    cluster = machine.nvidia(1).limits(back_end, kernel).up(site_conf("gpu:1,shard:8"))
    [card] = machine.cards
    assert gpus(cluster, "enforcement") == ["driver"] and not limits_on(card)
    first, pid, total = hold(machine, 4000, "--gpu-mem=5G", before="srun", user=NOBODY)
    second, _, of_shard = hold(machine, 9000, "--gres=shard:1", user=DAEMON)
    assert (total, of_shard) == (5120, 10240)
    assert limits_on(card) == [f"{10 << 30} {10 << 30}", f"{5 << 30} {5 << 30}"]
    refused = cluster.run("srun", "--jobid", first, "--overlap", alloc(machine), 2000, user=NOBODY, status=1)
    assert refused.stdout == "out of memory\n"

    group = group_of(pid)
    cluster.end(first)
    assert card["reserved_mb"] == 10240 and not group.exists()
    assert [(gpu["jobs"], gpu["state"], gpu["strays"]) for gpu in gpus(cluster)] == [([second], "shared", [])]
    cluster.end(second)
    assert card["reserved_mb"] == 0 and not limits_on(card)


@needs_root
@needs_v2
def test_no_reservation_is_left_whoever_is_killed(machine):
    cluster = machine.nvidia(1).limits("misc").up(site_conf("gpu:1"))
    [card] = machine.cards
    jobs = [hold(machine, 100, "--gpu-mem=1G", "--no-requeue") for _ in range(3)]
    groups = [group_of(pid) for _, pid, _ in jobs]

    cluster.kill("a")  # so nobody ends the first job's process, and its limit must stay
    os.kill(supervisor_of(jobs[0][1]), signal.SIGKILL)
    os.kill(probe_of(cluster), signal.SIGKILL)
    assert card["reserved_mb"] == 3072 and is_alive(jobs[0][1])
    cluster.run("berth", "up", "--conf", cluster.conf)
    cluster.wait_state(jobs[0][0], "NODE_FAIL")
    cluster.end(jobs[1][0])
    assert card["reserved_mb"] == 1024 and [group.exists() for group in groups] == [False, False, True]

    probe = probe_of(cluster)
    card.fail("crash", "DeviceSetMemoryLimits_v1")
    cluster.end(jobs[2][0])
    assert not is_alive(probe) and card["reserved_mb"] == 1024 and groups[2].exists()
    card.fail(None, "DeviceSetMemoryLimits_v1")
    cluster.kill("a")  # a new agent gives the card another chance
    cluster.run("berth", "up", "--conf", cluster.conf)
    wait_for(lambda: (card["reserved_mb"], groups[2].exists()), (0, False))


@needs_root
@needs_v2
def test_a_job_that_waits_for_its_limit_outlasts_the_probe_and_the_agent(machine):
    cluster = machine.nvidia(1).limits("misc").up(site_conf("gpu:1"))
    [card] = machine.cards
    for kills_agent in (False, True):
        job = submit_while_limits_hang(machine, f"{alloc(machine)} 100 >{kills_agent}")
        if kills_agent:
            cluster.kill("a")
        os.kill(card["hung"], signal.SIGKILL)
        if kills_agent:
            wait_for(lambda: is_alive(card["hung"]), False)
            cluster.run("berth", "up", "--conf", cluster.conf)
        cluster.wait_idle()
        assert cluster.field(job, "%T") == "COMPLETED" and cluster.wait_file(str(kills_agent)).endswith(" 1024")

    # Only the probe removes a limited group, so none may be made that it has not heard of.
    first, pid, _ = hold(machine, 100, "--gpu-mem=1G")
    group, probe = group_of(pid), probe_of(cluster)
    with frozen(probe):
        job = cluster.submit("--gpu-mem=1G")
        wait_for((cluster.state / f"nodes/a/{job}.0.sock").exists)
        cluster.run("scancel", job)
        wait_for((cluster.state / f"nodes/a/{job}.0.journal").exists)
        assert not group.with_name(group.name.replace(f".{first}.0", f".{job}.0")).exists()
    cluster.wait_state(job, "CANCELLED")


@needs_root
@needs_v2
def test_a_job_whose_limit_fails_does_not_run_beside_another_user(machine):
    cluster = machine.nvidia(1).limits("misc").up(site_conf("gpu:1"))
    first = hold(machine, 100, "--gpu-mem=1G", user=NOBODY)[0]
    machine.cards[0].set(forgetful=1)
    second = cluster.submit("--gpu-mem=1G", wrap="touch ran", user=DAEMON)
    wait_for(lambda: cluster.history("State", "-DXj", second), ["NODE_FAIL", "PENDING"])
    assert gpus(cluster, "enforcement") == ["watch"] and not (cluster.work / "ran").exists()
    assert "can only be watched: the driver takes a limit, and does not keep it" in cluster.run("berth", "gpus").stderr
    machine.cards[0].set(forgetful=None)
    cluster.end(first)
    cluster.wait_state(second, "COMPLETED")
    assert "memory on GPU 0 cannot be limited" in (cluster.work / f"slurm-{second}.out").read_text()


@needs_root
@needs_v2
def test_a_job_is_held_to_the_limit_on_which_it_was_placed(machine):
    """Even if its card has lost that by the time of its launch, as when a node wakes."""
    prolog = machine.cluster.write_hook("prolog", f"[ $SLURM_JOB_NAME != late ] || {UNTIL_GO}")
    cluster = machine.nvidia(1).limits("misc").up(site_conf("gpu:1", f"PrologSlurmctld={prolog}"))
    hold(machine, 100, "--gpu-mem=1G", user=NOBODY)
    late = cluster.submit("--gpu-mem=1G", "-Jlate", "--no-requeue", user=DAEMON)
    machine.cards[0].set(forgetful=1)
    cluster.wait_state(cluster.submit("--gpu-mem=1G", "--no-requeue"), "NODE_FAIL")
    cluster.go()
    cluster.wait_state(late, "NODE_FAIL")


@needs_root
@needs_v2
def test_a_job_that_waits_for_its_limit_can_be_cancelled_and_one_users_jobs_may_do_without(machine):
    cluster = machine.nvidia(1).limits("misc").up(site_conf("gpu:1", "GpuSharing=user"))
    [card] = machine.cards
    job = submit_while_limits_hang(machine, "touch ran")
    cluster.run("scancel", job)
    wait_for(lambda: cluster.field(job, "%T"), "COMPLETING")
    os.kill(card["hung"], signal.SIGKILL)
    cluster.wait_state(job, "CANCELLED")
    assert not card["reserved_mb"] and not (cluster.work / "ran").exists()

    card.fail(UNKNOWN, "DeviceSetMemoryLimits_v1")
    done = cluster.run("srun", "--gpu-mem=1G", "sed", "-n", "s|^0::/||p", "/proc/self/cgroup")
    cluster.wait_idle()
    assert "it is only watched" in done.stderr and gpus(cluster, "enforcement") == ["watch"]
    assert not (UNIFIED / done.stdout.strip()).parent.exists()


@needs_root
@needs_v2
def test_each_card_says_what_it_really_has(machine):
    machine.nvidia(7).limits("misc")
    cards = machine.cards
    cards[1].fail(NOT_SUPPORTED, "DeviceSetMemoryLimits_v1")
    cards[2].set(forgetful=1)
    put(machine.root / "proc/driver/nvidia/gpus/0000:1d:00.0", numa_status="Node: 2\n")
    machine.slice(4, "3g.40gb")
    cards[5].fail(NOT_SUPPORTED, "DeviceSetMemoryLimits_v1", "DeviceGetComputeRunningProcesses_v2")
    cards[6].set(compute_mode=EXCLUSIVE_PROCESS)
    cluster = machine.up(site_conf("gpu:auto"))
    assert gpus(cluster, "enforcement") == ["driver", "watch", "watch", "watch", "watch", "none", "driver"]

    cluster.run("berth", "drain", "a:0-5", "--reason=test")
    job = cluster.submit("--gpu-mem=1G")
    assert cluster.field(job, "%T") == "PENDING"
    cards[6].set(compute_mode=0)
    cluster.run("berth", "gpus")
    cluster.wait_state(job, "COMPLETED")


@needs_root
@needs_v2
@needs_preload
@pytest.mark.parametrize("back_end, trouble", [("dmem", "the driver needs the dmem controller"),
                                               ("misc", "neither the dmem controller nor misc")])
def test_a_limit_that_would_not_reach_a_job_is_not_offered(machine, back_end, trouble):
    machine.nvidia(1).limits(back_end, "")
    if back_end == "misc":
        put(machine.root / "proc", cgroups="#subsys_name\thierarchy\tnum_cgroups\tenabled\nmisc\t7\t1\t1\n")
    cluster = machine.up(site_conf("gpu:1"))
    assert gpus(cluster, "enforcement") == ["watch"] and trouble in cluster.warnings


@needs_root
@needs_v2
@needs_preload
def test_without_the_drivers_call_the_limit_is_written_to_dmem_max(machine):
    regions = ["drm/0000:1a:00.0/vram", "nvidia/0000:1b:00/vidmem", "nvidia/00000000:1C:00.0/vidmem", "odd/name",
               "nvidia/0000:1e:00/vidmem", "nvidia/0001:1f:00/vidmem"]
    machine.nvidia(len(regions)).limits(kernel="dmem")
    for card, region in zip(machine.cards, regions):
        card.set(dmem_region=region)
    lines = [f"Name=gpu File={card.file}" for card in machine.cards]
    lines[3] += " DmemRegion=odd/name"
    lines[4] += " DmemRegion=off"
    cluster = machine.up(site_conf("gpu:6"), gres="\n".join(lines))
    wait_gpus(cluster, "enforcement", ["dmem"] * 4 + ["none", "watch"])
    job, _, total = hold(machine, 1000, "--gpu-mem=2G", before="srun")
    assert total == 2048 and limits_on(machine.cards[cluster.share(job).gpus[0]]) == [f"0 {2 << 30}"]
    assert cluster.run("srun", "--gpu-mem=2G", alloc(machine), 2049, status=1).stdout == "out of memory\n"

    put(cluster.conf, **{"gres.conf": f"Name=gpu File={machine.root}/dev/nvidia[0-5] DmemRegion=odd/name"})
    assert "a region is the memory of one device" in cluster.refusal("scontrol", "reconfigure")


def test_watching_ends_only_what_stays_over_its_part(machine):
    """Without root, and so with no cgroup, wherever the test has the choice."""
    cluster = machine.cluster
    machine.nvidia(1).limits("misc")
    if os.geteuid() == 0:
        cluster.give_to(NOBODY)
    machine.up(site_conf("gpu:1,shard:8"))
    [card] = machine.cards
    assert gpus(cluster, "enforcement") == ["watch"]
    program = alloc(machine)
    within = hold(machine, 2048, "--gpu-mem=2G")[0]
    unknown, pid, _ = hold(machine, 1, "--gpu-mem=1G")
    take(card, pid, -1)
    in_sum = cluster.submit("--gpu-mem=2G", wrap=f"{program} 1500 hold & setsid {program} 1500 hold; touch went-on")
    shards = cluster.submit("--gres=shard:1", wrap=f"srun {program} 25000 hold")
    with_step = cluster.submit("--gpu-mem=8G", wrap=f"srun --gpu-mem=1G {program} 9000 hold; echo $? >step; {UNTIL_GO}")
    srun = cluster.run("srun", "--gpu-mem=1G", program, 1025, "hold", status=None)
    assert srun.returncode and "it had 1025 MiB on a:0, and its part is 1024 MiB" in srun.stderr

    for job, words in [(in_sum, "3000 MiB on a:0, and its part is 2048 MiB; ask for at least --gpu-mem=3G"),
                       (shards, "25000 MiB on a:0, and its part is 10240 MiB; ask for at least --gres=shard:3")]:
        cluster.wait_state(job, "OUT_OF_MEMORY")
        line = f"job {job} ran out of GPU memory: it had {words}"
        assert line in (cluster.work / f"slurm-{job}.out").read_text()
        assert line in cluster.out("scontrol", "show", "job", job)
    assert cluster.wait_file("step") != "0" and not (cluster.work / "went-on").exists()
    assert [cluster.field(job, "%T") for job in (within, unknown, with_step)] == ["RUNNING"] * 3
    assert gpus(cluster, "strays") == [[]]
    cluster.go()
    cluster.wait_state(with_step, "COMPLETED")
    assert cluster.history("State", "-j", with_step) == ["COMPLETED", "COMPLETED", "OUT_OF_MEMORY"]
    assert f"step {with_step}.0 ran out of GPU memory" in (cluster.work / f"slurm-{with_step}.out").read_text()
    assert cluster.history("State", "-j", with_step + 1) == ["OUT_OF_MEMORY"] * 2


@needs_root
@needs_v2
def test_watching_goes_on_under_the_driver_and_a_site_can_turn_both_off(machine):
    cluster = machine.nvidia(1).limits("misc").up(site_conf("gpu:1"), cgroup="ConstrainDeviceMemory=no\n")
    free, _, total = hold(machine, 3000, "--gpu-mem=1G")
    assert total == 81920 and gpus(cluster, "enforcement") == ["none"]
    put(cluster.conf, **{"cgroup.conf": ""})
    cluster.run("scontrol", "reconfigure")
    assert gpus(cluster, "enforcement") == ["watch"]  # for as long as it has a job with no limit

    over, pid, _ = hold(machine, 100, "--gpu-mem=1G")
    take(machine.cards[0], pid, 2000)
    cluster.wait_state(over, "OUT_OF_MEMORY")
    assert cluster.field(free, "%T") == "RUNNING"
    cluster.end(free)
    wait_gpus(cluster, "enforcement", ["driver"])
    over, pid, total = hold(machine, 100, "--gpu-mem=1G")
    take(machine.cards[0], pid, 2000)
    cluster.wait_state(over, "OUT_OF_MEMORY")
    assert total == 1024


def test_each_job_and_step_on_a_shared_card_has_its_own_figures(machine):
    cluster = machine.nvidia(1).up(site_conf("gpu:1"))
    [card] = machine.cards
    idle = cluster.stay("--gpus=0.25")
    other, pid, _ = hold(machine, 3000, "--gpus=0.25")
    job = cluster.submit("--gpus=0.5", wrap=f"{alloc(machine)} 1000 hold >own & srun {alloc(machine)} 2000 hold >step")
    take(card, pid, 3000, 50)
    take(card, cluster.wait_file("own").split()[0], 1000, 0)
    take(card, cluster.wait_file("step").split()[0], 2000, 30)
    wait_for(lambda: own_figures(cluster), [(0, 0), (3000, 50), (3000, 30)])

    card.fail(UNKNOWN, "DeviceGetComputeRunningProcesses_v2")
    assert own_figures(cluster) == [(None, None)] * 3
    card.fail(None, "DeviceGetComputeRunningProcesses_v2")
    card.set(xid=79)
    wait_gpus(cluster, "state", ["drained"])
    wait_for(lambda: [cluster.field(each, "%T") for each in (idle, other, job)], ["PENDING"] * 3)
    kept = cluster.history("JobID,TRESUsageInTot", "-Dj", f"{idle},{job}")
    usage = {line.split("|")[0]: line for line in kept if "gpumem" in line}
    assert "gres/gpumem=0" in usage[str(idle)] and "gres/gpuutil=0" in usage[str(idle)]
    assert "gres/gpumem=3000M" in usage[str(job)] and "gres/gpumem=2000M" in usage[f"{job}.0"]
    assert "energy" not in usage[str(job)]


def test_a_driver_with_only_the_later_call_for_processes_is_watched(machine):
    library, name = "libnvidia-ml.so.1", b"nvmlDeviceGetComputeRunningProcesses_v"
    (machine.root / library).write_bytes((machine.libraries / library).read_bytes().replace(name + b"2", name + b"0"))
    machine.cluster.env["LD_LIBRARY_PATH"] = f"{machine.root}:{machine.libraries}"
    cluster = machine.nvidia(1).up(site_conf("gpu:1"))
    hold(machine, 100, "--gpu-mem=1G")
    assert gpus(cluster, "enforcement") == ["watch"] and own_figures(cluster)[0][0] == 100


@needs_root
def test_a_step_answers_for_a_process_that_has_left_its_task(machine):
    """As one in Podman's container has."""
    cluster = machine.nvidia(1).up(site_conf("gpu:1"))
    script = f"setsid -f {alloc(machine)} 700 hold >step; sleep infinity"
    job = cluster.submit("--gpu-mem=8G", wrap=f"{alloc(machine)} 100 hold >own & srun --gpu-mem=1G sh -c '{script}'")
    cluster.wait_file("own")
    cluster.wait_file("step")
    wait_for(lambda: "gres/gpumem=700M" in cluster.out("sstat", "-nP", "-o", "TRESUsageInTot", "-j", f"{job}.0"))
