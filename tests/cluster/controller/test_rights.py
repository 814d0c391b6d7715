"""Ways round a rule, and what root on a node may do."""

import json
import re

import pytest
from harness import CONF, DAEMON, NOBODY, STRANGER, UNTIL_GO, needs_root, wait_for
from hosts import CONF as LAB_CONF
from hosts import needs_hosts
from wire import dial, frame, kind_of

pytestmark = needs_root


def sacctmgr(cluster, *commands):
    for command in commands:
        cluster.run("sacctmgr", "-i", *command.split())


def test_a_coordinator_cannot_load_anothers_account_below_their_own(cluster):
    sacctmgr(cluster, "add account mine,theirs", "add user nobody account=mine",
             "add coordinator account=mine names=nobody")
    (cluster.work / "dump").write_text("Cluster - 'test'\nParent - 'mine'\nAccount - 'theirs'\n")
    assert "denied" in cluster.refusal("sacctmgr", "-i", "load", "dump", user=NOBODY)
    (cluster.work / "dump").write_text("Parent - 'mine'\nAccount - 'theirs'\n")
    assert "denied" in cluster.refusal("sacctmgr", "-i", "load", "dump", user=NOBODY)
    assert cluster.out("sacctmgr", "-nP", "show", "assoc", "account=theirs", "format=parentname") == "root"
    (cluster.work / "dump").write_text("Parent - 'mine'\nAccount - 'new'\n")
    for _ in range(2):
        cluster.run("sacctmgr", "-i", "load", "dump", user=NOBODY)


def test_a_coordinator_cannot_take_the_default_account_of_anothers_user(cluster):
    sacctmgr(cluster, "add account mine,theirs", "add user nobody account=mine", "add user daemon account=theirs",
             "add coordinator account=mine names=nobody")
    (cluster.work / "dump").write_text("Parent - 'mine'\nUser - 'daemon':DefaultAccount='mine'\n")
    for words in ("load dump", "add user daemon account=mine defaultaccount=mine",
                  "add user root account=mine defaultaccount=mine"):
        assert "denied" in cluster.refusal("sacctmgr", "-i", *words.split(), user=NOBODY), words
    for words in ("add user daemon account=mine", "add user bin account=mine defaultaccount=mine"):
        cluster.run("sacctmgr", "-i", *words.split(), user=NOBODY)
    assert cluster.out("sacctmgr", "-nP", "show", "user", "daemon", "format=defaultaccount") == "theirs"


def test_choosing_ones_default_account_turns_no_check_on(cluster):
    cluster.submit("-W", "-o", "/dev/null", user=NOBODY)
    job = cluster.submit("--begin=now+1hour", "--qos=any", user=DAEMON)
    cluster.run("sacctmgr", "-i", "modify", "user", "nobody", "set", "DefaultAccount=root", user=NOBODY)
    cluster.run("scontrol", "update", f"JobId={job}", "StartTime=now")
    cluster.wait_state(job, "COMPLETED")
    cluster.submit("--qos=other", user=DAEMON)


def test_a_suspended_job_takes_no_signal_but_kill(cluster):
    job = cluster.submit("-o", "/dev/null", wrap=f"srun sh -c 'echo >began; {UNTIL_GO}'", user=NOBODY)
    cluster.wait_file("began")
    cluster.run("scontrol", "suspend", job)
    for words in (["--full", job], ["--batch", job], [job], [f"{job}.0"]):
        assert "can not be altered" in cluster.run("scancel", "-s", "CONT", *words, user=NOBODY, status=None).stderr
    cluster.run("scancel", job, user=NOBODY)
    cluster.wait_state(job, "CANCELLED")


@pytest.mark.parametrize("partitions", ["main,small", "small,main"])
def test_a_waiting_job_counts_in_each_of_its_partitions(site, partitions):
    site.up(CONF + "AccountingStorageEnforce=limits\nPartitionName=small Nodes=ALL QOS=one\n")
    sacctmgr(site, "add qos one MaxSubmitJobsPerUser=1")
    first = site.submit("-H", "-p", partitions)
    for again in (partitions, "small"):
        assert "job submit limit" in site.refusal("sbatch", "-H", "-p", again, "--wrap=true")
    site.end(first)
    site.submit("-H", "-p", partitions)


@pytest.mark.parametrize("people, admitted, refused", [("Users=1", DAEMON, NOBODY), ("Users=-1", NOBODY, DAEMON),
                                                       ("Groups=1", DAEMON, NOBODY)])
def test_a_reservation_can_name_people_by_number(cluster, people, admitted, refused):
    cluster.run("scontrol", "create", "reservation", "ReservationName=r", "StartTime=now", "Duration=60", "Nodes=n1",
                people)
    cluster.submit("-W", "--reservation=r", "-o", "/dev/null", user=admitted)
    assert "Access denied" in cluster.refusal("sbatch", "--reservation=r", "--wrap=true", user=refused)


@pytest.mark.parametrize("age", [300, 1])
def test_how_a_private_job_ended_is_private(site, age):
    site.up(f"{CONF}PrivateData=jobs\nMinJobAge={age}\n")
    job = site.submit("-W", "-o", "/dev/null", user=DAEMON)
    wait_for(lambda: age > 1 or not site.out("squeue", "-h", "-t", "all"))
    for user, answer in ((NOBODY, "failure"), (DAEMON, "finished"), (0, "finished")):
        with dial(site, user) as line:
            assert kind_of(line.ask(await_end=job)) == answer


def test_why_keeps_other_jobs_and_the_nodes_private(site):
    site.up(CONF + "PrivateData=jobs,nodes\nFirstJobId=7700\n")
    site.run("scontrol", "update", "NodeName=n2", "State=DRAIN", "Reason=secret")
    running = site.submit("-G2", "-t", "600", wrap=UNTIL_GO, user=DAEMON)
    ahead = site.submit("-G2", user=DAEMON)
    for options in (["-G1"], ["-G2", "-N2"], ["-w", "n1", "--exclusive"]):
        job = site.submit(*options, user=NOBODY)
        told = site.out("berth", "why", "--json", job, user=NOBODY)
        assert json.loads(told)["blockers"]
        assert not re.search(f"{running}|{ahead}|secret|until|\\bn[12]\\b", told), told
        assert str(running) in site.out("berth", "why", "--json", job)
    job = site.submit("-d", f"afterok:{running}", user=NOBODY)
    assert "RUNNING" not in site.out("berth", "why", job, user=NOBODY)
    assert "Invalid job id" in site.refusal("squeue", "-j", running, user=NOBODY)
    assert str(running) not in site.run("scancel", "-u", "daemon", user=NOBODY, status=None).stderr


def test_one_connection_waits_for_one_job(cluster):
    submit = {"spec": {"kind": "SALLOC", "hold": True}}
    with dial(cluster, NOBODY) as line:
        assert kind_of(line.ask(submit=submit)) == "submitted"
        assert "already waits for job 1" in line.ask(submit=submit).failure.text
    cluster.wait_idle()


@needs_hosts
def test_root_on_a_login_machine_cannot_choose_a_group_for_an_unknown_user(lab):
    login = lab.up(nodes=1)["login"]
    said = login.refusal("setpriv", f"--reuid={STRANGER}", "--regid=6", "--clear-groups", "sbatch", "--wrap=id")
    assert "denied" in said and lab["head"].out("squeue", "-h", "-t", "all") == ""
    assert f"has no user {STRANGER}" in lab["head"].log()


@pytest.fixture
def private_lab(lab):
    """Jobs 1 and 2 of two users run on n1, and job 3 on n2."""
    lab.up(LAB_CONF + "PrivateData=jobs,nodes,partitions,usage\n", nodes=2)
    for node, user in (("n1", DAEMON), ("n1", NOBODY), ("n2", DAEMON)):
        job = lab["login"].submit("-w", node, "-o", "/dev/null", wrap=UNTIL_GO, user=user)
        lab["head"].wait_state(job, "RUNNING")
    return lab


@needs_hosts
def test_root_on_a_node_sees_that_nodes_jobs(private_lab):
    node = private_lab["n1"]
    for words in (["squeue", "-h", "-o", "%i"], ["squeue", "-h", "-o", "%i", "-w", "n1"],
                  ["sacct", "-anXP", "-o", "JobID"]):
        assert sorted(node.out(*words).split()) == ["1", "2"], words
    assert node.out("squeue", "-h", "-o", "%i", "-u", "daemon") == "1"
    assert "UserId=nobody" in node.out("scontrol", "show", "job", 2)
    assert node.out("sinfo", "-hn", "n1", "-o", "%N") == "n1"
    assert json.loads(node.out("berth", "why", "--json", 1))["state"] == "RUNNING"


@needs_hosts
def test_what_a_machine_may_not_see_is_refused_and_never_an_empty_list(private_lab):
    for host, user, words in (("n1", None, ["squeue", "-w", "n2"]), ("n1", None, ["sacct", "-a", "-N", "n2"]),
                              ("n1", None, ["squeue", "-j", "3"]), ("n1", None, ["scontrol", "show", "job", "3"]),
                              ("login", None, ["squeue"]), ("login", None, ["sacct", "-a"]),
                              ("login", None, ["scontrol", "show", "job"]), ("login", None, ["berth", "usage"]),
                              ("n2", NOBODY, ["squeue", "--me"]), ("login", NOBODY, ["sinfo"]),
                              ("login", NOBODY, ["squeue", "-u", "daemon"]),
                              ("login", NOBODY, ["sacct", "-u", "daemon"]),
                              ("login", NOBODY, ["scancel", "-u", "daemon"]), ("n1", None, ["scancel", "-u", "daemon"]),
                              ("login", NOBODY, ["scontrol", "show", "node"]),
                              ("login", NOBODY, ["scontrol", "show", "partition"])):
        done = private_lab[host].run(*words, user=user, status=1)
        assert re.search("denied|Invalid job id", done.stderr + done.stdout), (host, words)


@needs_hosts
def test_root_on_a_node_acts_on_that_nodes_jobs_and_no_others(private_lab):
    head, node = private_lab["head"], private_lab["n1"]
    commands = ["scontrol update job={} comment=hi admincomment=there", "scontrol write batch_script {} -",
                "sacctmgr -i modify job jobid={} set AdminComment=there", "scancel -s CONT -f {}",
                "scontrol requeuehold {}"]
    for command in commands:
        assert "denied" in node.refusal(*command.format(3).split()), command
        node.run(*command.format(1).split())
    node.run("scancel", 2)
    wait_for(lambda: head.out("squeue", "-h", "-S", "i", "-o", "%i %T %k").split("\n"),
             ["1 PENDING hi", "3 RUNNING (null)"])
    assert "denied" in node.refusal("scontrol", "release", 1)
    assert "denied" in private_lab["login"].refusal("scontrol", "requeue", 3)


@needs_hosts
def test_a_node_cannot_spend_the_allowance_of_a_user_for_whom_it_does_not_speak(lab):
    head = lab.up(nodes=1)["head"]
    with dial(lab["n1"], NOBODY) as flood:
        flood.put(frame(list_reservations={}) * 200_000)
        wait_for(lambda: "over 5,000 requests a second" in head.log())
    assert f"refused a caller at {lab['n1'].address}" in head.log() and f"refused user {NOBODY}" not in head.log()
