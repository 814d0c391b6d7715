"""Nodes that are switched off and on, and rebooted. Every program here is a stand-in."""

import json
import re
import time

import pytest
from harness import CONF, NOBODY, UNTIL_GO, needs_root, wait_for
from wire import dial

NOTE = 'echo "$@" >>{0}.log'
RESUME = 'cp "$SLURM_RESUME_FILE" resume.json; ' + NOTE.format("resume")
BOOT = RESUME + '; berth boot "$1"'
# The programs lie outside the config's folder, so Berth plays their part.
PLAYED = "SuspendProgram=/nowhere/suspend\nResumeProgram=/nowhere/resume\nSuspendTimeout=0\n"
CLOUD = CONF.replace("Gres=gpu:a100:2", "Gres=gpu:a100:2 State=CLOUD")


def up(site, conf=CONF, more="", resume=BOOT):
    programs = {"Suspend": NOTE.format("suspend"), "Resume": resume, "ResumeFail": NOTE.format("fail")}
    keys = "".join(f"{key}Program={site.write_hook(key, body)}\n" for key, body in programs.items())
    return site.up(conf + keys + "SuspendTimeout=0\n" + more)


def states(cluster):
    return cluster.out("sinfo", "-hN", "-o", "%t").split()


def log(cluster):
    return (cluster.state / "controller.log").read_text()


def restart(cluster):
    cluster.kill("controller")
    cluster.run("berth", "up")


def test_idle_nodes_go_off_and_a_job_wakes_only_what_it_needs(site):
    cluster = up(site, more="SuspendTime=0\n", resume=RESUME)
    wait_for(lambda: states(cluster), ["idle~", "idle~"])
    assert cluster.wait_file("suspend.log") == "n[1-2]"
    job = cluster.submit("-G1", "-t", "5", "-o", "out", wrap=f"echo $CUDA_VISIBLE_DEVICES; {UNTIL_GO}")
    assert cluster.wait_file("resume.log") == "n1"
    told = json.loads((cluster.work / "resume.json").read_text())
    assert (told["all_nodes_resume"], told["jobs"][0]["job_id"], told["jobs"][0]["nodes_resume"]) == ("n1", job, "n1")
    assert cluster.field(job, "%T %t %R") == "CONFIGURING CF n1" and states(cluster) == ["mix#", "idle~"]
    assert "it waits for n1 to wake" in cluster.out("berth", "why", job)
    assert cluster.out("squeue", "-h", "-t", "R") == ""
    given_at = cluster.field(job, "%S")

    restart(cluster)
    assert cluster.field(job, "%T") == "CONFIGURING" and states(cluster) == ["mix#", "idle~"]
    cluster.run("berth", "boot", "n1")
    assert cluster.wait_file("out") == "0"
    assert cluster.field(job, "%T") == "RUNNING" and cluster.field(job, "%S") > given_at
    assert cluster.out("srun", "-G1", "printenv", "SLURMD_NODENAME") == "n1"


def test_a_script_that_chose_its_node_gets_that_nodes_gpus_once_it_has_woken(site):
    cluster = site.up("GresTypes=gpu\nNodeName=n1 Gres=gpu:a100:1 State=CLOUD Features=a\n"
                      "NodeName=n2 Gres=gpu:h100:2 State=CLOUD Features=b\nPartitionName=p Nodes=ALL Default=YES\n" +
                      PLAYED)
    cluster.submit("-N2", "-G3", "-C", "a|b", "--batch=b", "-o", "out", wrap="echo $SLURMD_NODENAME $SLURM_JOB_GPUS")
    assert cluster.wait_file("out") == "n2 0,1"


def test_a_gpu_is_idle_no_longer_than_a_job_has_waited_for_it_to_wake(site):
    cluster = up(site, CLOUD, resume=RESUME)
    began = int(time.time())
    job = cluster.submit("--gpus=0.5")
    cluster.wait_state(job, "CONFIGURING")
    with dial(cluster) as line:
        [gpu] = [gpu for gpu in line.ask(list_gpus={"fresh": True}).gpu_list.gpus if gpu.holders]
    assert gpu.reading.idle_since >= began


def test_a_node_that_fails_to_wake_costs_no_job(site):
    conf = CLOUD + "PartitionName=hasty Nodes=n1 ResumeTimeout=1\n"
    cluster = up(site, conf, resume='[ "$1" = n1 ] || berth boot "$1"')
    assert cluster.out("sinfo", "-hNp", "main", "-O", "StateComplete:30").split() == ["idle+cloud+powered_down"] * 2
    cluster.run("scontrol", "update", "NodeName=n2", "State=DRAIN", "Reason=later")
    batch = cluster.submit("--no-requeue", wrap="echo $SLURMD_NODENAME >node")
    srun = cluster.start("srun", "printenv", "SLURMD_NODENAME")
    salloc = cluster.start("salloc", "printenv", "SLURM_JOB_NODELIST")
    assert cluster.wait_file("fail.log") == "n1"
    assert cluster.out("sinfo", "-hNp", "hasty", "-o", "%t %E") == "down~ ResumeTimeout reached"
    assert "did not wake within 1 seconds" in cluster.out("berth", "why", batch)
    cluster.run("scontrol", "update", "NodeName=n2", "State=RESUME")
    assert [process.communicate()[0] for process in (srun, salloc)] == ["n2\n"] * 2
    assert (srun.returncode, salloc.returncode, cluster.wait_file("node")) == (0, 0, "n2")


def test_salloc_says_that_it_waits_for_its_nodes(site):
    said = up(site, CLOUD).run("salloc", "-N2", "true").stderr
    assert re.sub(r"salloc: | \d+$", "", said, flags=re.M).splitlines() == [
        "Granted job allocation", "Waiting for resource configuration", "Nodes n[1-2] are ready for job",
        "Relinquishing job allocation"]


def test_a_job_that_is_cancelled_before_its_nodes_wake_gives_them_back(site):
    cluster = up(site, CLOUD, "ResumeRate=1\n", resume=RESUME)
    job = cluster.submit("-N2")
    assert cluster.wait_file("resume.log") == "n1"
    assert "n2 to be switched on, as soon as ResumeRate allows" in cluster.out("berth", "why", job)
    cluster.end(job)
    assert states(cluster) == ["idle#", "idle~"]


def test_exclusions_keep_nodes_on_and_outlast_a_restart(site):
    conf = CONF.replace("n[1-2]", "n[1-5]") + "PartitionName=kept Nodes=n5\n"
    cluster = site.up(conf + PLAYED + "SuspendTime=0\nSuspendExcNodes=ALL\nSuspendExcParts=kept\n")
    cluster.run("scontrol", "update", "NodeName=n4", "State=DRAIN", "Reason=x")
    cluster.run("scontrol", "update", "SuspendExcStates+=drain")
    cluster.run("scontrol", "update", "SuspendExcNodes=n[1-3]:2")
    restart(cluster)
    wait_for(lambda: cluster.out("sinfo", "-h", "-t", "powered_down", "-o", "%N"), "n3")
    assert "can only be set as a whole" in cluster.refusal("scontrol", "update", "SuspendExcNodes+=n4")
    cluster.run("scontrol", "reconfigure")
    assert "= ALL\n" in cluster.out("scontrol", "show", "config").partition("SuspendExcNodes")[2][:30]


def test_a_partition_switches_no_node_off_that_nothing_could_wake(site):
    cluster = site.up(CONF + "SuspendProgram=/nowhere/suspend\nPartitionName=thrifty Nodes=ALL PowerDownOnIdle=YES\n")
    cluster.end(cluster.stay("-p", "thrifty", "-N2"))
    assert states(cluster) == ["idle"] * 4


def test_emulation_runs_no_program_that_could_stop_a_real_machine(site):
    reboot, suspend = (site.write_hook(name, "touch ran") for name in ("reboot", "suspend"))
    cluster = site.up(CONF + f"SlurmctldHost=localhost\nRebootProgram={reboot}\nSuspendProgram={suspend}\n"
                      f"ResumeProgram={suspend}\nSuspendTimeout=0\n")
    assert "never stops or reboots this machine" in cluster.warnings and "real nodes" in cluster.warnings
    cluster.run("scontrol", "power", "down", "n2")
    job = cluster.submit("--reboot", "-N2")
    wait_for(lambda: cluster.field(job, "%T %C"), "COMPLETED 16")
    assert re.findall(r"n\d (?:is rebooted|is switched on)", log(cluster)) == ["n1 is rebooted", "n2 is switched on"]
    assert states(cluster) == ["idle", "idle"] and not (cluster.work / "ran").exists()


def test_a_reboot_waits_for_the_jobs_and_leads_to_the_next_state(site):
    cluster = site.up(CONF + "RebootProgram=/nowhere/reboot\n")
    running = cluster.stay("-w", "n1", "--exclusive")
    cluster.run("scontrol", "reboot", "n1")
    cluster.submit("-w", "n1", wrap=f"grep -c 'n1 has woken' {cluster.state}/controller.log >boots")
    cluster.run("scontrol", "reboot", "ASAP", "nextstate=DOWN", "reason=kernel", "n2")
    assert states(cluster)[0] == "alloc@"
    restart(cluster)
    cluster.end(running)
    assert cluster.wait_file("boots") == "1"
    wait_for(lambda: cluster.out("sinfo", "-hN", "-o", "%t %E").splitlines(),
             ["idle none", "down kernel : reboot issued : reboot complete"])


def test_a_node_that_does_not_come_back_from_a_reboot_is_set_down(site):
    cluster = site.up(CONF + "RebootProgram=/nowhere/reboot\nResumeTimeout=0\n"
                      "SlurmctldParameters=reboot_from_controller\n")
    cluster.kill("n1")
    cluster.run("scontrol", "reboot", "reason=bios", "n1")
    wait_for(lambda: cluster.out("sinfo", "-hn", "n1", "-o", "%t %E"), "down* bios : reboot issued : reboot timed out")


def test_a_node_is_resumed_after_the_time_that_was_given(cluster):
    cluster.run("scontrol", "update", "NodeName=n1", "State=DRAIN", "Reason=x", "ResumeAfter=1")
    wait_for(lambda: states(cluster), ["idle", "idle"])


@needs_root
def test_only_an_administrator_can_reboot_nodes(cluster):
    assert "permission denied" in cluster.refusal("sbatch", "--reboot", "--wrap", "true", user=NOBODY)


@pytest.mark.parametrize("lines, complaint", [
    ("PowerAction=off Program=/bin/true", "the line is not complete"),
    ("PowerAction=on Location=slurmd Program=/bin/true\nResumeProgram=on", "a node that is off cannot run a program"),
    ("SuspendExcNodes=n[1-2]:many", "a count of nodes is not valid"),
])
def test_a_wrong_config_is_refused(site, lines, complaint):
    site.configure(f"{CONF}{lines}\n")
    assert complaint in site.refusal("berth", "up", "--emulate", "--conf", site.conf)


def test_the_components_of_a_heterogeneous_job_wait_together(site):
    cluster = up(site, CONF.replace("n[1-2]", "n1") + "NodeName=n2 CPUs=2 RealMemory=1000 State=CLOUD\n", resume=RESUME)
    cluster.run("sbatch", "-w", "n1", "--wrap", "echo $SLURM_JOB_NODELIST_HET_GROUP_1 >ran", ":", "-w", "n2")
    assert cluster.wait_file("resume.log") == "n2"
    assert cluster.out("squeue", "-h", "-o", "%t").split() == ["CF", "CF"]
    cluster.run("berth", "boot", "n2")
    assert cluster.wait_file("ran") == "n2"
