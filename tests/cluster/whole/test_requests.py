"""Replays a sample of the generated requests that were recorded from Slurm. scripts/test-long requests has them all."""

import os
import subprocess
import sys

from harness import PROJECT

SUITE = PROJECT / "tests/requests"


def test_sizes_and_variables_are_slurms(programs, tmp_path):
    sample = tmp_path / "sample.jsonl"
    sample.write_text("".join((SUITE / "recorded.jsonl").read_text().splitlines(keepends=True)[::6]))
    done = subprocess.run([sys.executable, SUITE / "requests", "replay", sample], capture_output=True, text=True,
                          env=os.environ | {"BERTH_BIN": str(programs)})
    assert done.returncode == 0, done.stdout + done.stderr
