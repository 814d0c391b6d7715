"""After very many jobs, the daemons hold no more than they did after a few."""

import os
import re
from pathlib import Path

from harness import DAEMON, needs_root, wait_for
from standins import site_conf

JOBS = int(os.environ.get("BERTH_JOBS", 100_000))
ROUND = 1000


def one_round(cluster):
    """Mostly an array, with some of every other way to run or end."""
    quiet = ("-o", "/dev/null", "--mem=100")
    cluster.submit(*quiet, f"--array=1-{ROUND - 100}", user=DAEMON)
    for _ in range(20):
        cluster.submit(*quiet, "-G1", "--gpu-freq=low", wrap="srun true", user=DAEMON)
        cluster.submit(*quiet, "-G2", wrap="sleep 9 & exit 1")
        cluster.run("scancel", cluster.submit(*quiet, "-H"))
        cluster.run("srun", "--mem=100", "-n2", "true", user=DAEMON)
        cluster.run("salloc", "--mem=100", "true")
    cluster.run("sacct", "-aX", "-S", "now-1")
    cluster.wait_idle()


def holdings(cluster):
    wait_for(lambda: cluster.out("squeue", "-h", "-t", "all"), "")
    [node] = (cluster.state / "nodes").iterdir()
    pids = dict(zip(["controller", "agent"], cluster.daemons()), probe=int((node / "probe.pid").read_text()))
    found = {"files": sum(1 for _ in cluster.state.rglob("*")), "cgroups": len(cgroups())}
    for name, pid in pids.items():
        found[f"{name} descriptors"] = len(os.listdir(f"/proc/{pid}/fd"))
        found[f"{name} KiB"] = int(re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())[1])
    return found


def cgroups():
    return [name for _, names, _ in os.walk("/sys/fs/cgroup") for name in names if name.startswith("berth.")]


@needs_root
def test_nothing_piles_up(machine):
    machine.nvidia()
    cluster = machine.up(site_conf(more="MinJobAge=2"), cgroup="ConstrainDevices=yes\nConstrainRAMSpace=yes\n")
    idle = len(cgroups())
    job = cluster.stay("--mem=100")
    wait_for(lambda: len(cgroups()) > idle)
    cluster.end(job)
    for number in range(JOBS // ROUND):
        if number == JOBS // ROUND // 5:
            early = holdings(cluster)
        one_round(cluster)
    late = holdings(cluster)
    print(f"\nafter {JOBS // 5} jobs: {early}\nafter {JOBS}: {late}")
    assert cluster.submit() > JOBS and late["cgroups"] <= idle
    # That is less than one small allocation for each job.
    slack = {name: 16 * JOBS // 1024 if name.endswith("KiB") else 2 for name in late}
    assert {name for name in late if late[name] > early[name] + slack[name]} == set()
