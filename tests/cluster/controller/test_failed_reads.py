"""A read or a look-up that fails is not taken for a no."""

import os
import sqlite3
from contextlib import closing

import pytest
from harness import CONF, DAEMON, NOBODY, needs_preload, needs_root, wait_for
from hosts import needs_hosts


def change_database(cluster, sql):
    with closing(sqlite3.connect(cluster.state / "berth.db", timeout=60)) as database, database:
        database.execute(sql)


def controller_log(cluster):
    return (cluster.state / "controller.log").read_text()


@pytest.mark.own_store
def test_a_job_whose_script_cannot_be_read_waits_for_it(cluster):
    job = cluster.submit("-H", "--no-requeue", wrap="touch ran")
    change_database(cluster, "ALTER TABLE payloads RENAME TO away")
    cluster.run("scontrol", "release", job)
    wait_for(lambda: f"job {job} waits to be launched" in controller_log(cluster))
    change_database(cluster, "ALTER TABLE away RENAME TO payloads")
    cluster.wait_state(job, "COMPLETED")
    assert (cluster.work / "ran").exists()


@pytest.mark.own_store
def test_a_job_whose_script_is_damaged_is_held_and_frees_its_node(cluster):
    job = cluster.submit("-H", "--no-requeue", "--exclusive", "-w", "n1", wrap="touch ran")
    change_database(cluster, "CREATE TABLE kept AS SELECT record FROM payloads")
    change_database(cluster, "UPDATE payloads SET record = x'ff'")
    cluster.run("scontrol", "release", job)
    wait_for(lambda: cluster.out("squeue", "-h", "-j", job, "-o", "%T %r"), "PENDING JobHeldUser")
    assert "its script is damaged in the store" in cluster.out("berth", "why", job)
    change_database(cluster, "UPDATE payloads SET record = (SELECT record FROM kept)")
    cluster.submit("-W", "-w", "n1", "-o", "/dev/null")
    cluster.run("scontrol", "release", job)
    cluster.wait_state(job, "COMPLETED")
    assert (cluster.work / "ran").exists()


@pytest.mark.own_store
def test_a_past_job_that_cannot_be_read_is_not_taken_to_have_failed(site):
    past = site.up(CONF + "MinJobAge=1\n").submit("-W", "-o", "/dev/null")
    wait_for(lambda: site.out("squeue", "-h", "-t", "all"), "")
    change_database(site, "CREATE TABLE kept AS SELECT record FROM jobs")
    change_database(site, "UPDATE jobs SET record = x'ff'")
    assert "cannot read" in site.refusal("sbatch", "-d", f"afterok:{past}", "--wrap=true")
    change_database(site, "UPDATE jobs SET record = (SELECT record FROM kept)")
    site.submit("-W", "-o", "/dev/null", "-d", f"afterok:{past}")


@needs_root
@needs_preload
def test_an_outage_of_the_name_service_leaves_no_trace(site, faults):
    site.up().run("scontrol", "create", "reservation", "ReservationName=r", "StartTime=now+1hour", "Duration=60",
                  "Nodes=n1", "Groups=daemon")
    reserved = site.submit("--reservation=r", "-o", "/dev/null", user=DAEMON)
    (faults / "names").touch()
    newcomer = site.start("sbatch", "-W", "-w", "n2", "-o", "/dev/null", "--wrap=true", user=NOBODY)
    wait_for(lambda: "the name service has failed" in controller_log(site))
    site.run("scontrol", "update", "ReservationName=r", "StartTime=now")
    (faults / "names").unlink()
    site.wait_state(reserved, "COMPLETED")
    wait_for(newcomer.poll, 0)
    assert site.history("User", "-aX") == ["daemon", "nobody"]
    assert str(NOBODY) not in site.out("sshare", "-a", "-o", "User")


@needs_root
@needs_preload
def test_a_name_outlasts_a_restart_while_its_source_is_not_running(site, faults):
    site.up().submit("-H", user=NOBODY)
    site.kill("controller")
    (faults / "controller-unsure").touch()
    site.up().submit("-H", user=NOBODY)
    assert site.out("squeue", "-h", "-o", "%u").split() == ["nobody", "nobody"]


@needs_root
@needs_hosts
@pytest.mark.parametrize("file", ["/etc/passwd", "/etc/group"])
def test_a_file_of_names_that_cannot_be_read_is_not_hidden_by_a_later_source(lab, file):
    head, node = lab.up(nodes=1)["head"], lab["n1"]
    node.space.shell(f"mount --bind /proc/{os.getpid()}/mem {file}")  # whose first byte gives EIO
    job = head.submit("-w", "n1", wrap="touch ran", user=DAEMON)
    wait_for(lambda: "Input/output error" in head.out("sinfo", "-hR", "-o", "%E"))
    assert not (lab.work / "ran").exists()
    node.space.shell(f"umount {file}")
    head.wait_state(job, "COMPLETED")
