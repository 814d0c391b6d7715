"""Purging the history, and dropping the scripts of jobs that have ended."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from harness import CONF, NOBODY, UNTIL_GO, needs_root, wait_for
from hosts import needs_hosts

RELEASE = Path(__file__).parents[1] / "released/0.1.0"
PURGE = ["sacctmgr", "-i", "archive", "dump", "PurgeJobAfter=0hours"]


def jobs(cluster, fields="JobID,JobName,State"):
    return cluster.history(fields, "-aX", "-S", "2020-01-01")


def restart(cluster):
    cluster.run("berth", "down", "--keep-jobs")
    cluster.up((cluster.conf / "slurm.conf").read_text())


def purge_until(cluster, left):
    """The cut-off is a whole second, so a job that has just ended is not old enough at first."""
    wait_for(lambda: cluster.run(*PURGE) and jobs(cluster), left)


def count_rows(cluster, table):
    with closing(sqlite3.connect(f"file:{cluster.state}/berth.db?mode=ro", uri=True)) as database:
        return database.execute(f"SELECT count(*) FROM {table}").fetchone()[0]


@pytest.mark.both_stores
def test_jobs_that_were_submitted_alike_outlast_each_others_purge(site):
    cluster = site.up("NodeName=n1 CPUs=1\nPartitionName=main Nodes=ALL Default=YES\n")
    script = f"case $SLURM_JOB_ID in 1) until [ -e first ]; do sleep 0.02; done;; *) {UNTIL_GO};; esac"
    for _ in range(3):
        cluster.submit("-o", "/dev/null", wrap=script)
    (cluster.work / "first").touch()
    left = ["2|wrap|RUNNING", "3|wrap|PENDING"]
    purge_until(cluster, left)
    restart(cluster)
    assert jobs(cluster) == left
    cluster.go()
    purge_until(cluster, [])
    restart(cluster)
    assert cluster.submit() == 4


@pytest.mark.both_stores
def test_an_array_goes_whole_or_not_at_all(cluster):
    array = cluster.submit("-a", "1-2", "-o", "/dev/null", wrap=f"[ $SLURM_ARRAY_TASK_ID = 1 ] || {UNTIL_GO}")
    cluster.wait_state(f"{array}_1", "COMPLETED")
    cluster.submit("-W", "-o", "/dev/null")
    purge_until(cluster, [f"{array}_1|wrap|COMPLETED", f"{array}_2|wrap|RUNNING"])


@pytest.mark.both_stores
def test_reports_and_events_do_not_change_with_a_purge_of_jobs(cluster):
    cluster.run("scontrol", "update", "NodeName=n2", "State=DRAIN", "Reason=fan")
    cluster.run("scontrol", "update", "NodeName=n2", "State=RESUME")
    cluster.submit("-W", "-G2", "-J", "secret", "-o", "/dev/null", wrap="sleep 1")
    report = ["sreport", "-nP", "-t", "seconds", "-T", "gres/gpu", "user", "top", "start=now-1hour", "end=now+1hour"]
    before = cluster.out(*report)
    assert int(before.split("|")[-1]) >= 2
    purge_until(cluster, [])
    assert cluster.out(*report) == before
    assert "secret" not in cluster.out("berth", "usage", "--by", "name")
    assert "fan" in cluster.out("sacctmgr", "-nP", "show", "event", "format=reason")


def test_a_purge_of_events_changes_no_report(site, set_clock):
    site.up().submit("-W", "-o", "/dev/null")
    site.run("scontrol", "update", "NodeName=n2", "State=DRAIN", "Reason=fan")
    set_clock("+2h")
    site.run("scontrol", "update", "NodeName=n2", "State=RESUME")
    span = ["start=2020-01-01", "end=" + site.out("date", "+%FT%T")]
    report = ["sreport", "-nP", "-t", "hours", "cluster", "utilization", *span, "format=Down,Idle"]
    assert site.out(*report) == "16|16"
    (site.conf / "slurmdbd.conf").write_text("PurgeEventAfter=1days\n")
    set_clock("+3d")
    restart(site)
    wait_for(lambda: site.out("sacctmgr", "-nP", "show", "event", span[0], "format=reason"), "")
    assert site.out(*report) == "16|16"


def test_a_delay_after_a_job_outlasts_its_purge(cluster):
    first = cluster.submit("-W", "-o", "/dev/null")
    second = cluster.submit("-d", f"after:{first}+600")
    purge_until(cluster, [f"{second}|wrap|PENDING"])
    restart(cluster)
    assert cluster.field(second, "%T %r") == "PENDING Dependency"


@needs_root
@pytest.mark.own_store
def test_a_database_that_an_earlier_purge_damaged_opens_and_names_the_jobs(site):
    site.state.mkdir()
    with closing(sqlite3.connect(shutil.copy(RELEASE / "berth.db", site.state))) as database, database:
        database.execute("DELETE FROM specs WHERE id IN (SELECT spec_id FROM jobs WHERE id IN (1, 7))")
        database.execute("UPDATE jobs SET spec_id = 7 WHERE id = 5")  # an id given out again, to another user
    site.up((RELEASE / "slurm.conf").read_text())
    assert "names, paths and options of jobs 1,5,7;" in site.warnings
    found = site.history("JobID,JobName,User,State,AllocCPUS", "-aX", "-S", "2020-01-01", "-j", "1,5,6,7")
    assert found == ["1|(lost)|root|FAILED|2", "5|(lost)|daemon|COMPLETED|1", "6|wrap|root|COMPLETED|1",
                     "7|(lost)|root|PENDING|0"]
    for job in (1, 7):
        assert "were lost in a purge" in site.out("berth", "why", job)
    restart(site)
    assert "purge" not in site.warnings
    site.run("scontrol", "release", 7)
    site.wait_idle()
    assert site.history("State", "-X", "-j", "7,8") == ["COMPLETED"] * 3


@pytest.mark.parametrize("archives, steps_left", [("", 0), ("ArchiveSteps=yes\n", 2)])
def test_slurmdbd_conf_says_what_is_purged_and_months_are_the_calendars(site, set_clock, archives, steps_left):
    (site.conf / "slurmdbd.conf").write_text(
        f"StoragePass=hunter2\nPurgeJobAfter=12months\nPurgeStepAfter=30days\n{archives}")
    site.up().submit("-W", "-o", "/dev/null", wrap="srun true")
    assert "hunter2" not in site.warnings
    set_clock("+362d")
    restart(site)
    wait_for(lambda: len(site.history("JobID", "-S", "2020-01-01", "-j", "1.0")), steps_left and 1)
    assert jobs(site) == ["1|wrap|COMPLETED"]
    set_clock("+368d")
    restart(site)
    wait_for(lambda: jobs(site), ["1|wrap|COMPLETED"] if archives else [])


@needs_root
def test_slurmdbd_conf_can_forbid_the_command(site):
    (site.conf / "slurmdbd.conf").write_text("DisableArchiveCommands=yes\n")
    site.up().submit("-W", "-o", "/dev/null", user=NOBODY)
    assert "denied" in site.refusal(*PURGE)
    assert len(jobs(site)) == 1


@needs_hosts
@pytest.mark.own_store
def test_cancelling_jobs_on_a_nearly_full_disk_gives_room_back(lab):
    head = lab["head"]
    head.state.mkdir()
    head.space.shell(f"mount -t tmpfs -o size=32m,mode=755 small {head.state}")
    head.up(CONF + "MinJobAge=1\n")
    (head.work / "large").write_text("#!/bin/sh\n".ljust(300_000, "#"))
    for _ in range(60):
        head.run("sbatch", "-H", "large")
    free = int(head.out("df", "--output=avail", "-B1", head.state).split()[1])
    head.space.shell(f"head -c {free - 400_000} /dev/zero >{head.state}/filler")
    head.run("scancel", "--me")
    count = f"import sqlite3; print(*sqlite3.connect('{head.state}/berth.db').execute('SELECT count(*) FROM payloads'))"
    wait_for(lambda: head.out("python3", "-c", count), "(0,)")
    assert int(head.out("stat", "-c%s", head.state / "berth.db-wal")) < 8 << 20
    for _ in range(50):
        head.run("sbatch", "-H", "large")
    head.submit("-W", "-o", "/dev/null")


@pytest.mark.own_store
def test_scripts_that_a_stopped_controller_left_are_dropped(site):
    site.up(CONF + "MinJobAge=1000\n").submit("-W", "-o", "/dev/null")
    assert count_rows(site, "payloads") == 1
    site.configure(CONF + "MinJobAge=1\n")
    restart(site)
    wait_for(lambda: count_rows(site, "payloads"), 0)
