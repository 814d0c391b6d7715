"""Each release's database opens whole. released/make keeps one."""

import shutil

import pytest
from databases import RELEASES, check_answers
from harness import needs_root
from postgres import needs_postgres


def test_there_is_a_release():
    assert RELEASES


@needs_root
@pytest.mark.own_store
@pytest.mark.parametrize("way", ["in place", "restored", pytest.param("postgres", marks=needs_postgres)])
@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_it_answers_as_it_did_and_its_jobs_run(site, release, way, request):
    store = request.getfixturevalue("postgres").new_url() if way == "postgres" else ""
    site.env["BERTH_STORE"] = store
    if way == "in place":
        site.state.mkdir()
        shutil.copy(release / "berth.db", site.state)
    else:
        site.run("berth", "restore", release / "berth.db")
    site.up((release / "slurm.conf").read_text())
    check_answers(site, release / "answers")
    last = max(map(int, site.history("JobIDRaw", "-aX", "-S", "2020-01-01")))
    waiting = site.out("squeue", "-hr", "-o", "%i").split()
    site.run("scontrol", "release", site.out("squeue", "-h", "-n", "held", "-o", "%i"))
    site.wait_idle()
    assert site.history("State", "-X", "-j", ",".join(waiting)) == ["COMPLETED"] * len(waiting)
    next_id = site.submit()
    assert next_id == last + 1 if way == "in place" else next_id > last + 1_000_000
