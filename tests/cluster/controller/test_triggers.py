"""strigger: what fires a trigger, as whom its program runs, and how many there can be."""

from harness import CONF, DAEMON, NOBODY, needs_root, wait_for
from wire import dial, kind_of

USERS_MAY = CONF + "SlurmctldParameters=allow_user_triggers\n"


def set_trigger(cluster, name, *options, body='echo "$@"', **how):
    program = cluster.write_hook(name, f"{body} >>{name}.log")
    cluster.run("strigger", "--set", f"--program={program}", *options, **how)


def listed(cluster, **how):
    return [line.split()[3] for line in cluster.out("strigger", "--get", "--noheader", **how).splitlines()]


def test_triggers_fire_for_the_events_of_nodes_and_jobs(cluster):
    job = cluster.stay("-w", "n1", "-t", "10")
    for event in ("draining", "drained", "down", "up", "resume"):
        set_trigger(cluster, event, f"--{event}", "--flags=PERM")
    set_trigger(cluster, "time", f"--jobid={job}", "--time", "--offset=-600")
    set_trigger(cluster, "lost", f"--jobid={job}", "--down")
    set_trigger(cluster, "other", "--node=n2", "--fail")
    assert cluster.wait_file("time.log") == str(job)
    cluster.run("scontrol", "update", "NodeName=ALL", "State=DRAIN", "Reason=x")
    assert (cluster.wait_file("draining.log"), cluster.wait_file("drained.log")) == ("n1", "n2")
    cluster.run("scontrol", "update", "NodeName=n1", "State=DOWN", "Reason=x")
    cluster.run("scontrol", "update", "NodeName=n1", "State=RESUME")
    assert [cluster.wait_file(f"{name}.log") for name in ("down", "up", "resume", "lost")] == ["n1"] * 3 + [str(job)]
    assert listed(cluster) == ["draining", "drained", "down", "up", "resume", "fail"]


def test_the_end_of_an_array_is_that_of_its_last_task(cluster):
    array = cluster.submit("-H", "--array=1-2")
    set_trigger(cluster, "early", f"--jobid={array}", "--fini")
    cluster.run("scancel", f"{array}_1")
    set_trigger(cluster, "late", f"--jobid={array}", "--fini")
    set_trigger(cluster, "round", "--reconfig")
    cluster.run("scontrol", "reconfigure")
    cluster.wait_file("round.log")
    assert listed(cluster) == ["fini", "fini"]
    cluster.run("scancel", array)
    assert cluster.wait_file("early.log") == cluster.wait_file("late.log") == str(array)


def test_triggers_outlast_a_restart_which_is_an_event_too(cluster):
    job = cluster.stay()
    set_trigger(cluster, "fini", f"--jobid={job}", "--fini")
    set_trigger(cluster, "back", "--primary_slurmctld_resumed_operation")
    cluster.kill("controller")
    cluster.run("berth", "up")
    assert cluster.wait_file("back.log") == "primary_slurmctld_resumed_operation"
    cluster.end(job)
    assert cluster.wait_file("fini.log") == str(job) and listed(cluster) == []


@needs_root
def test_a_users_trigger_needs_the_sites_leave_and_runs_as_that_user(site):
    cluster = site.up(CONF)
    assert "permission denied" in cluster.refusal("strigger", "--set", "--down", "-p", "/bin/true", user=NOBODY)
    cluster.configure(USERS_MAY)
    cluster.run("scontrol", "reconfigure")
    set_trigger(cluster, "who", "--reconfig", "--flags=PERM", body="echo $(id -u) $(id -G)", user=NOBODY)
    assert "permission denied" in cluster.refusal("strigger", "--clear", "--id=1", user=DAEMON)
    cluster.run("scontrol", "reconfigure")
    assert cluster.wait_file("who.log") == f"{NOBODY} {NOBODY}"
    cluster.configure(CONF)
    cluster.run("scontrol", "reconfigure")
    wait_for(lambda: "trigger 1 is not run" in (cluster.state / "controller.log").read_text())


@needs_root
def test_a_users_triggers_are_bounded_and_can_be_private(site):
    cluster = site.up(USERS_MAY + "PrivateData=jobs\n")
    job = cluster.submit("-H", user=NOBODY)
    with dial(cluster, NOBODY) as line:
        answers = [line.ask(set_trigger={"events": 1, "job_id": job, "program": f"/bin/true {n}"}) for n in range(101)]
    assert [kind_of(answer) for answer in answers] == ["done"] * 100 + ["failure"]
    assert (len(listed(cluster)), listed(cluster, user=DAEMON)) == (100, [])
    assert "Invalid job id" in cluster.refusal("strigger", "--set", "-f", "-j", job, "-p", "/bin/true", user=DAEMON)
