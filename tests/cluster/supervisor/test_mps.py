"""--gres=mps on a real node, with a stand-in for NVIDIA's daemon and for a CUDA program."""

import os
import shutil
import signal
from pathlib import Path

import pytest
from harness import DAEMON, NOBODY, PROJECT, is_alive, needs_root, wait_for
from standins import site_conf

FIRST, SECOND = "GPU-00000000-aaaa", "GPU-00000001-aaaa"
TELL = "echo $CUDA_MPS_PIPE_DIRECTORY $(cat $CUDA_MPS_PIPE_DIRECTORY/*.pid) " \
       "$(echo get_server_list | nvidia-cuda-mps-control) $PPID"


@pytest.fixture
def tools(machine):
    folder = machine.cluster.folder / "tools"
    folder.mkdir()
    for name in ("nvidia-cuda-mps-control", "cuda"):
        shutil.copy(PROJECT / "tests/vendors/mps.py", folder / name)
    machine.cluster.env["PATH"] += f":{folder}"
    return folder


@pytest.fixture
def site_pipes(machine, tools):
    """Where the site's daemon is, in place of /tmp/nvidia-mps. Only Berth's daemons are told."""
    folder = machine.cluster.work / "site-mps"
    machine.cluster.env["CUDA_MPS_PIPE_DIRECTORY"] = str(folder)
    yield folder
    machine.cluster.run("nvidia-cuda-mps-control", stdin="quit\n", env={"CUDA_MPS_PIPE_DIRECTORY": str(folder)},
                        status=None)


def up(machine, more=""):
    cluster = machine.nvidia(2).up(site_conf("gpu:a100:2,mps:200", f"GresTypes=gpu,mps\n{more}"))
    cluster.env.pop("CUDA_MPS_PIPE_DIRECTORY", None)
    return cluster


def test_a_job_and_its_steps_are_held_to_their_shares_with_no_prolog(machine, site_pipes):
    cluster = up(machine)
    cluster.stay("--gpus=1")
    script = "cuda; CUDA_MPS_ACTIVE_THREAD_PERCENTAGE=100 cuda; srun cuda; srun --gres=mps:10 cuda"
    cluster.submit("--wait", "--gres=mps:25", "-o", "out", wrap=script,
                   env={"TMPDIR": str(cluster.work / ("long" * 30)), "CUDA_MPS_PIPE_DIRECTORY": "/nowhere"})
    assert cluster.wait_file("out").splitlines() == [f"{share}% of {SECOND}" for share in (25, 25, 25, 10)]


def test_a_job_that_an_mps_job_submits_does_not_use_its_daemon(machine, site_pipes):
    cluster = up(machine)
    cluster.submit("--wait", "--gres=mps:25", wrap="sbatch --wait --gpus=1 -o whole --wrap 'cuda; env | grep MPS'; "
                   "sbatch --wait --gres=mps:50 -o half --wrap cuda")
    assert cluster.wait_file("whole").startswith("100% of") and "MPS" not in cluster.wait_file("whole")
    assert cluster.wait_file("half") == f"50% of {FIRST}"


@needs_root
def test_two_users_share_a_gpu_at_once_and_each_daemon_is_inside_its_job(machine, site_pipes):
    cluster = up(machine)
    for user, share in ((NOBODY, 30), (DAEMON, 60)):
        job = cluster.submit(f"--gres=mps:{share}", "-o", f"out{user}", user=user,
                             wrap=f"{TELL} >told{user}; cuda stay")
        assert cluster.wait_file(f"out{user}") == f"{share}% of {FIRST}"
        pipes, daemon, _ = cluster.wait_file(f"told{user}").split()
        assert Path(f"/proc/{daemon}").stat().st_uid == user and Path(pipes).parent.stat().st_mode & 0o077 == 0
        assert f".{job}.0/mps\n" in Path(f"/proc/{daemon}/cgroup").read_text()


@pytest.mark.parametrize("end", ["cancelled", "supervisor killed", "daemon stopped"])
def test_the_daemon_ends_with_its_job_however_that_ends(machine, site_pipes, end):
    cluster = up(machine)
    job = cluster.submit("--gres=mps:25", "--no-requeue", "-o", "/dev/null",
                         wrap=f"trap 'cuda >last; exit' TERM; cuda; {TELL} >told; sleep 1000 & wait")
    pipes, *pids = cluster.wait_file("told").split()
    daemon, server, supervisor = map(int, pids)
    if end == "cancelled":
        cluster.end(job)
        assert cluster.wait_file("last") == f"25% of {FIRST}"
    elif end == "supervisor killed":
        os.kill(supervisor, signal.SIGKILL)
        wait_for(Path(pipes).parent.exists, False)
    else:
        os.kill(daemon, signal.SIGSTOP)
        cluster.run("scancel", "--signal=KILL", job)
        cluster.wait_idle()
    assert not is_alive(daemon) and not is_alive(server) and not Path(pipes).parent.exists()


def test_a_prolog_is_told_the_share_and_its_daemon_is_used(machine, site_pipes):
    prolog = machine.cluster.write_hook("prolog", f"""\
echo "[$CUDA_MPS_ACTIVE_THREAD_PERCENTAGE] $CUDA_VISIBLE_DEVICES" >>prolog
[ -n "$CUDA_MPS_ACTIVE_THREAD_PERCENTAGE" ] || exit 0
unset CUDA_MPS_ACTIVE_THREAD_PERCENTAGE CUDA_VISIBLE_DEVICES
CUDA_MPS_PIPE_DIRECTORY={site_pipes} {machine.cluster.folder}/tools/nvidia-cuda-mps-control -d""")
    cluster = up(machine, f"Prolog={prolog}")
    cluster.stay("--gpus=1")
    cluster.wait_file("prolog")
    assert cluster.out("srun", "--gres=mps:25", "sh", "-c", "cuda; echo $CUDA_MPS_PIPE_DIRECTORY").splitlines() == [
        "25% of all", str(site_pipes)]
    cluster.wait_state(2, "COMPLETED")
    assert cluster.wait_file("prolog").splitlines() == ["[] 0", "[25] 1"] and (site_pipes / "control").exists()


@needs_root
def test_roots_daemon_is_used_where_a_profile_names_it_and_another_users_never(machine, site_pipes):
    cluster = machine.cluster
    cluster.run("nvidia-cuda-mps-control", "-d", user=DAEMON)
    up(machine)
    profile = {"CUDA_MPS_PIPE_DIRECTORY": str(cluster.work / "roots")}
    cluster.run("nvidia-cuda-mps-control", "-d", env=profile)
    try:
        assert cluster.out("srun", "--gres=mps:25", "cuda", user=NOBODY) == f"25% of {FIRST}"
        assert cluster.out("srun", "--gres=mps:25", "cuda", user=NOBODY, env=profile) == "25% of all"
    finally:
        cluster.run("nvidia-cuda-mps-control", stdin="quit\n", env=profile)


def test_a_job_does_not_run_unlimited_where_mps_cannot_start(machine, tools, site_pipes):
    (tools / "nvidia-cuda-mps-control").write_text("#!/bin/sh\necho no driver >&2; exit 1\n")
    cluster = up(machine)
    job = cluster.submit("--gres=mps:25", wrap="touch ran")
    cluster.wait_state(job, "FAILED")
    assert "cannot start MPS" in cluster.out("berth", "why", job) and "no driver" in cluster.out("berth", "why", job)
    assert "cannot start MPS" in cluster.refusal("srun", "--gres=mps:25", "touch", "ran")
    assert not (cluster.work / "ran").exists() and cluster.out("srun", "--gpus=1", "echo", "fine") == "fine"


@needs_root
def test_a_jobs_daemon_is_in_its_private_tmp(machine, tools):
    cluster = machine.cluster
    shutil.copytree(tools, cluster.state / "tools")  # which the job still sees
    cluster.env["PATH"] += f":{cluster.state}/tools"
    cluster.env["PATH"] = cluster.env["PATH"].replace(f":{tools}", "")
    (cluster.conf / "job_container.conf").write_text(f"AutoBasePath=true BasePath={cluster.folder}/base\n")
    up(machine, "NamespaceType=namespace/tmpfs")
    told = cluster.out("srun", "--gres=mps:25", "sh", "-c", "cuda; ls -d $CUDA_MPS_PIPE_DIRECTORY").splitlines()
    assert told[0] == f"25% of {FIRST}" and not os.path.exists(told[1])
