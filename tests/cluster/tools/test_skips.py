"""scripts/check-skips, on reports of pytest's own making."""

import json
import runpy
import subprocess
import sys

import pytest
from harness import PATIENCE, PROJECT

SCRIPT = PROJECT / "scripts/check-skips"
CHECK = runpy.run_path(str(SCRIPT))
ROWS = CHECK["read_rows"]((PROJECT / "tests/expected-skips").read_text())
CMOCKA = """[==========] 3 test(s) run.
[ RUN      ] first
[       OK ] first
[ RUN      ] second
{said}[  SKIPPED ] second
[ RUN      ] third
[       OK ] third
[  SKIPPED ] 1 test(s), listed below:
[  SKIPPED ] second
"""


def check(folder, *options, reason=None, cmocka="", env=None):
    """Runs two cases of a test that is skipped for the reason, if there is one, and then the script."""
    body = f"pytest.skip({reason!r})" if reason else "pass"
    (folder / "test_made.py").write_text(
        f"import pytest\n@pytest.mark.parametrize('n', [1, 2])\ndef test_one(n):\n    {body}\n")
    subprocess.run([sys.executable, "-m", "pytest", "--junitxml=report.xml", "test_made.py"], cwd=folder, check=True,
                   capture_output=True, timeout=PATIENCE, env={})
    (folder / "log.json").write_text(json.dumps({"name": "test_unit", "result": "OK", "stdout": cmocka}) + "\n")
    return subprocess.run([sys.executable, SCRIPT, *options, "log.json", "report.xml"], cwd=folder, text=True,
                          capture_output=True, timeout=PATIENCE, env=env)


def test_every_skip_is_listed_with_its_reason(tmp_path):
    done = check(tmp_path, reason="needs a comet", cmocka=CMOCKA.format(said="skipped: needs a moon\n"))
    assert done.returncode == 0
    assert done.stdout == ("Skipped: 3\n  needs a comet\n    test_made::test_one (2 cases)\n"
                           "  needs a moon\n    test_unit::second\n")


@pytest.mark.parametrize("skips, status", [
    ({}, 0),
    ({"reason": "a comet is missing"}, 1),
    ({"cmocka": CMOCKA.format(said="")}, 1),
])
def test_under_ci_a_skip_that_is_in_no_row_fails(tmp_path, skips, status):
    assert check(tmp_path, "--strict", **skips).returncode == status


@pytest.mark.parametrize("corpus, status", [("nowhere", 0), (".", 1)])
def test_a_row_counts_only_where_the_machine_has_its_lack(tmp_path, corpus, status):
    done = check(tmp_path, "--strict", cmocka=CMOCKA.format(said="skipped: there is no corpus\n"),
                 env={"BERTH_CORPUS": corpus})
    assert done.returncode == status, done.stdout + done.stderr


@pytest.mark.parametrize("options, status", [(["--sanitized"], 0), ([], 1)])
def test_the_sanitizers_excuse_a_skip_only_in_their_own_run(tmp_path, options, status):
    assert check(tmp_path, "--strict", *options, reason="the sanitizers want to be loaded first").returncode == status


def test_a_missing_report_is_not_taken_for_no_skips(tmp_path):
    done = subprocess.run([sys.executable, SCRIPT, "none.json", "none.xml"], cwd=tmp_path, capture_output=True,
                          timeout=PATIENCE)
    assert done.returncode == 1


def test_one_lack_does_not_excuse_the_skips_of_another():
    skips = [CHECK["Skip"]("a::b", "acts as other users"), CHECK["Skip"]("a::c", "makes network namespaces")]
    lacks = {row.lack: (lambda: False) for row in ROWS} | {"namespaces": lambda: True}
    assert CHECK["find_unexpected"](skips, ROWS, lacks) == skips[:1]


def test_every_row_names_a_lack_that_can_be_looked_for():
    lacks = CHECK["list_lacks"](False)
    assert {row.lack for row in ROWS} == lacks.keys()
    for is_lacking in lacks.values():
        assert is_lacking() in (True, False)
