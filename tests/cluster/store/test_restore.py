"""Going on from a backup that is older than what the cluster has done."""

import re
import shutil

import pytest
from harness import CONF, DAEMON, NOBODY, UNTIL_GO, is_alive, needs_root, wait_for
from hosts import needs_hosts

pytestmark = pytest.mark.own_store


def until(name):
    return f"until [ -e {name} ]; do sleep 0.02; done"


def lose_state(cluster, how="moved"):
    cluster.run("berth", "down", "--keep-jobs")
    if how == "moved":
        shutil.move(cluster.state, cluster.folder / "lost")
    for path in cluster.state.glob("berth.db*"):
        path.unlink()


def restore(cluster, how="moved"):
    lose_state(cluster, how)
    said = cluster.out("berth", "restore", "--conf", cluster.conf, "night.db")
    cluster.up((cluster.conf / "slurm.conf").read_text())
    return said


def test_no_id_is_given_out_again_even_by_a_second_restore(cluster):
    cluster.submit("-W", "-o", "/dev/null")
    cluster.run("berth", "backup", "night.db")
    given = [cluster.submit("-W", "-o", "/dev/null")]
    for _ in range(2):
        said = restore(cluster, "deleted")
        job = cluster.submit("-W", "-o", "/dev/null")
        assert job > max(given) and f"after 1, the next is {job}." in said
        given.append(cluster.submit("-H", "-a", "1-1000") + 999)


@pytest.mark.parametrize("how", ["moved", "deleted"])
def test_a_newer_job_goes_on_with_its_gpus_and_its_steps(cluster, how):
    cluster.run("berth", "backup", "night.db")
    job = cluster.submit("-N2", "--gres=gpu:2", "-t", "30", "-J", "newer", wrap=f"""
        srun true; srun sh -c 'echo >began; {UNTIL_GO}' && srun -n1 -N1 echo done""")
    cluster.wait_file("began")
    restore(cluster, how)
    wait_for(lambda: cluster.out("squeue", "-h", "-o", "%i %j %T %N %l"), f"{job} newer RUNNING n[1-2] 30:00")
    assert f"{job}.1" in cluster.out("squeue", "-hs", "-o", "%i").split()
    rival = cluster.submit("-G1", "-o", "/dev/null")
    assert cluster.field(rival, "%T %r") == "PENDING Resources"
    cluster.run("berth", "down", "--keep-jobs")
    cluster.up()
    cluster.go()
    cluster.wait_idle()
    assert cluster.history("JobID,State", "-j",
                           job) == [f"{job}{step}|COMPLETED" for step in ("", ".batch", ".1", ".2")]
    assert cluster.wait_file(f"slurm-{job}.out") == "done"
    assert f"job {job} of " in (cluster.state / "controller.log").read_text()


def test_a_heterogeneous_job_of_the_backup_stays_whole_and_a_newer_one_s_parts_are_named(cluster):
    def submit(*options):
        return cluster.submit("-o", "/dev/null", *options, "-n1", ":", "-n1", wrap=f"echo >$SLURM_JOB_ID; {UNTIL_GO}")
    older = submit("-H")
    cluster.run("berth", "backup", "night.db")
    cluster.run("scontrol", "release", older)
    newer = submit()
    for job in (older, newer):
        cluster.wait_file(str(job))
    restore(cluster, "deleted")
    wait_for(lambda: cluster.out("squeue", "-htR", "-Si", "-o%i").split(), ["1+0", "1+1", "3", "4"])
    assert f"job 4 was a component of job {newer}" in (cluster.state / "controller.log").read_text()
    cluster.go()
    wait_for(lambda: cluster.out("squeue", "-h", "-o%i"), "4")


@pytest.mark.parametrize("backed_up", ["before it started", "before it shrank"])
def test_a_job_that_has_given_a_node_back_goes_on_without_it(site, backed_up):
    cluster = site.up(CONF.replace("n[1-2]", "n[1-4]"))
    if backed_up == "before it started":
        cluster.run("berth", "backup", "night.db")
    job = cluster.submit("-N4", "--gres=gpu:2", "-o", "out", wrap=f"""
        srun -K0 sh -c 'echo >$SLURMD_NODENAME; {UNTIL_GO}' 2>/dev/null
        srun -N2 sh -c 'set -f; echo $SLURMD_NODENAME $SLURM_JOB_NODELIST' | sort""")
    for node in range(1, 5):
        cluster.wait_file(f"n{node}")
    if backed_up == "before it shrank":
        cluster.run("berth", "backup", "night.db")
    cluster.run("scontrol", "update", f"JobId={job}", "NodeList=n1,n3")
    cluster.submit("-W", "-N2", "--gres=gpu:2", "-o", "/dev/null")
    heir = cluster.submit("-w", "n2", "--gres=gpu:2", wrap=f"echo >heir; {UNTIL_GO}")
    cluster.wait_file("heir")
    restore(cluster)
    wait_for(lambda: cluster.out("squeue", "-h", "-Si", "-o", "%i %T %N").splitlines(),
             [f"{job} RUNNING n[1,3]", f"{heir} RUNNING n2"])
    assert f"{job}.0" in cluster.out("squeue", "-hs", "-o", "%i").split()
    cluster.go()
    cluster.wait_state(job, "COMPLETED")
    assert cluster.wait_file("out").splitlines()[-2:] == ["n1 n[1,3]", "n3 n[1,3]"]


def test_a_job_that_has_ended_since_keeps_all_its_nodes_in_the_history(site):
    cluster = site.up(CONF.replace("n[1-2]", "n[1-4]"))
    job = cluster.submit("-N4", wrap=f"echo >began; {UNTIL_GO}")
    cluster.wait_file("began")
    cluster.run("berth", "backup", "night.db")
    cluster.go()
    cluster.submit("-W", "-N4", "--exclusive", "-o", "/dev/null")
    restore(cluster)
    wait_for(lambda: cluster.field(job, "%T %D"), "NODE_FAIL 4")


def test_no_job_of_the_backup_runs_twice(cluster):
    def submit(name, then, *options):
        return cluster.submit("-o", "/dev/null", *options, wrap=f"echo {name} >>runs; echo $PPID >{name}; {then}")
    finished = submit("finished", until("first"))
    lasting = submit("lasting", UNTIL_GO)
    started = submit("started", UNTIL_GO, "-d", f"afterok:{finished}")
    submit("unheard", until("second") + "; exit 3", "-d", f"afterok:{finished}")
    waiting = submit("waiting", "true", "-d", f"afterok:{started}")
    cluster.wait_file("finished")
    cluster.run("berth", "backup", "night.db")
    (cluster.work / "first").touch()
    cluster.wait_file("started")
    cluster.wait_file("unheard")
    lose_state(cluster, "deleted")
    (cluster.work / "second").touch()
    supervisor = int(cluster.wait_file("unheard"))
    wait_for(lambda: is_alive(supervisor), False)
    said = cluster.out("berth", "restore", "--conf", cluster.conf, "night.db")
    assert f"Jobs that ran then: {finished}-{lasting}." in said
    assert f"Jobs that waited then: {started}-{waiting}." in said
    cluster.up()
    assert f"job {finished} of " in cluster.warnings and "is not run again" in cluster.warnings
    assert "how it ended is not known" in cluster.out("berth", "why", finished)
    cluster.go()
    cluster.wait_idle()
    assert sorted((cluster.work / "runs").read_text().split()) == ["finished", "lasting", "started", "unheard",
                                                                   "waiting"]
    assert cluster.history("State,ExitCode", "-X") == ["NODE_FAIL|0:0", "COMPLETED|0:0", "COMPLETED|0:0", "FAILED|3:0",
                                                       "COMPLETED|0:0"]


def test_a_newer_job_can_be_cancelled(cluster):
    cluster.run("berth", "backup", "night.db")
    job = cluster.submit("-a", "4-6", wrap=f"echo >began.$SLURM_ARRAY_TASK_ID; {UNTIL_GO}")
    for task in (4, 5, 6):
        cluster.wait_file(f"began.{task}")
    restore(cluster)
    wait_for(lambda: sorted(cluster.out("squeue", "-h", "-j", job, "-o", "%i", status=None).split()),
             [f"{job}_{task}" for task in (4, 5, 6)])
    assert "is not whole" in cluster.refusal("sbatch", "-d", f"afterany:{job}", "--wrap=true")
    after = cluster.submit("-d", f"afterany:{job}_4:{job + 1}:{job + 2}", "-o", "/dev/null")
    cluster.end(f"{job}_4")
    cluster.run("berth", "down", "--keep-jobs")
    assert cluster.up().field(after, "%T") == "PENDING"
    cluster.run("scontrol", "update", f"JobId={job}", "Requeue=1")
    assert "disabled" in cluster.refusal("scontrol", "requeue", f"{job}_5")
    cluster.run("scancel", job)
    cluster.wait_state(after, "COMPLETED")


def test_a_newer_run_that_cannot_be_adopted_can_be_cancelled(cluster):
    script = f"echo $$ >pid.$SLURM_JOB_ID; {UNTIL_GO}"
    saved = cluster.submit("-H", "-p", "main", wrap=script)
    cluster.run("berth", "backup", "night.db")
    cluster.run("scontrol", "release", saved)
    newer = cluster.submit(wrap=script)
    pids = {job: int(cluster.wait_file(f"pid.{job}")) for job in (saved, newer)}
    cluster.configure(CONF.replace("PartitionName=main", "PartitionName=other"))  # which no run's record fits
    restore(cluster)
    wait_for(lambda: "allocated" in cluster.out("sinfo", "-h", "-o", "%T"))
    for job, pid in pids.items():
        cluster.run("scancel", job)
        wait_for(lambda: is_alive(pid), False)
    cluster.submit("-W", "-N2", "-o", "/dev/null")


@needs_root
@needs_hosts
def test_jobs_wait_for_a_node_that_may_be_running_them(lab):
    head, login = lab.up(nodes=2)["head"], lab["login"]
    job = login.submit("-H", "-o", "/dev/null", wrap=f"hostname >>runs; {UNTIL_GO}", user=NOBODY)
    head.run("scontrol", "update", "NodeName=n[1-2]", "State=DRAIN", "Reason=later")
    head.run("scontrol", "release", job)
    head.run("berth", "backup", "night.db")
    head.run("scontrol", "update", "NodeName=n2", "State=RESUME")
    assert head.wait_file("runs") == "n2"
    lab["n2"].cut()
    lose_state(head)
    head.run("berth", "restore", "--conf", head.conf, "night.db")
    head.start_cluster()
    head.run("scontrol", "update", "NodeName=n[1-2]", "State=RESUME")
    wait_for(lambda: head.node_state("n1"), "idle")
    assert head.field(job, "%T %r") == "PENDING Recovering"
    assert "a node that has yet to report may be running it" in head.out("berth", "why", job)
    lab["n2"].mend()
    lab["n2"].kill_daemon("relay")
    lab["n2"].run("berth", "up")
    wait_for(lambda: head.field(job, "%T %N"), "RUNNING n2")
    assert "denied" in lab["n2"].refusal("sbatch", "--wrap=true", user=NOBODY)  # the node's word gives it no rights
    head.go()
    head.wait_state(job, "COMPLETED")
    assert head.wait_file("runs") == "n2"


@needs_root
@needs_hosts
def test_a_revocation_that_another_machine_remembers_still_holds(lab):
    head = lab.up(nodes=3)["head"]
    token = head.token()
    head.run("berth", "backup", "night.db")
    job = lab["login"].submit("-w", "n1", wrap=f"echo >began; {UNTIL_GO}", user=DAEMON)
    head.wait_file("began")
    head.run("berth", "revoke", "n3")
    wait_for((lab["n1"].state / "revoked").exists)
    lose_state(head)
    said = head.out("berth", "restore", "--conf", head.conf, "night.db")
    assert "The backup trusts n[1-3],login; run `berth revoke` again" in said
    head.start_cluster()
    wait_for(lambda: re.search(r"^n3 .* revoked", head.out("berth", "machines"), re.M) is not None)
    assert "n3 was revoked after the backup was made" in head.log()
    assert "cancelled" in lab["n4"].refusal(*token)
    wait_for(lambda: head.out("squeue", "-h", "-o", "%i %u %T"), f"{job} daemon RUNNING")
    head.go()
    head.wait_state(job, "COMPLETED")
