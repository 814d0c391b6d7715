"""The options and keys of an emulated cluster that take more than a row to try."""

import pytest
from harness import CONF, UNTIL_GO, needs_preload, wait_for
from terminal import Terminal

ALL_TIME = ["start=2020-01-01", "end=2040-01-01"]


@pytest.mark.parametrize("key", ["Links", "Link"])
def test_links_are_read_and_can_be_required(site, key):
    rows = ["-1,0,2,0", "0,-1,0,2", "2,0,-1,0", "0,2,0,-1"]
    site.up("NodeName=n CPUs=8 Gres=gpu:4\nPartitionName=main Nodes=ALL Default=YES\n",
            "".join(f"Name=gpu File=/dev/nvidia{index} {key}={row}\n" for index, row in enumerate(rows)))
    assert site.out("srun", "-G2", "printenv", "CUDA_VISIBLE_DEVICES") == "0,2"
    site.wait_idle()
    holders = {site.share(job).gpus[0]: job for job in [site.stay("-G1") for _ in rows]}
    site.end(holders[0])
    site.end(holders[1])
    site.end(site.stay("-G2"))
    for words in (["sbatch", "--wrap=true"], ["srun", "true"], ["salloc", "true"]):
        site.start(words[0], "-G2", "--gpu-links=require", words[1])
    wait_for(lambda: site.out("squeue", "-h", "-t", "pending", "-o", "%r").split(), ["GpuLinks"] * 3)


def test_gres_conf_shares_out_the_shards(site):
    site.up("NodeName=n CPUs=8 Gres=gpu:2,shard:8\nPartitionName=main Nodes=ALL Default=YES\n",
            "Name=gpu File=/dev/nvidia[0-1]\nName=shard File=/dev/nvidia0 Count=2\n"
            "Name=shard File=/dev/nvidia1 Count=6\n")
    assert site.out("srun", "--gres=shard:6", "printenv", "CUDA_VISIBLE_DEVICES") == "1"


def test_gres_types_names_a_resource_that_no_node_has_yet(site):
    text = "NodeName=n CPUs=1\nPartitionName=main Nodes=ALL Default=YES\n"
    assert "Invalid generic resource" in site.up(text).refusal("sbatch", "-G1", "--wrap=true")
    site.configure(text + "GresTypes=gpu\n")
    site.run("scontrol", "reconfigure")
    assert "node configuration is not available" in site.refusal("sbatch", "-G1", "--wrap=true")


def test_max_node_count_lets_a_config_have_no_nodes(site):
    text = "PartitionName=main Nodes=ALL Default=YES\n"
    site.configure(text)
    assert "MaxNodeCount" in site.refusal("berth", "up", "--conf", site.conf)
    site.configure(text + "MaxNodeCount=4\n")
    site.run("berth", "up", "--conf", site.conf)


def test_a_set_stands_for_its_nodes(site):
    site.up(CONF + "NodeSet=second Nodes=n2\nPartitionName=p Nodes=second\n")
    assert site.out("srun", "-pp", "printenv", "SLURMD_NODENAME") == "n2"


def test_sattach_sends_input_to_one_task_or_to_a_terminal(cluster):
    answer = 'echo >ready$SLURM_PROCID; read -r line; echo $line >heard$SLURM_PROCID; exec sleep 1000'
    job = cluster.submit("-n2", "-o", "/dev/null", wrap=f"sleep 1000 | srun sh -c '{answer}'")
    for rank in "01":
        cluster.wait_file(f"ready{rank}")
    for rank, line in ((1, "first"), (0, "second")):
        (cluster.work / line).write_text(line + "\n")
        cluster.start("sh", "-c", f"(cat {line}; while sleep 0.1; do kill -0 $$ || exit; done) |"
                      f"sattach --input-filter={rank} {job}.0")
        assert cluster.wait_file(f"heard{rank}") == line
    cluster.end(job)

    takes_a_key = "stty raw; echo ready; head -c1 | od -An -tx1 >typed"
    Terminal(cluster, "srun", "--pty", "sh", "-c", takes_a_key).expect("ready")
    attached = Terminal(cluster, "sattach", "--pty", f"{job + 1}.0")
    wait_for(lambda: "-icanon" in cluster.out("stty", "-aF", f"/proc/{attached.process.pid}/fd/0"))
    attached.type("\x03")
    assert cluster.wait_file("typed") == "03"


@needs_preload
def test_a_job_that_outlives_sigkill_is_reported_in_time(site, faults):
    """It would end by itself before the default of 60 s."""
    alarm = site.write_hook("alarm", "echo $SLURM_JOB_ID >alarm")
    site.up(CONF.replace("KillWait=2", "KillWait=0") + f"UnkillableStepTimeout=1\nUnkillableStepProgram={alarm}\n")
    job = site.submit(wrap="trap '' TERM; echo >ready; exec sleep 50")
    site.wait_file("ready")
    (faults / "kill").touch()
    site.run("scancel", job)
    assert site.wait_file("alarm") == str(job)
    (faults / "kill").unlink()


# In the order in which they are tried, since a job takes its parts with it.
KINDS = {
    "environment": ("PurgeJobEnvAfter", "ArchiveJobEnv", ["sacct", "--env-vars", "-j1"], "MARK=set"),
    "script": ("PurgeJobScriptAfter", "ArchiveJobScript", ["sacct", "-B", "-j1"], "srun true"),
    "step": ("PurgeStepAfter", "ArchiveSteps", ["sacct", "-j1"], "1.0"),
    "event": ("PurgeEventAfter", "ArchiveEvents", ["sacctmgr", "show", "event", *ALL_TIME], "fan"),
    "reservation": ("PurgeResvAfter", "ArchiveResvs", ["sacctmgr", "show", "reservation", *ALL_TIME], "booked"),
    "transaction": ("PurgeTXNAfter", "ArchiveTXN", ["sacctmgr", "show", "transactions"], "Modify Job"),
    "job": ("PurgeJobAfter", "ArchiveJobs", ["sacct", "-Xj1"], "COMPLETED"),
    "usage": ("PurgeUsageAfter", "ArchiveUsage", ["sreport", "-nP", "-t", "seconds", "user", "top", *ALL_TIME], "|"),
}


def test_each_kind_of_record_is_purged_by_its_key_unless_it_is_archived(site, set_clock):
    text = "NodeName=n CPUs=1\nPartitionName=main Nodes=ALL Default=YES\nAccountingStoreFlags=job_script,job_env\n"

    def left_after(slurmdbd):
        site.run("berth", "down")
        (site.conf / "slurmdbd.conf").write_text(slurmdbd)
        site.up(text)
        site.run("sacctmgr", "-i", "archive", "dump", "PurgeJobAfter=99months")  # which waits for any other purge
        return [kind for kind, (_, _, words, mark) in KINDS.items() if mark in site.out(*words, status=None)]

    job = site.up(text).submit(env={"MARK": "set"}, wrap=f"srun true; echo >ready; {UNTIL_GO}")
    site.wait_file("ready")
    set_clock("+1h")
    site.go()
    site.wait_state(job, "COMPLETED")
    site.run("sacctmgr", "-i", "modify", "job", f"JobID={job}", "set", "Comment=seen")
    site.run("scontrol", "create", "res=booked", "start=now", "duration=5", "users=root", "nodes=n")
    site.run("scontrol", "update", "NodeName=n", "State=DRAIN", "Reason=fan")
    set_clock("+2h")
    site.run("scontrol", "update", "NodeName=n", "State=RESUME")
    set_clock("+40d")
    left = list(KINDS)
    assert left_after("".join(f"{row[0]}=1days\n" for row in KINDS.values()) + "ArchiveScript=/nowhere\n") == left
    for kind, (purge, archive, _, _) in KINDS.items():
        assert left_after(f"{purge}=1days\n{archive}=yes\n") == left
        left.remove(kind)
        assert left_after(f"{purge}=1days\n") == left
