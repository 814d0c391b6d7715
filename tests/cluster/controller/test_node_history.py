"""Nodes' outages and capacity, as reports on the past give them."""

import time

from harness import CONF, wait_for
from hosts import needs_hosts


def events(cluster):
    return cluster.out("sacctmgr", "-nP", "show", "event", "format=NodeName,State,Reason,End").splitlines()


def open_events(cluster):
    return [event.removesuffix("|Unknown") for event in events(cluster) if event.endswith("|Unknown")]


def let_a_second_end():
    """Returns the start of the next."""
    now = int(time.time())
    wait_for(lambda: time.time() >= now + 1)
    return now + 1


def utilisation(cluster, start, end):
    span = [f"{key}={time.strftime('%FT%T', time.gmtime(at))}" for key, at in (("start", start), ("end", end))]
    row = cluster.out("sreport", "-nP", "-t", "seconds", "-T", "gres/gpu", "cluster", "utilization", *span,
                      "format=TresCount,Down,Idle,Reported", env={"TZ": "UTC"})
    return list(map(int, row.split("|")))


def test_a_period_that_is_over_does_not_change_with_the_config(cluster):
    cluster.submit("-W", "-o", "/dev/null")
    cluster.run("scontrol", "update", "NodeName=n2", "State=DRAIN", "Reason=fan")
    start, end = let_a_second_end(), let_a_second_end()
    figures = [4, 2 * (end - start), 2 * (end - start), 4 * (end - start)]
    assert utilisation(cluster, start, end) == figures
    for nodes in ("n1", "n[1-9]"):
        cluster.configure(CONF.replace("n[1-2]", nodes))
        cluster.run("scontrol", "reconfigure")
        assert utilisation(cluster, start, end) == figures


def test_an_outage_ends_when_its_node_leaves_the_config(cluster):
    cluster.run("scontrol", "update", "NodeName=n2", "State=DRAIN", "Reason=fan")
    assert open_events(cluster) == ["n2|DRAIN|fan"]
    cluster.run("berth", "down")
    assert len(events(cluster.up(CONF.replace("n[1-2]", "n1")))) >= 1 and open_events(cluster) == []


def test_a_node_that_has_stopped_is_down_from_then(cluster):
    cluster.submit("-W", "-o", "/dev/null")
    cluster.kill("n2")
    wait_for(lambda: open_events(cluster), ["n2|DOWN|Not responding"])
    start, end = let_a_second_end(), let_a_second_end()
    cluster.up()
    assert open_events(cluster) == []
    assert utilisation(cluster, start, end)[1] == 2 * (end - start)


def test_a_restart_of_the_controller_is_no_outage(cluster):
    cluster.kill("controller")
    assert events(cluster.up()) == []


@needs_hosts
def test_a_node_that_is_forgotten_and_joins_again_is_no_longer_out(lab):
    head = lab.up(nodes=1)["head"]
    head.run("berth", "revoke", "--forget", "n1")
    lab["n1"].run("berth", "down")
    lab["n1"].join(head.token())
    wait_for(lambda: head.node_state("n1"), "idle")
    assert "Key revoked" in "".join(events(head)) and open_events(head) == []
