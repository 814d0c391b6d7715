"""Priorities, backfill, preemption and reservations."""

import getpass
import json
import re

import pytest
from harness import CONF, DAEMON, NOBODY, needs_root, wait_for

ONE_NODE = """\
GresTypes=gpu
KillWait=2
DefMemPerCPU=100
NodeName=n Sockets=2 CoresPerSocket=4 RealMemory=16000 Gres=gpu:4
PartitionName=main Nodes=ALL Default=YES
"""
PAIRS = "".join(f"Name=gpu File=/dev/nvidia{gpu} Links={links}\n"
                for gpu, links in enumerate(["-1,2,0,0", "2,-1,0,0", "0,0,-1,2", "0,0,2,-1"]))
STAY = "exec sleep infinity"


def why(cluster, job, **how):
    return json.loads(cluster.out("berth", "why", "--json", job, **how))


def blockers(cluster, job):
    return {blocker["resource"]: blocker["held_by"] for blocker in why(cluster, job)["blockers"]}


def urgent(mode, more=""):
    return (f"{ONE_NODE}PreemptType=preempt/partition_prio\nPreemptMode={mode}\n"
            "PartitionName=urgent Nodes=ALL PriorityTier=2\n").replace("Default=YES", f"Default=YES {more}")


@pytest.mark.parametrize("weights, winner", [("", 0), ("PriorityWeightTRES=cpu=1000,gres/gpu=10000\n", 1)])
def test_case_4_weights_can_favour_a_job_with_gpus(site, weights, winner):
    cluster = site.up(f"{ONE_NODE}PriorityType=priority/multifactor\n{weights}")
    blocker = cluster.stay("--exclusive")
    jobs = [cluster.submit("-c8", wrap=STAY), cluster.submit("-c1", "-G2", wrap=STAY)]
    if weights:
        assert cluster.out("sprio", "-h", "-o", "%i %Y").split() == ["2", "1000", "3", "5125"]
        assert "priority 5125 against 1000, mostly for gres/gpu (5000 against 0)" in cluster.out("berth", "why", 2)
    cluster.end(blocker)
    cluster.wait_state(jobs[winner], "RUNNING")
    assert cluster.field(jobs[1 - winner], "%T") == "PENDING"


@pytest.mark.parametrize("key, winner", [("Priority", 0), ("PriorityJobFactor", 1)])
def test_case_4_the_old_priority_key_makes_a_tier_that_no_weight_outranks(site, key, winner):
    cluster = site.up(f"{ONE_NODE}PriorityWeightPartition=100\nPriorityWeightTRES=gres/gpu=10000\n"
                      f"PartitionName=cpu Nodes=ALL {key}=10\n")
    blocker = cluster.stay("--exclusive")
    jobs = [cluster.submit("-p", "cpu", "-c8", wrap=STAY), cluster.submit("-c1", "-G2", wrap=STAY)]
    assert ("PriorityTier is 10 against 1" in cluster.out("berth", "why", jobs[1])) == (winner == 0)
    cluster.end(blocker)
    cluster.wait_state(jobs[winner], "RUNNING")
    assert cluster.field(jobs[1 - winner], "%T") == "PENDING"


@needs_root
def test_with_no_config_whoever_has_used_less_gpu_time_goes_first(site):
    cluster = site.up(ONE_NODE)
    cluster.run("srun", "-G4", "true", user=NOBODY)
    cluster.run("srun", "-c8", "true", user=DAEMON)
    cluster.wait_idle()
    blocker = cluster.submit("-G4", wrap=STAY, user=NOBODY)
    heavy, light = (cluster.submit("-G4", wrap=STAY, user=user) for user in (NOBODY, DAEMON))

    def shares():
        rows = [line.split("|") for line in cluster.out("sshare", "-anP", "-o", "user,rawusage,fairshare").split("\n")]
        return {user: (int(used), float(share)) for user, used, share in rows if user}
    wait_for(lambda: shares()["nobody"][0] >= 8)
    assert shares()["daemon"][1] > shares()["nobody"][1]
    cluster.end(blocker)
    cluster.wait_state(light, "RUNNING")
    assert cluster.field(heavy, "%T") == "PENDING"


def test_backfill_leaves_a_waiting_job_its_pair_and_its_time(site):
    cluster = site.up(ONE_NODE, gres=PAIRS)
    first, gone, long, also_gone = (cluster.stay("-G1", "-t", minutes) for minutes in (10, 10, 100, 10))
    assert [cluster.share(job).gpus for job in (first, gone, long, also_gone)] == [[0], [1], [2], [3]]
    pair = cluster.submit("-G2", "--gpu-links=require", "-t", 30, wrap=STAY)
    cluster.end(gone)
    cluster.end(also_gone)
    planned = cluster.field(first, "%e")
    assert cluster.out("squeue", "--start", "-h", "-j", pair, "-o", "%S") == planned

    assert cluster.share(cluster.stay("-G1", "-t", 60)).gpus == [3]
    too_long = cluster.submit("-G1", "-t", 60, wrap=STAY)
    assert cluster.field(too_long, "%T") == "PENDING" and blockers(cluster, too_long) == {"priority": [pair]}
    short = cluster.stay("-G1", "-t", 5)
    assert cluster.share(short).gpus == [1]
    assert cluster.out("squeue", "--start", "-h", "-j", pair, "-o", "%S") == planned

    cluster.end(short)
    cluster.end(first)
    cluster.wait_state(pair, "RUNNING")
    assert cluster.share(pair).gpus == [0, 1]


def test_a_trial_submission_gets_the_time_that_the_job_would(site):
    cluster = site.up(ONE_NODE)
    cluster.stay("-G4", "-t", 10)
    cluster.submit("-G4", "-t", 20)
    said = cluster.run("sbatch", "--test-only", "-G4", "--wrap", "true").stderr
    start = cluster.out("squeue", "--start", "-h", "-j", cluster.submit("-G4"), "-o", "%S")
    assert start != "N/A" and f"to start at {start} " in said


def test_time_min_takes_the_gap_that_there_is(site):
    cluster = site.up(ONE_NODE)
    cluster.stay("-G2", "-t", 30)
    cluster.submit("-G4", "-t", 30)
    assert cluster.field(cluster.submit("-G1", "-t", 60, "--time-min=40"), "%T") == "PENDING"
    assert 10 <= int(cluster.field(cluster.stay("-G1", "-t", 60, "--time-min=10"), "%l").split(":")[0]) <= 30


def test_preemption_takes_the_one_job_that_frees_a_linked_pair(site):
    cluster = site.up(urgent("CANCEL"), gres=PAIRS)
    singles, double = [cluster.stay("-G1") for _ in range(2)], cluster.stay("-G2")
    gpus = cluster.share(double).gpus
    job = cluster.submit("-p", "urgent", "-G2", wrap=STAY)
    cluster.wait_state(job, "RUNNING")
    assert cluster.share(job).gpus == gpus
    assert [cluster.field(other, "%T") for other in [*singles, double]] == ["RUNNING", "RUNNING", "PREEMPTED"]
    assert f"job {job}" in cluster.out("berth", "why", double)


def test_a_preempted_job_gets_its_signal_and_its_grace_time_and_then_runs_again(site):
    cluster = site.up(urgent("REQUEUE", "GraceTime=600"))
    victim = cluster.submit("-G4", "-t", 60, "--signal=B:USR1@10", wrap="""
        trap 'echo > warned' USR1
        echo > "began-${SLURM_RESTART_COUNT-0}"
        until [ -e go ]; do sleep 0.02; done""")
    cluster.wait_file("began-0")
    job = cluster.submit("-p", "urgent", "-G4", wrap="echo > urgent")
    cluster.wait_file("warned")
    assert cluster.field(victim, "%T") == "RUNNING"
    assert f"it has preempted job {victim}" in cluster.out("berth", "why", job).lower()
    assert f"job {job}" in cluster.out("berth", "why", victim)
    cluster.go()
    cluster.wait_file("urgent")
    cluster.wait_file("began-1")


def test_a_job_that_ignores_its_grace_time_is_ended_all_the_same(site):
    cluster = site.up(urgent("CANCEL", "GraceTime=1"))
    victim = cluster.submit("-G4", wrap="trap '' TERM; echo > began; while :; do sleep 1; done")
    cluster.wait_file("began")
    cluster.run("srun", "-p", "urgent", "-G4", "true")
    assert cluster.history("state", "-X", "-j", victim) == ["PREEMPTED"]


def test_a_suspended_job_lends_its_cpus_and_keeps_its_gpus(site):
    cluster = site.up(urgent("SUSPEND,GANG"))
    victim = cluster.stay("-c8", "-G3")
    kept = cluster.share(victim).gpus
    greedy = cluster.submit("-p", "urgent", "-G2")
    assert (cluster.field(greedy, "%T"), cluster.field(victim, "%T")) == ("PENDING", "RUNNING")
    cluster.end(greedy)
    job = cluster.stay("-p", "urgent", "-c8", "-G1")
    assert cluster.field(victim, "%T") == "SUSPENDED" and not set(cluster.share(job).gpus) & set(kept)
    cluster.kill("controller")
    cluster.run("berth", "up")
    assert cluster.field(victim, "%T") == "SUSPENDED"
    cluster.end(job)
    cluster.wait_state(victim, "RUNNING")
    assert cluster.share(victim).gpus == kept


def test_case_25_each_task_is_warned_once_can_ask_why_and_runs_again(cluster):
    (cluster.work / "task").write_text("""
        trap 'berth why > "why-$SLURM_PROCID"; echo signal >> "warned-${SLURM_RESTART_COUNT-0}-$SLURM_PROCID"' USR2
        echo "$SLURM_JOB_ID" > "began-${SLURM_RESTART_COUNT-0}-$SLURM_PROCID"
        until [ -e go ]; do sleep 0.02; done""")
    job = cluster.submit("-N2", "-n4", "--time=5", "--signal=USR2@120", "--requeue", wrap="srun sh task")
    for task in range(4):
        cluster.wait_file(f"began-0-{task}")
    cluster.run("scontrol", "update", f"JobId={job}", "TimeLimit=2")  # so the wait is 30 seconds, not 180
    for task in range(4):
        cluster.wait_file(f"warned-0-{task}")
        assert re.search("was sent SIGUSR2 at .*, to warn of its time limit", cluster.wait_file(f"why-{task}"))
    cluster.run("scontrol", "update", f"JobId={job}", "Comment=again")
    cluster.run("scontrol", "requeue", job)
    assert [cluster.wait_file(f"began-1-{task}") for task in range(4)] == [str(job)] * 4
    assert [cluster.wait_file(f"warned-0-{task}") for task in range(4)] == ["signal"] * 4


def reserve(cluster, name, *settings, **how):
    return cluster.run("scontrol", "create", "reservation", f"ReservationName={name}", *settings, **how)


@needs_root
def test_reserved_gpus_are_kept_for_those_named(site):
    cluster = site.up(ONE_NODE)
    reserve(cluster, "class", "StartTime=now", "Duration=60", "Users=root", "TRES=cpu=2,gres/gpu=2")
    cluster.stay("-G2")
    shut_out = cluster.submit("-G1", "-t", 5, user=NOBODY)
    assert blockers(cluster, shut_out) == {"reservation": []}
    assert "Access denied" in cluster.refusal("sbatch", "--reservation=class", "--wrap", "true", user=NOBODY)
    inside = cluster.stay("--reservation=class", "-G2", "-t", 5)
    waiting = cluster.submit("--reservation=class", "-G1", "-t", 5)
    assert cluster.field(waiting, "%r") == "Resources" and blockers(cluster, waiting) == {"gpus": [inside]}
    cluster.end(inside)
    cluster.wait_state(waiting, "COMPLETED")
    assert cluster.field(shut_out, "%T") == "PENDING"
    cluster.run("scontrol", "delete", "ReservationName=class")
    cluster.wait_state(shut_out, "COMPLETED")


def test_only_jobs_that_end_before_maintenance_start(cluster):
    reserve(cluster, "work", "StartTime=now+1hour", "Duration=60", "Users=root", "Nodes=ALL", "Flags=MAINT")
    long = cluster.submit("-t", 90)
    cluster.run("srun", "-t", 30, "true")
    assert cluster.field(long, "%r") == "ReqNodeNotAvail, Reserved for maintenance"
    assert "the maintenance work has nodes that it needs" in cluster.out("berth", "why", long)
    end = cluster.out("sinfo", "-hT").split()[3]
    assert cluster.out("squeue", "--start", "-h", "-o", "%S") == end


def test_a_daily_reservation_comes_round_again(site, set_clock):
    cluster = site.up()
    reserve(cluster, "night", "StartTime=now", "Duration=60", "Users=root", "Nodes=n1", "Flags=DAILY")
    set_clock("+2h")
    wait_for(lambda: cluster.out("sinfo", "-hT").split()[:2], ["night", "INACTIVE"])
    cluster.run("srun", "-w", "n1", "-t", 60, "true")


@pytest.mark.parametrize("settings, cause", [
    (["Nodes=n[1-3]"], "n3"), (["Duration=soon"], "soon"), (["Flags=SHINY"], "SHINY"), (["Colour=red"], "Colour"),
    (["Licenses=tool:1"], "no licenses"), (["Nodes=n2"], "other"), (["EndTime=2001-01-01"], "time")])
def test_a_bad_change_to_a_reservation_is_refused_whole(site, settings, cause):
    cluster = site.up(CONF)
    for name, node in ("mine", "n1"), ("other", "n2"):
        reserve(cluster, name, "StartTime=now+1hour", "Duration=60", "Users=root", f"Nodes={node}")
    before = cluster.out("scontrol", "show", "reservation")
    assert cause in cluster.refusal("scontrol", "update", "ReservationName=mine", "Users+=daemon", *settings)
    assert cluster.out("scontrol", "show", "reservation") == before


@pytest.mark.parametrize("other, wanted", [("Nodes=ALL", ["--reservation=tools"]),
                                           ("Nodes=n1", ["--reservation=other", "-L", "tool:2"])])
def test_one_reservation_gives_no_right_to_what_another_holds(site, other, wanted):
    cluster = site.up(CONF + "Licenses=tool:2\n")
    reserve(cluster, "other", "StartTime=now", "Duration=60", f"Users={getpass.getuser()}", other)
    reserve(cluster, "tools", "StartTime=now", "Duration=60", f"Users={getpass.getuser()}", "Licenses=tool:1",
            "Flags=ANY_NODES")
    job = cluster.submit("-t", 5, *wanted)
    assert cluster.field(job, "%T") == "PENDING"
    cluster.run("scontrol", "delete", "reservation", "other" if other == "Nodes=ALL" else "tools")
    cluster.wait_state(job, "COMPLETED")


def limited(site, text, *limits):
    cluster = site.up(text + "AccountingStorageEnforce=limits\n")
    cluster.run("sacctmgr", "-i", "modify", "qos", "normal", "set", *limits)
    return cluster


@pytest.mark.parametrize("limit", ["MaxTRESPerUser", "MaxTRESPerJob", "MaxTRESPerNode"])
def test_an_exclusive_job_counts_all_its_nodes_gpus_of_a_limited_type(site, limit):
    cluster = limited(site, CONF + "NodeName=other CPUs=8 RealMemory=16000 Gres=gpu:t4:2 Weight=9\n",
                      f"{limit}=gres/gpu:a100=1")
    assert cluster.share(cluster.stay("--exclusive", "-G1")).node == "other"
    job = cluster.submit("--exclusive", "-G1")
    assert re.fullmatch(r"PENDING QOSMaxGRESPer\w+", cluster.field(job, "%T %r"))


@pytest.mark.parametrize("limit", ["MaxTRESPerUser=cpu=3", "GrpTRES=node=3", "MaxTRESPerJob=cpu=3"])
def test_a_job_with_a_list_of_node_counts_takes_one_that_its_limits_allow(site, limit):
    cluster = limited(site, CONF.replace("n[1-2]", "n[1-4]"), limit)
    assert cluster.field(cluster.stay("-N2,4"), "%D") == "2"


@pytest.mark.parametrize("scheduler, state", [("backfill", "RUNNING"), ("builtin", "PENDING")])
def test_no_reserve_lets_later_jobs_by_only_under_backfill(site, scheduler, state):
    cluster = limited(site, f"{ONE_NODE}SchedulerType=sched/{scheduler}\n", "Flags=NoReserve")
    cluster.stay("-G1")
    cluster.submit("-G4")
    assert cluster.field(cluster.submit("-G1", wrap=STAY), "%T") == state
