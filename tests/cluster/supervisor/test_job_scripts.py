"""What everyday job scripts rely on: their variables, their output, their signals and their figures of use."""

import re

import pytest
from harness import CONF, UNTIL_GO, wait_for
from standins import site_conf

COUNT_SIGNALS = """\
import os, signal
wanted = {signal.SIGUSR1, signal.SIGUSR2, signal.SIGTERM}
signal.pthread_sigmask(signal.SIG_BLOCK, wanted)
with open("rank" + os.environ["SLURM_PROCID"], "w", buffering=1) as log:
    print("ready", file=log)
    while (number := signal.sigwait(wanted)) != signal.SIGUSR2:
        print(number.name, file=log)
"""
BURN = """\
import time
while time.process_time() < 1.1:
    pass
print(file=open("burnt", "w"), flush=True)
time.sleep(999)
"""
WORKERS = """\
import os, time
for worker in range(4):
    if os.fork() == 0:
        kept = b"x" * (50 << 20)
        print(file=open(f"full{os.environ['SLURM_PROCID']}.{worker}", "w"), flush=True)
        break
time.sleep(999)
"""


@pytest.fixture(params=["emulated", "real"])
def either(request, machine):
    return machine.cluster.up() if request.param == "emulated" else machine.up(site_conf("fpga:1"))


def signals_of(cluster, rank):
    return (cluster.work / f"rank{rank}").read_text().split()[1:]


def test_tmpdir_is_always_a_folder_that_can_be_used(cluster):
    (cluster.work / "file").touch()
    for named in ("", str(cluster.work / "file")):
        assert cluster.out("srun", "printenv", "TMPDIR", env={"TMPDIR": named}) == "/tmp"
    cluster.submit("-W", "--export=NONE", "-o", "out", wrap="echo $TMPDIR")
    assert cluster.wait_file("out") == "/tmp"


def test_the_tmpdir_that_a_task_prolog_names_is_made(site):
    prolog = site.write_hook("prolog", f"echo export TMPDIR={site.work}/scratch/$SLURM_JOB_ID")
    site.up(CONF + f"TaskProlog={prolog}\n").run("srun", "sh", "-c", "touch $TMPDIR/made")
    assert (site.work / "scratch/1/made").exists()


def test_a_shell_has_the_name_by_which_lightning_knows_that_it_is_interactive(cluster):
    assert cluster.out("berth", "shell", stdin="echo $SLURM_JOB_NAME") == "interactive"
    job = cluster.stay("-J", "train")
    assert cluster.out("berth", "shell", job, stdin="echo $SLURM_JOB_NAME") == "interactive"
    assert cluster.out("srun", f"--jobid={job}", "printenv", "SLURM_JOB_NAME") == "train"
    assert cluster.out("srun", f"--jobid={job}", "-J", "step", "printenv", "SLURM_JOB_NAME") == "step"


def test_unbuffered_output_comes_whole_and_unchanged(cluster):
    data = bytes(range(256)) * 4096
    (cluster.work / "data").write_bytes(data)
    cluster.run("srun", "-u", "-o", "copy", "sh", "-c", "test -t 1 && cat data")
    assert (cluster.work / "copy").read_bytes() == data


@pytest.mark.parametrize("line", ["srun -o /dev/full echo hi", "srun echo hi >/dev/full",
                                  "srun -e /dev/full sh -c 'echo hi >&2'", "ln -s /dev/full 0; srun -l -o %t echo hi"])
def test_srun_fails_when_output_is_lost(cluster, line):
    assert "No space left on device" in cluster.refusal("sh", "-c", line)


@pytest.mark.parametrize("steps", ["srun -n2", "srun -N1 -n1 -w n2 env SLURM_PROCID=0",
                                   "srun -N1 -n1 srun -N2 -n2 --overlap"])
def test_a_signal_to_the_whole_job_reaches_a_task_once(cluster, steps):
    (cluster.work / "count.py").write_text(COUNT_SIGNALS)
    job = cluster.submit("-N2", wrap=f"trap true USR1; {steps} python3 count.py")
    cluster.wait_file("rank0")
    for count in range(1, 11):
        cluster.run("scancel", "--full", "-s", "USR1", job)
        wait_for(lambda: len(signals_of(cluster, 0)) >= count)
    cluster.run("scancel", "-s", "USR2", job)
    cluster.wait_idle()
    assert signals_of(cluster, 0) == ["SIGUSR1"] * 10


def test_a_signal_to_the_script_alone_is_still_passed_on_by_its_srun(cluster):
    (cluster.work / "count.py").write_text(COUNT_SIGNALS)
    job = cluster.submit(wrap="exec srun python3 count.py")
    cluster.wait_file("rank0")
    cluster.run("scancel", "--batch", "-s", "USR1", job)
    wait_for(lambda: signals_of(cluster, 0), ["SIGUSR1"])


@pytest.mark.parametrize("option, status, cause",
                         [("-W1", 0, "more than --wait"), ("-K", 3, "one of its tasks had failed")])
def test_why_says_that_srun_killed_the_tasks(cluster, option, status, cause):
    line = f"srun -N2 {option} sh -c '[ $SLURM_PROCID = 1 ] && exit {status}; exec sleep 999'"
    assert "Terminating StepId=1.0" in cluster.refusal("sh", "-c", line, status=None)
    cluster.submit("-N2", wrap=line)
    cluster.wait_idle()
    for job in (1, 2):
        why = cluster.out("berth", "why", job)
        assert f"failed: srun killed the remaining tasks of step {job}.0" in why and cause in why
        assert "killed by signal" not in why


@pytest.mark.parametrize("launcher, step", [("", "batch"), ("srun", "0")])
def test_a_cancelled_job_keeps_the_cpu_time_of_children_that_nobody_waited_for(either, launcher, step):
    (either.work / "burn.py").write_text(BURN)
    job = either.submit(wrap=f"{launcher} sh -c 'setsid python3 burn.py; true'; true")
    either.wait_file("burnt")
    either.end(job)
    times = dict(row.split("|") for row in either.history("JobID,TotalCPU"))
    assert times[f"{job}.{step}"].startswith("00:01.") and times[str(job)].startswith("00:01.")


@pytest.mark.parametrize("stop", ["scancel", "scontrol requeuehold"])
def test_the_script_of_a_stopped_job_is_shown_as_ended_only_with_its_figures(site, stop):
    cluster = site.up(CONF.replace("KillWait=2", "KillWait=999"))
    (cluster.work / "burn.py").write_text(BURN)
    job = cluster.submit(wrap=f"trap '' TERM; python3 burn.py & {UNTIL_GO}; kill -KILL $!; exit 3")
    cluster.wait_file("burnt")
    cluster.run(*stop.split(), job)

    def script():
        [row] = cluster.history("State,End,ExitCode,TotalCPU", "-D", "-j", f"{job}.batch")
        return row.split("|")

    assert script()[:2] == ["RUNNING", "Unknown"]
    cluster.go()
    wait_for(lambda: script()[0], "CANCELLED")
    assert script()[2] == "3:0" and re.fullmatch(r"00:0[1-9]\.\d+", script()[3])


def test_the_figures_of_a_script_do_not_wait_for_the_epilog(site):
    epilog = site.write_hook("epilog", UNTIL_GO)
    cluster = site.up(CONF + f"Epilog={epilog}\n")
    (cluster.work / "burn.py").write_text(BURN.replace("999", "0"))
    job = cluster.submit(wrap="python3 burn.py")
    cluster.wait_state(job, "COMPLETING")
    rows = [row.split("|") for row in cluster.history("State,TotalCPU")]
    cluster.go()
    assert [(state, time[:6]) for state, time in rows] == [("COMPLETED", "00:01.")] * 2


@pytest.mark.parametrize("launcher, tasks", [("", 1), ("srun", 2)])
def test_max_rss_is_of_all_the_processes_of_a_task(either, launcher, tasks):
    (either.work / "workers.py").write_text(WORKERS)
    job = either.submit("-N1", f"-n{tasks}", "--mem=1G", wrap=f"{launcher} python3 workers.py")
    for name in [f"full{rank}.{worker}" for rank in range(tasks) for worker in range(4)]:
        either.wait_file(name)
    either.end(job)
    most, mean = (int(size.rstrip("K")) >> 10 for size in either.history("MaxRSS,AveRSS", "--units=K")[-1].split("|"))
    assert 200 <= mean <= most < 400


def test_a_cancelled_step_keeps_the_cpu_time_of_children_that_nobody_waited_for(either):
    (either.work / "burn.py").write_text(BURN)
    job = either.submit(wrap="srun sh -c 'setsid python3 burn.py; true'")
    either.wait_file("burnt")
    either.run("scancel", f"{job}.0")
    either.wait_idle()
    assert either.history("TotalCPU")[-1].startswith("00:01.")
