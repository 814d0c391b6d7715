"""A sample of the generated requests that were recorded from Slurm. scripts/test-long requests has them all."""

from recorded_requests import SUITE, replay


def test_sizes_and_variables_are_slurms(programs, tmp_path):
    sample = (SUITE / "recorded.jsonl").read_text().splitlines()[::7]
    replay(programs, tmp_path, sample + (SUITE / "rare.jsonl").read_text().splitlines())
