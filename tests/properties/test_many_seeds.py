"""The property tests of the scheduler and of `berth why`, on many more seeds than scripts/test has time for."""

import os
import subprocess

import pytest
from harness import BUILD

TURNS = {"test_naive": 1000, "test_tenancy": 6000, "test_placement": 6000, "test_explain": 2000, "test_policy": 2000,
         "test_het": 2000}


@pytest.mark.parametrize("program", TURNS)
def test_it_holds(program):
    done = subprocess.run([BUILD / "tests/unit" / program], env=os.environ | {"BERTH_TURNS": str(TURNS[program])},
                          capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
