"""Steps in several parts: in a heterogeneous job, and inside an ordinary one."""

import signal

import pytest
from harness import PATIENCE, UNTIL_GO, wait_for
from hosts import needs_hosts
from terminal import Terminal

ON_EACH = ["-wn1", "-n2", ":", "-wn2", "-n1"]


def shell(script):
    return ["sh", "-c", script]


@pytest.fixture(params=["heterogeneous", "ordinary"])
def srun(request, cluster):
    """Gives the words of a step with two tasks on n1 and one on n2, in job 1."""
    cluster.run("salloc", "--no-shell", *(ON_EACH if request.param == "heterogeneous" else ["-N2", "--exclusive"]))

    def words(first, second, *options):
        return ["srun", "--jobid=1", *options, "-wn1", "-n2", *shell(first), ":", "-wn2", "-n1", *shell(second)]

    return words


def start_all(cluster, words):
    process = cluster.start(*words)
    assert [process.stdout.readline() for _ in range(3)] == ["up\n"] * 3
    return process


def test_input_and_signals_reach_every_part(cluster, srun):
    assert sorted(cluster.out(*srun("cat", "cat", "-l"), stdin="x\n").splitlines()) == ["0: x", "1: x", "2: x"]
    script = f"trap 'echo $SLURM_PROCID' USR1; echo up; {UNTIL_GO}"
    process = start_all(cluster, srun(script, script, "--ignore-signals=TERM"))
    process.send_signal(signal.SIGTERM)
    process.send_signal(signal.SIGUSR1)
    assert sorted(process.stdout.readline() for _ in range(3)) == ["0\n", "1\n", "2\n"]
    cluster.go()
    assert process.communicate(timeout=PATIENCE) == ("", "")


def test_files_are_named_by_the_ranks_of_the_whole_step(cluster, srun):
    for label in ([], ["-l"]):
        cluster.run(*srun("echo a", "echo b", "-o", "out-%s-%t-%n", *label))
    assert {path.name: path.read_text() for path in cluster.work.glob("out-*")} == {
        "out-0-0-0": "a\n", "out-0-1-0": "a\n", "out-0-2-1": "b\n",
        "out-1-0-0": "0: a\n", "out-1-1-0": "1: a\n", "out-1-2-1": "2: b\n"}


def test_only_the_first_task_has_the_terminal(cluster, srun):
    terminal = Terminal(cluster, *srun("test -t 0 && echo first", "test -t 0 || echo none >second", "--pty"))
    terminal.expect("first")
    assert cluster.wait_file("second") == "none"


def test_a_failure_in_one_part_can_end_the_others(cluster, srun):
    told = cluster.refusal(*srun("exec sleep infinity", "exit 3", "-K"), status=143)
    assert "n2: task 0: Exited with exit code 3" in told and "Terminating StepId=1.0" in told


def test_cancelling_the_step_ends_every_part(cluster, srun):
    process = start_all(cluster, srun(*["echo up; exec sleep infinity"] * 2))
    cluster.run("scancel", "1.0")
    assert process.wait(PATIENCE) == 137
    assert set(cluster.out("squeue", "-h", "-o", "%T").split()) == {"RUNNING"}


def test_a_step_that_waits_holds_nothing_and_outlasts_a_restart(cluster, srun):
    in_second = ["--het-group=1"] if "+" in cluster.out("squeue", "-h", "-o", "%i") else []
    holder = cluster.start("srun", "--jobid=1", *in_second, "-wn2", *shell(f"echo up; {UNTIL_GO}"))
    assert holder.stdout.readline() == "up\n"
    assert "nodes are busy" in cluster.refusal(*srun("true", "true", "-I"))
    waiter = cluster.start(*srun(*["echo $SLURM_STEP_ID"] * 2))
    assert "temporarily disabled" in waiter.stderr.readline()
    assert cluster.out("srun", "--jobid=1", "-I", "-wn1", "printenv", "SLURM_STEP_ID") == "1"
    cluster.kill("controller")
    cluster.run("berth", "up", "--emulate", "--conf", cluster.conf)
    cluster.go()
    assert waiter.communicate(timeout=PATIENCE)[0] == "2\n" * 3


def test_a_running_step_outlasts_the_daemons(cluster, srun):
    process = start_all(cluster, srun(*[f"echo up; {UNTIL_GO}"] * 2))
    for daemon in ("controller", "n2"):
        cluster.kill(daemon)
    cluster.run("berth", "up", "--emulate", "--conf", cluster.conf)
    cluster.go()
    assert process.wait(PATIENCE) == 0
    wait_for(lambda: {line.split("|")[1] for line in cluster.history("JobID,State") if ".0|" in line}, {"COMPLETED"})


def test_steps_that_wait_alike_all_run(cluster):
    script = "for i in $(seq 12); do srun --het-group=0,1 --exact -n1 printenv SLURM_STEP_ID & done; wait"
    seen = cluster.out("salloc", *ON_EACH, *shell(script))
    assert sorted(map(int, seen.split())) == sorted([*range(12)] * 2)


@needs_hosts
def test_roots_script_reaches_its_other_component_from_a_node_that_does_not_speak_for_root(lab):
    lab.up(nodes=2)
    inner = "srun --overlap printenv SLURMD_NODENAME"
    lab["head"].submit("-o", "out", "-wn1", ":", "-wn2", wrap=f"srun --het-group=1 {inner}")
    assert lab["head"].wait_file("out") == "n1"


def test_a_part_gets_the_node_that_only_it_can_use(cluster):
    parts = ["-N1", "-n1", ":", "-wn1", "-n1", "--gpus=2"]
    seen = cluster.out("salloc", "-Q", "-N2", "--gpus-per-node=2", "srun", "-l", *parts, "printenv", "SLURMD_NODENAME")
    assert sorted(seen.splitlines()) == ["0: n2", "1: n1"]


def test_each_part_is_bound_by_its_own_options(cluster):
    show = shell("echo $SLURM_PROCID $SLURM_CPUS_ON_NODE $CUDA_VISIBLE_DEVICES")
    parts = ["-N1", "-n1", "-c3", "--gpus=2", ":", "-N1", "-n2", "-c1", "--gpus-per-task=1"]
    seen = cluster.out("salloc", "-Q", "-N2", "--exclusive", "--gpus-per-node=2", "srun", *parts, *show)
    assert sorted(seen.splitlines()) == ["0 3 0,1", "1 2 0", "2 2 1"]


def test_all_the_parts_meet_at_the_node_of_rank_0(cluster):
    show = shell("echo $BERTH_HEAD_ADDR:$BERTH_HEAD_PORT $SLURM_JOB_NODELIST $SLURM_STEP_NODELIST $SLURM_NNODES")
    [seen] = set(cluster.out("srun", "-wn2", ":", "-wn1", *show).splitlines())
    head, *rest = seen.split()
    assert rest[2] == "2" and int(head.rpartition(":")[2]) > 0
    assert [cluster.out("scontrol", "show", "hostnames", names).split() for names in rest[:2]] == [["n2", "n1"]] * 2


def test_a_part_inherits_only_from_its_own_component(cluster):
    show = "srun --het-group=1 sh -c 'echo $SLURM_NTASKS ${SLURM_CPUS_PER_TASK-none} $SLURM_JOB_ID'"
    cluster.run("sbatch", "-W", "-o", "out", "-wn1", "-n2", "-c2", ":", "-wn2", "--wrap", show)
    assert cluster.wait_file("out") == "1 none 1"


def test_a_job_that_is_submitted_from_a_heterogeneous_one_is_not_taken_for_it(cluster):
    inner = "sbatch -W -o out --wrap 'srun env'"
    cluster.run("salloc", *ON_EACH, *shell(inner))
    assert [line for line in cluster.wait_file("out").splitlines() if "_HET_" in line or "_PACK_" in line] == []


def test_a_signal_to_the_whole_job_reaches_each_task_once(cluster):
    (cluster.work / "task").write_text(f"trap 'echo $SLURM_PROCID >>got' USR1; echo >>up; {UNTIL_GO}")
    job = cluster.submit(*ON_EACH, wrap="trap '' USR1; env --default-signal srun --het-group=0,1 sh task")
    wait_for(lambda: (cluster.work / "up").exists() and (cluster.work / "up").read_text(), "\n" * 3)
    cluster.run("scancel", "--full", "-s", "USR1", job)
    wait_for(lambda: len(cluster.wait_file("got").split()) >= 3)
    cluster.go()
    cluster.wait_idle()
    assert sorted(cluster.wait_file("got").split()) == ["0", "1", "2"]


def test_every_component_ends_with_sruns_status(cluster):
    cluster.run("srun", "-wn1", "true", ":", "-wn2", *shell("exit 6"), status=6)
    cluster.wait_idle()
    assert cluster.history("JobID,State,ExitCode", "-X") == ["1+0|FAILED|6:0", "1+1|FAILED|6:0"]


def test_sbcast_and_sattach_take_a_component(cluster):
    cluster.run("salloc", "--no-shell", *ON_EACH)
    process = start_all(cluster, ["srun", "--jobid=1", "-n2", ":", "-n1", *shell(f"echo up; {UNTIL_GO}")])
    assert "1 tasks, 1 nodes (n2)" in cluster.out("sattach", "--layout", "1+1.0")
    assert "2 tasks, 1 nodes (n1)" in cluster.out("sattach", "--layout", "1.0")
    cluster.run("sattach", "1+1.9", env={"SLURM_EXIT_ERROR": "7"}, status=7)
    cluster.run("sbcast", "-j", "1", "/bin/true", "copy")
    cluster.run("sbcast", "-f", "-j", "1", "-wn2", "/bin/true", "copy")
    assert "n2: " in cluster.refusal("sbcast", "-j", "1+1", "/bin/true", "copy")
    assert "not one of the nodes" in cluster.refusal("sbcast", "-j", "1+0", "-wn2", "/bin/true", "other")
    cluster.go()
    assert process.wait(PATIENCE) == 0
