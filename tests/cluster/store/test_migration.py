"""Bringing each earlier format to the last, on both stores. None of this needs root.

tests/unit/lib/store kills SQLite's migration at each of its writes."""

import os
import shutil

import pytest
from databases import KINDS, RELEASED, RELEASES, OnPostgres, Sqlite, check_answers, open_database
from harness import NOBODY, Cluster, wait_for
from postgres import needs_postgres

pytestmark = pytest.mark.own_store
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
each_kind = pytest.mark.parametrize("kind", KINDS)

LAST_FORMAT = 5
# What a controller has no cause to write again when it starts.
PAST = {"specs": "", "attempts": "", "steps": "", "amendments": "", "jobs": "WHERE end_time < 9223372036854775807",
        "payloads": "WHERE id IN (SELECT id FROM jobs WHERE end_time = 9223372036854775807)"}
STRAYS = """INSERT INTO steps SELECT 900, 0, 3, 0, {garbage} FROM steps LIMIT 1;
    INSERT INTO attempts SELECT 901, 2, NULL, spec_id, 0, 1, {garbage} FROM jobs LIMIT 1"""


def start(site, release):
    """As an ordinary user, to whom the stored jobs do not belong."""
    if os.geteuid() == 0:
        site.give_to(NOBODY)
    return site.up((release / "slurm.conf").read_text())


def past_rows(database):
    return {table: sorted(database.rows(f"SELECT * FROM {table} {which}")) for table, which in PAST.items()}


def test_there_is_a_database_of_each_earlier_format(site):
    database = Sqlite(site)
    formats = set()
    for release in RELEASES:
        assert (release / "postgres/berth.sql").exists()
        database.install(release)
        formats.add(database.format())
        shutil.rmtree(site.state)
    site.up()
    assert database.format() == LAST_FORMAT and formats >= set(range(2, LAST_FORMAT))


@each_kind
@each_release
def test_no_row_changes_and_the_answers_stay(site, release, kind, request):
    database = open_database(site, kind, request)
    answers = database.install(release)
    before = past_rows(database)
    assert all(before.values()) and database.format() < LAST_FORMAT
    start(site, release)
    assert database.format() == LAST_FORMAT
    assert past_rows(database) == before and database.set_aside() == []
    assert site.run("berth", "backup", "saved").stderr == ""
    check_answers(site, answers)


@each_kind
@each_release
def test_the_tables_are_those_of_a_new_database_and_keep_their_rules(site, programs, release, kind, request):
    (site.folder / "other").mkdir()
    other = Cluster(site.folder / "other", programs)
    new = open_database(other, kind, request)
    other.up().close()
    schema = new.schema()
    database = open_database(site, kind, request)
    database.install(release)
    start(site, release)
    assert database.schema() == schema
    assert database.refuses("UPDATE jobs SET spec_id = 999")
    assert database.refuses("UPDATE attempts SET spec_id = 999")
    assert database.refuses("DELETE FROM jobs WHERE id IN (SELECT id FROM attempts)")
    assert database.refuses("UPDATE steps SET job_id = job_id + 900")
    assert database.refuses("DELETE FROM specs WHERE id = (SELECT min(spec_id) FROM jobs)")
    assert not database.refuses("DELETE FROM steps")


@each_kind
@each_release
@pytest.mark.parametrize("way", ["in place", "restored"])
def test_rows_that_dangle_are_set_aside_or_mended_and_told_of_once(site, release, kind, way, request):
    source = open_database(site, kind if way == "in place" else "sqlite", request)
    source.install(release)
    [held] = source.rows("SELECT min(id) FROM jobs WHERE end_time = 9223372036854775807")
    source.change(STRAYS.format(garbage=source.GARBAGE))
    source.change(f"DELETE FROM specs WHERE id = (SELECT spec_id FROM jobs WHERE id = {held})")
    jobs = source.rows("SELECT id FROM jobs ORDER BY id")
    database = source
    if way == "restored":
        site.run("berth", "backup", "saved")
        shutil.rmtree(site.state)
        database = open_database(site, kind, request)
        site.run("berth", "restore", "saved")
    start(site, release)
    assert database.set_aside() == ["attempts|901/2|\\xff", "steps|900/0/3|\\xff"]
    assert database.rows("SELECT id FROM jobs ORDER BY id") == jobs
    assert database.rows("SELECT id FROM specs WHERE length(record) = 0") == []
    for part in ("table attempts belonged to no job", "table steps belonged to no job", f"options of job {held}"):
        assert part in site.warnings
    assert site.field(held, "%j %T") == "(lost) PENDING"
    site.run("berth", "down", "--keep-jobs")
    assert "job" not in start(site, release).warnings


@needs_postgres
@pytest.mark.parametrize("victim", ["controller", "session"])
def test_a_migration_on_postgres_that_is_killed_at_its_end_leaves_no_half(site, postgres, victim):
    release = RELEASED / "0.1.0"
    database = OnPostgres(site, postgres)
    answers = database.install(release)
    schema, before = database.schema(), past_rows(database)
    site.configure((release / "slurm.conf").read_text())
    waiting = f"FROM pg_stat_activity WHERE datname = '{database.name}' AND wait_event_type = 'Lock'"
    with postgres.holding("SELECT FROM berth_leader FOR UPDATE", database.name):  # which the last statement needs
        up = site.start("berth", "up", "--emulate", "--conf", site.conf)
        wait_for(lambda: database.rows(f"SELECT count(*) {waiting}"), ["1"])
        if victim == "controller":
            site.kill("controller")
        else:
            database.rows(f"SELECT pg_terminate_backend(pid) {waiting}")
        wait_for(lambda: up.poll() is not None)
        assert up.returncode != 0
        assert (database.format(), database.schema(), past_rows(database)) == (2, schema, before)
    wait_for(lambda: database.rows("SELECT count(*) FROM pg_locks JOIN pg_database ON database = pg_database.oid"
                                   f" WHERE locktype = 'advisory' AND datname = '{database.name}'"), ["0"])
    start(site, release)
    assert database.format() == LAST_FORMAT and past_rows(database) == before
    check_answers(site, answers)
