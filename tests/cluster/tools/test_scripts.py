"""The scripts that the README and CI rely on."""

import subprocess
import sys

from harness import PATIENCE, PROJECT


def demo(site, programs, *words):
    return site.run(PROJECT / "scripts/demo", *words, env={"BERTH_BIN": str(programs), "TMPDIR": str(site.work)},
                    status=None)


def test_the_demo_runs_its_examples_and_cleans_up(site, programs):
    done = demo(site, programs)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "CPU_IDs=" in done.stdout and "COMPLETED" in done.stdout
    assert list(site.work.iterdir()) == []


def test_the_demo_runs_a_given_job_and_exits_as_it_does(site, programs):
    done = demo(site, programs, "--gpus=1", "--wrap", "echo has $SLURM_GPUS_ON_NODE; exit 3")
    assert done.returncode == 3 and "has 1" in done.stdout


def test_the_include_check_catches_a_folder_that_reaches_up(tmp_path):
    (tmp_path / "sched").mkdir()
    (tmp_path / "sched/a.c").write_text('#include "model/job.h"\n#include "store/store.h"\n#include <unistd.h>\n')
    done = subprocess.run([sys.executable, PROJECT / "scripts/check-includes", tmp_path], capture_output=True,
                          text=True, timeout=PATIENCE)
    assert done.returncode == 1
    assert [line.split(":")[1] for line in done.stdout.splitlines()] == ["2", "3"]
