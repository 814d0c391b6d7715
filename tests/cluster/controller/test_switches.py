"""topology.conf."""

import itertools
import json
import random
import re

import pytest
from harness import numbers

TREE = """\
SwitchName=a Nodes=n[1-4]
SwitchName=b Nodes=n[5-8]
SwitchName=c Nodes=n[9-12]
SwitchName=ab Switches=a,b LinkSpeed=400
SwitchName=top Switches=ab,c
"""
BLOCKS = "".join(f"BlockName=b{i} Nodes=n[{4 * i + 1}-{4 * i + 4}]\n" for i in range(4)) + "BlockSizes=4,8\n"


def write(site, topology, count, more=""):
    (site.conf / "topology.conf").write_bytes(topology.encode())
    return (f"TopologyPlugin=topology/{'block' if 'blockname' in topology.lower() else 'tree'}\nGresTypes=gpu\n"
            f"NodeName=n[1-{count}] CPUs=2 Gres=gpu:2\nPartitionName=p Nodes=ALL Default=YES\n{more}")


def up(site, topology, count, more=""):
    return site.up(write(site, topology, count, more))


def fill(cluster, *nodes):
    return [cluster.stay("--exclusive", "-w", f"n{node}") for node in nodes]


def nodes_of(cluster, *options):
    job = cluster.stay("--exclusive", *options)
    nodes = numbers(cluster.field(job, "%N"))
    cluster.end(job)
    return nodes


def waits(cluster, *options):
    job = cluster.submit("--exclusive", "-o", "/dev/null", *options, wrap="exec sleep infinity")
    assert cluster.field(job, "%T %r") == "PENDING Resources"
    [blocker] = json.loads(cluster.out("berth", "why", "--json", job))["blockers"]
    assert blocker["resource"] == "switches"
    return job, blocker["message"]


@pytest.mark.parametrize("taken, rest", [("n[1-8],n[19-20]", range(9, 19)), ("n[1-2],n[19-26]", range(27, 37))])
def test_case_22(site, taken, rest):
    up(site, "BlockName=one Nodes=n[1-18]\nBlockName=two Nodes=n[19-36]\nBlockSizes=18\n", 36)
    for part in taken.split(","):
        site.stay("--exclusive", "-w", part)
    nodes = nodes_of(site, "-N8")
    assert len(nodes) == 8 and set(nodes) <= set(rest)


def test_a_job_takes_the_lowest_and_tightest_switch_and_the_fewest_leaves(site):
    fill(up(site, TREE, 12), 1, 9, 10)
    assert nodes_of(site, "-N2") == nodes_of(site, "-n4") == nodes_of(site, "--gpus=4") == [11, 12]
    assert nodes_of(site, "-N3") == [2, 3, 4]
    assert nodes_of(site, "-N4") == [5, 6, 7, 8]
    assert set(nodes_of(site, "-N6")) < set(range(2, 9))
    assert nodes_of(site, "-N3", "-w", "n5")[-1] <= 8
    assert len(nodes_of(site, "-N2-20")) == 9


def test_against_every_possible_choice(site):
    up(site, TREE, 12)
    chance = random.Random(22)

    def cost(nodes):
        leaves = {(node - 1) // 4 for node in nodes}
        return (0 if len(leaves) == 1 else 1 if leaves == {0, 1} else 2, len(leaves))

    for _ in range(25):
        free = chance.sample(range(1, 13), chance.randint(3, 11))
        count = chance.randint(2, len(free))
        taken = ",".join(f"n{node}" for node in range(1, 13) if node not in free)
        assert cost(nodes_of(site, f"-N{count}", "-x", taken)) == min(map(cost, itertools.combinations(free, count)))


def test_lighter_nodes_come_before_nearer_ones(site):
    site.up(write(site, TREE, 12).replace("NodeName=n[1-12]", "NodeName=n[1-4,6-8,10-12] CPUs=2 Weight=9\n"
                                          "NodeName=n[5,9]"))
    assert nodes_of(site, "-N2") == [5, 9]


def test_switches_holds_out_until_its_time(site):
    jobs = fill(up(site, TREE, 12), 1, 2, 5, 6, 9, 10)
    job, message = waits(site, "-N3", "--switches=1@60")
    assert "--switches=1" in message and "settles for more" in message
    assert "Switches=1@01:00:00" in site.out("scontrol", "show", "job", job)
    site.end(jobs[2])
    site.wait_state(job, "RUNNING")
    assert site.field(job, "%N") == "n[5,7-8]"
    site.wait_state(site.submit("-N3", "--exclusive", "--switches=1@0:01"), "COMPLETED")


def test_the_site_caps_the_wait_for_switches(site):
    fill(up(site, TREE, 12, "SchedulerParameters=max_switch_wait=1\n"), 1, 2, 5, 6, 9, 10)
    site.wait_state(site.submit("-N3", "--exclusive", "--switches=1@1-0"), "COMPLETED")
    assert len(nodes_of(site, "-N5", "--switches=1")) == 5  # which could never be met


def test_a_job_never_spans_separate_networks(site):
    up(site, "SwitchName=a Nodes=n[1-3]\nSwitchName=b Nodes=n[4-5],gone\n", 7)
    assert "no node gone" in site.warnings and "leaves out n[6-7]" in site.warnings
    assert nodes_of(site, "-N2-7") == [1, 2, 3]
    assert nodes_of(site, "-w", "n[6-7]") == [6, 7]
    assert "no switch has enough" in site.refusal("sbatch", "-N4", "--wrap=true")


def test_with_topo_optional_only_jobs_that_ask_are_kept_together(site):
    fill(up(site, "SwitchName=a Nodes=n[1-2]\nSwitchName=b Nodes=n[3-4]\n", 4, "TopologyParam=TopoOptional\n"), 1)
    assert nodes_of(site, "-N3") == [2, 3, 4]
    assert nodes_of(site, "-N2", "--switches=1") == [3, 4]


def test_a_job_waits_for_as_few_blocks_as_it_needs(site):
    jobs = fill(up(site, BLOCKS, 16), 1, 2, 5, 6, 9, 10, 13, 14)
    job, message = waits(site, "-N3")
    assert "as few blocks" in message
    site.end(jobs[4])
    site.wait_state(job, "RUNNING")
    assert site.field(job, "%N") == "n[9,11-12]"
    site.end(job)
    assert nodes_of(site, "-N5") == [9, 11, 12, 15, 16]  # the pair of blocks that BlockSizes names
    assert "--segment" in site.refusal("sbatch", "-w", "n[4-5]", "--wrap=true")


def test_segments_lie_anywhere_but_each_in_one_block(site):
    fill(up(site, BLOCKS, 16), 1, 5, 9, 10, 11, 13, 14)
    for options in (["-N6"], ["-N2-9"], ["-N6", "-w", "n4,n8"]):
        blocks = [(node - 1) // 4 for node in nodes_of(site, "--segment=2", *options)]
        assert blocks == [0, 0, 1, 1, 3, 3]
    assert "groups of 2" in waits(site, "-N8", "--segment=2")[1]
    assert "segments of 2" in site.refusal("sbatch", "-N5", "--segment=2", "--wrap=true")
    assert "groups of 8" in site.refusal("sbatch", "-N8", "--segment=8", "--wrap=true")


YAML = """\
- topology: tree
  tree:
    switches:
      - {switch: top, children: "s[1-2]"}
      - {switch: s1, nodes: "n[1-6]"}
      - {switch: s2, nodes: "n[7-8]"}
- topology: racks
  cluster_default: true
  block:
    block_sizes: [4, 8]
    blocks:
      - block: b0
        nodes: n[1-4]
      - block: b1
        nodes: n[5-8]
"""


def test_the_default_topology_of_topology_yaml_takes_the_place_of_topology_conf(site):
    (site.conf / "topology.yaml").write_text(YAML)
    up(site, TREE, 8)
    fill(site, 1)
    assert nodes_of(site, "-N4") == [5, 6, 7, 8]

    (site.conf / "topology.yaml").write_text(YAML.replace("true", "false"))
    site.run("scontrol", "reconfigure")
    assert site.out("scontrol", "show", "topology", "s2") == "SwitchName=s2 Level=0 LinkSpeed=1 Nodes=n[7-8]"
    (site.conf / "topology.yaml").write_text(YAML.replace("nodes: n[5", "node: n[5"))
    assert "topology.yaml:15" in site.refusal("scontrol", "reconfigure")


def test_the_topology_is_shown_however_the_file_was_saved(site):
    up(site, "\ufeff# ours\r\n\r\n" + TREE.replace("\n", " \r\n").replace(" N", "\tn").replace("Name", "NAME"), 12)
    assert site.out("scontrol", "show", "topology", "n5").splitlines() == [
        "SwitchName=b Level=0 LinkSpeed=1 Nodes=n[5-8]",
        "SwitchName=ab Level=1 LinkSpeed=400 Nodes=n[1-8] Switches=a,b",
        "SwitchName=top Level=2 LinkSpeed=1 Nodes=n[1-12] Switches=ab,c"]
    assert site.out("scontrol", "show", "topology", "switch=b") == "SwitchName=b Level=0 LinkSpeed=1 Nodes=n[5-8]"
    assert len(site.out("scontrol", "show", "topology", "node=n5").splitlines()) == 3
    job = site.submit("-H", env={"SBATCH_REQ_SWITCH": "2", "SBATCH_WAIT4SWITCH": "1:30"})
    assert site.out("squeue", "-hj", job, "-O", "ReqSwitch,Wait4Switch").split() == ["2", "1:30"]
    assert "no switch or node" in site.refusal("scontrol", "show", "topology", "x")


@pytest.mark.parametrize("text, cause", [
    (TREE + "SwitchName=x Switches=y\n", "not defined"),
    (TREE + "SwitchName=x Switches=a,y\nSwitchName=y Switches=x\n", "lies above"),
    (TREE + "SwitchName=a Nodes=n1\n", "of its own"),
    (TREE + "SwitchName=x Nodes=n1 Switches=a\n", "not both"),
    (TREE + "SwitchName=x Node=n1\n", "did you mean Nodes"),
    (BLOCKS + "BlockSizes=4,12\n", "power of two"),
    (BLOCKS + "SwitchName=x Nodes=n1\n", "topology/tree"),
])
def test_a_bad_line_is_named(site, text, cause):
    site.configure(write(site, text, 16))
    assert re.search(rf"topology.conf:[67]: error(.|\n)*{cause}",
                     site.refusal("berth", "up", "--emulate", "--conf", site.conf))
