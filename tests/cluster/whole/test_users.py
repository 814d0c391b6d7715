"""A cluster started by root, with several users."""

import pytest
from harness import CONF, NOBODY, STRANGER, UNTIL_GO, needs_root

pytestmark = needs_root


@pytest.mark.parametrize("user", [NOBODY, STRANGER])
def test_a_job_runs_as_whoever_submitted_it(cluster, user):
    cluster.submit("-o", "logs/out", wrap="echo $(id -u) $(id -G) $(srun id -u)", user=user, env={"USER": "root"})
    assert cluster.wait_file("logs/out") == f"{user} {user} {user}"
    assert {(cluster.work / name).stat().st_uid for name in ("logs", "logs/out")} == {user}


def test_output_is_opened_with_the_users_own_rights(cluster):
    guarded = cluster.folder / "guarded"
    guarded.write_text("kept")
    (cluster.work / "link").symlink_to(guarded)
    job = cluster.submit("-o", "link", user=NOBODY)
    cluster.wait_state(job, "FAILED")
    assert "Permission denied" in cluster.out("scontrol", "show", "job", job)
    assert "Permission denied" in cluster.refusal("srun", "-o", "../guarded%t", "true", user=NOBODY)
    assert guarded.read_text() == "kept"


@pytest.mark.parametrize("words", [
    "scancel 1", "scancel -s USR1 1", "scontrol hold 1", "scontrol release 1", "scontrol requeue 1",
    "scontrol update job=1 Name=x", "scontrol write batch_script 1 -", "srun --jobid=1 true",
])
def test_only_the_owner_can_touch_a_job(cluster, words):
    cluster.submit(wrap=f"echo > up; {UNTIL_GO}", user=NOBODY)
    cluster.wait_file("up")
    assert "Access/permission denied" in cluster.refusal(*words.split(), user=STRANGER)
    assert cluster.field(1, "%T %j") == "RUNNING wrap"
    if "USR1" not in words:
        cluster.run(*words.split(), user=NOBODY)


@pytest.mark.parametrize("words", [
    "scontrol suspend 1", "scontrol update job=1 TimeLimit=99", "scontrol update job=1 Priority=5",
    "scontrol update node=n1 state=drain reason=x", "scontrol update partition=main state=down",
    "scontrol reconfigure", "sbatch --nice=-5 --wrap=true",
])
def test_only_an_administrator_can(cluster, words):
    cluster.wait_state(cluster.submit("-t", "10", wrap=UNTIL_GO, user=NOBODY), "RUNNING")
    assert "Access/permission denied" in cluster.refusal(*words.split(), user=NOBODY)
    cluster.run(*words.split())


def test_a_user_cannot_lift_an_administrators_hold_or_stop_the_cluster(cluster):
    job = cluster.submit("-H", user=NOBODY)
    cluster.run("scontrol", "hold", job)
    for verb in ("release", "uhold"):
        assert "an administrator has held" in cluster.refusal("scontrol", verb, job, user=NOBODY)
    assert "another user" in cluster.refusal("berth", "down", user=NOBODY)


def test_filters_reach_only_ones_own_jobs(cluster):
    jobs = [cluster.submit("-H", "-J", "same", user=user) for user in (NOBODY, STRANGER)]
    assert cluster.out("sacct", "-nXP", "-o", "JobID", user=STRANGER) == str(jobs[1])
    cluster.run("scancel", "-n", "same", user=NOBODY)
    assert [cluster.field(job, "%T") for job in jobs] == ["CANCELLED", "PENDING"]


def test_scripts_and_environments_are_private(cluster):
    cluster.submit(wrap=f"echo > up; {UNTIL_GO} # sesame", env={"SECRET": "sesame"}, user=NOBODY)
    cluster.wait_file("up")
    search = ["grep", "-rlsa", "-D", "skip", "sesame", cluster.state]
    assert cluster.out(*search) != ""
    assert cluster.out(*search, user=STRANGER, status=2) == ""


def test_partitions_keep_out_other_groups(site):
    site.configure(CONF.replace("n[1-2]", "localhost") + "PartitionName=wheel Nodes=ALL AllowGroups=root\n"
                   "PartitionName=theirs Nodes=ALL AllowGroups=nogroup,nobody\n")
    site.run("berth", "up", "--conf", site.conf)
    assert "group not permitted" in site.refusal("sbatch", "-p", "wheel", "--wrap=true", user=NOBODY)
    assert site.field(site.submit("-H", "-p", "wheel,theirs", user=NOBODY), "%P") == "theirs"
    listed = [set(site.out("sinfo", "-h", "-o", "%R", *more, user=NOBODY).split()) for more in ([], ["-a"])]
    assert "theirs" in listed[0] and listed[1] - listed[0] == {"wheel"}
    assert "=wheel" not in site.out("scontrol", "show", "partition", user=NOBODY)
