"""berth top, topo, logs, wait and shell."""

import subprocess

import pytest
from harness import UNTIL_GO
from machines import NEAR_PAIRS, NODE_PAIRS, conf, gres_lines, in_pairs
from terminal import Screen, Terminal


@pytest.mark.parametrize("columns, rows", [(80, 24), (200, 50)])
def test_top(cluster, columns, rows):
    cluster.submit("-J", "träin\x1b[2J", "-N2", "--gpus=3", "-o", "log", wrap="echo epoch 1; exec sleep infinity")
    cluster.submit("-J", "eval", "--gpus=2")
    with Screen(cluster, columns, rows, "berth top") as screen:
        screen.shows("1 of 4 emulated GPUs free, 1 running, 1 waiting", "n2    1 a100     [", "Job 1 (träin", "epoch 1")
        screen.tmux("send-keys", "Down")
        screen.shows("Job 2 (eval) waits for GPUs", "--gpus=1")
        screen.tmux("resize-window", "-x", "12", "-y", "4")
        screen.tmux("resize-window", "-x", columns, "-y", rows)
        cluster.run("scancel", 1)
        screen.shows("4 of 4 emulated GPUs free, 0 running, 0 waiting")
        screen.tmux("send-keys", "q")
        screen.shows("left 0")


def test_top_draws_use_as_a_bar(machine):
    machine.nvidia(1, percent=50)
    with Screen(machine.up(), 80, 24, "berth top") as screen:
        screen.shows("[#####.....]  50%")


def test_top_needs_a_terminal(cluster):
    assert "needs a terminal" in cluster.refusal("berth", "top")


def test_topo(site):
    site.up(conf(f"NodeName=p {NODE_PAIRS}"), gres_lines(NEAR_PAIRS, in_pairs)).stay("--gpus=2")
    lines = [" ".join(line.split()) for line in site.out("berth", "topo", "p").splitlines()]
    assert lines[2].startswith("| GPU 0 cores 0-23 == 1(x4) job 1 (")
    assert lines[6].startswith("+- socket 1: cores 24-47") and lines[7] == "| GPU 4 cores 24-47 == 5(x4) free |"
    assert "q" in site.refusal("berth", "topo", "q")


def test_logs_follows_a_job_from_before_its_start_to_its_end(cluster):
    job = cluster.submit("-H", "-e", "%j.err", wrap=f"echo one; {UNTIL_GO}; echo two; echo oops >&2")
    assert "not started" in cluster.refusal("berth", "logs")
    follower = cluster.start("berth", "logs", "-f", job)
    cluster.run("scontrol", "release", job)
    assert follower.stdout.readline() == "one\n"
    assert cluster.out("berth", "logs") == "one"
    cluster.go()
    assert follower.communicate() == ("two\n", "oops\n") and follower.returncode == 0


def test_wait_exits_as_the_job_did(cluster):
    job = cluster.submit(wrap=f"{UNTIL_GO}; exit 5")
    array = cluster.submit("-a0-2", wrap=f"{UNTIL_GO}; exit $SLURM_ARRAY_TASK_ID")
    waiters = [cluster.start("berth", "wait", *jobs, stderr=subprocess.DEVNULL)
               for jobs in ([job], [], [f"{array}_0"], [f"{array}_0", job])]
    cluster.go()
    assert [waiter.wait() for waiter in waiters] == [5, 2, 0, 5]
    cluster.run("berth", "wait", job, status=5)
    assert "no job 99" in cluster.refusal("berth", "wait", 99)


def test_shell_in_a_new_job_and_in_a_running_one(cluster):
    probe = "echo job=$SLURM_JOB_ID gpus=$CUDA_VISIBLE_DEVICES\n"
    assert cluster.out("berth", "shell", stdin=probe) == "job=1 gpus=0"
    terminal = Terminal(cluster, "berth", "shell", cluster.stay("--gpus=2"))
    terminal.type(probe + "exit 4\n")
    terminal.expect("job=2 gpus=0,1")
    assert terminal.process.wait() == 4
    assert "not running" in cluster.refusal("berth", "shell", 1)
    assert "takes no command" in cluster.refusal("berth", "shell", "-n1", "echo")
