"""A damaged record is set aside and reported, and the cluster goes on."""

import shutil

import pytest
from databases import KINDS, Sqlite, open_database
from harness import CONF, UNTIL_GO, is_alive, wait_for

pytestmark = pytest.mark.own_store


@pytest.fixture(params=KINDS)
def database(site, request):
    return open_database(site, request.param, request)


def spoil(database, table, which="1 = 1"):
    assert database.rows(f"SELECT 1 FROM {table} WHERE {which}")
    database.change(f"UPDATE {table} SET record = {database.GARBAGE} WHERE {which}")


def spoil_while_stopped(site, database, table, which="1 = 1"):
    site.run("berth", "down", "--keep-jobs")
    spoil(database, table, which)
    site.up()


def assert_told_once(site, words):
    assert words in site.warnings
    site.run("berth", "down", "--keep-jobs")
    assert "damaged" not in site.up().warnings


def test_a_task_whose_record_is_damaged_is_held_and_its_array_stays(site, database):
    array = site.up().submit("-H", "-a", "3,5,9", "-o", "/dev/null", wrap="echo >task-$SLURM_ARRAY_TASK_ID")
    spoil_while_stopped(site, database, "jobs", f"id = {array + 1}")
    assert_told_once(site, f"the record of job {array + 1} is damaged, and has been set aside")
    assert database.set_aside() == [f"jobs|{array + 1}|\\xff"]
    assert site.out("squeue", "-hr", "-S", "i", "-o", "%K %r").splitlines() == [
        "3 JobHeldUser", "5 JobHeldAdmin", "9 JobHeldUser"]
    site.run("scontrol", "release", array)
    site.wait_idle()
    assert sorted(path.name for path in site.work.glob("task-*")) == ["task-3", "task-5", "task-9"]


def test_a_component_that_has_lost_its_record_and_its_spec_stays_in_its_job(site, database):
    site.up().submit("-H", "-n1", ":", "-n1")
    site.run("berth", "down", "--keep-jobs")
    spoil(database, "specs", "id IN (SELECT spec_id FROM jobs WHERE id = 2)")
    spoil(database, "jobs", "id = 2")
    assert site.up().out("squeue", "-h", "-Si", "-o", "%i %T").splitlines() == ["1+0 PENDING", "1+1 PENDING"]


def test_a_running_job_whose_record_is_damaged_is_stopped_and_does_not_run_again_by_itself(site, database):
    job = site.up().submit("-o", "/dev/null", wrap=f"echo $$ >>pids; {UNTIL_GO}")
    other = site.submit("-o", "/dev/null", wrap=f"echo >other; {UNTIL_GO}")
    pid = site.wait_file("pids")
    site.wait_file("other")
    spoil_while_stopped(site, database, "jobs", f"id = {job}")
    wait_for(lambda: is_alive(pid), False)
    site.go()
    site.wait_state(other, "COMPLETED")
    assert site.field(job, "%T %r") == "PENDING JobHeldAdmin" and site.wait_file("pids") == pid


def test_a_job_that_ended_lately_says_that_its_end_is_not_known(site, database):
    job = site.up().submit("-W", "-o", "/dev/null")
    wait_for(lambda: database.rows("SELECT id FROM jobs WHERE end_time = 9223372036854775807"), [])
    spoil_while_stopped(site, database, "jobs")
    assert site.history("State", "-X", "-j", job) == ["FAILED"]
    assert "how it really ended is not known" in site.out("berth", "why", job)
    assert site.submit() == job + 1


def test_with_a_damaged_spec_a_running_task_goes_on_and_a_waiting_one_is_held(site, database):
    array = site.up().submit("-a", "1-2%1", "-o", "/dev/null", wrap=f"echo >began; {UNTIL_GO}")
    site.wait_file("began")
    spoil_while_stopped(site, database, "specs")
    assert_told_once(site, f"names, paths and options of jobs {array}-{array + 1} is damaged")
    assert database.set_aside() == ["specs|1|\\xff"]
    site.go()
    site.wait_state(f"{array}_1", "COMPLETED")
    assert site.field(f"{array}_2", "%j %T %r") == "(lost) PENDING JobHeldUser"


def test_a_node_whose_record_is_damaged_is_drained_and_its_job_goes_on(site, database):
    job = site.up().submit("-w", "n1", "-o", "/dev/null", wrap=f"echo >began; {UNTIL_GO}")
    site.wait_file("began")
    spoil_while_stopped(site, database, "nodes", "name = 'n1'")
    assert_told_once(site, "the record of node n1 is damaged")
    assert site.out("sinfo", "-hN", "-o", "%N %T %E") == "n1 draining its stored record was damaged\nn2 idle none"
    site.go()
    site.wait_state(job, "COMPLETED")
    assert site.history("Restarts", "-X", "-j", job) == ["0"]


@pytest.mark.parametrize("table, which, words", [
    ("amendments", "1 = 1", "a change that scontrol made to a partition is damaged"),
    ("documents", "name = 'Reservations'", "every reservation must be made again"),
    ("meters", "1 = 1", "that use counts from zero again"),
    ("outages", "end_time = 9223372036854775807", "an event of node"),
    ("steps", "running = 1", "the record of a step of job 2 is damaged"),
])
def test_the_cluster_does_without_some_records(site, database, table, which, words):
    site.up().run("scontrol", "update", "PartitionName=main", "MaxTime=90")
    site.run("scontrol", "update", "NodeName=n2", "State=DRAIN", "Reason=fan")
    site.run("scontrol", "create", "reservation", "ReservationName=r", "StartTime=now+2days", "Duration=60",
             "Users=root", "Nodes=n1")
    site.submit("-W", "-o", "/dev/null")
    job = site.submit("-o", "/dev/null", wrap=f"srun sh -c 'echo >began; {UNTIL_GO}'")
    site.wait_file("began")
    spoil_while_stopped(site, database, table, which)
    assert words in site.warnings
    assert {row.split("|")[0] for row in database.set_aside()} == {table}
    assert database.rows(f"SELECT 1 FROM {table} WHERE record = {database.GARBAGE}") == []
    site.go()
    site.wait_state(job, "COMPLETED")


def test_the_cluster_does_not_start_without_its_accounts(site, database):
    site.up().run("sacctmgr", "-i", "add", "account", "lab", "GrpJobs=1")
    site.run("berth", "down")
    spoil(database, "documents", "name = 'Accounts'")
    assert "Accounts record is damaged" in site.refusal("berth", "up", "--emulate", "--conf", site.conf)
    assert database.rows("SELECT record FROM documents WHERE name = 'Accounts'") == ["\\xff"]


def test_the_history_says_what_it_leaves_out_and_a_purge_gets_past_it(site, database):
    site.up(CONF + "MinJobAge=1\n")
    for name in ("first", "second", "third"):
        site.submit("-W", "-J", name, "-o", "/dev/null")
    wait_for(lambda: site.out("squeue", "-h", "-t", "all"), "")
    assert site.run("sacct").stderr == ""
    spoil(database, "jobs", "id = 1")
    spoil(database, "specs", "id = 3")
    listed = site.run("sacct", "-nXP", "-S", "2020-01-01", "-o", "JobName")
    assert listed.stdout == "second\n" and "damaged records are left out, of jobs 1,3" in listed.stderr
    assert "damaged records are left out, of jobs 1,3" in site.run("berth", "usage").stderr
    site.run("sacctmgr", "-i", "archive", "dump", "PurgeJobAfter=0hours")
    assert database.rows("SELECT id FROM jobs") == []
    assert [row.rpartition("|")[0] for row in database.set_aside()] == ["jobs|1", "jobs|3", "specs|3"]
    assert "has set aside damaged records" in (site.state / "controller.log").read_text()
    assert site.run("berth", "usage").stderr == ""


@pytest.mark.parametrize("kind", KINDS)
def test_a_database_that_was_edited_by_hand_can_be_backed_up_and_restored(site, kind, request):
    edited = Sqlite(site)
    site.up().submit("-W", "-o", "/dev/null", wrap="srun true")
    held = site.submit("-H")
    site.run("berth", "down", "--keep-jobs")
    edited.change("DELETE FROM jobs WHERE id = 1; DELETE FROM specs")
    site.run("berth", "backup", "saved")
    shutil.rmtree(site.state)
    database = open_database(site, kind, request)
    site.run("berth", "restore", "saved")
    assert site.up().field(held, "%j") == "(lost)"
    assert [row.split("|")[0] for row in database.set_aside()] == ["steps"]
