"""The logic of scripts/gpu-check, with stand-ins for the driver and for nvidia-smi."""

import os
import re
import shutil

import pytest
from harness import IS_SANITIZED, PROJECT
from standins import UNIFIED, put

pytestmark = pytest.mark.skipif(IS_SANITIZED, reason="Python cannot load a sanitized library")


def verdicts(machine, programs, *options, status=0):
    for index, card in enumerate(machine.cards):
        card.set(uuid=f"GPU-00000000-0000-0000-0000-00000000000{index}")
    (machine.root / "bin").mkdir()
    shutil.copy(PROJECT / "tests/vendors/mps.py", machine.root / "bin/nvidia-cuda-mps-control")
    put(machine.root / "proc", **{"driver/nvidia/params": "ImexChannelCount: 2048\n",
                                  "devices": "Character devices:\n 61 nvidia-caps-imex-channels\n"})
    machine.cluster.env["CUDA_MPS_PIPE_DIRECTORY"] = str(machine.root / "no-site-daemon")
    path = f"{machine.root}/bin:{PROJECT}/tests/vendors:/usr/bin:/bin"
    output = machine.cluster.out(PROJECT / "scripts/gpu-check", "--bin", programs, *options, env={"PATH": path},
                                 status=status)
    assert machine.cards[0]["uuid"] not in output and len(output.splitlines()) < 30
    print(output)
    return {name: verdict for verdict, name in re.findall(r"^(ok|skipped|FAILED) +([\w ]+):", output, re.M)}


def test_it_passes_where_the_two_agree_and_changes_no_setting(machine, programs):
    machine.nvidia(minors=[2, 0, 1, 3], links=lambda index: [index ^ 1] * 2).limits("misc")
    assert verdicts(machine, programs) == {
        "identities": "ok", "links": "ok", "cuda jobs": "ok", "fencing": "ok" if os.geteuid() == 0 else "skipped",
        "health": "ok", "near cores": "ok", "sampling": "ok", "power": "ok", "xids": "ok", "strays": "ok",
        "letting go": "ok", "mps": "ok", "imex": "ok" if os.geteuid() == 0 else "skipped", "settings": "ok",
        "parts": "ok", "limits": "ok"}
    assert [card["changes"] for card in machine.cards] == [None] * 4


def test_it_fails_where_they_differ_and_sets_clocks_when_told_to(machine, programs):
    machine.nvidia(2, **{"smi.name": "Another", "smi.links": "26 27", "smi.used_mb": 9000, "smi.recovery": 1,
                         "smi.affinity": "4000-4001", "smi.power_mw": 9000, "event_kinds": 0})
    put(machine.root / "nvml", ignores_mps=1, ignores_limits=1, back_end="misc")
    found = verdicts(machine, programs, "--set-clocks", status=1)
    assert [name for name, verdict in found.items() if verdict == "FAILED"] == [
        "identities", "links", "health", "near cores", "sampling", "power", "xids", "mps",
        *["limits"] * (os.geteuid() == 0 and bool(UNIFIED))]
    assert found["clocks"] == found["power limit"] == found["settings"] == "ok"
    assert sum(card["changes"] or 0 for card in machine.cards) == 6
