"""What a recording from Slurm cannot show of a request's options: those that need a topology, a restart or a
terminal, and what Berth says in its own words."""

import os
import pty
import re

import pytest
from harness import CONF, UNTIL_GO, numbers

KINDS = """\
GresTypes=gpu
NodeName=n[1-2] CPUs=2 RealMemory=1000 Features=big
NodeName=n[3-4] CPUs=2 RealMemory=1000 Features=fast
PartitionName=p Nodes=ALL Default=YES
"""
BLOCKS = "".join(f"BlockName=b{i} Nodes=n[{4 * i + 1}-{4 * i + 4}]\n" for i in range(4)) + "BlockSizes=4,8\n"
TREE = "SwitchName=a Nodes=n[1-2]\nSwitchName=b Nodes=n[3-4]\nSwitchName=top Switches=a,b\n"


def up_with_topology(site, plugin, topology, count):
    (site.conf / "topology.conf").write_text(topology)
    return site.up(f"TopologyPlugin=topology/{plugin}\nNodeName=n[1-{count}]\nPartitionName=p Nodes=ALL Default=YES\n")


def blocks_of(cluster, *options):
    job = cluster.stay(*options)
    blocks = [(node - 1) // 4 for node in numbers(cluster.field(job, "%N"))]
    cluster.end(job)
    cluster.wait_idle()
    return blocks


def test_a_list_of_node_counts_is_kept_while_others_run_and_over_a_restart(site):
    site.up(KINDS)
    busy = site.stay("--exclusive")
    job = site.submit("--hold", "-N1,2,4", "-o", "/dev/null", wrap="exec sleep infinity")
    site.kill("controller")
    site.up(KINDS)
    site.run("scontrol", "release", job)
    site.wait_state(job, "RUNNING")
    assert site.field(job, "%D") == "2" and site.field(busy, "%T") == "RUNNING"


def test_bad_lists_of_node_counts_are_refused_with_the_cause(site):
    site.up(KINDS)
    assert "--nodes=1,4 leaves out" in site.refusal("sbatch", "-N1,4", "-n3", "--wrap=true")
    for counts in "0,2", "2,x", "1,70000", ",".join(str(n * n) for n in range(1, 16)):
        assert "a list of up to 14 counts" in site.refusal("sbatch", "-N", counts, "--wrap=true", status=255)


def test_a_new_node_count_replaces_the_list(site):
    job = site.up(KINDS).submit("--hold", "-N1,4", wrap="echo $SLURM_NNODES >out")
    site.run("scontrol", "update", f"JobId={job}", "NumNodes=2-3")
    site.run("scontrol", "release", job)
    assert site.wait_file("out") == "3"


def test_the_scripts_node_stays_first_over_a_restart(site):
    script = f"echo $SLURMD_NODENAME >host; {UNTIL_GO}; srun -l printenv SLURMD_NODENAME | sort | xargs >ranks"
    job = site.up(KINDS).submit("-N3", "-wn[1-3]", "-Cbig|fast", "--batch=fast", wrap=script)
    assert site.wait_file("host") == "n3"
    site.kill("controller")
    site.up(KINDS)
    site.run("scontrol", "reconfigure")
    site.go()
    assert site.wait_file("ranks") == "0: n3 1: n1 2: n2"
    site.wait_state(job, "COMPLETED")


def test_segments_are_spread_or_consolidated(site):
    up_with_topology(site, "block", BLOCKS, 16)
    assert site.out("srun", "-wn5", "printenv", "SLURM_TOPOLOGY_ADDR", "SLURM_TOPOLOGY_ADDR_PATTERN").split() == [
        "b1.n5", "block.node"]
    assert blocks_of(site, "-N4", "--segment=2") == [0, 0, 0, 0]
    assert blocks_of(site, "-N4", "--segment=2", "--spread-segments") == [0, 0, 1, 1]
    assert "--spread-segments" in site.refusal("sbatch", "-N10", "--segment=2", "--spread-segments", "--wrap=true")
    site.stay("-wn[1-4]")
    site.stay("-wn[13-16]")
    job = site.submit("-N8", "--segment=4", "--consolidate-segments")
    assert site.field(job, "%T %r") == "PENDING Resources"
    assert "switch" in site.out("berth", "why", "--json", job)
    site.end(job)
    site.stay("-N8", "--segment=4")


def test_a_task_is_told_its_switches(site):
    up_with_topology(site, "tree", TREE, 4)
    assert site.out("srun", "-wn3", "printenv", "SLURM_TOPOLOGY_ADDR", "SLURM_TOPOLOGY_ADDR_PATTERN").split() == [
        "top.b.n3", "switch.switch.node"]


def test_enforce_links_requires_links(cluster):
    job = cluster.submit("--hold", "--gpus=1", "--gres-flags=enforce-links,enforce-binding")
    assert {"GpuLinks=require", "GresEnforceBind=Yes"} <= set(cluster.out("scontrol", "show", "job", job).split())


def test_a_refusal_for_memory_speaks_of_the_nodes_that_have_the_gpus(site):
    site.up("GresTypes=gpu\nDefMemPerNode=3200\nMaxMemPerNode=128000\nNodeName=g RealMemory=1000 Gres=gpu:1\n"
            "NodeName=c RealMemory=256000\nPartitionName=p Nodes=ALL Default=YES\n")
    said = site.refusal("srun", "--gpus=1", "true")
    assert "at most 1000M per node" in said and "MaxMemPerNode" not in said


@pytest.mark.parametrize("options, cause", [
    ("--gpus=1 --mem-per-gpu=80G", "--gpu-mem chooses a card"), ("--exclusive --mem-per-cpu=4G", "all that a node has"),
    ("-N2 -c2 --gpus-per-task=1", "beside --ntasks-per-node")])
def test_a_refusal_says_what_to_change(cluster, options, cause):
    assert cause in cluster.refusal("sbatch", *options.split(), "--wrap=true")


def test_the_site_can_leave_an_exclusive_step_all_its_cpus(site):
    site.up(CONF + "LaunchParameters=srun_exclusive_allocation\n")
    assert site.out("srun", "--exclusive", "-n1", "printenv", "SLURM_CPUS_ON_NODE") == "8"
    assert site.out("srun", "--exclusive", "-n1", "-c2", "printenv", "SLURM_CPUS_ON_NODE") == "2"


def test_a_task_cannot_lose_a_stricter_umask_to_sruns(cluster):
    script = "umask 077; srun --overlap sh -c umask"
    assert cluster.out("sh", "-c", f"umask 022; srun sh -c '{script}'") == "0077"
    cluster.run("sh", "-c", "umask 022; srun sbatch --wrap 'umask 077; srun sh -c umask >out'")
    assert cluster.wait_file("out") == "0077"


def test_on_one_node_ntasks_wins_if_the_job_has_the_cpus(cluster):
    sizes = ["-N1", "-n3", "--ntasks-per-node=2"]
    cluster.submit(*sizes, "--exclusive", wrap="srun echo | wc -l >out")
    assert cluster.wait_file("out") == "3"
    assert "--ntasks-per-node" in cluster.refusal("sbatch", *sizes, "--wrap=true")


@pytest.mark.parametrize("option, rings", [("--bell", True), ("--no-bell", False)])
def test_salloc_rings_on_a_terminal(cluster, option, rings):
    ours, theirs = pty.openpty()
    assert cluster.start("salloc", option, "echo", "in", stdout=theirs).wait() == 0
    os.close(theirs)
    assert bool(re.match(b"\a", os.read(ours, 100))) == rings
    os.close(ours)
