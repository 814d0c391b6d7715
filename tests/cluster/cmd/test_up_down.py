"""berth up, berth down, and changing the config."""

import os
import socket
import sqlite3

import pytest
from harness import CONF, NOBODY, UNTIL_GO, is_alive, needs_root, wait_for


def test_with_no_config_the_machine_is_the_node(site):
    assert "1 node" in site.out("berth", "up")
    assert site.out("srun", "printenv", "SLURMD_NODENAME") == socket.gethostname().split(".")[0]


def test_emulation_with_no_config_has_eight_gpus_that_each_bring_their_cores(site):
    assert "8 GPUs" in site.out("berth", "up", "--emulate")
    assert site.out("srun", "--gpus=2", "printenv", "CUDA_VISIBLE_DEVICES", "SLURM_CPUS_ON_NODE") == "0,1\n32"


@needs_root
def test_without_root_the_state_is_at_home_and_only_the_owner_is_served(site):
    site.owner = NOBODY
    del site.env["BERTH_STATE"]
    site.run("berth", "up")
    assert site.out("srun", "id", "-u") == str(NOBODY)
    state = {"BERTH_STATE": str(site.work / ".local/state/berth")}
    assert "serves only" in site.refusal("sbatch", "--wrap", "true", user=0, env=state)


def test_a_real_node_hides_its_gpus_from_a_job_that_has_none(site):
    site.configure("GresTypes=gpu\nNodeName=localhost CPUs=2 Gres=gpu:2\nPartitionName=p Nodes=ALL Default=YES\n")
    site.run("berth", "up", "--conf", site.conf)
    show = ["sh", "-c", 'echo "[${CUDA_VISIBLE_DEVICES-unset}]"']
    assert site.out("srun", *show, env={"CUDA_VISIBLE_DEVICES": "1"}) == "[]"
    assert site.out("srun", "-G2", *show) == "[0,1]"


@pytest.mark.own_store
def test_a_config_for_other_machines_needs_emulation_and_leaves_nothing_running(site):
    site.configure(CONF)
    assert "--emulate" in site.refusal("berth", "up", "--conf", site.conf)
    assert not (site.state / "controller.pid").exists()


def test_a_state_folder_too_deep_for_a_socket_address_works(site):
    site.env["BERTH_STATE"] = str(site.folder / ("deep " * 30) / "state")
    assert site.up().out("srun", "-N2", "echo", "x") == "x\nx"


def test_a_state_folder_that_others_can_write_is_refused(site):
    assert "can be written by others" in site.refusal("berth", "up", "--state", site.work)


@pytest.mark.parametrize("words", [["squeue"], ["sinfo"], ["sacct"], ["scancel", "1"], ["sbatch", "--wrap=true"],
                                   ["srun", "true"], ["salloc", "true"], ["scontrol", "show", "job"]])
def test_with_no_cluster_a_command_says_how_to_start_one(site, words):
    first, second = site.refusal(*words).splitlines()
    assert "Unable to contact slurm controller" in first and "berth up" in second


def test_up_again_changes_nothing_and_refuses_another_config(cluster):
    pids = [cluster.pid(name) for name in ("controller", "n1", "n2")]
    cluster.run("berth", "up")
    assert pids == [cluster.pid(name) for name in ("controller", "n1", "n2")]
    assert "already running" in cluster.refusal("berth", "up", "--conf", cluster.conf)


@pytest.mark.parametrize("dead", [[], ["controller", "n1", "n2"]])
def test_down_ends_every_job_and_process_and_keeps_the_history(cluster, dead):
    cluster.submit("-N2", "--exclusive", wrap="trap '' TERM; setsid sh -c 'echo $$ > stray; exec sleep 999' & wait")
    cluster.submit(wrap="touch ran")
    pids = [int(cluster.wait_file("stray"))] + [cluster.pid(name) for name in ("controller", "n1", "n2")]
    for name in dead:
        cluster.kill(name)
    cluster.run("berth", "down")
    assert not any(map(is_alive, pids))
    assert cluster.up().history("State", "-X") == [f"CANCELLED by {os.geteuid()}"] * 2
    assert not (cluster.work / "ran").exists()


def test_down_ends_jobs_even_if_the_controller_cannot_start(cluster):
    cluster.submit(wrap="echo $$ > pid; exec sleep 999")
    pid = int(cluster.wait_file("pid"))
    cluster.kill("controller")
    cluster.configure("nonsense")
    cluster.run("berth", "down")
    assert not is_alive(pid)


def make_newer(path):
    database = sqlite3.connect(path)
    database.execute("PRAGMA user_version = 999")
    database.close()


def overwrite_pages(path):
    with path.open("r+b") as file:
        file.seek(4096)
        file.write(b"\xff" * 8192)


@pytest.mark.parametrize("spoil, cause", [
    (make_newer, "newer Berth"),
    (overwrite_pages, "damaged"),
    (lambda path: path.write_text("not a database, " * 100), "damaged"),
    (lambda path: os.truncate(path, 0), "damaged"),
    (lambda path: os.truncate(path, 10000), "damaged"),
])
@pytest.mark.own_store
def test_a_newer_or_damaged_database_is_refused_and_left_alone(cluster, spoil, cause):
    cluster.submit("-W")
    cluster.run("berth", "down")
    database = cluster.state / "berth.db"
    spoil(database)
    before = database.read_bytes()
    assert cause in cluster.refusal("berth", "up", "--emulate", "--conf", cluster.conf)
    assert database.read_bytes() == before


def test_reconfigure_adds_a_node_under_running_and_waiting_jobs(cluster):
    running = cluster.submit("-N2", "--gres=gpu:2", wrap=UNTIL_GO)
    waiting = cluster.submit("--gres=gpu:1", "-o", "where", wrap="echo $SLURMD_NODENAME")
    cluster.configure(CONF + "NodeName=a0 CPUs=2 RealMemory=500 Gres=gpu:1\n")
    cluster.run("scontrol", "reconfigure")
    assert cluster.wait_file("where") == "a0"
    assert cluster.out("sinfo", "-h", "-n", "n1", "-O", "GresUsed:") == "gpu:a100:2(IDX:0-1)"
    cluster.go()
    cluster.wait_idle()
    assert cluster.history("State,Restarts", "-X", "-j", f"{running},{waiting}") == ["COMPLETED|0"] * 2


def test_reconfigure_keeps_the_old_config_if_the_new_one_is_bad(cluster):
    cluster.configure(CONF.replace("KillWait=2", "KilWait=9") + "NodeName=x CPUs=many\n")
    errors = cluster.refusal("scontrol", "reconfigure")
    assert "slurm.conf:3: error: KilWait=9" in errors and "slurm.conf:7: error: CPUs=many" in errors
    assert cluster.out("srun", "-N2", "echo", "x") == "x\nx"


def test_reconfigure_removes_a_node_only_once_it_is_empty(cluster):
    cluster.submit("-w", "n2", wrap=UNTIL_GO)
    agent = cluster.pid("n2")
    cluster.configure(CONF.replace("n[1-2]", "n1"))
    assert "drain that node first" in cluster.refusal("scontrol", "reconfigure")
    cluster.go()
    cluster.wait_idle()
    cluster.run("scontrol", "reconfigure")
    assert cluster.out("sinfo", "-h", "-o", "%N") == "n1"
    wait_for(lambda: is_alive(agent), False)


@pytest.mark.parametrize("name, line", [("slurm.conf", 'NodeName="n3 CPUs=4"'), ("gres.conf", 'Name="gpu Count=2"')])
def test_a_quote_that_swallows_the_line(site, name, line):
    site.configure(CONF)
    with open(site.conf / name, "a") as file:
        file.write(line + "\n")
    assert "cannot be the name" in site.refusal("berth", "up", "--emulate", "--conf", site.conf)
