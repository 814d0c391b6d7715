"""`berth why`, `gpus` and `detect` for a cluster that Slurm runs."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
from harness import CORPUS, NOBODY, PATIENCE, PROJECT, wait_for
from machines import NEAR_PAIRS, in_pairs, topo_matrix

# From Debian 12's Slurm 22.05, set up as in the live test. Paths and the kernel's version are replaced.
RECORDED = Path(__file__).with_name("slurm-case-4")
DRIVER = PROJECT / "tests/bench/drivers/slurm"
HEAD = "SelectType=select/cons_tres\nSelectTypeParameters=CR_Core_Memory\n"
PARTITION = "PartitionName=main Nodes=ALL Default=YES\n"


def assert_case_4(site, *source, **how):
    answer = json.loads(site.out("berth", "why", "--json", *source, 2, **how))
    assert [(blocker["resource"], blocker["held_by"]) for blocker in answer["blockers"]] == [("memory", [1])]
    assert "no DefMemPerCPU" in "".join(answer["details"]) and answer["not_known"]
    listed = json.loads(site.out("berth", "gpus", "--json", *source, **how))["gpus"]
    assert [(gpu["index"], gpu["state"], gpu["jobs"]) for gpu in listed] == [(0, "allocated", [1]), (1, "free", [])]


def test_case_4_from_saved_output(site):
    assert_case_4(site, "--from", RECORDED)


def test_case_4_from_one_pasted_file(site):
    text = "".join(f"$ scontrol -d show {path.stem}\n{path.read_text()}" for path in RECORDED.iterdir())
    (site.work / "paste").write_bytes(("\ufeff" + text).replace("\n", " \r\n").encode())
    assert site.out("berth", "why", "--from", "paste", 2) == site.out("berth", "why", "--from", RECORDED, 2)
    assert_case_4(site, "--from", "paste")


def edited(site, *changes):
    """The answer for job 2, once each text is replaced throughout the recording."""
    text = "".join(path.read_text() for path in sorted(RECORDED.iterdir()))
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    (site.work / "edited").write_text(text)
    answer = json.loads(site.out("berth", "why", "--json", "--from", "edited", 2))
    return {blocker["resource"]: blocker["held_by"] for blocker in answer["blockers"]}, "".join(answer["details"])


@pytest.mark.parametrize("reason, blocker", [("launch_failed_requeued_held Dependency=(null)", {"hold": []}),
                                             ("InvalidAccount Dependency=(null)", {"other": []}),
                                             ("Dependency Dependency=afterok:1(unfulfilled)", {"dependency": [1]})])
def test_other_reasons_are_not_called_waiting_for_a_turn(site, reason, blocker):
    assert edited(site, ("Resources Dependency=(null)", reason))[0] == blocker | {"memory": [1]}


def test_the_default_is_not_blamed_when_jobs_named_their_memory(site):
    blockers, details = edited(site, ("MinMemoryNode=0", "MinMemoryNode=10G"), ("cpu=2,mem=16000M", "cpu=2,mem=10G"),
                               ("AllocMem=16000", "AllocMem=10240"))
    assert blockers == {"memory": [1]} and "DefMemPerCPU" not in details


@pytest.mark.parametrize("cpus, blocker", [(14, "priority"), (15, "cpus")])
def test_a_total_may_be_spread_unevenly(site, cpus, blocker):
    node = (RECORDED / "node.txt").read_text()
    idle = node.replace("gpu012t", "idle").replace("CPUAlloc=2", "CPUAlloc=0")
    assert list(edited(site, (node, node + idle), ("CR_CORE_MEMORY", "CR_CORE"),
                       ("NodeList=\n   NumNodes=1 NumCPUs=2",
                        f"NodeList=\n   NumNodes=2 NumCPUs={cpus}"))[0]) == [blocker]


def test_with_no_slurm_or_no_output(site, programs):
    assert "not on the PATH" in site.refusal("berth", "why", "--slurm", env={"PATH": str(programs)})
    assert "no job or node" in site.refusal("berth", "gpus", "--from", site.work)
    assert "no job 9" in site.refusal("berth", "why", "--from", RECORDED, 9)
    (site.work / "cut").write_text((RECORDED / "job.txt").read_text()[:60])
    assert "cut off" in site.refusal("berth", "why", "--from", "cut", 1)


@pytest.mark.parametrize("path", sorted(CORPUS.glob("dumps/job-*")), ids=str)
def test_every_job_in_the_corpus_is_explained(site, path):
    for job, state in re.findall(r"JobId=(\d+) .*?JobState=(\w+)", path.read_text(), re.DOTALL):
        answer = json.loads(site.out("berth", "why", "--json", "--from", path, job))
        assert answer["state"] == state and answer["not_known"] and bool(answer["blockers"]) == (state == "PENDING")


@pytest.fixture
def slurm(site):
    """Starts Slurm in a network namespace of its own, and returns its environment."""
    if os.geteuid() != 0 or not Path("/usr/sbin/slurmctld").exists():
        pytest.skip("needs root, and Debian's slurmctld, slurmd and slurm-client")
    state = site.folder / "slurm"

    def up(text, gres):
        site.configure(HEAD + text + PARTITION)
        (site.conf / "gres.conf").write_text(gres)
        exports = subprocess.run([DRIVER, "up", site.conf, state], stdout=subprocess.PIPE, text=True, check=True,
                                 timeout=PATIENCE).stdout
        return dict(shlex.split(line)[1].split("=") for line in exports.splitlines())

    yield up
    subprocess.run([DRIVER, "down", state], check=True, timeout=PATIENCE)


def test_case_4_on_slurm_as_an_ordinary_user(site, slurm, programs):
    env = slurm("GresTypes=gpu\nNodeName=gpu012t Sockets=2 CoresPerSocket=4 RealMemory=16000 Gres=gpu:2\n",
                "Name=gpu File=/dev/nvidia[0-1]\n")
    for _ in range(2):
        site.submit("--gres=gpu:1", "-c2", wrap="sleep infinity", env=env)
    wait_for(lambda: site.out("squeue", "-h", "-Si", "-o", "%t %r", env=env), "R None\nPD Resources")
    holder = (site.folder / "slurm/run/munged.pid").read_text().strip()
    script = site.work / "berth"
    script.write_text(f"#!/bin/sh\nPATH={programs}:/usr/bin\n"
                      f'exec nsenter -n -t {holder} -S {NOBODY} -G {NOBODY} berth "$@"\n')
    script.chmod(0o755)
    assert_case_4(site, "--slurm", env=env | {"PATH": str(site.work)})


def test_slurm_takes_what_detect_prints(site, slurm):
    (site.work / "topo").write_text(topo_matrix(NEAR_PAIRS, in_pairs))
    env = slurm(*site.run("berth", "detect", "--hardware", "topo").stdout.split("# gres.conf"))
    assert site.out("sinfo", "-h", "-o", "%T %G", env=env) == "idle gpu:8(S:0-1)"
