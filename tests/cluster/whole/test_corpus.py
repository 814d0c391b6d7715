"""Real sites' configs and job headers. They are other people's files, so they are read from BERTH_CORPUS."""

import re

import pytest
from harness import CORPUS

SITES = sorted(path.parent.name for path in CORPUS.glob("sites/*/slurm.conf"))
BROKEN = {"hfcluster": "cannot read .*slurm_hf.conf", "hotep": "there is no node or node set Compute"}
WITH_GPUS = ["cirrus", "dgx2-fqdn", "eden", "home-shard", "lab-cpus-key", "nvl72", "pal-lab", "shine", "slac"]

pytestmark = pytest.mark.skipif(not SITES, reason="there is no corpus")


def up(site, name, status=0):
    return site.run("berth", "up", "--emulate", "--conf", CORPUS / "sites" / name, status=status)


@pytest.mark.parametrize("name", SITES)
def test_site_loads_or_gets_a_true_error(site, name):
    if name in BROKEN:
        assert re.search(r"slurm.conf:\d+: error: .*" + BROKEN[name], up(site, name, status=1).stderr)
    else:
        assert "is up" in up(site, name).stdout


@pytest.mark.parametrize("name", WITH_GPUS)
def test_site_runs_a_gpu_job(site, name):
    up(site, name)
    rows = [line.split() for line in site.out("sinfo", "-h", "-t", "idle", "-o", "%R %a %G").splitlines()]
    partition = next(row[0] for row in rows if row[1] == "up" and "gpu" in row[2])
    site.submit("-W", "-p", partition, "--gres=gpu:1", "-t", "5", "-o", "out", wrap="echo $CUDA_VISIBLE_DEVICES")
    assert site.wait_file("out").isdigit()
    assert re.fullmatch(r"COMPLETED\|.*gres/gpu=\d.*", site.history("State,AllocTRES", "-X")[0])


def test_each_header_is_accepted_or_refused_for_what_it_says(site):
    """The cluster has whatever partitions, features and nodes the headers name, so only their own faults are left."""
    headers = {path.name: path.read_text() for path in sorted(CORPUS.glob("directives/*"))}
    text = "\n".join(headers.values())

    def named(options):
        values = re.findall(rf"^#SBATCH\s+(?:{options})[= ]\s*\"?([\w.,&|-]+)", text, re.M)
        return sorted({word for value in values for word in re.split(r"[,&|]", value)})

    types = sorted(set(re.findall(r"(?:gpu:|gpus[\w-]*[= ])([A-Za-z][\w.-]*):\d", text)))
    hardware = "Sockets=4 CoresPerSocket=64 ThreadsPerCore=4 RealMemory=4000000 TmpDisk=9000000 " \
               f"Features={','.join(named('-C|--constraint'))}"
    lines = [f"NodeName=t{i}n[1-16] {hardware} Gres=gpu:{kind}:16" for i, kind in enumerate(types)]
    lines += [f"PartitionName={name} Nodes=ALL" for name in named("-p|--partition")]
    site.up("\n".join(["GresTypes=gpu MaxArraySize=99999", *lines, "PartitionName=other Nodes=ALL Default=YES"]))

    causes = {
        r"does not support (--\w+)": "{}",
        r"unrecognized option '([^']+)'": "{}",
        r"Invalid directive found in batch script: (.*)": "{}",
        r"invalid partition specified: (.*)": "{}",
        r"has no node (\S+);": "{}",
        r"(reservation) is invalid": "--{}",
        r"(--gpus-per-task) or": "{}",
    }
    accepted = 0
    for name, header in headers.items():
        done = site.run("sbatch", "--hold", stdin=f"#!/bin/bash\n{header}\ntrue\n", status=None)
        accepted += done.returncode == 0
        found = [form.format(match[1]) for cause, form in causes.items() if (match := re.search(cause, done.stderr))]
        assert done.returncode == 0 or (found and found[0] in header), f"{name}: {done.stderr}"
    assert accepted > len(headers) / 2
