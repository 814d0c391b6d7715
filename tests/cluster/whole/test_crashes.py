"""SIGKILL of each kind of process, and a store that cannot be written."""

import os
import resource
import select
import signal
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness import CONF, PATIENCE, UNTIL_GO, is_alive, process_field, wait_for
from wire import dial, frame, kind_of

VICTIMS = [["controller"], ["n1"], ["controller", "n1", "n2"]]


@pytest.mark.parametrize("victims", VICTIMS)
@pytest.mark.both_stores
def test_jobs_that_run_or_end_while_daemons_are_dead_are_recorded(cluster, victims):
    ending = cluster.submit("-w", "n1", "-G1", wrap=f"echo $PPID > supervisor; {UNTIL_GO}; exit 7")
    lasting = cluster.submit("-w", "n1", "-G1", wrap="echo > up; until [ -e done ]; do sleep 0.02; done; srun true")
    waiting = cluster.submit("-w", "n1", "--gres=gpu:2")
    supervisor = int(cluster.wait_file("supervisor"))
    cluster.wait_file("up")
    for victim in victims:
        cluster.kill(victim)
    cluster.go()
    wait_for(lambda: is_alive(supervisor), False)
    cluster.run("berth", "up")
    cluster.wait_state(ending, "FAILED")
    assert [cluster.field(job, "%T") for job in (lasting, waiting)] == ["RUNNING", "PENDING"]
    (cluster.work / "done").touch()
    cluster.wait_idle()
    assert cluster.history("ExitCode,Restarts", "-X") == ["7:0|0", "0:0|0", "0:0|0"]


@pytest.mark.parametrize("victims", VICTIMS)
@pytest.mark.both_stores
def test_every_acknowledged_job_of_a_burst_runs_exactly_once(cluster, victims):
    ids, finished = [], []

    def submit_until_finished():
        while not finished:
            done = cluster.run("sbatch", "--parsable", "-G1", "-o", "/dev/null", "--wrap",
                               "echo $SLURM_JOB_ID >> ran; exit $((SLURM_JOB_ID % 5))", status=None)
            if done.returncode == 0:
                ids.append(int(done.stdout))

    with ThreadPoolExecutor(3) as pool:
        submitters = [pool.submit(submit_until_finished) for _ in range(3)]
        try:
            for count in range(15, 150, 15):
                wait_for(lambda: len(ids) >= count)
                for victim in victims:
                    os.kill(cluster.pid(victim), signal.SIGKILL)
                cluster.run("berth", "up")
        finally:
            finished.append(True)
    assert [submitter.result() for submitter in submitters] == [None] * 3
    cluster.wait_idle()
    assert sorted(map(int, (cluster.work / "ran").read_text().split())) == sorted(ids)
    assert cluster.history("JobID,ExitCode", "-X") == [f"{job}|{job % 5}:0" for job in sorted(ids)]


def test_running_and_waiting_sruns_outlive_the_daemons(cluster):
    running = cluster.start("srun", "-N2", "-G4", "sh", "-c", f"echo > up$SLURM_PROCID; {UNTIL_GO}; echo end; exit 3")
    cluster.wait_file("up0")
    cluster.wait_file("up1")
    waiting = cluster.start("srun", "-G1", "echo", "second")
    assert "queued and waiting" in waiting.stderr.readline()
    for victim in ("controller", "n1", "n2"):
        cluster.kill(victim)
    cluster.go()
    assert running.communicate(timeout=PATIENCE)[0] == "end\nend\n"
    cluster.run("berth", "up")
    assert waiting.communicate(timeout=PATIENCE)[0] == "second\n"
    cluster.wait_idle()
    assert cluster.history("JobID,ExitCode") == ["1|3:0", "1.0|3:0", "2|0:0", "2.0|0:0"]


@pytest.mark.both_stores
def test_holds_throttles_dependencies_and_node_states_survive(cluster):
    first = cluster.submit("-H")
    array = cluster.submit("-a", "1-4%1", "-d", f"afterok:{first}", wrap=UNTIL_GO)
    cluster.run("scontrol", "update", f"JobId={array}_4", "Name=last")
    cluster.run("scontrol", "update", "NodeName=n2", "State=DRAIN", "Reason=fan")
    cluster.run("scontrol", "update", "PartitionName=main", "MaxTime=90")
    before = cluster.out("squeue", "-o", "%i %j %r %l"), cluster.out("sinfo", "-o", "%N %T %E %l")
    cluster.kill("controller")
    cluster.run("berth", "up")
    assert before == (cluster.out("squeue", "-o", "%i %j %r %l"), cluster.out("sinfo", "-o", "%N %T %E %l"))
    cluster.run("scontrol", "release", first)
    wait_for(lambda: cluster.out("squeue", "-h", "-t", "R", "-o", "%i"), f"{array}_1")


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
@pytest.mark.parametrize("option, state", [("--requeue", "RUNNING"), ("--no-requeue", "NODE_FAIL")])
def test_a_killed_supervisor_leaves_no_process_on_the_gpu(cluster, option, state, number):
    job = cluster.submit(option, "-G1", wrap="echo $$ > pid$SLURM_RESTART_COUNT; exec sleep 999")
    pid = int(cluster.wait_file("pid"))
    os.kill(int(process_field(pid, 1)), number)
    wait_for(lambda: cluster.history("State", "-XD")[0], "NODE_FAIL")
    cluster.wait_state(job, state)
    assert not is_alive(pid)


def test_a_job_on_a_node_that_left_the_config_runs_again_elsewhere(cluster):
    job = cluster.submit(wrap=f"echo $$ > on$SLURM_RESTART_COUNT; {UNTIL_GO}")
    first = int(cluster.wait_file("on"))
    cluster.kill("controller")
    cluster.up(CONF.replace("n[1-2]", "renamed"))
    assert not is_alive(first)
    cluster.wait_file("on1")
    cluster.go()
    cluster.wait_state(job, "COMPLETED")


@pytest.mark.own_store
def test_when_nothing_can_be_stored_submissions_are_refused_and_jobs_go_on(cluster):
    cluster.submit(wrap=f"echo > up; {UNTIL_GO}; exit 4")
    cluster.wait_file("up")
    controller = cluster.pid("controller")
    before = resource.prlimit(controller, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    assert "cannot store" in cluster.refusal("scontrol", "update", "PartitionName=main", "State=DOWN")
    assert "cannot store" in cluster.refusal("sbatch", "--wrap", "true")
    wait_for(lambda: cluster.out("sinfo", "-h", "-o", "%a", status=None), "up")
    cluster.go()
    resource.prlimit(controller, resource.RLIMIT_FSIZE, before)
    wait_for(lambda: cluster.out("squeue", "-h", "-t", "all", "-o", "%T", status=None), "FAILED")
    cluster.submit("-W")
    assert cluster.history("JobID,ExitCode", "-X") == ["1|4:0", "2|0:0"]
    assert cluster.pid("controller") == controller


@pytest.mark.own_store
def test_questions_are_answered_while_a_due_change_cannot_be_stored(site, set_clock):
    cluster = site.up()
    job = cluster.submit("--begin=now+1hour")
    controller = cluster.pid("controller")
    before = resource.prlimit(controller, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    set_clock("+2h")
    wait_for(lambda: cluster.out("sinfo", "-h", "-o", "%t", status=None), "down*")
    wait_for(lambda: cluster.out("squeue", "-h", "-o", "%T", status=None), "PENDING")
    resource.prlimit(controller, resource.RLIMIT_FSIZE, before)
    wait_for(lambda: cluster.out("squeue", "-h", "-t", "all", "-j", job, "-o", "%T", status=None), "COMPLETED")


def test_a_node_is_not_back_until_the_reports_that_it_kept_have_come(cluster):
    origin = f"{cluster.out('hostname', '-s')}:{cluster.state}"
    cluster.kill("n2")
    with dial(cluster) as agent, dial(cluster) as command:
        assert kind_of(agent.ask(enrol={"node": "n2", "origin": origin, "kept_reports": 1})) == "welcome"
        command.put(frame(await_nodes="n2"))
        cluster.run("sinfo")
        assert not select.select([command], [], [], 0)[0]
        agent.put(frame(report={"kind": "JOB_ENDED", "attempt": {"job_id": 7}}))
        assert kind_of(command.next()) == "done"


def test_down_keeps_the_true_end_of_a_job_that_finished_unseen(cluster):
    cluster.submit(wrap=f"echo $PPID > supervisor; {UNTIL_GO}; exit 5")
    supervisor = int(cluster.wait_file("supervisor"))
    for victim in ("controller", "n1", "n2"):
        cluster.kill(victim)
    cluster.go()
    wait_for(lambda: is_alive(supervisor), False)
    cluster.run("berth", "down")
    assert cluster.up().history("State,ExitCode", "-X") == ["FAILED|5:0"]


def test_a_signal_that_cannot_be_delivered_is_refused(cluster):
    job = cluster.submit("-w", "n1", wrap=f"srun sh -c 'echo > up; {UNTIL_GO}'")
    cluster.wait_file("up")
    cluster.kill("n1")
    wait_for(lambda: cluster.out("sinfo", "-hd", "-o", "%N"), "n1")
    assert "agent of n1 is not running" in cluster.refusal("scancel", f"{job}.0")


def test_a_waiting_supervisor_that_is_killed_costs_no_job(site):
    site.up("NodeName=n1 CPUs=1\nPartitionName=p Nodes=n1 Default=YES\n")
    forker = site.out("srun", "sh", "-c", "cut -d' ' -f4 /proc/$PPID/stat")
    children = Path(f"/proc/{forker}/task/{forker}/children")
    site.wait_idle()
    wait_for(lambda: (site.state / "nodes/n1/.spare.sock").exists() and len(children.read_text().split()), 1)
    spare = int(children.read_text())
    os.kill(spare, signal.SIGKILL)
    wait_for(lambda: is_alive(spare), False)
    assert site.out("srun", "echo", "ran") == "ran"
    assert site.history("Restarts", "-X") == ["0", "0"]
