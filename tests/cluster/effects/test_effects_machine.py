"""The options and keys that only a real node acts on."""

import os
import re
from pathlib import Path

import pytest
from harness import DAEMON, needs_root, wait_for
from standins import gpus, opens, put, site_conf

pytestmark = needs_root
SUBMITTERS = ["sbatch", "srun", "salloc"]
SITE = "NodeName=a NodeAddr=localhost CPUs=2 RealMemory=1000\nPartitionName=main Nodes=ALL Default=YES\n"
RAM, SWAP = "ConstrainRAMSpace=yes\n", "ConstrainSwapSpace=yes\n"
MEGABYTE = 1 << 20


def reconfigure(cluster, more="", cgroup=""):
    cluster.configure(SITE + more)
    (cluster.conf / "cgroup.conf").write_text(cgroup)
    cluster.run("scontrol", "reconfigure")


def run_step(cluster, command, *options, script):
    """What the one task of a job printed."""
    (cluster.work / "task.sh").write_text(script)
    words = {"sbatch": ["-W", "-o", "out", "--wrap", "srun sh task.sh"], "srun": ["sh", "task.sh"],
             "salloc": ["srun", "sh", "task.sh"]}[command]
    done = cluster.run(command, *options, *words, status=None)
    return (cluster.work / "out").read_text() if command == "sbatch" else done.stdout + done.stderr


def memory_of_a_job(cluster):
    """What the kernel holds a job of 200 MB to. It is None if the job has no cgroup, and what the kernel lacks is
    left out."""
    job = cluster.submit("--mem=200", "-o", "groups", wrap="cat /proc/self/cgroup; exec sleep infinity")
    groups = cluster.wait_file("groups")
    (cluster.work / "groups").unlink()
    found = None
    for root, controllers in (("/sys/fs/cgroup", ""), ("/sys/fs/cgroup/memory", "memory")):
        own = re.search(rf":{controllers}:(\S*berth\.[0-9a-f]{{8}}\.{job}\.\d+)", groups)
        if own and Path(root + own[1]).is_dir():
            found = read_limits(Path(root + own[1]))
    cluster.end(job)
    return found


def read_limits(folder):
    def read(name):
        text = (folder / name).read_text().strip()
        return None if text == "max" or int(text) > 1 << 60 else int(text)

    files = {"ram": ["memory.limit_in_bytes", "memory.max"], "total": ["memory.memsw.limit_in_bytes"],
             "swap": ["memory.swap.max"], "swappiness": ["memory.swappiness"]}
    limits = {key: read(name) for key, names in files.items() for name in names if (folder / name).exists()}
    if "swap" in limits:
        swap = limits.pop("swap")
        limits["total"] = None if swap is None else limits["ram"] + swap
    return {key: value // MEGABYTE if value and key != "swappiness" else value for key, value in limits.items()}


def test_cgroup_conf_sets_a_jobs_memory(machine):
    cluster = machine.up(SITE, cgroup="")
    assert not (memory_of_a_job(cluster) or {}).get("ram")
    for text, wanted in [
        (RAM, {"ram": 200, "total": None}),
        (RAM + "AllowedRAMSpace=150", {"ram": 300}),
        (RAM + "MaxRAMPercent=10", {"ram": 100}),
        (RAM + "MinRAMSpace=400", {"ram": 400}),
        (RAM + SWAP + "AllowedSwapSpace=50\nMemorySwappiness=7", {"ram": 200, "total": 300, "swappiness": 7}),
        (RAM + SWAP + "AllowedSwapSpace=100\nMaxRAMPercent=20\nMaxSwapPercent=5", {"ram": 200, "total": 250}),
    ]:
        reconfigure(cluster, cgroup=text + "\n")
        found = memory_of_a_job(cluster)
        assert "ram" in found and found | {key: wanted[key] for key in wanted if key in found} == found, text
    reconfigure(cluster, cgroup=RAM + "CgroupPlugin=disabled\n")
    assert memory_of_a_job(cluster) is None


@pytest.mark.skipif(not {0, 1} <= os.sched_getaffinity(0), reason="needs CPUs 0 and 1")
def test_cores_are_fenced_and_tasks_bound_as_the_site_says(machine):
    cluster = machine.up(SITE, cgroup="")
    escape = ["taskset", "-c", "0,1", "nproc"]
    assert (cluster.out("srun", "nproc"), cluster.out("srun", *escape)) == ("1", "2")
    reconfigure(cluster, "TaskPlugin=task/none\n")
    assert cluster.out("srun", "nproc") == cluster.out("nproc")
    reconfigure(cluster, cgroup="ConstrainCores=yes\n")
    assert cluster.out("srun", *escape) == "1"


def test_a_step_can_end_with_its_first_victim(machine):
    hog = "head -c 200M /dev/zero | tail"
    cluster = machine.up(SITE, cgroup=RAM + SWAP)
    assert "went on" in run_step(cluster, "srun", "--mem=30", script=f"{hog}; echo went on")
    for command in SUBMITTERS:
        assert "Out Of Memory" in run_step(cluster, command, "--mem=30", "--oom-kill-step", script=f"{hog}; sleep 1000")
    reconfigure(cluster, "TaskPluginParam=OOMKillStep\n", RAM + SWAP)
    assert "Out Of Memory" in run_step(cluster, "srun", "--mem=30", script=f"{hog}; sleep 1000")


def test_mail_is_sent_when_and_where_it_is_asked_for(machine):
    mailer = machine.cluster.write_hook("mail", 'echo "$SLURM_JOB_MAIL_TYPE $3" >>"mail$SLURM_JOB_ID"')
    cluster = machine.up(f"{SITE}MailProg={mailer}\n")
    for job, command in enumerate(SUBMITTERS, 1):
        run_step(cluster, command, "--mail-type=END", "--mail-user=ann@lab.test", script="true")
        assert cluster.wait_file(f"mail{job}") == "Ended ann@lab.test"


def test_slurm_user_is_an_administrator(machine):
    cluster = machine.up(SITE)
    drain = ["scontrol", "update", "NodeName=a", "State=DRAIN", "Reason=fan"]
    cluster.refusal(*drain, user=DAEMON)
    reconfigure(cluster, "SlurmUser=daemon\n")
    cluster.run(*drain, user=DAEMON)
    assert cluster.out("sinfo", "-ho", "%T") == "drained"


def test_detection_can_be_switched_off(machine):
    line = f"Name=gpu File={machine.nvidia(1).cards[0].file}\n"
    cluster = machine.up(site_conf("gpu:1"), gres=line)
    assert gpus(cluster, "uuid") == ["GPU-00000000-aaaa"]
    (cluster.conf / "gres.conf").write_text("AutoDetect=off\n" + line)
    cluster.run("scontrol", "reconfigure")
    wait_for(lambda: any(gpus(cluster, "uuid")), False)


def test_root_can_be_kept_from_running_jobs(machine):
    cluster = machine.up(SITE + "PartitionName=closed Nodes=ALL DisableRootJobs=yes\n")
    cluster.submit("-H")
    assert "root cannot run jobs" in cluster.refusal("sbatch", "-pclosed", "--wrap=true")
    reconfigure(cluster, "DisableRootJobs=yes\n")
    assert "root cannot run jobs" in cluster.refusal("sbatch", "--wrap=true")
    cluster.submit("-H", user=DAEMON)


def test_sstat_can_leave_energy_in_joules(machine):
    cluster = machine.nvidia(1).up(site_conf("gpu:1"))
    job = cluster.submit("-G1", wrap="echo >ready; exec sleep infinity")
    cluster.wait_file("ready")
    machine.cards[0].set(energy_mj=machine.cards[0]["energy_mj"] + 2_000_000)
    ask = ["sstat", "-nP", "-o", "ConsumedEnergy", "-j", f"{job}.batch"]
    wait_for(lambda: cluster.out(*ask), "2.00K")
    assert cluster.out(*ask, "--noconvert") == "2000"


@pytest.mark.skipif(not Path("/proc/self/numa_maps").exists(), reason="needs a kernel with NUMA")
def test_the_steps_of_a_script_have_its_memory_binding(machine):
    put(machine.root / "sys/devices/system/node", **{"has_memory": "0", "node0/cpulist": "0-4095"})
    policy = run_step(machine.up(SITE), "sbatch", "--mem-bind=local", script="head -n1 /proc/self/numa_maps")
    assert policy.split()[1] == "bind:0"


def test_a_job_gets_a_gpu_with_the_memory_that_it_asks_for(machine):
    machine.nvidia(2).cards[0].set(name="NVIDIA A100-SXM4-40GB", memory_mb=40960)
    cluster = machine.up(site_conf("gpu:2"))
    opened = opens(*(card.file for card in machine.cards))
    assert run_step(cluster, "srun", "-G1", script=opened) == "oc\n"
    for command in SUBMITTERS:
        assert run_step(cluster, command, "-Q", "-G1", "--gpu-mem=60G", script=opened) == "co\n", command
