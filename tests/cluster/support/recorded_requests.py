"""Replays lines of the recordings in tests/requests."""

import os
import subprocess
import sys

from harness import PROJECT

SUITE = PROJECT / "tests/requests"


def replay(programs, folder, lines):
    chosen = folder / "chosen.jsonl"
    chosen.write_text("".join(line + "\n" for line in lines))
    done = subprocess.run([sys.executable, SUITE / "requests", "replay", chosen], capture_output=True, text=True,
                          env=os.environ | {"BERTH_BIN": str(programs)})
    assert done.returncode == 0 and f"{len(lines)} passed" in done.stdout, done.stdout + done.stderr
