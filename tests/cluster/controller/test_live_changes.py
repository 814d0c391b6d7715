"""What scontrol changes while the cluster runs: partitions, the nodes and licences of running jobs, and the order."""

import os
import re

import pytest
from harness import CONF, DAEMON, NOBODY, UNTIL_GO, is_alive, needs_root, wait_for
from wire import Line, frame, kind_of

THREE = CONF.replace("n[1-2]", "n[1-3]") + "Licenses=solver:4\n"


def restart(cluster, *daemons):
    for daemon in daemons:
        cluster.kill(daemon)
    cluster.run("berth", "up")


def partitions(cluster):
    return cluster.out("sinfo", "-ha", "-o", "%P:%N").split()


def update(cluster, job, *words, **how):
    return cluster.run("scontrol", "update", f"JobId={job}", *words, **how)


@pytest.mark.parametrize("flags, kept", [("", []), ("KeepPartState", []), ("KeepPartInfo", ["new:n[1-2]"])])
def test_partitions_that_are_made_and_deleted_outlast_a_restart_and_follow_reconfigflags(site, flags, kept):
    cluster = site.up(CONF + "PartitionName=old Nodes=n1\n" + (f"ReconfigFlags={flags}\n" if flags else ""))
    running, waiting = cluster.stay("-N2", "--exclusive"), cluster.submit()
    for words in ["create PartitionName=gone Nodes=n1", "create PartitionName=new Nodes=n2", "delete PartitionName=old",
                  "update PartitionName=new Nodes+=n1", "delete PartitionName=gone"]:
        cluster.run("scontrol", *words.split())
    there = cluster.submit("-p", "new")
    restart(cluster, "controller")
    assert partitions(cluster) == ["main*:n[1-2]", "new:n[1-2]"]
    cluster.end(running)
    for job in waiting, there:
        cluster.wait_state(job, "COMPLETED")
    cluster.run("scontrol", "reconfigure")
    restart(cluster, "controller")
    assert partitions(cluster) == ["main*:n[1-2]", "old:n1", *kept]


def test_a_bad_change_to_a_partition_changes_nothing(cluster):
    cluster.run("scontrol", "create", "PartitionName=p", "Nodes=n1", "AllowAccounts=a")
    cluster.run("scontrol", "create", "res=r", "start=now+1day", "dur=5", "users=root", "partition=p", "nodecnt=1")
    before = cluster.out("scontrol", "show", "partition")
    for words, cause in [
            ("create PartitionName=a,b", "no space, comma"), ("create PartitionName=default", "not DEFAULT"),
            ("create PartitionName=q MaxTime=soon", "MaxTime"), ("create PartitionName=q Junk=1", "Junk"),
            ("update PartitionName=p Hidden=yes Nodes-=n9", "n9"), ("update PartitionName=p MaxTime+=5", "not +="),
            ("update PartitionName=p AllowAccounts-=a", "lets everyone in"), ("delete Part=p", "reservation r"),
            ("update PartitionName=p AllowGroups-=root", "is ALL"), ("delete PartitionName=main junk", "Invalid"),
            ("create NodeName=n9", "berth join")]:
        assert cause in cluster.refusal("scontrol", *words.split()), words
    assert cluster.out("scontrol", "show", "partition") == before
    cluster.run("scontrol", "update", "PartitionName=p", "AllowAccounts+=c,b", "AllowAccounts-=a")
    assert "AllowAccounts=b,c " in cluster.out("scontrol", "show", "partition", "p")


def start_on_three(cluster, *options):
    """A job with a task on each node. Returns it and their processes."""
    task = "echo $$ >$SLURMD_NODENAME.pid; exec sleep infinity"
    job = cluster.submit("-N3", "--gres=gpu:2", *options, wrap=f"srun -K0 sh -c '{task}' & {UNTIL_GO}")
    return job, [int(cluster.wait_file(f"n{node}.pid")) for node in (1, 2, 3)]


def test_a_job_gives_back_a_node_from_its_middle(site):
    cluster = site.up(THREE)
    job, pids = start_on_three(cluster)
    waiting = cluster.submit("--gres=gpu:2")
    assert "first node, n1" in update(cluster, job, "NodeList=n2", status=1).stderr
    update(cluster, job, "NodeList=n1,n3")
    cluster.wait_state(waiting, "COMPLETED")
    assert [is_alive(pid) for pid in pids] == [True, False, True]
    assert "given back n2" in cluster.out("berth", "why", job)

    restart(cluster, "controller", "n3")
    show = "echo $SLURMD_NODENAME $SLURM_JOB_NODELIST $SLURM_JOB_NUM_NODES $SLURM_JOB_GPUS"
    assert sorted(cluster.out("srun", f"--jobid={job}", "--overlap", "sh", "-c", show).splitlines()) == [
        "n1 n[1,3] 2 0,1", "n3 n[1,3] 2 0,1"]
    parts = cluster.out("srun", f"--jobid={job}", "--overlap", "-N1", "sh", "-c", show, ":", "--overlap", "-N1", "sh",
                        "-c", show)
    assert sorted(line.split()[0] for line in parts.splitlines()) == ["n1", "n3"]
    assert {line.split(None, 1)[1] for line in parts.splitlines()} == {"n[1,3] 2 0,1"}
    cluster.run("scancel", f"{job}.0")
    wait_for(lambda: cluster.out("squeue", "-hs", "-j", job, "-o", "%j"), "batch")

    cluster.run("scontrol", "requeuehold", job)
    wait_for(lambda: cluster.field(job, "%T %D"), "PENDING 3")


def test_a_node_that_was_away_when_it_was_given_back_is_cleared_when_it_returns(site):
    cluster = site.up(THREE)
    job, pids = start_on_three(cluster)
    cluster.kill("n3")
    update(cluster, job, "NumNodes=2")
    cluster.run("berth", "up")
    cluster.run("srun", "-w", "n3", "--gres=gpu:2", "true")
    assert not is_alive(pids[2]) and cluster.field(job, "%T %N") == "RUNNING n[1-2]"
    cluster.go()
    cluster.wait_state(job, "COMPLETED")


def test_an_epilog_that_fails_on_a_node_that_was_given_back_drains_it(site):
    cluster = site.up(THREE + f"Epilog={site.write_hook('epilog', '[ $SLURMD_NODENAME != n3 ]')}\n")
    job, _ = start_on_three(cluster)
    update(cluster, job, "NumNodes=2")
    wait_for(lambda: cluster.out("sinfo", "-hR", "-o", "%N %E"), "n3 Epilog error")


def test_steps_keep_their_size_in_the_history_and_those_that_a_shrink_stops_are_cancelled(site):
    cluster = site.up(THREE)
    job = cluster.submit("-N3", wrap="""
        srun -N1 -w n2 true; srun -N1 -w n3 true; srun -N1 -w n2 sh -c 'echo >up; exec sleep infinity'; true""")
    cluster.wait_file("up")
    update(cluster, job, "NodeList=n1,n3")
    cluster.wait_state(job, "COMPLETED")
    steps = [line.split("|") for line in cluster.history("State,AllocTRES", "-j", job)[2:]]
    assert [state.split()[0] for state, _ in steps] == ["COMPLETED", "COMPLETED", "CANCELLED"]
    assert {tres for _, tres in steps} == {"cpu=1,mem=100M,node=1"}


def test_srun_makes_do_with_the_nodes_that_are_left_unless_it_names_a_count(site):
    cluster = site.up(THREE)
    cluster.submit("-W", "-o", "out", "-N1", ":", "-N2", wrap="""
        scontrol -Q update JobId=$SLURM_JOB_ID+1 NumNodes=1 >/dev/null; ls *.sh
        srun --het-group=1 printenv SLURMD_NODENAME; srun --het-group=1 -N2 true 2>/dev/null || echo refused""")
    assert cluster.wait_file("out").splitlines() == [
        "slurm_job_2_resize.sh",
        "srun: error: SLURM_JOB_NUM_NODES environment variable conflicts with allocated node count (2 != 1).",
        "n2", "refused"]


def test_a_job_whose_supervisor_is_older_than_its_agent_is_not_changed(site):
    cluster = site.up(THREE)
    job, _ = start_on_three(cluster)
    cluster.kill("n3")
    wait_for(lambda: "agent of n3" in cluster.run("scancel", "-s", "CONT", job, status=None).stderr)
    with Line(cluster.state / "controller.sock") as agent:
        agent.put(frame(enrol={"node": "n3", "features": ["live-changes"], "attempts": [{"job_id": job}]}) +
                  frame(report={"attempt": {"job_id": job}, "kind": "READY"}) +
                  frame(report={"attempt": {"job_id": job + 1}, "kind": "JOB_ENDED"}))
        while kind_of(message := agent.next()) != "order" or not message.order.HasField("forget"):
            pass
        for words in [f"JobId={job} NodeList=n1,n3", f"StepId={job}.0 TimeLimit=5"]:
            assert "earlier release started it on n3" in cluster.refusal("scontrol", "update", *words.split())
        update(cluster, job, "NumNodes=2")
    cluster.run("berth", "up")


def test_a_lost_node_is_given_back_first(site):
    cluster = site.up(THREE)
    job, _ = start_on_three(cluster, "--no-kill")
    cluster.run("scontrol", "update", "NodeName=n2", "stat=DOWN", "reas=gone")
    update(cluster, job, "NumNodes=2")
    assert cluster.field(job, "%T %N") == "RUNNING n[1,3]"


def test_a_node_counts_as_used_until_it_is_given_back(site):
    cluster = site.up(THREE)
    job = cluster.stay("-N2", "--gres=gpu:1")
    wait_for(lambda: cluster.field(job, "%M") not in ("0:00", "0:01"))
    update(cluster, job, "NumNodes=1")
    cluster.end(job)
    assert re.findall(r"^n\d", cluster.out("berth", "usage", "--by=node"), re.M) == ["n1", "n2"]


def test_licences_that_a_running_job_gives_up_go_to_one_that_waits(site):
    cluster = site.up(THREE)
    first, second = cluster.stay("-L", "solver:3"), cluster.stay("-L", "solver:1")
    waiting = cluster.submit("-L", "solver:2")
    assert "too many of solver" in update(cluster, second, "Licenses=solver:2", status=1).stderr
    update(cluster, first, "Licenses=solver:1")
    cluster.wait_state(waiting, "COMPLETED")


def test_a_running_job_counts_against_its_new_qos(site):
    cluster = site.up(CONF + "AccountingStorageEnforce=limits,qos\n")
    user = cluster.out("id", "-un")
    for words in ["add qos one GrpJobs=1", "add account lab", f"add user {user} account=lab qos=one,normal"]:
        cluster.run("sacctmgr", "-i", *words.split())
    running, waiting = cluster.stay("-Alab", "-qone"), cluster.submit("-Alab", "-qone")
    assert cluster.field(waiting, "%r") == "QOSGrpJobsLimit"
    assert "Invalid qos" in update(cluster, running, "QOS=none", status=1).stderr
    update(cluster, running, "QOS=normal")
    cluster.wait_state(waiting, "COMPLETED")


def order(cluster):
    return cluster.out("squeue", "-h", "-t", "PD", "-S", "-p,i", "-o", "%j").split()


@pytest.mark.parametrize("priority", ["", "PriorityType=priority/multifactor\n"])
def test_top_moves_a_job_past_a_large_array(site, priority):
    cluster = site.up(CONF + "MaxArraySize=5000\n" + priority)
    cluster.stay("-N2", "--exclusive")
    cluster.submit("-J", "array", "--array=1-3000")
    cluster.submit("-J", "nice", "--nice=50")
    last = cluster.submit("-J", "last", "--nice=70")
    cluster.run("scontrol", "top", last)
    restart(cluster, "controller")
    assert order(cluster)[0] == "last" and order(cluster)[-1] == "nice"


@needs_root
def test_a_users_top_gains_nothing_over_other_users(site):
    cluster = site.up()
    cluster.stay("-N2", "--exclusive")
    theirs, first, second = (cluster.submit("-J", name, user=user)
                             for name, user in [("theirs", DAEMON), ("first", NOBODY), ("second", NOBODY)])
    assert "enable_user_top" in cluster.refusal("scontrol", "top", second, user=NOBODY)
    cluster.configure(CONF + "SchedulerParameters=enable_user_top\n")
    cluster.run("scontrol", "reconfigure")
    assert "denied" in cluster.refusal("scontrol", "top", theirs, user=NOBODY)
    cluster.run("scontrol", "top", second, user=NOBODY)
    assert order(cluster) == ["theirs", "second", "first"]
    assert "denied" in update(cluster, first, "Nice=0", user=NOBODY, status=1).stderr


@needs_root
def test_what_an_owner_may_not_do_to_a_running_job(site):
    cluster = site.up(THREE)
    job = cluster.submit("-N2", "-t10", "--nice=5", wrap=f"srun -t5 sh -c 'echo >up; {UNTIL_GO}'", user=NOBODY)
    cluster.wait_file("up")
    for word in "Licenses=solver", "QOS=normal", "EndTime=now+1day", "Priority=5", "Nice=-1":
        update(cluster, job, word, user=NOBODY, status=1)
    for words in [f"notify {job} hello", f"update StepId={job}.0 TimeLimit=1", f"update JobId={job} NumNodes=1"]:
        assert "denied" in cluster.refusal("scontrol", *words.split(), user=DAEMON)
    assert "denied" in cluster.refusal("scancel", "--admin-comment=mine", job, user=NOBODY)
    for word in "EndTime=now+5minutes", "Nice=2", "NumNodes=1":
        update(cluster, job, word, user=NOBODY)
    assert cluster.field(job, "%T %D") == "RUNNING 1"
    assert cluster.out("scontrol", "listjobs", user=NOBODY).split() == ["JOBID", str(job)]
    cluster.refusal("scontrol", "listpids", user=DAEMON)
    assert "denied" in cluster.refusal("scontrol", "shutdown", user=NOBODY)


def test_a_hold_and_a_release_end_a_priority_that_was_set(cluster):
    job = cluster.submit("--begin=now+1day")
    usual = cluster.field(job, "%Q")
    update(cluster, job, "Priority=7")
    cluster.run("scontrol", "release", job)
    assert cluster.field(job, "%Q") == "7"
    cluster.run("scontrol", "hold", job)
    cluster.run("scontrol", "release", job)
    assert cluster.field(job, "%Q") == usual


def test_stopped_special_exit_and_a_steps_limit_outlast_a_restart(site):
    cluster = site.up(CONF + "RequeueExitHold=3\n")
    stopped = cluster.submit(wrap="srun -t5 sh -c 'echo >up; exec sleep infinity'")
    special = cluster.submit(wrap="exit 3")
    cluster.wait_file("up")
    cluster.run("scontrol", "update", f"StepId={stopped}.0", "TimeLimit=-2")
    cluster.run("scancel", "-s", "STOP", stopped)
    cluster.wait_state(special, "SPECIAL_EXIT")
    restart(cluster, "controller")
    assert cluster.out("squeue", "-h", "-Si", "-o", "%t").split() == ["ST", "SE"]
    assert cluster.out("squeue", "-h", "-s", "-j", f"{stopped}.0", "-o", "%l") == "3:00"
    assert "-s CONT" in cluster.out("berth", "why", stopped)
    cluster.run("scancel", "-t", "RUNNING,PENDING", "-u", os.geteuid())
    cluster.wait_idle()


def test_a_running_job_that_is_released_no_longer_shows_as_held(cluster):
    job = cluster.stay()
    update(cluster, job, "Priority=0")
    cluster.run("scontrol", "release", job)
    assert cluster.field(job, "%r") == "None" and cluster.field(job, "%Q") != "0"


def test_all_components_show_a_special_exit(cluster):
    job = cluster.submit("-N1", ":", "-N1", wrap="exec sleep infinity")
    cluster.run("scontrol", "requeuehold", "State=SpecialExit", job)
    wait_for(lambda: cluster.out("squeue", "-h", "-o", "%t").split(), ["SE", "SE"])
