"""srun and salloc: streams, signals, terminals and steps."""

import signal
import termios

import pytest
from harness import CONF, PATIENCE, UNTIL_GO, is_alive, wait_for
from terminal import Terminal


def test_a_terminal_resizes_takes_ctrl_c_and_is_restored(cluster):
    terminal = Terminal(cluster, "srun", "--pty", "-G1", "env", "PS1=ready>", "bash", "--norc")
    terminal.expect("ready>")
    terminal.type("stty size; echo gpus=$SLURM_GPUS_ON_NODE\n")
    terminal.expect("24 80\r\ngpus=1")
    terminal.resize(50, 132)
    terminal.type("until [ \"$(stty size)\" != '24 80' ]; do :; done; stty size\n")
    terminal.expect("50 132")
    terminal.type("sh -c 'echo a$((1+1)); exec sleep 999'\n")
    terminal.expect("a2")
    terminal.type("\x03")
    terminal.expect("ready>")
    terminal.type("exit $?\n")
    assert terminal.process.wait(PATIENCE) == 130
    assert termios.tcgetattr(terminal.slave) == terminal.modes


def test_salloc_gives_a_shell_that_outlives_ctrl_c(cluster):
    cluster.env.update(SHELL="/bin/sh", PS1="ready>")
    terminal = Terminal(cluster, "salloc", "-N2")
    terminal.expect("ready>")
    terminal.type("\x03")
    terminal.expect("ready>")
    terminal.type("srun printenv SLURM_JOB_NAME; exit\n")
    terminal.expect("interactive\r\ninteractive")
    terminal.expect("Relinquishing")


def test_advice_appears_only_on_a_terminal(site):
    site.up("NodeName=a\nPartitionName=p Nodes=a Default=YES MaxTime=5\n")
    assert site.run("sbatch", "-t", "10", "--wrap=true").stderr == ""
    Terminal(site, "sbatch", "-t", "10", "--wrap=true").expect("allows a time limit of at most 00:05:00")
    assert site.field(1, "%r") == "PartitionTimeLimit"


def test_large_input_reaches_every_task_and_lines_stay_whole(cluster):
    text = "".join(f"line {i} {'x' * (i % 90)}\n" for i in range(40000))
    lines = cluster.run("srun", "-N2", "-n4", "-l", "cat", stdin=text).stdout.splitlines(keepends=True)
    for rank in range(4):
        assert "".join(line[3:] for line in lines if line.startswith(f"{rank}: ")) == text


def test_input_and_output_can_be_limited_to_one_task(cluster):
    assert sorted(cluster.out("srun", "-n2", "-l", "-i1", "wc", "-c", stdin="abc").splitlines()) == ["0: 0", "1: 3"]
    assert cluster.out("srun", "-n3", "-o2", "printenv", "SLURM_PROCID") == "2"


def test_task_zero_can_share_an_appended_file_with_the_script(cluster):
    cluster.submit("-W", "-n2", "--open-mode=append", "-o", "%j_0.out", wrap="echo a; srun -o %j_%t.out echo b; echo c")
    assert [cluster.wait_file(f"1_{rank}.out") for rank in (0, 1)] == ["a\nb\nc", "b"]


def test_a_step_whose_output_cannot_be_opened_frees_its_cpus(cluster):
    done = cluster.run("salloc", "sh", "-c", "srun -o /dev/null/x true; srun -I5 echo next")
    assert "Could not open /dev/null/x" in done.stderr and done.stdout == "next\n"


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_tasks_end_with_their_srun(cluster, number):
    srun = cluster.start("srun", "-N2", "sh", "-c", "echo $$; exec sleep 999")
    pids = [int(srun.stdout.readline()) for _ in range(2)]
    srun.send_signal(number)
    cluster.wait_state(1, "CANCELLED")
    assert not any(map(is_alive, pids))


def test_the_first_ctrl_c_only_asks(cluster):
    srun = cluster.start("srun", "sh", "-c", "echo up; exec sleep 999")
    assert srun.stdout.readline() == "up\n"
    srun.send_signal(signal.SIGINT)
    assert "one more within 1 sec" in srun.stderr.readline()
    assert cluster.field(1, "%T") == "RUNNING"
    wait_for(lambda: srun.send_signal(signal.SIGINT) or srun.poll() is not None)
    cluster.wait_state(1, "CANCELLED")


def test_a_waiting_srun_that_goes_away_leaves_no_job(cluster):
    cluster.submit("-N2", "--exclusive", wrap=UNTIL_GO)
    assert "Requested nodes are busy" in cluster.refusal("srun", "-I", "true")
    cluster.wait_state(2, "CANCELLED")
    srun = cluster.start("srun", "true")
    assert "job 3 queued" in srun.stderr.readline()
    cluster.run("scancel", 3)
    assert "has been revoked" in srun.communicate(timeout=PATIENCE)[1]


def test_cancelling_gives_tasks_one_term_and_time_to_act_on_it(cluster):
    (cluster.work / "task").write_text(
        f"trap 'echo term >> got' TERM; echo > up; {UNTIL_GO} 2> /dev/null; echo saved >> got")
    cluster.configure((cluster.conf / "slurm.conf").read_text().replace("KillWait=2", "KillWait=600"))
    cluster.run("scontrol", "reconfigure")
    job = cluster.submit(wrap="srun sh task")
    cluster.wait_file("up")
    cluster.run("scancel", job)
    cluster.wait_file("got")
    assert cluster.field(job, "%T") == "COMPLETING"
    cluster.go()
    cluster.wait_state(job, "CANCELLED")
    assert cluster.wait_file("got") == "term\nsaved"


def test_a_failed_task_is_reported_while_others_run_and_can_end_them(cluster):
    task = "[ $SLURM_PROCID = 0 ] && exit 3; exec sleep 999"
    assert "task 0: Exited with exit code 3" in cluster.start("srun", "-n2", "sh", "-c", task).stderr.readline()
    assert "task 1: Terminated" in cluster.refusal("srun", "-K", "-n2", "sh", "-c", task, status=143)


def test_wait_ends_the_tasks_that_stay_behind(cluster):
    done = cluster.run("srun", "-N2", "--wait=1", "sh", "-c", "[ $SLURM_PROCID = 0 ] || exec sleep 999", status=137)
    assert "n2: task 1: Killed" in done.stderr


def test_a_step_waits_for_the_cpus_of_another_unless_it_overlaps(cluster):
    job = cluster.submit(wrap=f"srun sh -c 'echo > up; {UNTIL_GO}'; exec sleep 999")
    cluster.wait_file("up")
    assert "busy" in cluster.refusal("srun", "--jobid", job, "-I", "true")
    assert cluster.out("srun", "--jobid", job, "--overlap", "printenv", "SLURM_STEP_ID") == "1"
    waiting = cluster.start("srun", "--jobid", job, "ls", "go")
    cluster.go()
    assert waiting.communicate(timeout=PATIENCE)[0] == "go\n"


def test_a_steps_own_options_override_the_counts_it_inherits(cluster):
    script = "for o in '' -N1 '-w n2' -n2 --ntasks-per-node=1 '-r1 -N1 -n1'; do " \
             "srun $o printenv SLURMD_NODENAME | sort | xargs; while squeue -hs | grep -q .; do sleep 0.02; done; done"
    assert cluster.out("salloc", "-N2", "--ntasks-per-node=2", "sh", "-c", script).splitlines() == [
        "n1 n1 n2 n2", "n1 n1", "n2 n2", "n1 n2", "n1 n2", "n2"]


def test_an_arbitrary_distribution_follows_the_list(cluster):
    lines = cluster.out("srun", "-l", "-m", "arbitrary", "-w", "n2,n1,n2", "printenv", "SLURMD_NODENAME").splitlines()
    assert sorted(lines) == ["0: n2", "1: n1", "2: n2"]


def test_an_allocation_with_no_shell_lasts_until_it_is_cancelled(cluster):
    cluster.run("salloc", "--no-shell", "-G2")
    assert cluster.out("srun", "--jobid=1", "printenv", "CUDA_VISIBLE_DEVICES") == "0,1"
    cluster.run("scancel", 1)
    cluster.wait_state(1, "CANCELLED")


def test_a_step_keeps_to_its_features_and_the_jobs_memory(site):
    site.up(CONF.replace("n[1-2]", "n1") + "NodeName=n2 CPUs=2 RealMemory=4000 Features=amd\n")
    job = site.submit("-N2", "--ntasks-per-node=2", "--mem=1000", wrap=UNTIL_GO)
    step = ["srun", "--jobid", job, "-n1", "--exact"]
    assert site.out(*step, "-C", "amd", "printenv", "SLURMD_NODENAME") == "n2"
    assert "Memory specification" in site.refusal(*step, "--mem=2G", "true")
    first = site.start(*step, "-w", "n1", "--mem=600", "sh", "-c", f"echo up; {UNTIL_GO}")
    assert first.stdout.readline() == "up\n"
    assert "busy" in site.refusal(*step, "-I", "-w", "n1", "--mem=600", "true")
    site.run(*step, "-w", "n1", "--mem=400", "true")


def test_steps_of_one_gpu_take_its_share_of_cpus_and_run_side_by_side(cluster):
    step = "srun -n1 -G1 sh -c 'echo $SLURM_CPUS_ON_NODE > $SLURM_STEP_GPUS; until [ -s 0 -a -s 1 ]; do :; done' &"
    cluster.submit("-W", "-N1", "-G2", "--cpus-per-gpu=3", wrap=f"{step} {step} wait")
    assert [cluster.wait_file(name) for name in "01"] == ["3", "3"]


def test_labels_reach_the_tasks_own_files(cluster):
    cluster.run("srun", "-N2", "-l", "-o", "%N-%t", "echo", "a")
    assert [cluster.wait_file(name) for name in ("n1-0", "n2-1")] == ["0: a", "1: a"]


def test_a_list_of_nodes_can_repeat_one_or_outnumber_the_tasks(site):
    site.up(CONF.replace("n[1-2]", "n[1-3]"))
    where = ["printenv", "SLURMD_NODENAME"]
    assert sorted(site.out("srun", "-m", "arbitrary", "-w", "n1*2,n[2-3]", *where).split()) == ["n1", "n1", "n2", "n3"]
    assert len(set(site.out("srun", "-w", "n[1-3]", "-n2", *where).split())) == 2
