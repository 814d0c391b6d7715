"""Options that used to be taken and then mean something else: counts of tasks and GPUs, host files, and variables."""

import pytest
from harness import CONF, UNTIL_GO

COUNT_GPUS = ["printenv", "SLURM_GPUS_ON_NODE"]
MIXED = CONF.replace("gpu:a100:2", "gpu:a100:2,gpu:t4:2")


def batch(cluster, options, script):
    cluster.submit("-W", "-o", "out", *options.split(), wrap=script)
    return cluster.wait_file("out")


@pytest.mark.parametrize("asked", ["--gres=gpu:2", "--gpus=2", "--gpus-per-node=2"])
@pytest.mark.parametrize("first, second", [("", ""), ("", "--gres=gpu:1"), ("--gres=gpu:1", "")])
def test_a_step_that_names_no_gpus_holds_the_jobs(cluster, asked, first, second):
    job = cluster.stay("-N1", "-n4", asked)
    step = ["srun", "--jobid", job, "-n1", "--exact"]
    cluster.start(*step, *first.split(), "sh", "-c", f"echo >up; {UNTIL_GO}")
    cluster.wait_file("up")
    assert "nodes are busy" in cluster.refusal(*step, "-I1", *second.split(), "true")
    cluster.run(*step, "-I1", "--gres=none", "true")
    assert cluster.out(*step, "-I1", "--overlap", *COUNT_GPUS) == "2"
    cluster.go()
    cluster.run(*step, *second.split(), "true")


def test_steps_that_name_no_gpus_take_a_node_each(cluster):
    script = "for i in 1 2; do srun -N1 -n1 --exact sh -c 'touch $SLURMD_NODENAME; %s' & done; wait"
    cluster.submit("-N2", "-n4", "--gpus=4", wrap=script % UNTIL_GO.replace("go", "n1 -a -e n2"))
    cluster.wait_idle()
    assert cluster.history("State", "-X") == ["COMPLETED"]


@pytest.mark.parametrize("options, seen", [
    ("--gres=gpu:t4:1", "2"), ("--gpus=t4:2", "2,3"), ("--gpus-per-node=a100:1,t4:1", "0,2"), ("", "0,1,2,3")])
def test_the_steps_of_an_exclusive_job_have_the_gpus_that_it_asked_for(site, options, seen):
    assert site.up(MIXED).out("srun", "--exclusive", *options.split(), "printenv", "SLURM_STEP_GPUS") == seen


def test_an_external_launcher_sees_everything_and_holds_nothing(cluster):
    launcher = "srun --external-launcher -c1 --gres=gpu:1 --mem=999G"
    script = f"{launcher} sh -c 'echo $SLURM_CPUS_ON_NODE $SLURM_GPUS_ON_NODE; srun -I1 -n1 echo inner'"
    assert batch(cluster, "-N1 -n4 --gpus=2", script) == "4 2\ninner"


@pytest.mark.parametrize("options, tasks", [
    ("--exclusive -c2", 4), ("--exclusive -c3", 2), ("--exclusive -c2 -N2", 8), ("--exclusive", 1),
    ("--exclusive -c2 -n1", 1), ("--exclusive -c2 --ntasks-per-node=1", 1), ("--exclusive=user -c2", 1),
    ("--mincpus=6 -c2", 3), ("-c2 --mem=7000", 1)])
def test_tasks_with_no_count_fill_the_cpus_that_were_asked_for(site, options, tasks):
    site.up(CONF + "MaxMemPerCPU=1000\n")
    assert site.out("srun", *options.split(), "printenv", "SLURM_NTASKS").split() == [str(tasks)] * tasks


@pytest.mark.parametrize("job, step, tasks", [
    ("--exclusive -c2", "", 4), ("--exclusive", "-c4", 2), ("-c8", "-c2", 4), ("-c8", "", 1), ("-c8 -n1", "-c2", 1),
    ("--gpus=1", "-c2", 2)])
def test_so_do_those_of_a_step_in_a_job(site, job, step, tasks):
    assert batch(site.up(CONF + "DefCpuPerGPU=4\n"), job, f"srun {step} echo x").split() == ["x"] * tasks


@pytest.mark.parametrize("options, nodes", [
    ("-m cyclic", "n2 n1 n2"), ("-n2", "n2 n1"), ("-n1", "n2"), ("-w n1", "n1")])
def test_a_host_file_places_tasks(cluster, options, nodes):
    (cluster.work / "hosts").write_text("n2\nn1\nn2\n")
    lines = cluster.out("srun", "-l", *options.split(), "printenv", "SLURMD_NODENAME", env={"SLURM_HOSTFILE": "hosts"})
    assert [line.split()[1] for line in sorted(lines.splitlines())] == nodes.split()


@pytest.mark.parametrize("command", ["srun", "salloc", "sbatch"])
@pytest.mark.parametrize("option, cause", [("-n4", "Too few NodeNames"), ("-N1", "--nodes is incompatible")])
def test_counts_that_a_host_file_contradicts_are_refused(cluster, command, option, cause):
    (cluster.work / "hosts").write_text("n2\nn1\nn2\n")
    work = "--wrap=true" if command == "sbatch" else "true"
    assert cause in cluster.refusal(command, option, work, env={"SLURM_HOSTFILE": "hosts"})


@pytest.mark.parametrize("options", [
    "--gres=gpu:6 --gpus-per-node=2", "--gres=gpu:1 --gpus-per-node=2", "--gres=gpu:a100:1 --gpus-per-node=t4:1",
    "--gres=gpu:3 --gpus-per-socket=1 --sockets-per-node=1"])
def test_two_counts_of_gpus_that_disagree_are_refused(site, options):
    assert "--gres=gpu" in site.up(MIXED).refusal("sbatch", *options.split(), "--wrap=true")


@pytest.mark.parametrize("in_script, options, gpus", [
    ("--gpus-per-node=3", "--gres=gpu:t4:1", "2"), ("--gres=gpu:3", "--gpus-per-node=t4:1", "2"),
    ("--gres=gpu:t4:2 --gpus-per-node=2", "", "2,3")])
def test_the_command_lines_count_of_gpus_overrides_the_scripts(site, in_script, options, gpus):
    script = f"#!/bin/sh\n#SBATCH {in_script}\necho $SLURM_JOB_GPUS\n"
    site.up(MIXED).run("sbatch", "-W", "-o", "out", *options.split(), stdin=script)
    assert site.wait_file("out") == gpus


def test_an_update_of_gres_overrides_gpus_per_node(cluster):
    job = cluster.submit("-H", "--gpus-per-node=1", "-o", "out", wrap="echo $SLURM_GPUS_ON_NODE")
    cluster.run("scontrol", "update", f"JobId={job}", "Gres=gpu:2")
    cluster.run("scontrol", "release", job)
    assert cluster.wait_file("out") == "2"


@pytest.mark.parametrize("line, variable, option", [
    ("sbatch --wrap=true", "SBATCH_CONTAINER", "--container"), ("srun true", "SRUN_CONTAINER", "--container"),
    ("salloc true", "SALLOC_CONTAINER_ID", "--container-id"), ("sbatch --wrap=true", "SBATCH_BURST_BUFFER", "--bb")])
def test_a_missing_option_is_refused_in_its_variable_too(cluster, line, variable, option):
    said = cluster.refusal(*line.split(), env={variable: "1"}, status=255)
    assert f"does not support {option}\n" in said and variable in said


@pytest.mark.parametrize("line", ["scancel 1", "scontrol hold 1", "squeue", "sinfo", "sbatch --wrap=true"])
def test_a_command_for_another_cluster_is_not_run_on_this_one(cluster, line):
    cluster.stay()
    assert "'other' can't be reached" in cluster.refusal(*line.split(), env={"SLURM_CLUSTERS": "other"})
    assert cluster.history("State", "-X") == ["RUNNING"]


def test_slurm_umask_sets_the_mode_of_the_output(cluster):
    cluster.submit("-W", "-o", "out", env={"SLURM_UMASK": "0077"})
    assert (cluster.work / "out").stat().st_mode & 0o777 == 0o600
    assert "octal" in cluster.refusal("sbatch", "--wrap=true", env={"SLURM_UMASK": "u=rwx"})


def test_squeue_can_list_a_job_for_each_of_its_partitions(site):
    site.up(CONF + "PartitionName=debug Nodes=ALL\n").submit("-H", "-p", "main,debug")
    assert site.out("squeue", "-hP", "-o", "%i %P") == "1 debug\n1 main"
    assert site.out("squeue", "-hP", "-p", "main", "-o", "%i %P") == "1 main"


def test_a_job_of_one_task_is_not_spread(cluster):
    assert batch(cluster, "--spread-job", "echo $SLURM_NNODES") == "1"


@pytest.mark.parametrize("option, cause", [("--cpus-per-gpu=30", "More processors"), ("--mem-per-gpu=900G", "Memory")])
def test_a_step_is_refused_if_its_job_lacks_what_it_asks_for_each_gpu(cluster, option, cause):
    assert cause in cluster.refusal("salloc", "-Q", "-G2", "-N1", "srun", "-n1", "-G1", option, "true")


@pytest.mark.parametrize("option", ["--cpus-per-gpu=4", "--mem-per-gpu=600M"])
def test_a_step_waits_until_what_it_asks_for_each_gpu_is_free(cluster, option):
    step = f"srun --exact -n1 -G1 {option}"
    cluster.submit("-G2", "-N1", "-n6", "--mem=1G", wrap=f"""{step} sh -c 'echo >up; {UNTIL_GO}' &
        until [ -e up ]; do sleep 0.02; done; {step} --immediate true; echo $? >status; wait""")
    assert cluster.wait_file("status").strip() != "0"


def test_why_counts_the_least_of_a_list_of_node_counts(site):
    cluster = site.up(CONF.replace("n[1-2]", "n[1-4]"))
    cluster.wait_state(cluster.submit("-N3", "--exclusive", wrap=UNTIL_GO), "RUNNING")
    assert "on 2 nodes" in cluster.out("berth", "why", cluster.submit("-N2,4"))


@pytest.mark.parametrize("options, cause", [
    ("-n513 -O -N1", "512 tasks (MaxTasksPerNode)"), ("-n4 --gres=gpu:t4:1 --cpus-per-gpu=2", "2 of its 4 tasks"),
    ("--hint=nomultithread --mem=10G", "MaxMemPerCPU")])
def test_a_refusal_names_the_limit_behind_it(site, options, cause):
    site.up(CONF + "MaxMemPerCPU=1000\nNodeName=t CPUs=8 Gres=gpu:t4:1 RealMemory=16000\n"
            "PartitionName=all Nodes=ALL\n")
    assert cause in site.refusal("sbatch", "-p", "all", *options.split(), "--wrap=true")
