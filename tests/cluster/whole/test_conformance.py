"""Replays commands whose output was recorded from Slurm."""

import os
import subprocess
import sys

import pytest
from harness import NO_LEAK_CHECK, PROJECT

SUITE = PROJECT / "tests/conformance"
CASES = sorted(str(path.relative_to(SUITE)) for path in (SUITE / "cases").glob("*/*.t"))


@pytest.mark.parametrize("case", CASES)
def test_output_is_slurms(case, programs):
    env = os.environ | (NO_LEAK_CHECK if "requeue-self" in case else {})
    done = subprocess.run([sys.executable, SUITE / "replay", SUITE / case], capture_output=True, text=True,
                          env=env | {"BERTH_BIN": str(programs)})
    assert done.returncode == 0, done.stdout + done.stderr
