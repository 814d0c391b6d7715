"""Every recorded request. tests/cluster has a sample."""

import lzma

import pytest
from recorded_requests import SUITE, replay


def test_first_seed(programs, tmp_path):
    replay(programs, tmp_path, (SUITE / "recorded.jsonl").read_text().splitlines())


@pytest.mark.parametrize("name", sorted(path.name for path in SUITE.glob("seed-*.jsonl.xz")))
def test_later_seed(name, programs, tmp_path):
    replay(programs, tmp_path, lzma.decompress((SUITE / name).read_bytes()).decode().splitlines())
