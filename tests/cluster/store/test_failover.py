"""Two controllers on one PostgreSQL."""

import collections
import os
import signal
import threading

import pytest
from harness import NOBODY, UNTIL_GO, wait_for
from hosts import CONF, needs_hosts
from postgres import needs_postgres

pytestmark = [needs_hosts, needs_postgres]


@pytest.fixture
def pair(lab, database):
    text = CONF + database.new_store()
    lab.up(text, nodes=2)
    assert "stands by" in lab["spare"].start_cluster(text).said
    wait_for(lambda: all(lab["spare"].address.encode() in (lab[name].state / "membership").read_bytes()
                         for name in ("n1", "n2", "login")))
    return lab["head"], lab["spare"]


class Load:
    """Submits jobs until told to stop. Each adds a line to a file whenever it is started."""

    def __init__(self, host):
        self.host, self.acknowledged, self.stopping = host, [], False
        self.thread = threading.Thread(target=self.submit)
        self.thread.start()

    def submit(self):
        while not self.stopping:
            done = self.host.run("sbatch", "--parsable", "-o", "/dev/null", "--wrap", "echo $SLURM_JOB_ID >>started",
                                 user=NOBODY, status=None)
            self.acknowledged += done.stdout.split()

    def go_on(self):
        count = len(self.acknowledged)
        wait_for(lambda: len(self.acknowledged) > count + 30)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stopping = True
        self.thread.join()

    def check(self):
        self.host.wait_idle()
        started = collections.Counter((self.host.work / "started").read_text().split())
        assert len(set(self.acknowledged)) == len(self.acknowledged) and set(self.acknowledged) <= set(started)
        assert set(started.values()) == {1}
        assert set(self.host.history("JobID,State", "-aXD")) >= {f"{job}|COMPLETED" for job in self.acknowledged}


def leads(host):
    lines = [line for line in host.log().splitlines() if "leading" in line or "stepping down" in line]
    return bool(lines) and "leading" in lines[-1]


def freeze(host):
    os.kill(host.daemon("controller"), signal.SIGSTOP)


def thaw(host):
    os.kill(host.daemon("controller"), signal.SIGCONT)


@pytest.mark.parametrize("fault, cure", [
    (lambda host: host.kill_daemon("controller"), lambda host: host.run("berth", "up")),
    (freeze, thaw),
    (lambda host: host.cut(), lambda host: host.mend()),
], ids=["killed", "frozen", "cut off"])
def test_another_leads_and_no_job_is_lost_or_started_twice(lab, pair, fault, cure):
    (first, second), login = pair, lab["login"]
    srun = login.start("srun", "-N2", "sh", "-c", f"echo ready; {UNTIL_GO}; hostname", user=NOBODY)
    assert [srun.stdout.readline() for _ in range(2)] == ["ready\n"] * 2
    with Load(login) as load:
        load.go_on()
        fault(first)
        wait_for(lambda: leads(second))
        load.go_on()
        cure(first)
        wait_for(lambda: "stands by" in first.run("berth", "up", status=None).stdout)
        load.go_on()
    login.go()
    assert sorted(srun.communicate()[0].split()) == ["n1", "n2"] and srun.returncode == 0
    load.check()

    second.kill_daemon("controller")
    assert second.out("srun", "-w", "n2", "hostname") == "n2" and leads(first)


def test_a_thawed_leader_neither_writes_nor_launches(lab, pair, database):
    (first, second), login = pair, lab["login"]
    job = login.submit("--begin=now+3", "-o", "/dev/null", wrap="touch launched", user=NOBODY)
    freeze(first)
    wait_for(lambda: leads(second))
    login.wait_state(job, "COMPLETED")
    (lab.work / "launched").unlink()
    dump = "SELECT md5(string_agg(j::text, '' ORDER BY j::text)) FROM jobs j"
    before = database.sql(dump, database.database)
    thaw(first)  # it believes that the job is waiting, and that its time has come
    wait_for(lambda: "stepping down" in first.log())
    assert first.field(job, "%T") == "COMPLETED"
    assert database.sql(dump, database.database) == before and not (lab.work / "launched").exists()


def test_the_epoch_fences_a_leader_that_still_has_its_session(lab, database):
    head = lab.up(CONF + database.new_store(), nodes=1)["head"]
    database.sql("UPDATE berth_leader SET epoch = epoch + 1", database.database)
    head.run("sbatch", "-o", "/dev/null", "--wrap", "echo x >>started", status=None)
    wait_for(lambda: "stepping down" in head.log())
    head.wait_idle()
    assert len(head.history("JobID", "-X")) == len(list(lab.work.glob("started"))) <= 1


def test_the_cluster_waits_out_a_restart_of_the_database(lab, pair, database):
    login = lab["login"]
    job = login.submit(wrap=f"touch began; {UNTIL_GO}; exit 3", user=NOBODY)
    wait_for((lab.work / "began").exists)
    database.stop()
    wait_for(lambda: any(map(leads, pair)), False)
    login.go()
    database.start()
    wait_for(lambda: login.run("sacct", "-anPXj", job, "-o", "State,ExitCode", status=None).stdout, "FAILED|3:0\n")
    assert sum(map(leads, pair)) == 1


def test_another_machines_database_is_reached_only_over_tls(lab, database):
    head = lab["head"]
    head.configure(CONF + database.new_store().replace("?sslmode=disable", "").replace("berth@", "berth:hunter2@"))
    refusal = head.refusal("berth", "up", "--conf", head.conf)
    assert "SSL" in refusal and "hunter2" not in refusal + head.log()


def test_another_machines_database_must_prove_its_name(lab, database):
    head, data = lab["head"], database.folder / "data"
    head.run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj",
             f"/CN={database.host.name}", "-keyout", data / "server.key", "-out", data / "server.crt")
    os.chown(data / "server.key", NOBODY, NOBODY)
    database.sql("ALTER SYSTEM SET ssl = on")
    database.stop()
    database.start()
    store = database.new_store().replace("?sslmode=disable\n", "")
    head.configure(CONF + store)
    assert "certificate" in head.refusal("berth", "up", "--conf", head.conf)
    head.configure(f"{CONF}{store}?sslrootcert={data}/server.crt")
    head.run("berth", "up", "--conf", head.conf)


def test_berth_down_on_the_leader_hands_over(lab, pair):
    (first, second), login = pair, lab["login"]
    job = login.submit(wrap=UNTIL_GO, user=NOBODY)
    wait_for(lambda: login.out("scontrol", "ping").splitlines(),
             ["Slurmctld(primary) at head is UP", "Slurmctld(backup) at spare is UP"])
    assert "the rest of the cluster goes on" in first.out("berth", "down")
    wait_for(lambda: leads(second))
    assert "stands by" in first.out("berth", "up")  # with the config, and so the store, that it had
    login.go()
    login.wait_state(job, "COMPLETED")


def test_a_standby_with_another_config_says_so(lab, database):
    text = CONF + database.new_store()
    lab.up(text, nodes=1)
    for more, differs in (("", False), ("MinJobAge=5\n", True)):
        lab["spare"].configure(text + more)
        assert ("differs" in lab["spare"].run("berth", "up", "--conf", lab["spare"].conf).stderr) == differs
        lab["spare"].run("berth", "down")


def test_a_password_that_all_can_read_is_warned_of(site):
    site.configure(CONF + "StateStore=postgresql://berth:hunter2@localhost/berth\n")
    for mode, warned in ((0o644, True), (0o600, False)):
        (site.conf / "slurm.conf").chmod(mode)
        said = site.run("berth", "doctor", "--conf", site.conf, status=None).stdout
        assert ("read this password" in said) == warned and "hunter2" not in said
