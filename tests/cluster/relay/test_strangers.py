"""Connections that say nothing, at the relay's port and the controller's. docs/trust.md has the limits."""

import resource
import select
from contextlib import ExitStack

import pytest
from harness import DAEMON, NOBODY, wait_for
from hosts import needs_hosts
from wire import Line, frame, kind_of

pytestmark = needs_hosts


@pytest.fixture
def held():
    """Keeps connections open until the test ends."""
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with ExitStack() as stack:
        yield lambda lines: [stack.enter_context(line) for line in lines]


def controllers_share():
    """The places that one source may have."""
    total = min(16384, resource.getrlimit(resource.RLIMIT_NOFILE)[1] // 4)
    return min(1024, total // 4)


def count_open(lines):
    """Nothing is sent to a silent stranger, so one that can be read has been closed."""
    closed = select.poll()
    for line in lines:
        closed.register(line, select.POLLIN)
    return len(lines) - len(closed.poll(0))


def add_addresses(host, count):
    addresses = [f"10.77.0.{100 + number}" for number in range(count)]
    host.space.shell(";".join(f"ip addr add {address}/24 dev eth0" for address in addresses))
    return addresses


def check_served_meanwhile(lab, lines, node="n1"):
    """While the strangers still wait, and not once their time has run out."""
    assert lab["login"].out("srun", "-w", node, "hostname", user=NOBODY) == node
    assert count_open(lines) > 0


def test_one_host_has_only_its_share_of_a_relay(lab, held):
    node, stranger = lab.up(nodes=1)["n1"], lab["spare"]
    lines = held(stranger.connect(node, 6818) for _ in range(600))
    wait_for(lambda: count_open(lines) <= 128)
    check_served_meanwhile(lab, lines)
    assert f"refused {stranger.address}: " in node.log("relay")


def test_a_relay_whose_places_are_all_taken_makes_room_for_another_host(lab, held):
    node, stranger = lab.up(nodes=1)["n1"], lab["spare"]
    lines = held(stranger.connect(node, 6818, address) for address in add_addresses(stranger, 5) for _ in range(120))
    wait_for(lambda: count_open(lines) <= 512)
    check_served_meanwhile(lab, lines)


def test_silent_connections_from_a_login_machine_only_delay_it(lab, held):
    node, login = lab.up(nodes=1)["n1"], lab["login"]
    lines = held(login.connect(node, 6818) for _ in range(128))
    check_served_meanwhile(lab, lines)
    wait_for(lambda: count_open(lines[:1]), 0)


def test_a_burst_of_more_than_a_share_from_one_login_machine_gets_through(lab):
    login = lab.up(nodes=1)["login"]
    job = login.submit("-o", "/dev/null", wrap="exec sleep infinity", user=NOBODY)
    attempt = lab["n1"].attempt_of(job)
    with ExitStack() as stack:
        lines = [stack.enter_context(Line(login.state / "relay.sock", NOBODY)) for _ in range(200)]
        for line in lines:
            line.put(frame(dial={"job_id": job, "attempt": attempt, "nodes": ["n1"]}))
        assert {kind_of(line.next()) for line in lines} == {"done"}


def test_one_host_has_only_its_share_of_the_controller(lab, held):
    head, stranger = lab.up(nodes=1)["head"], lab["spare"]
    share = controllers_share()
    lines = held(stranger.connect(head, 6817) for _ in range(share + 200))
    wait_for(lambda: count_open(lines) <= share)
    lab["n2"].join(head.token())
    check_served_meanwhile(lab, lines, "n2")
    assert f"refused {stranger.address}: " in head.log()


def test_one_user_has_only_a_share_of_the_controllers_socket_for_relays(lab, held):
    head = lab.up(nodes=1)["head"]
    share = controllers_share()
    lines = held(Line(head.state / "trunk.sock", DAEMON) for _ in range(share + 50))
    wait_for(lambda: count_open(lines) <= share)
    head.kill_daemon("relay")
    head.run("berth", "up")
    wait_for(lambda: head.log("relay").count("reached the controller"), 2)
    assert count_open(lines) > 0
