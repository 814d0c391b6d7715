"""Real clients, unmodified, each doing a piece of work through Berth."""

import re
import shutil
from pathlib import Path

import pytest
from harness import CONF, DAEMON, PROJECT
from hosts import needs_hosts

HERE = Path(__file__).parent
PYTHON = PROJECT / "build-clients/python/bin/python"

needs_conda = pytest.mark.skipif(not PYTHON.exists(), reason="needs what scripts/test-long fetches from conda-forge")


@pytest.fixture
def cluster(site):
    for path in (HERE / "work").iterdir():
        shutil.copy(path, site.work)
    site.env |= {"USER": site.out("id", "-un"), "LANG": "C.UTF-8"}
    return site.up(CONF)


def states(cluster):
    cluster.wait_idle()
    return cluster.history("State", "-X")


def test_snakemake(cluster):
    cluster.run("snakemake", "--slurm", "--jobs=2", "--default-resources", "slurm_partition=main", "mem_mb=500")
    assert sorted((cluster.work / "all.txt").read_text().split()) == ["1", "2"]
    assert states(cluster) == ["COMPLETED"] * 3


def test_batchtools(cluster):
    assert cluster.out("Rscript", "batchtools.R").splitlines()[-1] == "sum 14 errors 1 killed 1"
    assert [state.split()[0] for state in states(cluster)] == ["COMPLETED"] * 4 + ["CANCELLED"]


@needs_conda
def test_submitit_runs_an_array(cluster):
    assert cluster.out(PYTHON, "with_submitit.py", "array") == "[(0, 1), (1, 1), (4, 1), (9, 1)]"
    assert cluster.history("JobID", "-X") == ["1_0", "1_1", "1_2", "1_3"]


@needs_conda
def test_submitit_reports_a_failure(cluster):
    assert cluster.out(PYTHON, "with_submitit.py", "failure") == "FailedJobError True"
    assert states(cluster) == ["FAILED"]


@needs_conda
def test_submitit_checkpoints_and_requeues_on_its_signal(cluster):
    assert cluster.out(PYTHON, "with_submitit.py", "checkpoint") == "resumed after 1 checkpoint, restart 1"
    cluster.wait_idle()
    assert cluster.history("JobID,State", "-X", "-D") == ["1|REQUEUED", "1|COMPLETED"]


@needs_conda
def test_dask_jobqueue(cluster):
    assert cluster.out(PYTHON, "with_dask.py") == "285 ['1', '2']"
    assert len(states(cluster)) == 2


@needs_conda
def test_parsl(cluster):
    path = f"{cluster.env['PATH']}:{PYTHON.parent}"
    assert cluster.out(PYTHON, "with_parsl.py", env={"PATH": path}) == "285 ['1']"
    assert [state.split()[0] for state in states(cluster)] == ["CANCELLED"]


@needs_hosts
@pytest.mark.parametrize("launch", [
    'MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -1) MASTER_PORT=29500 srun python3 train.py',
    # Under Python 3.11, torchrun 1.13 fails on its own defaults for --redirects and --tee.
    "srun torchrun --redirects=1 --tee=1 --nnodes=$SLURM_NNODES --rdzv_id=$SLURM_JOB_ID --rdzv_backend=c10d"
    " --rdzv_endpoint=$BERTH_HEAD_ADDR:$BERTH_HEAD_PORT train.py",
], ids=["srun", "torchrun"])
def test_pytorch_trains_on_two_nodes(lab, launch):
    login = lab.up(nodes=2)["login"]
    shutil.copy(HERE / "work/train.py", lab.work)
    done = login.run("sbatch", "--wait", "-N2", "--ntasks-per-node=1", "--mem=2G", "-o", "log", "--wrap", launch,
                     status=None, user=DAEMON)
    assert "Submitted" in done.stdout, done.stderr
    log = (lab.work / "log").read_text()
    assert done.returncode == 0, log
    assert sorted(re.findall("learnt .*", log)) == [
        "learnt 3.00 on n1 with 2 ranks", "learnt 3.00 on n2 with 2 ranks"]
