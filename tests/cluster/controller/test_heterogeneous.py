"""Heterogeneous jobs start, end, are requeued and are explained as one. The recordings have what they print."""

import json

import pytest
from harness import CONF, NOBODY, UNTIL_GO, needs_root, wait_for

STAY = "exec sleep infinity"
COUNT_RUNS = f'echo > "began-${{SLURM_RESTART_COUNT-0}}"; {STAY}'
URGENT = "PartitionName=urgent Nodes=ALL PriorityTier=2\nPreemptType=preempt/partition_prio\nPreemptMode="


def submit(cluster, words, wrap=STAY, **how):
    return cluster.submit("-o", "/dev/null", *words.split(), wrap=wrap, **how)


def column(cluster, job, code="%T"):
    return cluster.out("squeue", "-h", "-t", "all", "-S", "i", "-j", job, "-o", code).split()


def wait_states(cluster, job, *states):
    wait_for(lambda: column(cluster, job), list(states))


def blockers(cluster, job):
    return json.loads(cluster.out("berth", "why", "--json", job))["blockers"]


def test_components_get_nodes_of_their_own_and_share_only_if_they_must(site):
    cluster = site.up()
    assert column(cluster, submit(cluster, "-n1 : -w n1"), "%N") == ["n2", "n1"]
    assert column(cluster, submit(cluster, "-N2 : -n1"), "%T") == ["RUNNING"] * 2
    said = cluster.refusal("sbatch", *"-N2 -c5 : -c4 --wrap true".split())
    assert "node configuration is not available" in said


def test_the_script_runs_once_and_its_end_is_that_of_all(site):
    cluster = site.up()
    done = cluster.run("sbatch", *"-W -o /dev/null -n1 : -n1 --wrap".split(), "echo >> ran; exit 3", status=3)
    assert (cluster.work / "ran").read_text() == "\n" and "job 1" in done.stdout
    assert cluster.history("JobID,State,ExitCode") == ["1+0|FAILED|3:0", "1+0.batch|FAILED|3:0", "1+1|FAILED|3:0"]


def test_it_is_booked_as_one_explained_as_one_and_not_overtaken(site):
    cluster = site.up()
    blocker = cluster.stay("-w", "n2", "-G2", "-t", 10)
    job = submit(cluster, "-t5 -w n1 --exclusive : -w n2 -G1")
    late, short = submit(cluster, "-w n1 -t60"), submit(cluster, "-w n1 -t2")
    assert [cluster.field(each, "%T") for each in (late, short)] == ["PENDING", "RUNNING"]
    starts = cluster.out("squeue", "--start", "-h", "-S", "i", "-j", job, "-o", "%S %Y").split()
    assert starts == [cluster.field(blocker, "%e"), "n1", cluster.field(blocker, "%e"), "n2"]
    found = {each["resource"]: each for each in blockers(cluster, f"{job}+1")}
    assert found["gpus"]["held_by"] == [blocker] and found["gpus"]["message"].startswith(f"for {job}+1: ")
    assert short in found["cpus"]["held_by"]
    assert [each["held_by"] for each in blockers(cluster, late)] == [[job]]
    cluster.run("scancel", blocker, short)
    wait_states(cluster, job, "RUNNING", "RUNNING")


def test_why_says_when_each_component_has_room_but_not_all(site):
    cluster = site.up()
    blocker = cluster.stay("--exclusive")
    job = submit(cluster, "-n1 : -n1")
    assert [(each["resource"], each["held_by"]) for each in blockers(cluster, job)] == [("components", [blocker])]
    assert "Circular" in cluster.refusal("scontrol", "update", f"job={job}+1", f"Dependency=after:{job}")
    cluster.run("scontrol", "hold", f"{job}+1")
    cluster.end(blocker)
    [hold] = blockers(cluster, job)
    assert hold["resource"] == "hold" and hold["message"].startswith(f"for {job}+1: ")
    assert column(cluster, job) == ["PENDING"] * 2


def test_limits_count_all_components_and_each_as_a_job(site):
    cluster = site.up(CONF + "AccountingStorageEnforce=limits\n")
    cluster.run("sacctmgr", "-i", "add", "account", "lab", "GrpTRES=cpu=6", "MaxSubmitJobs=4")
    cluster.run("sacctmgr", "-i", "add", "user", cluster.out("id", "-un"), "account=lab", "defaultaccount=lab")
    first = cluster.stay("-A", "lab", "-n2")
    assert "AssocGrpCpuLimit" in cluster.refusal("sbatch", *"-A lab -n4 : -n3 --wrap true".split())
    job = submit(cluster, "-A lab -n3 : -n3")
    assert column(cluster, job, "%r") == ["AssocGrpCpuLimit"] * 2
    [limit] = blockers(cluster, job)
    assert limit["held_by"] == [first] and "needs 6 more" in limit["message"]
    assert "SubmitJob" in cluster.refusal("sbatch", *"-A lab -n1 : -n1 --wrap true".split())
    cluster.end(first)
    wait_states(cluster, job, "RUNNING", "RUNNING")


def test_an_update_is_refused_if_the_components_could_then_never_run_together(site):
    cluster = site.up(CONF + "AccountingStorageEnforce=limits\n")
    cluster.run("sacctmgr", "-i", "modify", "qos", "normal", "set", "MaxTRESPerUser=cpu=12")
    job = submit(cluster, "-H -w n1 -c2 : -w n1 -c6")
    for name, change in [(f"{job}+0", "CPUsPerTask=3"), (job, "CPUsPerTask=5")]:
        assert "cannot hold all at once" in cluster.refusal("scontrol", "update", f"job={name}", change)
    assert "MaxTRESPU" in cluster.refusal("scontrol", "update", f"job={job}", "CPUsPerTask=7", "ReqNodeList=")
    assert column(cluster, job, "%C") == ["2", "6"]
    cluster.run("scontrol", "update", f"job={job}", "CPUsPerTask=4")  # too much, were only the first to change
    cluster.run("scontrol", "release", job)
    wait_states(cluster, job, "RUNNING", "RUNNING")


def test_licences_that_are_added_go_to_the_first_component_alone(site):
    cluster = site.up(CONF + "Licenses=solver:4\n")
    job = submit(cluster, "-H -n1 : -n1")
    assert "first component" in cluster.refusal("scontrol", "update", f"job={job}+1", "Licenses=solver")
    cluster.run("scontrol", "update", f"job={job}", "Licenses=solver:3")
    cluster.run("scontrol", "release", job)
    wait_states(cluster, job, "RUNNING", "RUNNING")
    cluster.run("scontrol", "update", f"job={job}", "Licenses=solver:2")
    assert "Used=2" in cluster.out("scontrol", "show", "licenses")


def test_a_requeue_needs_a_place_for_each_component_that_had_ended(site):
    cluster = site.up(CONF + "AccountingStorageEnforce=limits\n")
    cluster.run("sacctmgr", "-i", "modify", "qos", "normal", "set", "MaxSubmitJobsPerUser=2")
    job = submit(cluster, "-n1 : -n1")
    cluster.run("scancel", job)
    cluster.wait_idle()
    other = cluster.stay()
    assert "MaxSubmitPU" in cluster.refusal("scontrol", "requeue", job)
    cluster.end(other)
    cluster.run("scontrol", "requeue", job)
    wait_states(cluster, job, "RUNNING", "RUNNING")


def test_a_circle_of_dependencies_is_found_through_any_component(site):
    cluster = site.up()
    job, other = submit(cluster, "-H -n1 : -n1"), submit(cluster, "-H -n1 : -n1")
    cluster.run("scontrol", "update", f"job={other}+1", f"Dependency=afterok:{job}")
    assert "Circular" in cluster.refusal("scontrol", "update", f"job={job}+1", f"Dependency=afterok:{other}")


@pytest.mark.parametrize("option, state", [("--requeue", "PENDING"), ("--no-requeue", "NODE_FAIL")])
def test_the_loss_of_any_component_s_node_is_the_whole_job_s(site, option, state):
    cluster = site.up()
    job = submit(cluster, f"{option} -w n1 : -w n2", wrap=COUNT_RUNS)
    cluster.wait_file("began-0")
    cluster.run("scontrol", "update", "node=n2", "State=DOWN", "Reason=x")
    wait_states(cluster, job, state, state)
    cluster.run("scontrol", "update", "node=n2", "State=RESUME")
    if state == "PENDING":
        cluster.wait_file("began-1")


def test_it_outlasts_the_controller_waiting_and_running(site):
    cluster = site.up()
    running = submit(cluster, "-G2 : -G2", wrap=f"echo > began; {UNTIL_GO}")
    waiting = submit(cluster, "-G1 : -G1", wrap="echo > second")
    after = submit(cluster, f"-d afterok:{waiting}", wrap="echo > third")
    cluster.wait_file("began")
    cluster.kill("controller")
    cluster.up().run("scontrol", "reconfigure")
    assert column(cluster, f"{running},{waiting}", "%i:%t") == ["1+0:R", "1+1:R", "3+0:PD", "3+1:PD"]
    cluster.go()
    cluster.wait_state(after, "COMPLETED")
    assert cluster.history("State", "-X") == ["COMPLETED"] * 5 and (cluster.work / "second").exists()


def test_it_is_preempted_whole_and_comes_back_whole(site):
    cluster = site.up(f"{CONF}{URGENT}REQUEUE\n")
    job = submit(cluster, "-G2 : -G2", wrap=COUNT_RUNS)
    cluster.wait_file("began-0")
    urgent = submit(cluster, "-p urgent -w n2 -G1")
    cluster.wait_state(urgent, "RUNNING")
    wait_states(cluster, job, "PENDING", "PENDING")
    cluster.end(urgent)
    cluster.wait_file("began-1")
    assert cluster.history("State", "-XD", "-j", job) == ["PREEMPTED", "RUNNING"] * 2


def test_it_is_suspended_whole_for_a_preemptor(site):
    cluster = site.up(f"{CONF}{URGENT}SUSPEND,GANG\n")
    job = submit(cluster, "-n8 : -n8")
    urgent = submit(cluster, "-p urgent -w n2")
    wait_states(cluster, job, "SUSPENDED", "SUSPENDED")
    cluster.end(urgent)
    wait_states(cluster, job, "RUNNING", "RUNNING")


def test_it_preempts_only_if_all_its_components_can_then_start(site):
    cluster = site.up(f"{CONF}{URGENT}CANCEL\n")
    victim, safe = cluster.stay("-w", "n1", "-G2"), cluster.stay("-p", "urgent", "-w", "n2", "-G2")
    job = submit(cluster, "-p urgent -G1 : -p urgent -G1")
    assert cluster.field(victim, "%T") == "RUNNING" and column(cluster, job) == ["PENDING"] * 2
    cluster.end(safe)
    wait_states(cluster, job, "RUNNING", "RUNNING")
    assert cluster.field(victim, "%T") == "PREEMPTED"


def test_whole_hetjob_lets_any_component_s_own_id_stand_for_all(site):
    cluster = site.up(CONF + "SchedulerParameters=whole_hetjob\n")
    job = submit(cluster, "-H -n1 : -n1")
    cluster.run("scontrol", "release", job + 1)
    wait_states(cluster, job, "RUNNING", "RUNNING")
    cluster.run("scancel", job + 1)
    wait_states(cluster, job, "CANCELLED", "CANCELLED")


def test_the_site_s_script_sees_each_component_and_may_refuse_any(site):
    (site.conf / "job_submit.lua").write_text("""
        function slurm_job_submit(job)
            if job.name == "bad" then return slurm.ERROR end
            job.comment = "at" .. job.het_job_offset
            return slurm.SUCCESS
        end
        function slurm_job_modify() return slurm.SUCCESS end""")
    cluster = site.up(CONF + "JobSubmitPlugins=lua\n")
    cluster.refusal("sbatch", *"-n1 : -n1 : -J bad --wrap true".split())
    assert column(cluster, submit(cluster, "-H -n1 : -n1 : -n1"), "%i=%k") == ["1+0=at0", "1+1=at1", "1+2=at2"]


@needs_root
def test_a_later_component_gets_no_rights_that_the_first_lacks(site):
    cluster = site.up()
    said = cluster.refusal("sbatch", *"-n1 : --nice=-5 --wrap true".split(), user=NOBODY)
    assert "permission denied" in said and cluster.out("squeue", "-h") == ""
