"""What berth gpus, sstat, sacct and seff say of GPUs."""

import getpass
import json
import re

from harness import NOBODY, UNTIL_GO, needs_root, wait_for
from machines import GRES_A, NODE_A, conf
from standins import NOT_SUPPORTED, gpus, put, site_conf, wait_gpus


def test_one_command_shows_who_holds_which_gpu_however_it_was_asked_for(site):
    cluster = site.up(conf(f"NodeName=a {NODE_A}", "DefMemPerCPU=100"), GRES_A)
    jobs = [cluster.stay("-t90", *words.split()) for words in ("--gres=gpu:1", "--gpus=1", "-n1 --gpus-per-task=1")]
    holder = {cluster.share(job).gpus[0]: job for job in jobs}
    lines = cluster.out("berth", "gpus").splitlines()
    for index, line in enumerate(lines[1:5]):
        held = rf"allocated +{holder[index]} +{getpass.getuser()} +1:\d\d:\d\d" if index in holder else "free +- +- +-"
        assert re.fullmatch(rf"a +{index} +a100 +0.0G +0% +1095 +- +{held}( +idle for \S+)?", line)
    assert lines[6] == "Free: 1 of 4 a100" and "emulated" in lines[7]
    listed = json.loads(cluster.out("berth", "gpus", "--json"))
    assert [gpu["jobs"] for gpu in listed["gpus"]] == [[holder[i]] if i in holder else [] for i in range(4)]
    assert listed["types"] == [{"type": "a100", "free": 1, "total": 4}]
    assert all(gpu["emulated"] and "emulated" in gpu["uuid"] for gpu in listed["gpus"])


def test_users_text_stays_text(cluster):
    name = 'a"b\\\x1b[2J\udcff'
    cluster.stay("--gpus=4", "-J", name)
    cluster.run("berth", "drain", "n1:0", "--reason", "two\nlines\x1b[2J")
    assert gpus(cluster, "holders")[0][0]["name"] == name.replace("\udcff", "\ufffd")
    assert "two?lines?[2J" in cluster.out("berth", "gpus") and "\x1b" not in cluster.out("scontrol", "show", "node")


def test_what_is_not_measured_is_never_zero(machine):
    machine.nvidia(1, percent=None, power_mw=None, energy_mj=None).cards[0].fail(NOT_SUPPORTED, "DeviceGetMemoryInfo",
                                                                                 "DeviceGetMemoryInfo_v2")
    cluster = machine.up(site_conf("gpu:1"))
    job = cluster.stay("--gpus=1")
    assert {gpu[key] for gpu in gpus(cluster) for key in ("utilization_percent", "memory_used_mb", "idle_s")} == {None}
    cluster.end(job)
    assert cluster.history("ConsumedEnergyRaw,TRESUsageInTot", "-Xj", job) == ["|"]
    assert cluster.out("seff", job).splitlines()[-4:] == [
        "GPU Efficiency: not measured", "GPU Memory Utilized: not measured", "GPU Energy: not measured",
        "GPU a:0: not measured"]


def test_held_gpus_that_do_nothing_are_flagged_with_the_time(machine):
    cluster = machine.nvidia().up(site_conf())
    machine.cards[3].set(percent=None)
    job = cluster.stay("--gpus=4")
    wait_for(lambda: all(seconds and seconds >= 2 for seconds in gpus(cluster, "idle_s")[:3]))
    assert len(re.findall(r" 0% .* idle for \d+:\d\d$", cluster.out("berth", "gpus"), re.M)) == 3
    machine.cards[0].set(percent=80)
    assert [(gpu["utilization_percent"], gpu["idle_s"]) for gpu in gpus(cluster)][::3] == [(80, 0), (None, None)]
    cluster.end(job)
    assert re.search(r"GPU a:1: 0% busy, idle for 00:\d\d:\d\d.*\n.*\nGPU a:3: not measured", cluster.out("seff", job))


def tres(text):
    return {name: value for name, value in (pair.split("=") for pair in text.split(",")) if name not in ("cpu", "mem")}


def test_the_drivers_reserve_is_not_used_memory_unless_the_driver_cannot_tell_them_apart(machine):
    function_not_found = 13
    machine.nvidia(2, used_mb=1000).cards[1].set(**{"fail.DeviceGetMemoryInfo_v2": function_not_found})
    wait_gpus(machine.up(), "memory_used_mb", [1000, 1480])


def test_use_is_kept_with_the_job_and_its_steps(machine):
    cluster = machine.nvidia(2).up(site_conf("gpu:2"))
    for card, percent in zip(machine.cards, [90, 30]):
        card.set(percent=percent, used_mb=1024)
    job = cluster.submit("--gpus=2", wrap=f"srun --gpus=1 --exact sh -c 'echo $SLURM_STEP_GPUS >step; {UNTIL_GO}'")
    assert cluster.wait_file("step") == "0"
    cluster.run("sstat", "-a", "-j", job)  # which is answered after the probe has read where the counters begin
    machine.cards[0].set(used_mb=40960, energy_mj=5000000 + 7200000)
    machine.cards[1].set(energy_mj=3600000)  # as when the counter starts again
    wait_gpus(cluster, "memory_used_mb", [40960, 1024])
    machine.cards[0].set(used_mb=0)
    of_job = {"energy": "10800", "gres/gpumem": "41984M", "gres/gpuutil": "120"}
    of_step = {"energy": "7200", "gres/gpumem": "40960M", "gres/gpuutil": "90"}
    assert tres(cluster.out("sstat", "-nP", "-o", "TRESUsageInTot", "-j", job)) == of_step
    assert tres(cluster.out("sstat", "-nP", "-o", "TRESUsageInTot", "-j", f"{job}.batch")) == of_job
    assert "GPU Efficiency: 60.00%" in cluster.out("seff", job)

    cluster.go()
    cluster.wait_state(job, "COMPLETED")
    assert [tres(line) for line in cluster.history("TRESUsageInTot", "-j", job)] == [of_job, of_job, of_step]
    assert cluster.history("ConsumedEnergy,ConsumedEnergyRaw", "-Xj", job) == ["10.80K|10800"]
    assert cluster.out("seff", job).splitlines()[-7:] == [
        "GPUs: 2", "GPU Efficiency: 60.00%", "GPU Memory Utilized: 41.00 GB",
        "GPU Memory Efficiency: 25.62% of 160.00 GB", "GPU Energy: 3.00 Wh",
        "GPU a:0: 90% busy, peak memory 40.00 GB", "GPU a:1: 30% busy, peak memory 1.00 GB"]


def test_amd_use_comes_from_sysfs_and_energy_from_the_library(machine):
    cluster = machine.amd(2).up(site_conf("gpu:2"))
    machine.cards[0].set(gpu_busy_percent=75, mem_info_vram_used=2 << 30)
    job = cluster.stay("--gpus=1")
    assert [(gpu["utilization_percent"], gpu["clock_mhz"]) for gpu in gpus(cluster)] == [(75, 800), (0, 800)]
    put(machine.root / "rsmi/1", energy_count=4000000)
    wait_for(lambda: tres(cluster.out("sstat", "-nP", "-o", "TRESUsageInTot", "-j", job)),
             {"energy": "61", "gres/gpumem": "2048M", "gres/gpuutil": "75"})


def test_sstat_shows_the_steps_that_are_running(cluster):
    hog = "import os, time; kept = bytearray(50 << 20); print(flush=True); time.sleep(1000)"
    job = cluster.submit("-N2", "-o", "out", wrap=f"srun true; srun python3 -c '{hog}'")
    wait_for(lambda: (cluster.work / "out").exists() and (cluster.work / "out").read_text(), "\n\n")
    assert cluster.out("sstat", "-nP", "-a", "-o", "JobID", job).split() == [f"{job}.batch", f"{job}.1"]
    name, tasks, most, mean = cluster.out("sstat", "-nP", "-o", "JobID,NTasks,MaxRSS,AveRSS", "-j", job).split("|")
    assert (name, tasks) == (f"{job}.1", "2") and all(51200 < int(size[:-1]) < 102400 for size in (most, mean))
    assert "no steps running" in cluster.run("sstat", "-j", f"{job}.0").stderr
    assert "any jobs" in cluster.refusal("sstat")
    assert "Job not found" in cluster.refusal("seff", 99, status=2)


@needs_root
def test_only_the_owner_measures_a_running_job(cluster):
    assert "denied" in cluster.refusal("sstat", "-j", cluster.stay(), user=NOBODY)
