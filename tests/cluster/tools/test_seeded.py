"""A quick set of the seeded simulation's lives, which are in tests/faults/seeded."""

import re
import subprocess

import pytest
from harness import BUILD, IS_SANITIZED

SEEDED = BUILD / "tests/faults/seeded/seeded"
COUNT = 40 if IS_SANITIZED else 300


def live(*words):
    done = subprocess.run([SEEDED, *map(str, words)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
    return done.stdout


@pytest.mark.parametrize("first", [1, 1001])
def test_no_invariant_is_broken(first):
    counts = map(int, re.findall(r" (\d+),", live(first, COUNT))[2:])
    jobs, starts, clocks, faults, purged, turned_back, off, shared = counts
    assert min(jobs, starts, clocks, faults) > COUNT
    assert min(purged, turned_back, off, shared) > COUNT / 10


def test_a_seed_replays_the_same_alone_as_among_others():
    def digest(*words):
        return int(live(*words).split()[-1], 16)
    alone = 0
    for seed in range(1, 13):
        alone ^= digest(seed)
    assert alone == digest(1, 12)


@pytest.mark.parametrize("seed", [18, 499, 5466, 7689, 11185, 53691, 53983, 57106, 74239])
def test_a_seed_that_once_failed(seed):
    assert "failed 0" in live(seed, 1)
