"""A word that a command does not understand changes nothing, and "localhost" is the node that it runs on."""

import pytest
from harness import DAEMON, UNTIL_GO, wait_for
from hosts import needs_hosts


@pytest.mark.parametrize("line", [
    "scontrol release 3 junk", "scontrol suspend junk 1", "scontrol requeue 1 Incomplete",
    "scontrol release Incomplete 3",
    "scontrol requeue Incomplet 1", "scontrol requeuehold 1 State=SpecialExit", "scontrol requeue 1.0",
    "scontrol suspend 1.batch", "scontrol update JobId=1.0 Comment=x", "scontrol hold 1_[1-2]x", "scancel 1_1%x",
    "scancel 1_1]", "scancel 1_[1", "scancel -w n1,nosuch", "scancel --me -u nosuchuser",
    "scontrol delete junk ReservationName=kept", "scontrol delete ReservationName=other kept",
    "scontrol delete ReservationName=other ReservationName=kept", "scontrol update NodeName= State=DRAIN Reason=x",
    "scontrol reconfigure junk", "sacctmgr -i delete account lab set Description=x",
    "sacctmgr -i add coordinator Account=lab Names=root Junk=x", "sacctmgr -i delete account lab Junk=x",
    "sacctmgr -i modify account lab set Description=x Junk=y",
    "berth drain n1:0 junk --reason=x", "berth down junk"])
def test_a_word_that_is_not_understood_changes_nothing(cluster, line):
    def everything():
        return [cluster.out(*words.split()) for words in [
            "squeue -rh -O JobID,State,Reason,Comment,RestartCnt", "scontrol show res", "sinfo -o %a,%T",
            "sacctmgr show account", "sinfo -N -O GresUsed,Reason"]]

    cluster.submit("--array=1-2", "-w", "n1", wrap=UNTIL_GO)
    cluster.submit("-H")
    cluster.run("scontrol", "create", "res", "Name=kept", "Start=now+1day", "Duration=5", "Users=root", "Nodes=n2",
                "Flags=IGNORE_JOBS")
    cluster.run("scontrol", "update", "PartitionName=main", "State=DOWN")
    cluster.run("sacctmgr", "-i", "add", "account", "lab")
    before = everything()
    done = cluster.run(*line.split(), status=None)
    assert done.returncode and done.stderr and everything() == before


def test_known_jobs_are_changed_beside_one_that_is_unknown(cluster):
    job = cluster.submit("-H")
    assert "Invalid job id specified for job 9999" in cluster.refusal("scontrol", "release", 9999, job)
    cluster.wait_state(job, "COMPLETED")


@pytest.mark.parametrize("verb, state", [("requeue", "RUNNING"), ("requeuehold", "PENDING")])
def test_incomplete_requeues_only_the_tasks_that_have_not_ended(cluster, verb, state):
    script = f"case $SLURM_ARRAY_TASK_ID in 1) true;; 2) false;; 3) {UNTIL_GO};; esac"
    array = cluster.submit("--array=1-3", wrap=script)

    def tasks():
        return sorted(cluster.out("squeue", "-rh", "-t", "all", "-O", "ArrayTaskID:2,RestartCnt:2,State:").splitlines())

    wait_for(tasks, ["1 0 COMPLETED", "2 0 FAILED", "3 0 RUNNING"])
    assert cluster.run("scontrol", verb, "incomplete", array).stderr == ""
    wait_for(tasks, ["1 0 COMPLETED", "2 0 FAILED", f"3 1 {state}"])


def test_in_a_job_localhost_is_its_node(cluster):
    cluster.stay("-w", "n1", "-J", "first")
    cluster.stay("-w", "n2", "-J", "second")

    def on_n2(line):
        return cluster.out("srun", "-w", "n2", "-J", "asker", *line.split())

    assert on_n2("sacct -nPX -N localhost -o JobName").split() == ["second", "asker"]
    assert on_n2("squeue -h -w localhost -n first,second -o %j") == "second"
    assert on_n2("sinfo -hN -n localhost -o %N") == "n2"
    assert on_n2("scontrol show node localhost").startswith("NodeName=n2 ")
    assert "n2" in on_n2("berth topo localhost")
    on_n2("berth drain localhost:1 --reason=hot")
    on_n2("scontrol update NodeName=localhost State=DRAIN Reason=sick")
    assert cluster.out("sinfo", "-hR", "-o", "%N %E") == "n2 sick"
    assert [line.split()[:2] for line in cluster.out("berth", "gpus").splitlines() if "hot" in line] == [["n2", "1"]]


@pytest.mark.parametrize("command", ["squeue", "scancel"])
@pytest.mark.parametrize("node", ["nosuch", "localhost"])
def test_a_node_that_is_not_the_clusters_is_an_error(cluster, command, node):
    assert cluster.refusal(command, "-w", node) == f"{command}: error: Invalid node name {node}\n"


@needs_hosts
def test_localhost_is_a_machine_that_joined_under_another_name(lab):
    head = lab["head"].start_cluster()
    lab["n1"].join(head.token(), "--name", "n2")
    job = head.submit("-w", "n2", wrap=UNTIL_GO, user=DAEMON)
    head.wait_state(job, "RUNNING")
    assert lab["n1"].out("squeue", "-h", "-w", "localhost", "-o", "%i", user=DAEMON) == str(job)


@pytest.mark.parametrize("option", ["--account", "--reservation", "--wckey"])
def test_a_list_with_an_empty_name_does_not_match_jobs_that_have_none(cluster, option):
    job = cluster.submit("-H")
    for names in (",", "other,", ",other"):
        cluster.run("scancel", f"{option}={names}", status=None)
    assert cluster.field(job, "%T") == "PENDING"
