"""Nodes that cannot start a job, cannot kill one, lose its supervisor or have the wrong time."""

import ctypes
import os
import signal
import struct
import subprocess

import pytest
from harness import CONF, NOBODY, UNTIL_GO, is_alive, needs_preload, needs_root, process_field, wait_for
from standins import site_conf

ONE_NODE = CONF.replace("n[1-2]", "n1")
DEAF = f"trap '' TERM; echo $$ >pid; {UNTIL_GO}"


def drain_reason(cluster):
    return cluster.out("sinfo", "-h", "-R", "-o", "%E")


def agent_log(cluster):
    return (cluster.state / "nodes/n1/agent.log").read_text()


def supervisor_of(pid):
    return int(process_field(pid, 1))


def assert_waits_for_the_node(cluster, job, cause, mend):
    wait_for(lambda: cause in drain_reason(cluster))
    cluster.wait_state(job, "PENDING")
    assert not (cluster.work / "ran").exists() and cause in cluster.out("berth", "why", job)
    mend()
    cluster.wait_state(job, "COMPLETED")
    assert (cluster.work / "ran").exists() and drain_reason(cluster) == ""


@needs_root
@needs_preload
@pytest.mark.parametrize("fault, cause", [("users", "cannot look up user"), ("groups", "cannot list the groups"),
                                          ("fork", "Resource temporarily unavailable")])
def test_a_job_that_its_node_cannot_start_does_not_fail(site, faults, fault, cause):
    site.up(ONE_NODE)
    (faults / fault).touch()
    job = site.submit("--no-requeue", wrap="touch ran", user=NOBODY)
    assert_waits_for_the_node(site, job, cause, (faults / fault).unlink)


@needs_root
@needs_preload
def test_an_srun_whose_node_cannot_start_it_runs_once_when_it_can(site, faults):
    site.up(ONE_NODE)
    (faults / "users").touch()
    srun = site.start("srun", "sh", "-c", "echo $SLURM_STEP_ID >> ran", user=NOBODY)
    wait_for(lambda: "cannot look up user" in drain_reason(site))
    (faults / "users").unlink()
    wait_for(srun.poll, 0)
    assert site.wait_file("ran") == "0" and site.history("State", "-a") == ["COMPLETED", "COMPLETED"]


@needs_root
@needs_preload
def test_a_job_whose_user_is_not_found_in_a_minute_goes_back_to_the_queue(site, faults):
    asked, slow = faults / "berth-supervisor-asked", faults / f"berth-supervisor-slow-{NOBODY}"
    asked.touch()
    slow.touch()
    job = site.up(ONE_NODE).submit("--no-requeue", wrap="touch ran", user=NOBODY)
    wait_for(lambda: str(NOBODY) in asked.read_text().split())
    (faults / "berth-supervisor-minute-later").touch()
    site.run("scontrol", "update", f"JobId={job}", "TimeLimit=100")  # which wakes the supervisor
    assert_waits_for_the_node(site, job, "no answer in 60 s", slow.unlink)


@needs_root
def test_a_full_disk_is_reported_though_nothing_can_be_written(site):
    folder = site.state / "nodes/n1"
    folder.mkdir(parents=True)
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k,mode=755", "tmpfs", folder]).returncode:
        pytest.skip("may not mount")
    try:
        site.up(ONE_NODE)
        subprocess.run(["sh", "-c", "cat /dev/zero >filler"], cwd=folder, stderr=subprocess.DEVNULL)
        assert_waits_for_the_node(site, site.submit(wrap="touch ran"), "No space left on device",
                                  (folder / "filler").unlink)
    finally:
        site.run("berth", "down", status=None)
        subprocess.run(["umount", "-l", folder], check=True)


@needs_root
def test_a_script_does_not_start_until_the_jobs_other_nodes_can(site):
    folder = site.up().state / "nodes/n2"
    (folder / "1.0.journal").mkdir()
    job = site.submit("-N2", "--no-requeue", wrap="echo $SLURM_RESTART_COUNT >>runs")
    site.wait_state(job, "COMPLETED")
    assert site.wait_file("runs") == "1"


@needs_root
@needs_preload
@pytest.mark.parametrize("also, drained", [(None, "n1"), ("controller-unsure", "")])
def test_a_user_whom_the_nodes_do_not_know_does_not_drain_them_all(site, faults, also, drained):
    job = site.up().submit("-H", user=NOBODY)
    for fault in {"unsure", also} - {None}:
        (faults / fault).touch()
    site.kill("controller")  # so that it asks again
    site.up().run("scontrol", "release", job)
    wait_for(lambda: int(site.out("squeue", "-h", "-O", "RestartCnt")) >= 2)
    assert site.out("sinfo", "-hR", "-o", "%N") == drained
    site.end(job)
    site.submit("-W", "-N2", "-o", "/dev/null")


@needs_root
def test_a_job_is_not_started_beside_a_device_that_cannot_be_identified(machine):
    (machine.root / "loop").symlink_to("loop")
    cluster = machine.up(site_conf("gpu:1"), gres=f"AutoDetect=off\nName=gpu File={machine.root}/loop\n")
    assert_waits_for_the_node(cluster, cluster.submit(wrap="touch ran"), "cannot tell which device",
                              (machine.root / "loop").unlink)


def test_a_job_with_a_fault_of_its_own_fails_and_the_node_stays_in_service(site):
    site.up(ONE_NODE).wait_state(site.submit("-o", "/proc/nowhere/out"), "FAILED")
    assert drain_reason(site) == ""


def up_with_unkillable_program(site):
    program = site.write_hook("alarm", "echo $SLURM_JOB_ID.$SLURM_STEP_ID >>alarms")
    return site.up(ONE_NODE.replace("KillWait=2", "KillWait=0") +
                   f"UnkillableStepTimeout=1\nUnkillableStepProgram={program}\n")


@needs_preload
@pytest.mark.parametrize("supervisor_lives", [True, False])
def test_a_job_that_cannot_be_killed_is_reported_and_ends_when_it_can(site, faults, supervisor_lives):
    up_with_unkillable_program(site)
    job = site.submit("--no-requeue", "-G1", wrap=DEAF)
    pid = int(site.wait_file("pid"))
    (faults / "kill").touch()
    if supervisor_lives:
        site.run("scancel", job)
    else:
        os.kill(supervisor_of(pid), signal.SIGKILL)
    assert site.wait_file("alarms") == f"{job}.4294967291"
    assert f"job {job} cannot be killed: process" in agent_log(site)
    site.wait_state(job, "CANCELLED" if supervisor_lives else "NODE_FAIL")
    assert is_alive(pid) and "Kill task failed" in drain_reason(site)
    site.run("scontrol", "update", "NodeName=n1", "State=RESUME")
    waiting = site.submit("-G2")
    assert site.field(waiting, "%T") == "PENDING"
    site.go()
    site.wait_state(waiting, "COMPLETED")


@pytest.fixture
def hung_mount(site):
    """A FUSE mount and its device. Once a request has been read from that, whoever made it cannot be killed."""
    folder, libc = site.folder / "hung", ctypes.CDLL(None)
    folder.mkdir()
    if not os.access("/dev/fuse", os.W_OK):
        pytest.skip("needs /dev/fuse")
    with open("/dev/fuse", "r+b", buffering=0) as device:
        options = f"fd={device.fileno()},rootmode=40000,user_id=0,group_id=0,allow_other"
        if libc.mount(b"hung", bytes(folder), b"fuse", 0, options.encode()) != 0:
            pytest.skip("may not mount")
        unique = struct.unpack_from("IIQ", device.read(1 << 20))[2]
        device.write(struct.pack("IiQ", 40, 0, unique) + struct.pack("IIIIHHI", 7, 22, 0, 0, 1, 1, 4096))
        yield folder, device
    libc.umount2(bytes(folder), 2)


@needs_root
def test_a_job_on_a_hung_file_system_is_reported_and_its_supervisor_still_answers(machine, hung_mount):
    folder, device = hung_mount
    cluster = machine.up(site_conf("fpga:1", "UnkillableStepTimeout=1"), cgroup="ConstrainRAMSpace=yes\n")
    job = cluster.submit("-D", folder)
    device.read(1 << 20)
    assert cluster.out("sstat", "-nP", "-o", "JobID", "-j", f"{job}.batch") == f"{job}.batch"
    cluster.run("scancel", job)
    cluster.wait_state(job, "CANCELLED")
    assert "Kill task failed" in drain_reason(cluster)
    told = cluster.out("berth", "why", job)
    assert "outlived SIGKILL" in told and "could not be read in time" in told
    assert "does not answer" in cluster.refusal("berth", "logs", job)
    assert f"job {job} still has processes on a that cannot be killed" in cluster.refusal("berth", "down")
    cluster.run("berth", "up")
    device.close()
    wait_for(lambda: list((cluster.state / "nodes/a").glob(f"{job}.*")), [])


@needs_preload
def test_a_controller_that_was_away_hears_of_a_job_that_cannot_be_killed(site, faults):
    up_with_unkillable_program(site)
    job = site.submit(wrap=f"({DEAF}) & until [ -e end ]; do sleep 0.02; done")
    site.wait_file("pid")
    (faults / "kill").touch()
    site.kill("controller")
    (site.work / "end").touch()
    site.wait_file("alarms")
    site.kill("n1")
    site.run("berth", "up")
    site.wait_state(job, "COMPLETED")
    assert "Kill task failed" in drain_reason(site)
    site.go()
    wait_for(lambda: list((site.state / "nodes/n1").glob(f"{job}.*")), [])
    assert site.wait_file("alarms") == f"{job}.4294967291"


@needs_preload
def test_a_step_that_cannot_be_killed_is_reported_and_does_not_hang_its_srun(site, faults):
    up_with_unkillable_program(site)
    job = site.stay()
    srun = site.start("srun", f"--jobid={job}", "sh", "-c", DEAF)
    site.wait_file("pid")
    (faults / "kill").touch()
    site.run("scancel", f"{job}.0")
    assert site.wait_file("alarms") == f"{job}.0"
    wait_for(srun.poll, 1)
    assert "cannot be killed" in srun.stderr.read()
    site.go()
    wait_for(lambda: site.history("State", "-j", f"{job}.0")[-1], "CANCELLED")
    assert site.field(job, "%T") == "RUNNING"


@needs_preload
def test_srun_fails_if_its_task_leaves_a_process_that_cannot_be_killed(site, faults):
    job = up_with_unkillable_program(site).stay()
    (faults / "kill").touch()
    assert "cannot be killed" in site.refusal("srun", f"--jobid={job}", "sh", "-c", f"({UNTIL_GO}) >/dev/null 2>&1 &")
    site.go()


@pytest.mark.parametrize("agent_lives", [True, False])
def test_the_epilog_runs_after_a_supervisor_is_killed_and_before_the_job_ends(site, agent_lives):
    epilog = site.write_hook("epilog", "echo $SLURM_JOB_ID $SLURM_JOB_GPUS "
                             f"$((SLURM_JOB_END_TIME - SLURM_JOB_START_TIME < 3600)) >tidied; {UNTIL_GO}")
    site.up(ONE_NODE + f"Epilog={epilog}\n")
    job = site.submit("--no-requeue", "-G1", "-t", "2:00:00", wrap="echo $$ >pid; exec sleep 999")
    pid = int(site.wait_file("pid"))
    if not agent_lives:
        site.kill("n1")
    os.kill(supervisor_of(pid), signal.SIGKILL)
    site.run("berth", "up")
    assert site.wait_file("tidied") == f"{job} 0 1"
    assert not is_alive(pid) and site.field(site.submit("-G2"), "%T") == "PENDING"
    site.go()
    site.wait_state(job, "NODE_FAIL")
    assert drain_reason(site) == "" and "the agent runs the job's Epilog" in agent_log(site)


def test_an_epilog_that_fails_after_a_supervisor_is_killed_drains_the_node(site):
    site.up(ONE_NODE + f"Epilog={site.write_hook('epilog', 'exit 1')}\n")
    site.submit(wrap="kill -9 $PPID; exec sleep 999")
    wait_for(lambda: drain_reason(site), "Epilog error")


@needs_preload
@pytest.mark.parametrize("clock", ["fast", "slow"])
def test_a_job_is_timed_by_the_controllers_clock(site, faults, clock):
    (faults / clock).touch()
    site.up(ONE_NODE)
    job = site.submit("-t", "60", "--signal=B:USR1@3599",
                      wrap="trap 'srun true; exit' USR1; while true; do sleep 0.02; done")
    site.wait_state(job, "COMPLETED")
    elapsed = [int(seconds) for seconds in site.history("ElapsedRaw")]
    assert 1 <= elapsed[0] < 3600 and max(elapsed) < 3600


def test_an_epilog_can_comment_on_its_job(site):
    command = f"BERTH_STATE={site.state} {site.out('which', 'scontrol')} update job=$SLURM_JOB_ID admincomment=tidied"
    site.up(ONE_NODE + f"Epilog={site.write_hook('epilog', command)}\n").submit("-W")
    assert site.history("AdminComment,State", "-X") == ["tidied|COMPLETED"] and drain_reason(site) == ""
