"""The rules by which jobs share nodes: that they outlast the controller, and that `berth why` names each."""

import json

import pytest
from harness import DAEMON, NOBODY, needs_root, wait_for
from hosts import CONF as LAB_CONF
from hosts import needs_hosts

CONF = """\
GresTypes=gpu
DefMemPerCPU=100
PriorityType=priority/basic
AllowSpecResourcesUsage=YES
NodeName=n1 Sockets=2 CoresPerSocket=2 RealMemory=1000 Gres=gpu:2
NodeName=v1 CPUs=4 RealMemory=1000 Gres=gpu:no_consume:1
PartitionName=plain Nodes=n1 Default=YES
PartitionName=force Nodes=n1 OverSubscribe=FORCE:2
PartitionName=opt Nodes=n1 OverSubscribe=YES:2
PartitionName=owner Nodes=n1 Exclusive=USER
PartitionName=node Nodes=n1 MaxCPUsPerNode=2
PartitionName=socket Nodes=n1 MaxCPUsPerSocket=1
PartitionName=viz Nodes=v1
"""


def waiting(cluster, *options, **how):
    job = cluster.submit("-o", "/dev/null", *options, wrap="exec sleep infinity", **how)
    assert cluster.field(job, "%T") == "PENDING"
    return job


def why(cluster, job, **how):
    return json.loads(cluster.out("berth", "why", "--json", job, **how))


def start_afresh(cluster):
    cluster.run("scontrol", "reconfigure")
    cluster.kill("controller")
    cluster.run("berth", "up", "--emulate", "--conf", cluster.conf)


@needs_root
@pytest.mark.parametrize("first, second, blocker, key", [
    ("-powner", "-pplain", "exclusive_user", "Exclusive=USER"),
    ("-pplain", "--exclusive=user", "exclusive_user", "--exclusive=user"),
    ("-pforce", "-pplain", "oversubscribe", "OverSubscribe"),
    ("-pplain", "-pforce", "oversubscribe", "OverSubscribe"),
    ("-pnode -c2", "-pnode", "cpu_cap", "MaxCPUsPerNode"),
    ("-psocket -n2", "-psocket", "cpu_cap", "MaxCPUsPerSocket"),
    ("-S2", "-pplain", "cpus", "0 of 1 core")])
def test_a_rule_is_named_and_outlasts_the_controller(site, first, second, blocker, key):
    holder = site.up(CONF).stay(*first.split())
    job = waiting(site, second, user=NOBODY)
    start_afresh(site)
    [found] = why(site, job)["blockers"]
    assert (found["resource"], found["held_by"]) == (blocker, [holder]) and key in found["message"]
    site.end(holder)
    site.wait_state(job, "RUNNING")


def test_a_job_keeps_the_terms_that_it_started_with(site):
    site.up(CONF).stay("-pforce", "-n4")
    start_afresh(site)
    second = site.stay("-pforce", "-n4")
    assert site.history("oversubscribe,exclusive", "-X", "-j", second) == ["YES|NO"]
    third = waiting(site, "-pforce")
    assert any("OverSubscribe=FORCE:2" in line for line in why(site, third)["details"])
    site.run("scontrol", "update", "partition=force", "OverSubscribe=NO")
    site.end(second)
    assert site.field(third, "%T %h") == "PENDING NO"
    site.run("scontrol", "update", "partition=force", "OverSubscribe=FORCE:2")
    site.wait_state(third, "RUNNING")


def test_a_job_that_reboots_its_node_shares_it_with_none(site):
    site.up(CONF + "RebootProgram=/nowhere/reboot\n").stay("-pforce")
    waiting(site, "-pforce", "--reboot")
    held = site.submit("-H", "-popt", "--reboot")
    site.run("scontrol", "update", f"job={held}", "OverSubscribe=yes")
    assert site.out("squeue", "-hj", held, "-O", "Exclusive") == "NODE"


def test_an_update_leaves_a_job_in_its_partition_though_that_is_drained(site):
    job = site.up(CONF + "PartitionName=old Nodes=n1 Alternate=viz\n").submit("-H", "-pold")
    site.run("scontrol", "update", "partition=old", "State=DRAIN")
    site.run("scontrol", "update", f"job={job}", "TimeLimit=5")
    assert site.field(job, "%P %l") == "old 5:00"
    site.run("scontrol", "update", f"job={job}", "Partition=old")
    assert site.field(job, "%P") == "viz"


def test_oversubscribe_is_suggested_where_it_would_start_the_job(site):
    site.up(CONF).stay("-popt", "-n4", "-s")
    job = waiting(site, "-popt")
    assert "--oversubscribe" in site.out("berth", "why", job)
    site.run("scontrol", "update", f"job={job}", "OverSubscribe=yes")
    site.wait_state(job, "RUNNING")


def test_a_job_that_is_over_a_cap_is_told_which(site):
    job = waiting(site.up(CONF), "-pnode", "-c3", "-t1")
    assert "at most 2 CPUs of a node (MaxCPUsPerNode)" in site.out("berth", "why", job)
    assert "MaxCPUsPerSocket" in site.refusal("sbatch", "-psocket", "-c3", "--wrap=true")
    site.run("scontrol", "create", "reservation", "PartitionName=node", "NodeCnt=1", "StartTime=now+1day", "Duration=1",
             "Users=root")
    assert "--core-spec" in site.refusal("sbatch", "-S4", "--wrap=true")
    site.run("scontrol", "update", "partition=node", "MaxCPUsPerNode=3")
    site.wait_state(job, "RUNNING")


def test_a_gpu_that_is_not_consumed_is_given_to_each_job_and_charged_to_none(site):
    first = site.up(CONF).stay("-pviz", "-G1")
    start_afresh(site)
    assert site.out("srun", "-pviz", "-G1", "printenv", "CUDA_VISIBLE_DEVICES") == "0"
    assert "gres/gpu" not in site.history("alloctres", "-X", "-j", first)[0]
    site.refusal("srun", "-pviz", "-G2", "true")


def test_core_spec_is_ignored_unless_the_site_allows_it(site):
    done = site.up(CONF.replace("Usage=YES", "Usage=NO")).run("srun", "-S1", "printenv", "SLURM_CPUS_ON_NODE")
    assert done.stdout == "1\n" and "srun: error: Ignoring -S" in done.stderr


@needs_root
def test_private_data_hides_whom_a_node_is_kept_for(site):
    job = site.up(CONF + "PrivateData=jobs\n").submit("-powner", "-o", "/dev/null", wrap="sleep infinity", user=DAEMON)
    site.wait_state(job, "RUNNING")
    assert "Owner=daemon(" in site.out("scontrol", "show", "node", "n1", user=DAEMON)
    assert "Owner=N/A" in site.out("scontrol", "show", "node", "n1", user=NOBODY)
    [found] = why(site, waiting(site, user=NOBODY), user=NOBODY)["blockers"]
    assert not found["held_by"] and "other users' jobs" in found["message"]


def test_a_job_keeps_the_qos_of_its_list_that_it_started_under(site):
    site.up(CONF + "AccountingStorageEnforce=limits,qos\n")
    site.run("sacctmgr", "-i", "add", "qos", "fast", "Priority=10", "MaxTRESPerUser=cpu=1")
    site.run("sacctmgr", "-i", "add", "qos", "slow", "MaxTRESPerUser=cpu=1")
    site.run("sacctmgr", "-i", "add", "user", site.out("id", "-un"), "account=root", status=None)
    site.run("sacctmgr", "-i", "modify", "user", site.out("id", "-un"), "set", "QOS+=fast,slow")
    site.submit("-a1-3", "-qslow,fast", "-o", "/dev/null", wrap="exec sleep infinity")
    start_afresh(site)
    assert site.out("squeue", "-hr", "-Si", "-o%q %t").splitlines() == ["fast R", "slow R", "slow,fast PD"]
    assert site.history("qos,qosreq", "-X", "-j", "1_2") == ["slow|slow,fast"]
    assert "under QOS fast" in site.out("berth", "why", "1_3")
    assert "active" in site.refusal("sacctmgr", "-i", "delete", "qos", "slow")
    site.run("scancel", "--me")
    site.wait_idle()
    site.stay("-qfast")
    het = site.submit("-qslow,fast", "-o", "/dev/null", ":", "-qnormal", wrap="exec sleep infinity")
    wait_for(lambda: site.field(f"{het}+0", "%q %t"), "slow R")
    assert "32 names" in site.refusal("sbatch", "-q", "fast," * 33, "--wrap=true")


def test_a_script_can_keep_nodes_for_one_user(site):
    (site.conf / "job_submit.lua").write_text("""
        function slurm_job_submit(job, partitions)
            if partitions.node.max_cpus_per_node == 2 then job.shared = 2 end
            return slurm.SUCCESS
        end""")
    job = site.up(CONF + "JobSubmitPlugins=lua\n").stay()
    assert site.out("squeue", "-hj", job, "-O", "Exclusive,NumCPUs").split() == ["USER", "1"]


@needs_hosts
def test_alloc_nodes_goes_by_the_machine_that_a_job_comes_through(lab):
    lab.up(LAB_CONF + "PartitionName=front Nodes=ALL AllocNodes=login\nPartitionName=back Nodes=ALL AllocNodes=head\n",
           nodes=1)
    job = lab["login"].submit("-H", "-pfront,back", user=NOBODY)
    assert lab["head"].field(job, "%P") == "front"
    assert "is from login" in lab["head"].refusal("scontrol", "update", f"job={job}", "Partition=back")
    assert "only from login (AllocNodes)" in lab["head"].refusal("sbatch", "-pfront", "--wrap=true")
    lab["head"].submit("-H", "-pback")
