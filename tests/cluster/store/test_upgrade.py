"""A running cluster of release 0.1.0 is taken over whole, and its jobs end well under their old supervisors."""

import difflib
import os
import re
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, CONF, NOBODY, PROJECT, STOPPABLE_UNTIL_GO, is_alive, process_field, wait_for
from hosts import CONF as LAB_CONF
from hosts import needs_hosts
from postgres import needs_postgres

RELEASE = PROJECT / "build-released/0.1.0"
pytestmark = pytest.mark.skipif(not RELEASE.exists(), reason="needs the release 0.1.0 that scripts/test builds")

# Both releases answer each of these in the same words.
QUESTIONS = [
    "squeue -r -S i -o '%i|%j|%u|%a|%q|%P|%T|%r|%E|%l|%D|%C|%N|%v|%V'",
    "squeue -s -S i -o '%i|%j|%N'",
    "sacct -aDP -S 2020-01-01 -o JobID,JobName,User,Account,QOS,State,ExitCode,Submit,Start,End,NodeList,AllocTRES",
    "scontrol -d show job | grep -Eo '(JobId|Mail[A-Za-z]*|CPU_IDs|GRES|GresEnforceBind|Restarts|Comment)=[^ ]*'",
    "sinfo -N -o '%N|%P|%a|%T|%E|%l|%C'",
    "scontrol show partition | grep -Eo '(PartitionName|State|MaxTime|AllowAccounts|OverSubscribe)=[^ ]*'",
    "scontrol show reservation | grep -Eo '(ReservationName|StartTime|EndTime|Nodes|Accounts|Flags)=[^ ]*'",
    "berth gpus --json | grep -E '\"(state|reason)\"'",
    "sacctmgr -P show assoc format=Account,User,Share,GrpTRES,QOS",
    "sacctmgr -P show user withcoord format=User,DefaultAccount,AdminLevel,Coordinators",
    "sacctmgr -P show qos format=Name,Priority,MaxWall,Flags",
]


def install(source, folder):
    """As a package does: each program is replaced, and what is running keeps the one that it has."""
    for path in source.iterdir():
        if not path.is_dir():
            (folder / path.name).unlink(missing_ok=True)
            shutil.copy(path, folder, follow_symlinks=False)


@pytest.fixture
def programs():
    with tempfile.TemporaryDirectory(prefix="berth-test-") as name:
        os.chmod(name, 0o755)
        install(RELEASE, Path(name))
        yield Path(name)


@pytest.fixture
def site(site, programs, store_kind):
    """It names `store_kind`, or pytest would not see that the fixture which it wraps has that parameter."""
    yield site
    install(BUILD / "bin", programs)  # if the test has failed early: 0.1.0 lacks the option that brings it down


def supervisor_of(pid):
    while "berth-supervisor" not in os.readlink(f"/proc/{pid}/exe"):
        pid = process_field(pid, 1)
    return int(pid)


def is_replaced(pid):
    return os.readlink(f"/proc/{pid}/exe").endswith(" (deleted)")


def stay(name):
    """A script that says which process it is, and stays until the test lets it go."""
    return f"echo $$ >{name}; {STOPPABLE_UNTIL_GO}"


def answers(cluster):
    return [line for question in QUESTIONS for line in [question, *cluster.out("sh", "-c", question).splitlines()]]


def set_up_the_site(site):
    me = site.out("id", "-un")
    for change in ("add qos quick Priority=5 MaxWall=60 Flags=DenyOnLimit,NoDecay",
                   "add account lab GrpTRES=gres/gpu=3 Fairshare=7", f"add user {me} account=lab QOS=normal,quick",
                   "add user games account=lab AdminLevel=Operator", "add coordinator account=lab names=games"):
        site.run("sacctmgr", "-i", *change.split())
    for change in ("create reservation ReservationName=later StartTime=2090-01-01T00:00 Duration=60 Accounts=lab"
                   " Nodes=n1 Flags=MAINT,IGNORE_JOBS,WEEKLY", "update PartitionName=main MaxTime=90",
                   "update PartitionName=spare State=DOWN", "update NodeName=n3 State=DRAIN Reason=fan"):
        site.run("scontrol", *change.split())
    site.run("berth", "drain", "n2:1", "--reason", "worn")


def fill_the_queue(site):
    """Returns each job's id by its name."""
    jobs = {}

    def submit(name, *options, wrap="true"):
        jobs[name] = site.submit("-J", name, "-o", "/dev/null", *options, wrap=wrap)

    submit("past", "-W", wrap="srun true")
    submit("batch", "-G1", "--gres-flags=enforce-binding", "-A", "lab", "-q", "quick", "-t30", "--comment=kept",
           "--mail-type=END,FAIL,TIME_LIMIT_80", "--mail-user=ann", wrap=f"{stay('batch')}; exit 3")
    submit("steps", "-N2",
           wrap=f"srun sh -c '{stay('step-$SLURM_PROCID')}' && srun sh -c 'echo $SLURMD_NODENAME' >late")
    submit("suspended", wrap=stay("suspended"))
    submit("doomed", wrap="echo $$ >doomed; exec sleep infinity")
    submit("array", "-a", "1-4%2", wrap=stay("task-$SLURM_ARRAY_TASK_ID"))
    submit("afterok", "-d", f"afterok:{jobs['array']}")
    submit("afternotok", "-d", f"afternotok:{jobs['batch']}")
    submit("held", "-H", "--mail-type=ALL", "--export=ALL,GREETING=kept", wrap='test "$GREETING" = kept')
    submit("spare", "-p", "spare", "-t", "5")
    submit("reserved", "-A", "lab", "--reservation=later", "-t", "5")
    return jobs


@pytest.mark.both_stores
def test_a_cluster_is_taken_over_whole(site, programs):
    conf = CONF.replace("n[1-2]", "n[1-3]") + "PartitionName=spare Nodes=n1\nAccountingStorageEnforce=limits\n"
    set_up_the_site(site.up(conf))
    jobs = fill_the_queue(site)
    interactive = site.start("srun", "-J", "srun", "sh", "-c", f"{stay('interactive')}; echo heard")
    pids = {name: site.wait_file(name) for name in ("batch", "step-0", "step-1", "suspended", "doomed", "task-1",
                                                    "task-2", "interactive")}
    site.run("scontrol", "suspend", jobs["suspended"])
    wait_for(lambda: process_field(pids["suspended"], 0), "T")
    supervisors = {supervisor_of(pid) for pid in pids.values()}
    before = answers(site)
    mail = before.index("MailType=ALL")  # which is now spelt out, after whom it goes to
    before[mail:mail + 1] = [f"MailUser={site.out('id', '-un')}",
                             "MailType=INVALID_DEPEND,BEGIN,END,FAIL,REQUEUE,STAGE_OUT"]

    install(BUILD / "bin", programs)
    site.run("berth", "down", "--keep-jobs")
    site.up(conf)
    assert site.warnings == "n2: out of service: GPU 1: worn\n" and not any(map(is_replaced, site.daemons()))
    wait_for(lambda: list(difflib.unified_diff(before, answers(site), n=0)), [])
    assert all(map(is_replaced, supervisors)) and {supervisor_of(pid) for pid in pids.values()} == supervisors
    assert process_field(pids["suspended"], 0) == "T"

    # What was stored as text still has its effect.
    assert "QOSMaxWallDurationPerJobLimit" in site.refusal("sbatch", "-A", "lab", "-q", "quick", "-t61", "--wrap=true")
    # The old supervisors obey the new programs.
    assert site.out("srun", "--jobid", jobs["steps"], "--overlap", "-N2", "echo", "in").split() == ["in", "in"]
    assert site.out("sstat", "-nP", "-j", f"{jobs['steps']}.0", "-o", "JobID") == f"{jobs['steps']}.0"
    site.end(jobs["doomed"])
    site.run("scontrol", "resume", jobs["suspended"])
    site.run("scontrol", "release", jobs["held"])
    site.run("scontrol", "update", "PartitionName=spare", "State=UP")
    site.go()
    assert interactive.communicate()[0] == "heard\n" and interactive.returncode == 0
    wait_for(lambda: site.out("squeue", "-h", "-o", "%j %T"), "reserved PENDING")

    ends = [re.sub(r" by \d+", "", line) for line in site.history("JobName,State,ExitCode,Restarts", "-XD")]
    well = ["past", "steps", "suspended", *["array"] * 4, "afterok", "afternotok", "held", "spare", "srun"]
    assert sorted(ends) == sorted([f"{name}|COMPLETED|0:0|0" for name in well] + [
        "batch|FAILED|3:0|0", "doomed|CANCELLED|0:0|0", "reserved|PENDING|0:0|0"])
    assert site.history("State", "-j", jobs["steps"]) == ["COMPLETED"] * 5  # the job, its script and three steps
    assert sorted((site.work / "late").read_text().split()) == ["n1", "n2"]
    wait_for(lambda: any(map(is_alive, supervisors)), False)
    assert site.out("sinfo", "-hN", "-p", "main", "-o", "%T").split() == ["idle", "idle", "drained"]
    assert site.submit() == jobs["reserved"] + 2


@pytest.mark.own_store
def test_an_old_controller_refuses_a_request_that_it_would_half_obey(site, programs):
    held = site.up().submit("-H")
    install(BUILD / "bin", programs)
    for command in (["sbatch", "--mail-type=END", "--wrap=true"],
                    ["srun", "-G1", "--gres-flags=enforce-binding", "true"],
                    ["scontrol", "update", f"JobId={held}", "MailType=END"]):
        assert "run both from one release" in site.refusal(*command)
    assert site.submit("-H") == held + 1


@pytest.mark.own_store
def test_an_old_command_refuses_an_answer_that_it_would_misread(site, programs):
    install(BUILD / "bin", programs)
    site.up().run("sacctmgr", "-i", "add", "qos", "plain")
    site.submit("-H", "-J", "mails", "--mail-type=END")
    assert "plain" in site.out(RELEASE / "sacctmgr", "show", "qos")
    site.run("sacctmgr", "-i", "add", "qos", "strict", "Flags=DenyOnLimit")
    site.run("scontrol", "create", "reservation", "StartTime=now+1hour", "Duration=60", "Users=root", "Nodes=ALL",
             "Flags=MAINT")
    for command, *words in (["sacctmgr", "dump", "test"], ["scontrol", "show", "reservation"]):
        assert "run both from one release" in site.refusal(RELEASE / command, *words)
    assert site.out(RELEASE / "squeue", "-h", "-o", "%j") == "mails"


@needs_hosts
@pytest.mark.own_store
def test_a_node_gets_no_job_while_its_release_lacks_what_a_launch_needs(lab, programs):
    head = lab.up(nodes=1)["head"]
    install(BUILD / "bin", programs)
    head.run("berth", "down", "--keep-jobs")
    head.start_cluster(f"{LAB_CONF}PrologFlags=Serial\n")
    job = head.submit("-w", "n1", "-o", "/dev/null")
    wait_for(lambda: "serial-hooks" in head.out("sinfo", "-hR", "-n", "n1", "-o", "%E"))
    assert head.field(job, "%T") == "PENDING" and "serial-hooks" in head.out("berth", "why", job)
    lab["n1"].run("berth", "down", "--keep-jobs")
    lab["n1"].run("berth", "up")
    head.wait_state(job, "COMPLETED")


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=needs_postgres)])
def store_line(request):
    return "" if request.param == "sqlite" else request.getfixturevalue("database").new_store()


@needs_hosts
@pytest.mark.own_store
def test_joined_machines_are_taken_over_one_by_one(lab, programs, store_line):
    head = lab["head"]
    mailer = head.write_hook("mail", 'echo "$SLURM_JOB_ID $SLURM_JOB_MAIL_TYPE" >>mailed')
    lab.up(f"{LAB_CONF}MailProg={mailer}\n{store_line}", nodes=2)
    login = lab["login"]
    mail = ["--mail-type=END", "--mail-user=ann", "-o", "/dev/null"]
    running = login.submit("-N2", *mail, wrap=f"srun sh -c '{stay('step-$SLURM_PROCID')}' && srun hostname >late",
                           user=NOBODY)
    waiting = login.submit("-N2", "-d", f"afterok:{running}", *mail, wrap="srun true", user=NOBODY)
    pids = [head.wait_file(f"step-{rank}") for rank in range(2)]
    supervisors = set(map(supervisor_of, pids))

    install(BUILD / "bin", programs)
    for host in (head, lab["n1"], lab["n2"], login):
        host.run("berth", "down", "--keep-jobs")
        host.run("berth", "up")
        wait_for(lambda: head.out("squeue", "-h", "-S", "i", "-o", "%T").split(), ["RUNNING", "PENDING"])
    wait_for(lambda: "*" in login.out("sinfo", "-h", "-o", "%t"), False)
    assert all(map(is_replaced, supervisors)) and set(map(supervisor_of, pids)) == supervisors

    assert sorted(login.out("srun", "--jobid", running, "--overlap", "-N2", "hostname", user=NOBODY).split()) == [
        "n1", "n2"]
    head.go()
    login.wait_idle()
    assert login.history("State,ExitCode,Restarts", "-aX") == ["COMPLETED|0:0|0"] * 2
    assert sorted((lab.work / "late").read_text().split()) == ["n1", "n2"]
    wait_for(lambda: sorted(head.wait_file("mailed").splitlines()), [f"{running} Ended", f"{waiting} Ended"])
