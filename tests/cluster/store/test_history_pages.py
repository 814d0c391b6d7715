"""A long history comes in pages, which nobody can tell from the output."""

import json
import time

import pytest
from databases import KINDS, Sqlite, open_database
from harness import CONF, DAEMON, NOBODY, needs_root, wait_for
from past import DAY, Past
from wire import dial, frame, kind_of

pytestmark = pytest.mark.own_store
NOW = int(time.time())
LONG_AGO = NOW - 100 * DAY
ALL = ["-a", "-S", "2020-01-01"]


@pytest.fixture(params=KINDS)
def database(site, request):
    return open_database(site, request.param, request)


def start(site, database, past, conf=CONF):
    site.up().run("berth", "down")
    past.write(site, getattr(database, "server", None))
    return site.up(conf)


def plain_past(count, **how):
    past = Past()
    for number in range(count):
        past.add(LONG_AGO + number, **how)
    return past


def read_page(line):
    """Its jobs' ids, and where the next begins or None."""
    ids, following = [], None
    while kind_of(message := line.next()) == "job_list":
        ids += [info.job.id for info in message.job_list.jobs if not info.continues]
        following = message.job_list.next.job_id or following
    assert kind_of(message) == "done"
    return ids, following


def test_each_search_finds_what_a_plain_query_does(site, database):
    """Recent jobs are dense in places and rare in others, and one owner's are rare everywhere."""
    past = Past()
    for number in range(6000):
        is_recent = number % 700 == 3 or 2000 < number < 2600 or (number > 4000 and number % 20 == 0)
        past.add(NOW - DAY if is_recent else LONG_AGO, uid=NOBODY if number % 1500 == 7 else number % 2,
                 name=f"name{number % 1000}", attempts=1 + number % 3, steps=0)
    start(site, database, past)
    for since in (LONG_AGO - DAY, NOW - 2 * DAY, NOW - DAY):
        window = ["-X", "-S", time.strftime("%FT%T", time.localtime(since))]
        for users in ("0,1,65534", "1", "65534", "0,65534"):
            which = f"WHERE end_time >= {since} AND uid IN ({users})"
            chosen = ["-a"] if users == "0,1,65534" else ["-u", users]
            latest = f"SELECT id FROM jobs {which}"
            assert site.history("JobID", *window, *chosen) == database.rows(f"{latest} ORDER BY id")
            assert site.history("JobID", "-D", *window, *chosen) == database.rows(
                f"{latest} UNION ALL SELECT id FROM attempts {which} ORDER BY id")
    assert site.history("JobID", "-X", *ALL, "--name=name999") == [str(1000 * n) for n in range(1, 7)]


def test_jobs_and_arrays_that_are_named_come_whole_with_their_steps(site, database):
    past = plain_past(400)
    first, between, second = past.add(LONG_AGO, tasks=700), past.add(LONG_AGO), past.add(LONG_AGO, tasks=300, steps=30)
    busy = [past.add(LONG_AGO, attempts=2, steps=2500) for _ in range(2)]
    start(site, database, past)

    def rows(name, steps):
        return [name, f"{name}.batch", *(f"{name}.{step}" for step in range(steps))]

    names = [*range(400, 0, -1), first, first + 5, second, *busy, 99999]
    expected = [row for job in range(1, 401) for row in rows(str(job), 1)]
    expected += [row for task in range(700) for row in rows(f"{first}_{task}", 1)]
    expected += [row for task in range(300) for row in rows(f"{second}_{task}", 30)]
    expected += [row for job in busy for row in rows(str(job), 2500) * 2]
    assert site.history("JobID", "-D", "-j", ",".join(map(str, names))) == expected
    assert site.history("JobID", "-X", "-j", f"{first}_699,{between}") == [f"{first}_699", str(between)]
    listed = json.loads(site.out("sacct", "--json", "-X", *ALL))["jobs"]
    assert [job["job_id"] for job in listed] == list(range(1, past.last_id + 1))


def test_the_waiting_tasks_of_an_array_share_a_line_across_pages(site):
    first, second = site.up().submit("-H", "-a", "1-900"), site.submit("-H", "-a", "1-900")
    site.run("scancel", f"{first}_1", f"{first}_600", f"{second}_900")
    assert site.history("JobID", "-X") == [
        f"{first}_1", f"{first}_[2-599,601-900]", f"{first}_600", f"{second}_[1-899]", f"{second}_900"]


def test_a_job_that_changes_between_pages_is_listed_once(site, database):
    first = start(site, database, Past()).submit("-H", "-a", "1-1000", "-o", "/dev/null")
    with dial(site) as line:
        request = {"paged": True, "since": NOW - DAY}
        line.put(frame(list_history=request))
        ids, following = read_page(line)
        assert len(ids) < 500
        for task in (1, 900):
            site.run("scontrol", "release", f"{first}_{task}")
            site.wait_state(f"{first}_{task}", "COMPLETED")
            site.run("scontrol", "requeuehold", f"{first}_{task}")
        site.run("scancel", first)
        while following:
            line.put(frame(list_history=request | {"from_id": following}))
            more, following = read_page(line)
            ids += more
    assert ids == list(range(first, first + 1000))


def test_a_script_that_submits_a_job_for_each_line_of_sacct_is_not_given_its_own_jobs(site):
    start(site, Sqlite(site), plain_past(3000))
    sacct = site.start("sacct", "-nX", "-o", "JobID%200", *ALL)  # which is far more than a pipe holds
    first = sacct.stdout.readline()
    site.submit("-H")
    assert [int(line) for line in [first, *sacct.stdout]] == list(range(1, 3001))
    assert sacct.wait() == 0


def test_an_earlier_command_gets_the_whole_list_and_holds_nobody_up_by_not_reading(site):
    start(site, Sqlite(site), plain_past(20000))
    with dial(site) as line:
        line.put(frame(list_history={"steps": True}))
        assert line.next().job_list.jobs[0].job.id == 1
        assert site.history("JobID", "-X", *ALL)[-1] == "20000"
        late = site.submit("-H")  # which is in the list only if its end was still to be made
        ids, following = read_page(line)
    assert following is None and ids[-2:] == [20000, late] and ids == list(range(ids[0], late + 1))


@needs_root
def test_only_a_users_last_submission_is_fetched_for_a_command_that_names_no_job(site, database):
    past = plain_past(600, uid=DAEMON)
    array = past.add(LONG_AGO, uid=DAEMON, tasks=3, name="last")
    past.add(LONG_AGO, uid=NOBODY)
    start(site, database, past)
    with dial(site) as line:
        line.put(frame(list_history={"latest": True, "filter": {"uids": [DAEMON]}}))
        assert read_page(line) == ([array, array + 1, array + 2], None)
    assert f"Job {array}_0 (last)" in site.out("berth", "why", user=DAEMON)
    database.change(f"UPDATE jobs SET record = {database.GARBAGE} WHERE array_id = {array}")
    assert "Job 600 " in site.out("berth", "why", user=DAEMON)


@needs_root
def test_a_question_that_has_waited_for_its_askers_name_needs_no_other_event(site):
    site.up()
    for user in range(50000, 50005):
        assert site.out("sacct", "-n", user=user) == ""


def test_a_database_too_large_to_check_at_the_start_stops_the_controller_if_it_is_damaged(site):
    database = Sqlite(site)
    log = start(site, database, plain_past(30000)).state / "controller.log"
    wait_for(lambda: "pages have been checked, and are sound" in log.read_text())
    site.run("berth", "down")
    sound = database.path.read_bytes()
    [page] = database.rows("SELECT rootpage FROM sqlite_master WHERE name = 'jobs_by_uid'")  # no start reads it
    with database.path.open("r+b") as file:
        file.seek((int(page) - 1) * 4096)
        file.write(b"\xff" * 4096)
    site.run("berth", "up", "--emulate", "--conf", site.conf, status=None)
    wait_for(lambda: f"stopping: the database {database.path} is damaged" in log.read_text())
    wait_for((site.state / "controller.pid").exists, False)
    damaged = database.path.read_bytes()
    assert "restore it from a backup" in site.refusal("berth", "up", "--emulate", "--conf", site.conf)
    assert database.path.read_bytes() == damaged
    database.path.write_bytes(sound)
    assert site.up().history("JobID", "-X", "-j", 30000) == ["30000"]
    assert not list(site.state.glob("*damaged"))
