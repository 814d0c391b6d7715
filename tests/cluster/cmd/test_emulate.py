"""berth emulate load and berth emulate fault."""

import os
import re
import signal

from harness import NOBODY, needs_root, wait_for
from standins import gpus, site_conf, wait_gpus

CONF = ("GresTypes=gpu\nKillWait=2\nDefMemPerCPU=100\nNodeName=n[1-2] CPUs=16 RealMemory=16000 Gres=gpu:a100_80gb:2\n"
        "PartitionName=main Nodes=ALL Default=YES\n")
LOAD = ["berth", "emulate", "load"]


def load(cluster, words, *options, **how):
    return cluster.submit("-w", "n1", *options, wrap=f"echo $$ >$SLURM_JOB_ID.pid; exec berth emulate load {words}",
                          **how)


def figures(cluster):
    return [(gpu["utilization_percent"], gpu["memory_used_mb"]) for gpu in gpus(cluster)]


def has_probe(cluster, node):
    return (cluster.state / f"nodes/{node}/probe.pid").exists()


def test_a_load_is_measured_as_a_program_would_be(site):
    cluster = site.up(CONF)
    cluster.run("srun", "-w", "n1", "--gpus=1", "true")
    assert not has_probe(cluster, "n1")
    assert "gres/gpuutil=0" in cluster.history("TRESUsageInTot", "-Xj", 1)[0]
    cluster.run("srun", "-w", "n1", "--gpus=2", *LOAD, "--busy=60", "--memory=10G", "--for=0.3")
    assert has_probe(cluster, "n1") and not has_probe(cluster, "n2")
    for busy, peak in re.findall(r"GPU n1:\d: (\d+)% busy.*peak memory (.*)", cluster.out("seff", 2)) or [(0, "")]:
        assert 0 < int(busy) <= 60 and peak == "10.00 GB"

    whole = load(cluster, "--memory 20G", "--gpus=1")
    parts = [load(cluster, "--busy 30 --memory 4G", "--gpu-mem=5G"), cluster.stay("-w", "n1", "--gpu-mem=5G"),
             cluster.submit("-w", "n1", "--gpu-mem=5G", wrap="srun berth emulate load --busy 20% --memory 1G")]
    wait_for(lambda: figures(cluster), [(100, 20480), (50, 5120), (0, 0), (0, 0)])
    shared = gpus(cluster)[1]
    assert [(holder["job"], holder["utilization_percent"], holder["memory_used_mb"])
            for holder in shared["holders"]] == list(zip(parts, [30, 0, 20], [4096, 0, 1024]))
    assert not shared["strays"]
    assert "gres/gpumem=1024M" in cluster.out("sstat", "-nP", "-o", "TRESUsageInTot", "-j", f"{parts[2]}.0")

    cluster.run("scontrol", "suspend", parts[0])
    os.kill(int(cluster.wait_file(f"{whole}.pid")), signal.SIGKILL)
    wait_for(lambda: figures(cluster)[:2], [(0, 0), (20, 5120)])
    idle = cluster.stay("-w", "n2", "--gpus=1")
    assert [0 <= gpu["idle_s"] <= int(cluster.history("ElapsedRaw", "-Xj", idle)[0]) + 1
            for gpu in gpus(cluster) if gpu["jobs"] == [idle]] == [True]


def test_a_load_acts_on_the_gpus_that_it_sees_and_a_hung_one_looks_so(site):
    cluster = site.up(CONF)
    cluster.submit("-w", "n1", "-n2", "--gpus-per-task=1",
                   wrap="srun sh -c '[ $SLURM_PROCID = 0 ] || set -- --hung; exec berth emulate load \"$@\"'")
    wait_gpus(cluster, "utilization_percent", [100, 100, 0, 0])
    powers = set()
    wait_for(lambda: powers.add(tuple(gpus(cluster, "power_w"))) or len(powers) > 1)
    assert all(working > 300 and hung == 90 and idle == 60 for working, hung, idle, _ in powers)
    cluster.run("scancel", "-u", os.getuid())
    cluster.wait_idle()
    cluster.run("srun", "--gpus=1", ":", "--gpus=1", *LOAD, "--for=0")


def test_a_load_fails_as_under_a_driver(site):
    cluster = site.up(CONF)

    def refusal(options, words):
        return cluster.refusal("srun", *options.split(), *LOAD, "--for=0", *words.split())

    cluster.run("srun", "--gpu-mem=5G", *LOAD, "--for=0", "--memory=5G")
    assert "CUDA out of memory. Tried to allocate 5121 MiB" in refusal("--gpu-mem=5G", "--memory=5121M")
    assert "the GPU has a total capacity of 81920 MiB" in refusal("--gpus=1", "--memory=81G")
    job = load(cluster, "--memory 3G", "--gpu-mem=5G")
    wait_for(lambda: (100, 3072) in figures(cluster))
    assert "part has a total capacity of 5120 MiB, of which 2048" in refusal(f"--jobid={job} --overlap", "--memory=3G")
    assert "the step's part" in refusal(f"--jobid={job} --overlap --gpu-mem=1G", "--memory=2G")

    assert "this step has no GPU" in refusal("-n1", "")
    assert "names none of the job's GPUs" in refusal("--gpus=1 env CUDA_VISIBLE_DEVICES=", "")
    assert "inside a job" in cluster.refusal(*LOAD)
    assert "not one of job" in cluster.refusal(*LOAD, env={"SLURM_JOB_ID": str(job), "SLURMD_NODENAME": "n1"})
    for words in ["", "load more", "load --busy 101", "load --memory much", "load --for -1", "load --for 1e9",
                  "load --xid 79", "fault", "fault n1:0 --hung", "fault n1:0 --xid 0", "fault n1:0 --xid 1000"]:
        assert cluster.run("berth", "emulate", *words.split(), status=None).returncode, words

    (cluster.conf / "cgroup.conf").write_text("ConstrainDeviceMemory=no\n")
    cluster.run("scontrol", "reconfigure")
    cluster.run("srun", "--gpu-mem=5G", *LOAD, "--for=0", "--memory=6G")


def test_a_fault_goes_the_way_of_a_real_xid(site):
    cluster = site.up(CONF)
    jobs = [load(cluster, "", "--gpus=0.5"), cluster.stay("-w", "n1", "--gpus=0.5")]
    [index] = cluster.share(jobs[0]).gpus
    assert "not a fault" in cluster.run("berth", "emulate", "fault", f"n1:{index}", "--xid=31").stderr
    assert gpus(cluster, "jobs")[index] == jobs
    assert "Xid 79" in cluster.run("berth", "emulate", "fault", f"n1:{index}").stderr
    assert gpus(cluster, "reason")[index] == "Xid 79: it has fallen off the bus"
    wait_for(lambda: gpus(cluster, "jobs")[1 - index], jobs)
    assert gpus(cluster, "state")[index] == "drained"
    assert [cluster.history("State", "-DXj", job) for job in jobs] == [["NODE_FAIL", "RUNNING"]] * 2
    cluster.run("berth", "resume", f"n1:{index}")
    assert gpus(cluster, "state")[index] == "free"

    assert "has no GPU 2" in cluster.refusal("berth", "emulate", "fault", "n1:2")
    assert "name one GPU" in cluster.refusal("berth", "emulate", "fault", "n[1-2]:0")
    cluster.kill("n2")
    assert "not running" in cluster.refusal("berth", "emulate", "fault", "n2:0")


@needs_root
def test_any_user_may_load_and_only_an_administrator_may_break(site):
    cluster = site.up(CONF)
    cluster.run("srun", "--gpu-mem=1G", *LOAD, "--for=0", "--memory=1G", user=NOBODY)
    assert "denied" in cluster.refusal("berth", "emulate", "fault", "n1:0", user=NOBODY)
    assert gpus(cluster, "state") == ["free"] * 4


def test_real_gpus_take_neither(machine):
    cluster = machine.nvidia(1).up(site_conf("gpu:1"))
    assert "GPUs are real" in cluster.refusal("srun", "--gpus=1", *LOAD)
    assert "GPUs are real" in cluster.refusal("berth", "emulate", "fault", "a:0")
    assert gpus(cluster, "state") == ["free"]
