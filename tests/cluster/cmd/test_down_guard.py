"""berth down asks before it cancels others' work, a trial keeps out of a real cluster's folder, and berth up makes a
deleted socket again."""

import os

import pytest
from harness import CONF, DAEMON, NOBODY, UNTIL_GO, is_alive, needs_root, wait_for
from hosts import needs_hosts
from terminal import Terminal

REAL = "NodeName=localhost CPUs=2\nPartitionName=p Nodes=ALL Default=YES\n"


@pytest.fixture
def real(site):
    site.configure(REAL)
    site.run("berth", "up", "--conf", site.conf)
    return site


def states(cluster):
    return cluster.history("State", "-aX")


def give_jobs(cluster, user):
    cluster.wait_state(cluster.submit(wrap=UNTIL_GO, user=user), "RUNNING")
    cluster.submit("-H", "--array=1-2", user=user)


@needs_root
def test_down_refuses_to_cancel_another_users_jobs_without_force(real):
    give_jobs(real, DAEMON)
    said = real.refusal("berth", "down", stdin="y\n")
    assert "1 running and 2 waiting job(s), of daemon" in said and "--force" in said
    assert sorted(states(real)) == ["PENDING", "RUNNING"]
    real.run("berth", "down", "--force")
    real.run("berth", "up")
    assert set(states(real)) == {"CANCELLED by 0"}


@needs_root
@pytest.mark.parametrize("answer, status", [("y", 0), ("", 1), ("yo", 1)])
def test_down_asks_on_a_terminal(real, answer, status):
    give_jobs(real, DAEMON)
    terminal = Terminal(real, "berth", "down")
    terminal.expect("(N/y): ")
    terminal.type(answer + "\n")
    assert terminal.process.wait() == status
    real.run("berth", "up")
    assert set(states(real)) == ({"PENDING", "RUNNING"} if status else {"CANCELLED by 0"})


@needs_root
@pytest.mark.own_store
@pytest.mark.parametrize("conf", [REAL, "nonsense"])
def test_down_asks_while_the_daemons_are_away_and_leaves_them_so(real, conf):
    give_jobs(real, DAEMON)
    real.run("berth", "down", "--keep-jobs")
    real.configure(conf)
    assert "--force" in real.refusal("berth", "down")
    assert not (real.state / "controller.sock").exists()
    real.configure(REAL)
    real.run("berth", "up")
    assert set(states(real)) == {"PENDING", "RUNNING"}


def test_down_does_not_ask_about_ones_own_jobs(real):
    give_jobs(real, None)
    assert real.out("berth", "down") == "The cluster is down."


@needs_root
def test_down_does_not_ask_in_a_trial(cluster):
    give_jobs(cluster, DAEMON)
    assert cluster.out("berth", "down") == "The cluster is down."


@needs_hosts
def test_down_asks_once_machines_have_joined_and_requeue_says_what_stops(lab):
    head = lab.up(nodes=1)["head"]
    assert "2 other machine(s)" in head.refusal("berth", "down")
    job = head.submit(wrap=UNTIL_GO, user=DAEMON)
    head.wait_state(job, "RUNNING")
    said = head.out("berth", "down", "--requeue")
    assert "The controller is down" in said and "rest of the cluster" not in said
    head.run("berth", "up")
    assert head.history("State,Restarts", "-aX") == ["RUNNING|0"]


def test_up_does_not_advise_taking_a_running_cluster_down(real):
    said = real.refusal("berth", "up", "--emulate", "--conf", real.conf)
    assert "already running" in said and "berth down" not in said


@pytest.mark.parametrize("first, second, kind", [([], ["--emulate"], "real"), (["--emulate"], [], "emulated")])
def test_a_folder_keeps_its_kind(site, first, second, kind):
    site.configure(REAL)
    site.run("berth", "up", "--conf", site.conf, *first)
    site.run("berth", "down")
    assert kind in site.refusal("berth", "up", "--conf", site.conf, *second)
    assert kind in site.refusal("berth", "up", *second)
    site.run("berth", "up", "--conf", site.conf, *first)


@pytest.mark.own_store
def test_a_failed_first_start_leaves_the_folder_of_neither_kind(site):
    site.configure(CONF)
    assert "--emulate" in site.refusal("berth", "up", "--conf", site.conf)
    assert "emulated" in site.out("berth", "up", "--conf", site.conf, "--emulate")


@pytest.fixture
def home(site):
    """A user with no BERTH_STATE."""
    if os.path.exists("/var/lib/berth") or os.path.exists("/var/lib/berth-trial"):
        pytest.skip("this machine has a cluster of its own, which the commands would find")
    site.owner = NOBODY if os.geteuid() == 0 else None
    del site.env["BERTH_STATE"]
    site.configure(REAL)
    yield site
    site.run("berth", "down")


@pytest.mark.own_store
def test_a_trial_has_its_own_folder_and_is_found_there(home):
    assert "BERTH_STATE" not in home.out("berth", "up", "--emulate")
    assert home.out("srun", "printenv", "BERTH_STATE") == str(home.work / ".local/state/berth-trial")
    home.run("berth", "down", "--keep-jobs")
    assert "emulated" in home.out("berth", "up")
    home.run("berth", "down")
    home.run("berth", "up", "--conf", home.conf)
    assert states(home) == []


@pytest.mark.own_store
def test_down_after_a_trial_leaves_the_real_cluster_beside_it(home):
    home.run("berth", "up", "--conf", home.conf)
    home.submit("-H")
    assert "BERTH_STATE=" in home.out("berth", "up", "--emulate")
    assert states(home) == ["PENDING"]
    assert "trial" in home.out("berth", "down")
    assert states(home) == ["PENDING"] and not (home.work / ".local/state/berth-trial/controller.pid").exists()


def test_up_makes_a_deleted_socket_again(cluster):
    job = cluster.stay()
    (cluster.state / "controller.sock").unlink()
    cluster.run("berth", "up")
    assert cluster.field(job, "%T") == "RUNNING" and cluster.out("srun", "echo", "x") == "x"


@pytest.mark.own_store
def test_up_runs_no_second_controller_beside_one_whose_pid_file_is_gone(cluster):
    job, first = cluster.stay(), cluster.pid("controller")
    (cluster.state / "controller.pid").unlink()
    cluster.run("berth", "up")
    assert not is_alive(first) and cluster.field(job, "%T") == "RUNNING"


@needs_hosts
@pytest.mark.own_store
@pytest.mark.parametrize("host, name", [("head", "trunk.sock"), ("head", "relay.sock"), ("login", "controller.sock")])
def test_up_makes_the_sockets_of_several_machines_again(lab, host, name):
    lab.up(nodes=1)
    (lab[host].state / name).unlink()
    lab[host].run("berth", "up")
    assert (lab[host].state / name).exists()
    wait_for(lambda: lab[host].out("srun", "hostname", user=DAEMON, status=None), "n1")
