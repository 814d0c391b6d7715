"""A node among programs of other releases. The test plays the controller, and any supervisor that is older."""

import os
import socket
import subprocess
from contextlib import ExitStack

import pytest
from harness import PATIENCE, UNTIL_GO, wait_for
from wire import HEADER, Line, frame, kind_of

LATER = "from-a-later-release"
RUN = {"job_id": 1}
UNKNOWN_FIELD = b"\xc2\x3e\x00"  # number 1000, and empty
ACCESS_DENIED, UNKNOWN_REQUEST, NEWER_RELEASE_NEEDED, KEY_REVOKED, INVALID_NODE_NAME, KEY_UNKNOWN = 1, 3, 5, 6, 26, 40
NODE_TAKEN = 42


def raw_frame(body):
    return HEADER.pack(1, len(body)) + body


UNKNOWN_MESSAGE = raw_frame(UNKNOWN_FIELD)
UNKNOWN_ORDER = raw_frame(b"\xd2\x02\x07" + b"\x0a\x02\x08\x01" + UNKNOWN_FIELD)


class Accepted(Line):
    def __init__(self, listener):
        socket.socket.__init__(self, fileno=listener.accept()[0].detach())
        self.settimeout(PATIENCE)

    def next_report(self):
        message = self.next()
        assert kind_of(message) == "report", message
        return message.report, message.report.Kind.Name(message.report.kind)


class Node:
    """A real agent, with nothing behind the controller's socket but the test."""

    def __init__(self, site, stack):
        self.site, self.stack, self.folder = site, stack, site.state / "nodes/n1"
        self.folder.mkdir(parents=True)
        self.listener = self.listen(site.state / "controller.sock")

    def listen(self, path):
        listener = self.stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(path))
        listener.listen()
        listener.settimeout(PATIENCE)
        return listener

    def accept(self, listener=None):
        return self.stack.enter_context(Accepted(listener or self.listener))

    def start(self, welcomes=True):
        self.agent = self.site.start("berth-agent", self.site.state, "n1")
        controller = self.accept()
        self.enrolment = controller.next().enrol
        if welcomes:
            controller.put(frame(welcome={}))
        return controller


@pytest.fixture
def node(site):
    with ExitStack() as stack:
        yield Node(site, stack)


def launch(job=1, **more):
    """Of a job with no script."""
    allocation = {"job": {"id": job, "node_allocs": [{"node": "n1"}]}, "site": {},
                  "spec": {"kind": "SALLOC", "no_shell": True, "gid": os.getegid(), "user": str(os.geteuid())}}
    return frame(order={"attempt": {"job_id": job},
                        "launch": {"allocation": allocation, "control": {}, "uid": os.geteuid()}}, **more)


def order(needs=(), **kind):
    return frame(order={"attempt": RUN, **kind}, needs=list(needs))


def end_job(controller):
    controller.put(order(control={"stop": "CANCELLED"}))
    assert controller.next_report()[1] == "JOB_ENDED"
    controller.put(order(forget={}))


def is_served(controller):
    controller.put(launch(99, needs=[LATER]))
    return controller.next_report()[0].attempt.job_id == 99


def test_a_launch_that_needs_more_is_refused_by_name_and_one_that_does_not_runs(node):
    controller = node.start()
    assert "serial-hooks" in node.enrolment.features
    controller.put(launch(needs=["serial-hooks", LATER]))
    report, kind = controller.next_report()
    assert kind == "NEVER_STARTED" and LATER in report.node_fault and not list(node.folder.glob("1.*"))
    controller.put(launch(needs=["serial-hooks"]))
    report, kind = controller.next_report()
    assert kind == "READY" and report.features == node.enrolment.features
    end_job(controller)


def test_a_step_that_needs_more_is_ended_and_its_srun_is_told_why(node):
    controller = node.start()
    controller.put(launch())
    controller.next_report()
    with Line(node.folder / "1.0.sock") as srun:
        srun.put(frame(step_launch={"step": 3, "commands": [{"arguments": ["touch", str(node.folder / "ran")]}]}))
        controller.put(order([LATER], step={"id": 3, "tasks": 1, "node_allocs": [{"ranks": [0]}]}))
        failure = srun.next().failure
    assert failure.code == NEWER_RELEASE_NEEDED and LATER in failure.hint and not (node.folder / "ran").exists()
    report, kind = controller.next_report()
    assert kind == "ORDER_REFUSED" and LATER in report.failure
    for _ in ("from the agent", "from the supervisor"):
        report, kind = controller.next_report()
        assert (kind, report.step) == ("STEP_ENDED", 3)
    end_job(controller)


def test_an_older_supervisor_is_handed_only_what_it_can_obey(node):
    listener = node.listen(node.folder / "1.0.sock")
    controller = node.start()
    supervisor = node.accept(listener)
    assert kind_of(supervisor.next()) == "welcome"
    # Before its READY, when the agent cannot yet know what it has.
    controller.put(order(["serial-hooks"], signal={"number": 1}) + order(signal={"number": 2}))
    assert is_served(controller)
    supervisor.put(frame(report={"kind": "READY"}))
    assert controller.next_report()[1] == "READY"
    report, kind = controller.next_report()
    assert kind == "ORDER_REFUSED" and "serial-hooks" in report.failure
    assert supervisor.next().order.signal.number == 2


def test_unknown_messages_orders_and_reports_pass_through_an_agent(node):
    listener = node.listen(node.folder / "1.0.sock")
    controller = node.start()
    supervisor = node.accept(listener)
    supervisor.next()
    supervisor.put(UNKNOWN_MESSAGE + frame(report={"kind": "READY"}) + frame(report={"kind": 77}))
    assert [controller.next().report.kind for _ in range(2)] == [0, 77]
    controller.put(UNKNOWN_MESSAGE + UNKNOWN_ORDER + frame(setup={}, needs=[LATER]))
    assert UNKNOWN_FIELD in supervisor.next().order.SerializeToString()
    assert is_served(controller) and not (node.folder / "probe.socket").exists()


@pytest.mark.parametrize("code", [0, UNKNOWN_REQUEST, NEWER_RELEASE_NEEDED, 9999])
def test_an_agent_outlives_a_refusal_that_does_not_dismiss_it(node, code):
    node.start(welcomes=False).put(frame(failure={"code": code, "text": "no"}))
    controller = node.accept()
    assert kind_of(controller.next()) == "enrol"
    controller.put(frame(welcome={}) + frame(failure={"code": code, "text": "no"}))
    assert is_served(controller)


@pytest.mark.parametrize("code", [ACCESS_DENIED, KEY_REVOKED, KEY_UNKNOWN, INVALID_NODE_NAME, NODE_TAKEN])
def test_an_agent_exits_if_it_may_not_run_its_node(node, code):
    node.start(welcomes=False).put(frame(failure={"code": code, "text": "go away"}))
    assert "stopping, because the controller says: go away" in node.agent.communicate(timeout=PATIENCE)[1]


def test_a_supervisor_ignores_what_it_does_not_know_and_refuses_what_needs_more(cluster):
    job = cluster.submit("-w", "n1", wrap=f"echo >up; {UNTIL_GO}")
    cluster.wait_file("up")
    with Line(cluster.state / f"nodes/n1/{job}.0.sock") as line:
        line.put(UNKNOWN_MESSAGE + UNKNOWN_ORDER + order(signal={"target": 9, "number": 9, "cancel": True}))
        line.put(order([LATER], control={"stop": "CANCELLED"}))
        failure = line.next().failure
        assert failure.code == NEWER_RELEASE_NEEDED and LATER in failure.hint
        assert kind_of(line.ask(measure={})) == "measured"
    cluster.go()
    cluster.wait_state(job, "COMPLETED")


def test_a_supervisor_refuses_a_launch_that_needs_more_than_it_has(node):
    """As when its program is older than the agent that started it."""
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours, theirs:
        node.site.start("berth-supervisor", node.site.state, "n1", stdin=theirs)
        listener = node.listen(node.folder / "spare")
        with Line(node.folder / "spare") as agent:
            socket.send_fds(ours, [b"."], [listener.fileno()])
            agent.put(UNKNOWN_MESSAGE + launch(needs=[LATER]))
            assert LATER in agent.next().failure.hint and agent.next() is None
    assert not list(node.folder.glob("1.*"))


def test_the_pmix_server_ignores_what_it_does_not_know(site):
    ours, theirs = socket.socketpair()
    setup = frame(mpi_setup={"step": {"tasks": 1, "node_allocs": [{"node": "n1", "ranks": [0]}]}})
    with ours, theirs, socket.create_server(("127.0.0.1", 0)) as listener:
        server = subprocess.Popen(["sh", "-c", "exec berth-pmix 3<&0 4<&1 >/dev/null"], env=site.env, stdin=listener,
                                  stdout=theirs)
        site.started.append(server)
        theirs.close()
        ours.settimeout(PATIENCE)
        ours.sendall(UNKNOWN_MESSAGE + setup + UNKNOWN_MESSAGE + frame(exchange={"kind": 77}) +
                     frame(exchange={}, needs=[LATER]))
        assert LATER.encode() in ours.recv(4096) and server.poll() is None
    wait_for(server.poll, 0)
