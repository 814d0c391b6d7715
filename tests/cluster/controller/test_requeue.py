"""Jobs that go back to the queue, and requests that could otherwise grow without end."""

import json

import pytest
from harness import CONF, NO_LEAK_CHECK, UNTIL_GO, wait_for
from hosts import needs_hosts


def restarts(cluster, job):
    return int(cluster.out("squeue", "-h", "-t", "all", "-j", job, "-O", "RestartCnt"))


def seconds(cluster, job, code):
    return int(cluster.out("squeue", "-h", "-t", "all", "-j", job, "-o", code, env={"SLURM_TIME_FORMAT": "%s"}))


@pytest.mark.parametrize("more, script",
                         [("", f"scontrol requeue $SLURM_JOB_ID; {UNTIL_GO}"), ("RequeueExit=7\n", "exit 7")])
def test_a_job_that_requeues_itself_waits_longer_after_each_short_run(site, more, script):
    job = site.up(CONF + more).submit("-o", "/dev/null", wrap=script)
    # Each release ends one wait, so that a long one is soon reached.
    wait_for(lambda: restarts(site, job) >= 9 or site.run("scontrol", "release", job) and False)
    wait_for(lambda: site.field(job, "%T %r"), "PENDING BeginTime")
    count = restarts(site, job)
    assert seconds(site, job, "%S") - seconds(site, job, "%V") == min(2 ** (count - 1), 600)
    told = json.loads(site.out("berth", "why", "--json", job))
    assert [blocker["resource"] for blocker in told["blockers"]] == ["requeue_delay"]
    assert f"its last {count} runs each went back to the queue" in json.dumps(told["blockers"])
    site.kill("controller")
    assert site.up(CONF + more).field(job, "%T %r") == "PENDING BeginTime"
    site.end(job)
    assert "back to the queue within a minute" in site.out("berth", "why", job)


def test_a_job_that_keeps_requeueing_itself_cannot_undo_its_cancellation(site):
    cluster = site.up(CONF.replace("KillWait=2", "KillWait=600"))
    script = f"trap '' TERM; [ $SLURM_RESTART_COUNT ] && echo > up && {UNTIL_GO}\n" \
             "scontrol requeue $SLURM_JOB_ID 2>said"
    job = cluster.submit(wrap=script, env=NO_LEAK_CHECK)
    cluster.wait_file("up")
    cluster.run("scancel", job)
    cluster.go()
    wait_for(lambda: cluster.field(job, "%T") == "CANCELLED" or restarts(cluster, job) > 1)
    assert cluster.field(job, "%T") == "CANCELLED" and "already completing" in cluster.wait_file("said")
    cluster.run("scontrol", "requeuehold", job)
    assert cluster.field(job, "%T") == "PENDING"


def test_scontrol_returns_to_the_job_that_it_requeues(site):
    cluster = site.up(CONF.replace("KillWait=2", "KillWait=600"))
    script = "trap : TERM; [ $SLURM_RESTART_COUNT ] || { scontrol requeue $SLURM_JOB_ID; echo $? >>statuses; }"
    for _ in range(20):
        cluster.submit("-o", "/dev/null", wrap=script, env=NO_LEAK_CHECK)
    cluster.wait_idle()
    assert cluster.wait_file("statuses").split() == ["0"] * 20


def test_a_new_priority_shows_on_a_running_job(cluster):
    job = cluster.stay()
    cluster.run("scontrol", "update", f"JobId={job}", "Priority=55")
    assert cluster.field(job, "%T %Q") == "RUNNING 55"
    cluster.run("scontrol", "update", f"JobId={job}", "Priority=0")
    assert cluster.field(job, "%T %Q %r") == "RUNNING 0 JobHeldAdmin"


def test_repeats_in_a_dependency_are_dropped_and_the_total_has_a_limit(cluster):
    first = cluster.submit("-H", "-a", "1-1000")
    second = cluster.submit("-H", "-a", "1-1000")
    job = cluster.submit("-a", "1-1000", "-d", "afterok" + f":{first}_1" * 2000)
    assert cluster.field(f"{job}_1", "%E") == f"afterok:{first}_1(unfulfilled)"
    wide = "afterok:" + ":".join(f"{array}_{task}" for array in (first, second) for task in range(1, 1001))
    assert "Job dependency problem" in cluster.refusal("sbatch", "-a", "1-1000", "-d", wide, "--wrap=true")
    assert "Job dependency problem" in cluster.refusal("scontrol", "update", f"JobId={job}", f"Dependency={wide}")
    assert cluster.field(f"{job}_1", "%E") == f"afterok:{first}_1(unfulfilled)"
    cluster.submit("-d", wide)


def test_a_cycle_through_any_task_of_an_array_is_refused(cluster):
    other, array = cluster.submit("-H"), cluster.submit("-H", "-a", "1-4")
    cluster.run("scontrol", "update", f"JobId={array}_3", f"Dependency=afterok:{other}")
    for target in (array, f"{array}_3"):
        assert "Circular" in cluster.refusal("scontrol", "update", f"JobId={other}", f"Dependency=afterok:{target}")
    cluster.run("scontrol", "update", f"JobId={other}", f"Dependency=afterok:{array}_2")


def test_texts_have_the_same_limits_at_an_update(cluster):
    job = cluster.submit("-H")
    assert "too long" in cluster.refusal("scontrol", "update", f"JobId={job}", "JobName=" + "x" * 1025)
    assert "too long" in cluster.refusal("scontrol", "update", "NodeName=n1", "State=DRAIN", "Reason=" + "x" * 5000)
    assert cluster.refusal("sacctmgr", "-i", "add", "account", "lab", "Description=" + "x" * 5000)
    assert cluster.field(job, "%j") == "wrap" and cluster.out("sinfo", "-hR") == ""


@needs_hosts
def test_a_job_that_has_lost_a_node_still_takes_signals(lab):
    head = lab.up(nodes=2)["head"]
    job = head.submit("-N2", "--no-kill", wrap=f"trap 'echo >heard' USR1; echo >began; {UNTIL_GO}")
    head.wait_file("began")
    head.run("berth", "revoke", "n2")
    head.run("scancel", "-b", "-s", "USR1", job)
    head.wait_file("heard")


def test_a_job_that_was_cancelled_while_it_waited_keeps_its_dependency(site):
    cluster = site.up()
    first = cluster.submit("-H")
    second = cluster.submit("-d", f"afterok:{first}")
    cluster.run("scancel", second)
    cluster.run("scontrol", "requeue", second)
    assert cluster.field(second, "%T %r %E") == f"PENDING Dependency afterok:{first}(unfulfilled)"
    cluster.run("scontrol", "release", first)
    cluster.wait_state(second, "COMPLETED")
