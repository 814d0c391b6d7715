"""Only what needs a name waits for the name service."""

from contextlib import ExitStack

import pytest
from harness import BUILD, CONF, DAEMON, NOBODY, STRANGER, UNTIL_GO, needs_preload, needs_root, wait_for
from hosts import CONF as LAB_CONF
from hosts import needs_hosts
from wire import dial, frame, kind_of

pytestmark = [needs_root, needs_preload]


class Names:
    """The controller's name service."""

    def __init__(self, faults):
        self.faults, self.log = faults, faults / "berth-controller-asked"
        self.log.touch()
        self.log.chmod(0o666)  # for a controller that has given up root

    def times_asked(self, name):
        return self.log.read_text().split().count(str(name))

    def hang(self, name):
        self.log.write_text("")
        (self.faults / f"berth-controller-slow-{name}").touch()

    def release(self, name):
        (self.faults / f"berth-controller-slow-{name}").unlink()


@pytest.fixture
def names(faults):
    return Names(faults)


def reserve(site, *settings):
    site.run("scontrol", "create", "reservation", "ReservationName=r", "Duration=60", "Nodes=n1", *settings)


def test_a_slow_name_delays_no_other_user_and_no_listing(site, names):
    site.up().submit("-H", user=NOBODY)
    site.run("scontrol", "reconfigure")
    names.hang(NOBODY)
    slow = site.start("sbatch", "-H", "--wrap=true", user=NOBODY)
    wait_for(lambda: names.times_asked(NOBODY))
    site.submit("-W", "-o", "/dev/null", user=DAEMON)
    assert site.out("squeue", "-h", "-t", "PD", "-o", "%u", user=DAEMON) == "nobody"
    assert "nobody" in site.out("sdiag")
    assert slow.poll() is None
    names.release(NOBODY)
    wait_for(slow.poll, 0)
    assert site.out("squeue", "-h", "-t", "PD", "-o", "%u").split() == ["nobody", "nobody"]


def test_an_array_in_a_reservation_for_groups_makes_one_look_up(site, names):
    reserve(site.up(), "StartTime=now", "Groups=daemon")
    site.submit("-W", "--reservation=r", "--array=1-20", "-o", "/dev/null", user=DAEMON)
    assert names.times_asked("daemon") == 1


def test_a_job_waits_for_its_groups_and_keeps_its_age(site, names):
    reserve(site.up(), "StartTime=now", "Groups=daemon")
    first = site.submit("--reservation=r", "--exclusive", "-o", "/dev/null", wrap="sleep 1000", user=DAEMON)
    site.wait_state(first, "RUNNING")
    job = site.submit("--reservation=r", "--exclusive", "-o", "/dev/null", user=DAEMON)
    eligible = site.out("squeue", "-h", "-j", job, "-O", "EligibleTime")
    names.hang("daemon")
    site.run("scontrol", "update", "ReservationName=r", "Groups=daemon,bin")
    assert "looking up" in site.out("berth", "why", job)
    assert site.out("squeue", "-h", "-j", job, "-O", "EligibleTime") == eligible
    site.run("scancel", first)
    site.wait_state(first, "CANCELLED")
    assert site.field(job, "%T") == "PENDING"
    names.release("daemon")
    site.wait_state(job, "COMPLETED")


def test_an_update_of_many_jobs_changes_none_until_it_knows_of_all(site, names):
    reserve(site.up(), "StartTime=now", "Groups=1,65534")
    jobs = [site.submit("-H", "-t", "10", user=user) for user in (DAEMON, NOBODY)]
    names.hang(NOBODY)
    update = site.start("scontrol", "update", f"JobId={jobs[0]},{jobs[1]}", "Reservation=r", "TimeLimit=+5")
    wait_for(lambda: names.times_asked(NOBODY))
    assert site.out("squeue", "-h", "-o", "%l").split() == ["10:00", "10:00"]
    names.release(NOBODY)
    wait_for(update.poll, 0)
    assert site.out("squeue", "-h", "-o", "%l,%v").split() == ["15:00,r", "15:00,r"]


def test_a_request_that_waits_after_job_submit_lua_passes_it_once(site, names):
    (site.conf / "job_submit.lua").write_text("""
        function slurm_job_submit(job) job.name = job.name .. "!"; job.reservation = "r"; return slurm.SUCCESS end
        function slurm_job_modify() return slurm.SUCCESS end""")
    reserve(site.up(CONF + "JobSubmitPlugins=lua\n"), "StartTime=now", "Groups=daemon")
    assert site.field(site.submit("-H", "-J", "a", user=DAEMON), "%j,%v") == "a!,r"


def test_requests_on_one_connection_are_answered_in_order(site, names):
    site.up()
    names.hang(NOBODY)
    with dial(site, NOBODY) as line:
        line.put(frame(list_jobs={}) + frame(go_public={}))
        wait_for(lambda: names.times_asked(NOBODY))
        names.release(NOBODY)
        assert [kind_of(line.next()) for _ in range(2)] == ["job_list", "done"]


def test_a_look_up_that_hangs_does_not_keep_the_controller_from_stopping(site, names):
    site.up()
    names.hang(NOBODY)
    site.start("squeue", user=NOBODY)
    wait_for(lambda: names.times_asked(NOBODY))
    site.run("berth", "down")


@needs_hosts
def test_the_id_for_which_root_is_given_up_is_looked_up_beside_other_work(lab):
    head, names = lab["head"], Names(lab.work)
    head.env |= {"LD_PRELOAD": str(BUILD / "tests/vendors/libnode_faults.so"), "BERTH_FAULTS": str(lab.work)}
    head.start_cluster(LAB_CONF)
    names.hang(65520)
    token = head.start("berth", "token")
    wait_for(lambda: names.times_asked(65520))
    head.run("squeue")
    assert token.poll() is None
    names.release(65520)
    wait_for(token.poll, 0)


def test_an_salloc_keeps_its_job_while_its_name_hangs_and_data_is_private(site, names):
    site.up(CONF + "PrivateData=jobs\n")
    first = site.stay("-N2", "--exclusive")
    salloc = site.start("salloc", "sh", "-c", f"echo > begun; {UNTIL_GO}", user=NOBODY)
    wait_for(lambda: site.out("squeue", "-h", "-t", "PD", "-o", "%u"), "nobody")
    names.hang(NOBODY)
    site.run("scontrol", "reconfigure")
    site.end(first)
    site.wait_file("begun")
    assert site.field(first + 1, "%T") == "RUNNING"
    site.go()
    wait_for(salloc.poll, 0)


def test_many_look_ups_that_hang_keep_no_other_from_being_made(site, names):
    site.up()
    users = range(STRANGER, STRANGER + 70)
    for user in users:
        names.hang(user)
    with ExitStack() as lines:
        for user in users:
            lines.enter_context(dial(site, user)).put(frame(list_jobs={}))
        wait_for(lambda: all(map(names.times_asked, users)))
        assert site.field(site.submit("-H", user=DAEMON), "%u") == "daemon"


@needs_hosts
def test_the_time_that_a_join_has_waited_for_names_is_not_blamed_on_its_clock(lab):
    head, names = lab["head"], Names(lab.work)
    head.env |= {"LD_PRELOAD": str(BUILD / "tests/vendors/libnode_faults.so"), "BERTH_FAULTS": str(lab.work)}
    line = head.start_cluster(LAB_CONF).token()
    lab["n1"].replace("/etc/passwd", "root:x:0:0::/root:/bin/sh\nana:x:1500:100::/:/bin/sh\n")
    names.hang(1500)
    join = lab["n1"].start(*line)
    wait_for(lambda: names.times_asked(1500))
    (lab.work / "berth-controller-minute-later").touch()
    head.run("squeue")
    assert "clock" not in (complaint := join.communicate()[1]) and "try again" in complaint
