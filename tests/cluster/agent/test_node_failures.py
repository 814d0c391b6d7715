"""Nodes that die, and networks that are cut."""

import os

import pytest
from harness import UNTIL_GO, is_alive, wait_for
from hosts import CONF, needs_hosts

pytestmark = needs_hosts
TOUCHY = CONF + "SlurmdTimeout=3\n"
STAY = "echo $$ >>$(hostname).pid; exec sleep infinity"


def test_a_dead_nodes_jobs_are_requeued_or_fail(lab):
    head = lab.up(TOUCHY, nodes=2)["head"]
    head.run("scontrol", "update", "NodeName=n2", "State=DRAIN", "Reason=later")
    again, once = head.submit(wrap=STAY), head.submit("--no-requeue", wrap=STAY)
    wait_for(lambda: len(head.wait_file("n1.pid").split()), 2)
    head.run("scontrol", "update", "NodeName=n2", "State=RESUME")
    lab["n1"].cut()
    lab["n1"].crash()
    head.wait_state(once, "NODE_FAIL")
    assert head.wait_file("n2.pid") and head.field(again, "%T %N") == "RUNNING n2"
    assert head.out("sinfo", "-hNn", "n1", "-o", "%T %E") == "down* Not responding"
    assert "stopped responding" in head.out("berth", "why", once)


@pytest.mark.parametrize("rule, state", [(0, "down"), (1, "idle"), (2, "idle")])
def test_a_node_returns_by_return_to_service(lab, rule, state):
    head = lab.up(TOUCHY + f"ReturnToService={rule}\n", nodes=1)["head"]
    lab["n1"].cut()
    wait_for(lambda: "is set down" in head.log())
    lab["n1"].mend()
    wait_for(lambda: head.node_state("n1"), state)
    if state == "down":
        head.run("scontrol", "update", "NodeName=n1", "State=RESUME")
    assert head.out("srun", "hostname") == "n1"


def test_a_short_cut_harms_nothing(lab):
    head = lab.up(CONF + "SlurmdTimeout=15\n", nodes=2)["head"]
    batch = head.submit("-w", "n2", "-o", "out", wrap=f"echo began; {UNTIL_GO}; echo ended >end; exit 4")
    srun = head.start("srun", "-N2", "sh", "-c", f"echo ready; {UNTIL_GO}; hostname")
    assert [srun.stdout.readline() for _ in range(2)] == ["ready\n"] * 2
    head.wait_file("out")
    lab["n2"].cut()
    head.go()
    head.wait_file("end")
    wait_for(lambda: head.node_state("n2").endswith("*"))
    lab["n2"].mend()
    assert sorted(srun.communicate()[0].split()) == ["n1", "n2"] and srun.returncode == 0
    head.wait_idle()
    assert head.history("State,ExitCode", "-X", "-D") == ["FAILED|4:0", "COMPLETED|0:0"]
    assert head.field(batch, "%T") == "FAILED" and head.node_state("n2") == "idle"


def test_after_a_long_cut_the_stale_copy_dies_before_the_node_is_used(lab):
    head = lab.up(TOUCHY + "ReturnToService=2\n", nodes=2)["head"]
    job = head.submit("--exclusive", wrap="trap '' TERM; " + STAY)
    stale = int(head.wait_file("n1.pid"))
    lab["n1"].cut()
    assert head.wait_file("n2.pid") and is_alive(stale)
    head.submit("-w", "n1", "-o", "next", wrap=f"test -e /proc/{stale} && echo shared || echo alone")
    lab["n1"].mend()
    assert head.wait_file("next") == "alone"
    assert head.field(job, "%T %N") == "RUNNING n2" and is_alive(int(head.wait_file("n2.pid")))


def test_losing_one_node_ends_a_jobs_tasks_on_the_others(lab):
    head = lab.up(TOUCHY, nodes=2)["head"]
    srun = head.start("srun", "-N2", "sh", "-c", STAY)
    survivor = int(head.wait_file("n1.pid"))
    head.wait_file("n2.pid")
    lab["n2"].cut()
    lab["n2"].crash()
    assert "n2" in srun.communicate()[1] and srun.returncode != 0
    wait_for(lambda: head.history("State", "-X"), ["NODE_FAIL"])
    assert not os.path.exists(f"/proc/{survivor}")


def test_berth_down_on_a_node_moves_its_jobs_at_once(lab):
    head = lab.up(nodes=2)["head"]
    job = head.submit(wrap=STAY)
    first = int(head.wait_file("n1.pid"))
    assert "the rest of the cluster goes on" in lab["n1"].out("berth", "down")
    assert not is_alive(first) and head.wait_file("n2.pid") and head.field(job, "%T") == "RUNNING"
    lab["n1"].run("berth", "up")
    assert head.out("srun", "-w", "n1", "hostname") == "n1"


@pytest.mark.parametrize("fault", ["crash", "set down"])
def test_with_no_kill_a_job_goes_on_without_a_node(lab, fault):
    head = lab.up(TOUCHY + "ReturnToService=2\n")["head"]
    job = head.submit("-k", "-N3", "-o", "out", wrap=f"srun -k sh -c 'echo $$ >$(hostname).pid; {UNTIL_GO}; hostname'; "
                      "srun -N2 -n2 hostname")
    lost = [int(head.wait_file(f"{name}.pid")) for name in ("n1", "n3", "n2")][-1]
    if fault == "crash":
        lab["n2"].crash()
    else:
        head.run("scontrol", "update", "NodeName=n2", "State=DOWN", "Reason=fan")
    wait_for(lambda: f"job {job} goes on" in head.log() and not is_alive(lost))
    head.kill_daemon("controller")
    head.run("berth", "up")
    head.go()
    head.wait_state(job, "COMPLETED")
    assert sorted(line for line in head.wait_file("out").splitlines() if len(line) == 2) == ["n1", "n1", "n3", "n3"]
