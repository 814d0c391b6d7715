"""Every message from every kind of caller, against the tables of docs/messages.md."""

import base64
import re
from contextlib import ExitStack

import pytest
from harness import CONF, DAEMON, NOBODY, PROJECT, UNTIL_GO, needs_root, wait_for
from hosts import needs_hosts
from wire import Line, dial, frame, kind_of, kinds

pytestmark = needs_root

OWNER = DAEMON
USERS = {"owner": OWNER, "other": NOBODY, "operator": 2, "admin": 3, "root": 0, "public": 0}
NOT_KNOWN = "The controller does not know this request"


def table(title):
    """Each message of the section's table, with the rest of its row by heading."""
    section = (PROJECT / "docs/messages.md").read_text().split(f"## {title}\n")[1].split("\n## ")[0]
    head, _, *rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in re.findall(r"^\|.*", section, re.M)]
    return [(name, dict(zip(head[1:], row[1:]))) for row in rows for name in re.findall(r"`(\w+)`", row[0])]


CONTROLLER, SUPERVISOR, REST = table("To the controller"), table("To a job's supervisor"), table("The rest")


def pairs(**settings):
    return [{"key": key, "value": value} for key, value in settings.items()]


def requests(job, ended, node):
    """Each would succeed for a caller who had the right. The rest succeed empty."""
    return kinds() | {
        "submit": {"spec": {"hold": True}, "payload": {"script": base64.b64encode(b"#!/bin/sh").decode()}},
        "await_start": job, "await_end": ended, "step_create": {"job_id": job, "spec": {}, "overlap": True},
        "het_step_create": {"parts": [{"job_id": job, "spec": {}}]},
        "list_history": {"filter": {}}, "list_usage": {"filter": {}, "cuts": [0, 1]}, "explain": {"job": {"id": job}},
        "read_kept": {"job_id": ended},
        "get_script": {"id": ended}, "amend_job": {"job_id": ended, "settings": pairs(Comment="x")},
        "change_jobs": {"action": "UPDATE", "filter": {"jobs": [{"id": job}]}, "values": {"comment": "x"},
                        "fields": ["comment"]},
        "change_accounts": {"changes": [{"where": pairs(Name="new")}], "dry_run": True},
        "change_reservation": {"verb": "UPDATE", "settings": pairs(ReservationName="later", Duration="5")},
        "change_nodes": {"name": node, "settings": pairs(Comment="x")},
        "change_partition": {"name": "main", "settings": pairs(MaxTime="100")},
        "change_gpus": {"gpus": [f"{node}:0"]}, "await_nodes": node, "enrol": {"node": node}, "leave": node,
        "get_crontab": OWNER, "put_crontab": {"uid": OWNER},
        "change_power": {"nodes": node, "wish": "POWER_UP"}, "change_exclusions": {"key": "SuspendExcParts"},
        "set_trigger": {"events": 1, "program": "/bin/true"}, "clear_triggers": {"id": 99},
        "locate": node, "revoke": {"names": "nowhere"},
    }


def prepare(cluster, node):
    """An allocation and an ended job of the owner's, an operator, an administrator and a reservation."""
    with (cluster.conf / "slurm.conf").open("a") as conf:
        conf.write("AccountingStoreFlags=job_script\n")
    cluster.run("scontrol", "reconfigure")
    cluster.run("sacctmgr", "-i", "add", "account", "lab")
    for name, level in (("bin", "Operator"), ("sys", "Administrator")):
        cluster.run("sacctmgr", "-i", "add", "user", name, "account=lab", f"AdminLevel={level}")
    cluster.run("scontrol", "create", "reservation", "ReservationName=later", "StartTime=now+9days", "Duration=5",
                "Users=root", f"Nodes={node}")
    ended = cluster.submit("--wait", "-o", "/dev/null", "-t", "10", "-w", node, user=OWNER)
    cluster.run("salloc", "--no-shell", "-t", "10", "-w", node, user=OWNER)
    return ended + 1, ended


def is_allowed(line, kind, body):
    line.put(frame(**{kind: body}))
    if kind == "detach":  # which has no answer
        line.put(frame(describe={}))
    answer = line.next()
    failures = [answer.failure] if kind_of(answer) == "failure" else answer.done.failures
    denied = [re.search(f"permission denied|{NOT_KNOWN}|is not the node", f.text, re.I) is not None for f in failures]
    if kind in ("change_power", "clear_triggers"):  # there is no ResumeProgram, and no such trigger
        return not any(denied)
    # These need another machine or node, or would put an agent out, so what they ask is wrong for another reason.
    assert all(denied) or kind in ("locate", "vouch", "revoke", "enrol", "het_step_create"), (kind, answer)
    return not any(denied) or (kind == "vouch" and "key is not known" in answer.failure.hint)


def differences(connect, caller, bodies):
    expected = {name: row[caller] == "yes" for name, row in CONTROLLER} | {name: False for name, _ in SUPERVISOR + REST}
    found = {}
    for kind in sorted(expected, key=lambda name: name in ("leave", "await_start")):  # which end the job
        with connect() as line:
            if caller == "public":
                assert kind_of(line.ask(go_public={})) == "done"
            found[kind] = is_allowed(line, kind, bodies[kind])
    return {kind: allowed for kind, allowed in found.items() if allowed != expected[kind]}


def test_every_message_is_in_one_table():
    assert sorted(name for name, _ in CONTROLLER + SUPERVISOR + REST) == sorted(kinds())


@pytest.mark.parametrize("caller", USERS)
def test_the_controller_follows_its_table(cluster, caller):
    bodies = requests(*prepare(cluster, "n1"), "n1")
    assert differences(lambda: dial(cluster, USERS[caller]), caller, bodies) == {}


@needs_hosts
def test_the_controller_follows_its_table_for_a_node(lab):
    lab.up(nodes=2)
    job, ended = prepare(lab["head"], "n1")
    assert differences(lambda: dial(lab["n2"]), "node", requests(job, ended, "n1")) == {}
    assert lab["head"].field(job, "%T") == "RUNNING"


@pytest.fixture
def running(site):
    """A job of the owner's with a step, and the socket of its supervisor."""
    site.up(CONF)
    job = site.submit("-w", "n1", "-G1", "--gpu-freq=low", wrap=f"srun sh -c 'echo >began; {UNTIL_GO}'", user=OWNER)
    site.wait_file("began")
    return site, job, site.state / f"nodes/n1/{job}.0.sock"


def orders(job):
    """Each has an answer or does harm, if it is heeded."""
    return kinds() | {
        "order": {"attempt": {"job_id": job}, "control": {"stop": "CANCELLED"}}, "adopt": {"uid": OWNER},
        "attach": 7, "file_header": {"path": "/nowhere/file"}, "signal_step": 9, "release": 1,
    }


def heard(path, user, kind, body):
    """The first answer to the message and a `measure` behind it."""
    with Line(path, user) as line:
        line.put(frame(**{kind: body}) + frame(measure={}))
        return kind_of(line.next())


def finishes(cluster, job):
    cluster.go()
    cluster.wait_idle()
    return cluster.history("State", "-j", job) == ["COMPLETED"] * 3


def test_a_supervisor_and_the_probe_hang_up_on_other_users(running):
    cluster, job, path = running
    for user in (USERS[caller] for caller in ("other", "operator", "admin")):
        assert {heard(path, user, *message) for message in orders(job).items()} == {None}
    with Line(path.with_name("probe.socket"), OWNER) as line:
        assert line.ask(setup={"emulated": True}) is None
    assert finishes(cluster, job)


@pytest.mark.parametrize("caller", ["owner", "root"])
def test_a_supervisor_follows_its_table(running, caller):
    cluster, job, path = running
    allowed = {name for name, row in SUPERVISOR if row[caller] == "yes"}
    for kind, body in orders(job).items():
        assert kind in allowed or heard(path, USERS[caller], kind, body) == "measured", kind
    for kind, answer in {"measure": "measured", "adopt": "adopted", "attach": "step_done"}.items():
        assert kind not in allowed or heard(path, USERS[caller], kind, orders(job)[kind]) == answer
    assert finishes(cluster, job)


def test_an_agent_reports_only_on_its_own_node(site):
    cluster = site.up(CONF)
    job = cluster.submit("-w", "n1", wrap=UNTIL_GO, user=OWNER)
    cluster.kill("n2")
    with dial(cluster) as line:
        origin = f"{cluster.out('hostname', '-s')}:{cluster.state}"
        assert kind_of(line.ask(enrol={"node": "n2", "origin": origin})) == "welcome"
        line.put(frame(report={"kind": "JOB_ENDED", "attempt": {"job_id": job}, "state": "FAILED"}))
        wait_for(lambda: kind_of(line.next()), "order")
    assert cluster.field(job, "%T") == "RUNNING"


def test_a_submission_cannot_name_its_user_or_group(cluster):
    script = base64.b64encode(b"#!/bin/sh\necho $(id -u) $(id -G) $SLURM_JOB_USER >who").decode()
    spec = {"uid": 0, "gid": 0, "user": "root", "group": "root", "work_dir": str(cluster.work), "output": "/dev/null"}
    with dial(cluster, OWNER) as line:
        assert kind_of(line.ask(submit={"spec": spec, "payload": {"script": script}})) == "submitted"
    assert cluster.wait_file("who") == "1 1 daemon"


def test_a_token_does_not_lead_to_another_users_job(cluster):
    submit = {"spec": {"token": 7, "hold": True}, "payload": {"script": "IyE="}, "repeated": True}
    with ExitStack() as stack:
        lines = [stack.enter_context(dial(cluster, user)) for user in (OWNER, NOBODY, OWNER)]
        assert [line.ask(submit=submit).submitted.job_id for line in lines] == [1, 2, 1]


@pytest.mark.both_stores
def test_names_that_look_like_sql_stay_names(cluster):
    name = "x'); DROP TABLE jobs; --"
    job = cluster.submit("--wait", "-o", "/dev/null", "-J", name, "--comment", name, "--wckey", name)
    for option in ("--name", "--wckeys"):
        assert cluster.history("JobID", "-X", option, name) == [str(job)]
    for option in ("--name", "--accounts", "--partition", "--qos", "--nodelist"):
        assert cluster.out("sacct", "-n", option, "'or''='", status=None) == ""
    assert cluster.history("JobName", "-X") == [name]


def test_an_operator_cannot_make_an_administrator(cluster):
    prepare(cluster, "n1")
    for words in (["modify", "user", "bin", "set"], ["add", "user", "daemon", "account=lab"]):
        assert "denied" in cluster.refusal("sacctmgr", "-i", *words, "AdminLevel=Administrator", user=2)
    assert cluster.out("sacctmgr", "-nP", "show", "user", "bin,daemon", "format=adminlevel") == "Operator\nNone"


def test_a_command_line_is_as_private_as_the_script_in_it(cluster):
    cluster.submit("-W", "--export=ALL,KEY=secret", wrap="srun true secret", user=OWNER)
    for words in (["squeue", "-tall", "--json"], ["sacct", "-aP", "-o", "SubmitLine"], ["sacct", "-a", "--json"]):
        seen = ["secret" in cluster.out(*words, user=USERS[caller]) for caller in ("owner", "root", "other")]
        assert seen == [True, True, False], words
    with dial(cluster, NOBODY) as line:
        assert "secret" not in str(line.ask(list_history={"steps": True, "reader": OWNER, "reads_all": True}))
