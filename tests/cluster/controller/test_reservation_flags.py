"""Reservations that change by themselves, and those that users may delete."""

import re

from harness import CONF, DAEMON, NOBODY, needs_root, wait_for

NODES = "NodeName=n[1-4] CPUs=2 RealMemory=100\nPartitionName=p Nodes=n[1-3] Default=YES\nPartitionName=q Nodes=n4\n"


def reserve(cluster, *words, name="r"):
    cluster.run("scontrol", "create", f"res={name}", "start=now", "duration=60", "users=root", *words)


def nodes_of(cluster, name="r"):
    return re.search(r" Nodes=(\S+)", cluster.out("scontrol", "show", "res", name))[1]


def test_nodes_are_swapped_as_the_flags_say(site):
    site.up(NODES)
    reserve(site, "NodeCnt=1", "Flags=STATIC", name="fixed")
    reserve(site, "NodeCnt=1")
    assert (nodes_of(site, "fixed"), nodes_of(site)) == ("n1", "n2")
    site.run("scontrol", "update", "node=n[1-2]", "state=drain", "reason=fan")
    wait_for(lambda: nodes_of(site), "n3")
    assert nodes_of(site, "fixed") == "n1"

    site.run("scontrol", "update", "node=n2", "state=resume")
    site.run("scontrol", "update", "res=r", "flags=replace")
    job = site.stay("--reservation=r", "-t5")
    wait_for(lambda: nodes_of(site), "n2")
    assert site.field(job, "%T %N") == "RUNNING n3"


def test_a_reservation_of_a_partition_follows_it(site):
    site.up(NODES)
    reserve(site, "Partition=p")
    site.configure(NODES.replace("Nodes=n[1-3]", "Nodes=n[2-4]"))
    site.run("scontrol", "reconfigure")
    wait_for(lambda: nodes_of(site), "n[2-4]")


def test_why_explains_a_floating_one(site):
    site.up(NODES)
    reserve(site, "Nodes=n4", "start=now+30minutes", "Flags=TIME_FLOAT")
    assert "at most 00:30:00" in " ".join(site.out("berth", "why", site.submit("-pq", "-t45")).split())


def test_the_sites_programs_hear_of_a_start_and_an_end_but_not_of_a_deletion(site):
    hooks = "".join(f"{key}={site.write_hook(key, f'echo $1 >>{key}')}\n" for key in ("ResvProlog", "ResvEpilog"))
    site.up(CONF + hooks)
    reserve(site, "Nodes=n1", name="deleted")
    assert site.wait_file("ResvProlog").split() == ["deleted"]
    site.run("scontrol", "delete", "res=deleted")
    reserve(site, "Nodes=n1", "Flags=PURGE_COMP=0:01", name="idle")
    assert site.wait_file("ResvEpilog").split() == ["idle"]


@needs_root
def test_only_its_own_users_may_delete_or_skip_it_and_only_with_the_flag(site):
    site.up(NODES)
    reserve(site, "Nodes=n1", f"users={DAEMON}", "Flags=DAILY")
    assert "permission denied" in site.refusal("scontrol", "delete", "res=r", user=DAEMON)
    site.run("scontrol", "update", "res=r", "Flags+=USER_DELETE")
    assert "permission denied" in site.refusal("scontrol", "delete", "res=r", user=NOBODY)
    assert "permission denied" in site.refusal("scontrol", "update", "res=r", "Nodes=ALL", user=DAEMON)
    assert "no other word" in site.refusal("scontrol", "update", "res=r", "Skip", "Nodes=ALL", user=DAEMON)
    site.run("scontrol", "update", "res=r", "Skip", user=DAEMON)
    assert "State=INACTIVE" in site.out("scontrol", "show", "res", "r")
    site.run("scontrol", "delete", "res=r", user=DAEMON)


@needs_root
def test_allowed_partitions_bind_all_but_root(site):
    site.up(NODES)
    reserve(site, "Nodes=n[3-4]", "users=", "AllowedPartitions=q")
    assert "Access denied" in site.refusal("sbatch", "--reservation=r", "-pp", "--wrap=true", user=DAEMON)
    assert site.out("srun", "--reservation=r", "-pq", "printenv", "SLURMD_NODENAME", user=DAEMON) == "n4"
    assert site.out("srun", "--reservation=r", "-pp", "printenv", "SLURMD_NODENAME") == "n3"


def test_a_job_in_a_reservation_does_not_wait_for_one_that_is_booked_for_after_it(site):
    site.up("PriorityType=priority/basic\n" + NODES)
    reserve(site, "Nodes=n4")
    site.stay("-pp", "-N3", "--exclusive", "-t90")
    outside = site.submit("-pq", "-t10")
    site.run("scontrol", "update", "partition=q", "nodes=n[3-4]")
    wait_for(lambda: site.field(outside, "%Y"), "n4")
    site.end(site.stay("-pq", "--reservation=r", "--exclusive"))
    wait_for(lambda: site.field(outside, "%T %Y"), "PENDING n4")
