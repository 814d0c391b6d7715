"""The scripts that the README and CI rely on."""

import subprocess
import sys

import pytest
from harness import PATIENCE, PROJECT


def demo(site, programs, *words):
    return site.run(PROJECT / "scripts/demo", *words, env={"BERTH_BIN": str(programs), "TMPDIR": str(site.work)},
                    status=None)


def test_the_demo_runs_its_examples_and_cleans_up(site, programs):
    done = demo(site, programs)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "CPU_IDs=" in done.stdout and "COMPLETED" in done.stdout
    assert "$ berth why" in done.stdout and " shared " in done.stdout
    assert list(site.work.iterdir()) == []


def test_the_demo_runs_a_given_job_and_exits_as_it_does(site, programs):
    done = demo(site, programs, "--gpus=1", "--wrap", "echo has $SLURM_GPUS_ON_NODE; exit 3")
    assert done.returncode == 3 and "has 1" in done.stdout


def check_includes(source, files):
    for name, text in files.items():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_text(text)
    return subprocess.run([sys.executable, PROJECT / "scripts/check-includes", source], capture_output=True,
                          text=True, timeout=PATIENCE)


TIDY = {"layers": "d/", "d/layers": "low/\nhigh/\nmain", "d/low/a.h": "", "d/high/b.h": '#include "d/low/a.h"',
        "d/high/c.h": '#include "d/high/b.h"\nvoid c_run(void);', "d/high/c.c": "void c_run(void)\n{\n}\n",
        "d/main.c": '#include "d/high/c.h"\nint main(void)\n{\n}\n'}


@pytest.mark.parametrize("change, complaint", [
    ({}, None),
    ({"d/low/e.c": '#include "d/high/b.h"'}, "d/low may not include d/high/b.h"),
    ({"d/high/b.c": '#include "d/high/c.h"'}, "in a circle"),
    ({"d/high/b.c": "const char *b_name(int one,\n    int two)\n{\n}\n"}, "b_name() is not declared in b.h"),
    ({"d/new/e.h": ""}, "new/ is in no row"),
    ({"d/layers": "low/ gone/\nhigh/\nmain"}, "gone/ is not there"),
])
def test_the_include_check_keeps_order_inside_a_program(tmp_path, change, complaint):
    done = check_includes(tmp_path, TIDY | change)
    assert done.returncode == (1 if complaint else 0), done.stdout
    assert [complaint in line for line in done.stdout.splitlines()] == ([True] if complaint else [])


def test_the_include_check_catches_a_folder_that_reaches_up(tmp_path):
    done = check_includes(tmp_path, {
        "layers": "lib/", "lib/layers": "model/\nsched/\nstore/", "lib/model/job.h": "", "lib/store/store.h": "",
        "lib/sched/a.c": '#include "lib/model/job.h"\n#include "lib/store/store.h"\n#include <unistd.h>\n'})
    assert done.returncode == 1
    assert [line.split(":")[1] for line in done.stdout.splitlines()] == ["2", "3"]
