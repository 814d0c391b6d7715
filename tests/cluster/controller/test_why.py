"""`berth why` on a cluster. tests/unit/test_explain.c tries far more queues against the scheduler alone."""

import json
import random

import pytest
from harness import NOBODY, needs_root, wait_for
from machines import GRES_A, NEAR_PAIRS, NODE_A, NODE_PAIRS, conf, gres_lines, in_pairs
from terminal import Terminal


def why(cluster, *job, **how):
    return json.loads(cluster.out("berth", "why", "--json", *job, **how))


def blockers(cluster, job):
    return {blocker["resource"]: blocker["held_by"] for blocker in why(cluster, job)["blockers"]}


def told(cluster, *job, **how):
    return cluster.out("berth", "why", *job, **how)


@pytest.fixture
def node_a(site):
    return site.up(conf(f"NodeName=a {NODE_A}"), GRES_A)


def test_case_7(node_a):
    first = node_a.stay("--gpus=1", "-c30", "--mem=1G", "-t60")
    second = node_a.submit("--gpus=1", "-c4", "--mem=1G")
    end = node_a.field(first, "%e")
    assert f"a has 3 GPUs free but 2 of 4 cores; job 1 holds the rest until {end}" in told(node_a)
    assert f"should start at {end}" in told(node_a)
    assert blockers(node_a, second) == {"cpus": [first]}
    assert why(node_a)["would_start_with"] == [["--cpus-per-task=2"]]


def test_only_what_is_short_is_listed_with_only_its_holders(node_a):
    gpus = node_a.stay("--gpus=3", "--mem=1G")
    memory = node_a.stay("--mem=200G")
    for options, expected in [(["--gpus=2", "--mem=1G"], {"gpus": [gpus]}),
                              (["--gpus=1", "--mem=100G"], {"memory": [gpus, memory]}),
                              (["--gpus=2", "--mem=100G"], {"gpus": [gpus], "memory": [gpus, memory]})]:
        job = node_a.submit(*options)
        assert blockers(node_a, job) == expected
        node_a.end(job)


def test_a_default_is_traced_to_its_line_and_alike_nodes_are_grouped(site):
    site.up(conf("DefMemPerNode=200000", f"NodeName=a[1-3] {NODE_A}"))
    site.stay("-N3", "--mem=100G")
    site.submit("--gpus=1")
    assert "a[1-3] each have 4 GPUs free but 150G of 200000M of memory" in told(site)
    assert f"DefMemPerNode=200000 at {site.conf}/slurm.conf:3" in told(site)
    assert why(site)["would_start_with"] == [["--mem=150G"]]


def test_a_drained_gpu_and_a_drained_node_are_named(node_a):
    node_a.run("berth", "drain", "a:2", "--reason=fan")
    assert "GPU 2 of a is drained (fan" in told(node_a, node_a.submit("--gpus=4"))
    assert why(node_a)["would_start_with"] == [["--gpus=3"]]
    node_a.stay("--gpus=1")
    assert "a has 2 of 4 GPUs free" in told(node_a, 1)
    node_a.run("scontrol", "update", "NodeName=a", "State=DRAIN", "Reason=disk")
    assert "a is drained (disk)" in told(node_a, node_a.submit())


def test_rules_that_are_not_about_resources(site):
    site.up(conf(f"NodeName=a {NODE_A}", "PartitionName=short Nodes=a MaxTime=10"))
    running = site.stay("-J", "same")
    assert blockers(site, site.submit("-H", f"-dafterok:{running}", "--begin=now+1hour")) == {
        "hold": [], "dependency": [running], "begin_time": []}
    assert blockers(site, site.submit("-J", "same", "-dsingleton")) == {"dependency": [running]}
    assert "MaxTime=10 at" in told(site, site.submit("-pshort", "-t20"))
    assert ["--time=00:10:00"] in why(site)["would_start_with"]
    array = site.submit("-a1-3%1", wrap="sleep infinity")
    assert list(blockers(site, f"{array}_2")) == ["array_limit"]


@pytest.mark.parametrize("seed", range(4))
def test_random_queues_through_sbatch(site, seed):
    site.up(conf("DefMemPerCPU=4000", f"NodeName=p[1-2] {NODE_PAIRS}"), gres_lines(NEAR_PAIRS, in_pairs))
    draw, tried = random.Random(seed), 0
    for _ in range(30):
        options = " ".join(draw.choice(choices) for choices in [
            ["--gpus=3", "--gres=gpu:5", "-n4 --gpus-per-task=1", "-N2 --gpus-per-node=3", "-G2 --gpu-links=require"],
            ["", "-c4", "-c12", "--cpus-per-gpu=6"], ["", "--mem=150G", "--mem-per-gpu=60G"], ["-t30",
                                                                                               "-t600"]]).split()
        job = site.submit(*options, wrap="exec sleep infinity")
        answer = why(site, job)
        assert bool(answer["blockers"]) == (answer["state"] == "PENDING")
        if answer["would_start_with"]:
            site.end(job)
        for change in answer["would_start_with"]:
            site.end(site.stay(*options, *change))
            wait_for(lambda: site.out("squeue", "-h", "-t", "completing"), "")
            tried += 1
        if answer["blockers"] and not answer["would_start_with"]:
            site.run("scancel", *{holder for blocker in answer["blockers"] for holder in blocker["held_by"]})
            site.wait_state(job, "RUNNING")
    assert tried


def test_a_running_job_is_told_why_it_has_no_better(site):
    site.up(conf(f"NodeName=p {NODE_PAIRS}"), gres_lines(NEAR_PAIRS, in_pairs))
    assert "linked directly (4 links); no set of that size there is better" in told(site, site.stay("--gpus=2"))
    assert "All its CPUs on p are near its GPUs" in told(site)
    singles = [site.stay("--gpus=1") for _ in range(6)]
    site.end(singles[0])
    site.end(singles[2])
    wait_for(lambda: site.out("squeue", "-h", "-t", "completing"), "")
    assert blockers(site, waiting := site.submit("--gpus=2", "--gpu-links=require")).keys() == {"gpu_links"}
    assert ["--gpu-links=prefer"] in why(site)["would_start_with"]
    site.end(waiting)
    assert blockers(site, waiting := site.submit("-G2", "--gpu-links=require", "-c47", "--mem=1G")).keys() == {
        "gpu_links", "cpus"}
    site.end(waiting)
    assert "no direct link; there are better sets, but none that suits it was free: jobs 1, 3" in told(
        site, site.stay("--gpus=2"))


@pytest.mark.parametrize("options, script, causes", [
    ([], "echo last words; exit 3", ["exited with code 3", "| last words"]),
    ([], "kill -SEGV $$", ["killed by signal 11 (SIGSEGV"]),
    (["-n3"], "srun sh -c 'exit $((SLURM_PROCID == 1 ? 7 : 0))'", ["first task to fail was task 1", "code 7"]),
    (["-e", "err"], "echo fine; printf '\\033[2Jtrouble\\n' >&2; false", ["/err:", "trouble"]),
    (["--mem=1G"], "true", ["completed", "against a limit of 1G"]),
])
def test_why_a_job_ended(cluster, options, script, causes):
    cluster.run("sbatch", "-W", *options, "--wrap", script, status=None)
    answer = told(cluster)
    assert all(cause in answer for cause in causes) and "\x1b" not in answer, answer


def test_who_cancelled_a_job_and_which_node_failed(cluster):
    cluster.end(job := cluster.stay())
    assert "was cancelled by " + cluster.field(job, "%u") in told(cluster, job)
    job, requeued = cluster.stay("-wn2", "--no-requeue"), cluster.stay("-wn2")
    cluster.run("scontrol", "update", "NodeName=n2", "State=DOWN", "Reason=smoke")
    cluster.wait_state(job, "NODE_FAIL")
    assert "was lost: its node n2 was set down (smoke)" in told(cluster, job)
    cluster.wait_state(requeued, "PENDING")
    assert "requeued: its node n2 was set down" in told(cluster, requeued)


@needs_root
def test_a_log_is_shown_only_to_those_who_may_read_it(cluster):
    assert "you have no job" in cluster.refusal("berth", "why", user=NOBODY)
    cluster.run("sbatch", "-W", "-o", "log", "--wrap", "chmod 600 log; echo secret")
    assert "secret" in told(cluster, 1)
    assert "Permission denied" in told(cluster, 1, user=NOBODY) and not why(cluster, 1, user=NOBODY)["log"]


def test_a_job_that_is_not_there(cluster):
    assert "there is no job 7" in cluster.refusal("berth", "why", 7)
    assert "is not a job id" in cluster.refusal("berth", "why", "seven")


@pytest.mark.parametrize("command", ["srun", "salloc"])
def test_a_waiting_command_gives_the_reason_on_a_terminal(node_a, command):
    node_a.stay("--gpus=3")
    Terminal(node_a, command, "--gpus=2", "true").expect("a has 1 of 2 GPUs free; job 1 holds the rest")


def test_colour_is_only_for_a_terminal_that_wants_it(cluster):
    cluster.stay()
    assert "\x1b" not in told(cluster)
    Terminal(cluster, "env", "TERM=xterm", "berth", "why").expect("\x1b[1mJob 1")
    plain = Terminal(cluster, "sh", "-c", "echo start; TERM=xterm NO_COLOR=1 berth why")
    plain.expect("start\r\nJob 1")
