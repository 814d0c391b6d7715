"""Which of a step's CPUs and GPUs each task gets."""

import pytest
from harness import UNTIL_GO, numbers
from machines import conf, topo_matrix, unlinked

SHOW = 'echo "$SLURM_PROCID $SLURM_LOCALID $SLURM_CPU_BIND_LIST $CUDA_VISIBLE_DEVICES"'
# The operating system numbers each core's first thread from 0, and its second from 8.
NODE = "NodeName=n Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=16000 Gres=gpu:4"
IN_ORDER = ["0-3,8-11"] * 2 + ["4-7,12-15"] * 2
INTERLEAVED = ["1,3,5,7,9,11,13,15"] * 2 + ["0,2,4,6,8,10,12,14"] * 2


def up(site, near=IN_ORDER):
    return site.up(conf(NODE), hardware={"n.txt": topo_matrix(near, unlinked)})


def tasks(site, options):
    """Each task's CPUs, by the operating system's numbers, and its GPUs."""
    found = {}
    for line in site.out("srun", *options.split(), "sh", "-c", SHOW).splitlines():
        rank, local, masks, gpus = (line + " ").split(" ")[:4]
        mask = int(masks.split(",")[int(local)], 16) if masks else 0
        found[int(rank)] = [cpu for cpu in range(16) if mask >> cpu & 1], gpus
    return [found[rank] for rank in range(len(found))]


@pytest.mark.parametrize("options, expected", [
    ("-n2 -c2 --cpu-bind=cores", [[0, 8], [4, 12]]),
    ("-n2 -c2 --cpu-bind=cores -m block:block", [[0, 8], [1, 9]]),
    ("-n2 -c2 --cpu-bind=threads -m block:fcyclic", [[0, 4], [1, 5]]),
    ("-n2 --cpu-bind=threads -m block:block", [[0], [8]]),
    ("-n2 --cpu-bind=sockets", [[0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]]),
    ("-n2 --cpu-bind=map_cpu:13,2", [[13], [2]]),
    ("-n3 --cpu-bind=mask_cpu:0x3*2,0x100", [[0, 1], [0, 1], [8]]),
    ("-n2 --cpu-bind=none", [[], []]),
])
def test_cpu_bind(site, options, expected):
    assert [cpus for cpus, _ in tasks(up(site), "--exclusive " + options)] == expected


@pytest.mark.parametrize("option", ["--hint=nomultithread", "--threads-per-core=1"])
def test_one_thread_of_each_core(site, option):
    assert [cpus for cpus, _ in tasks(up(site), f"-n2 -c2 {option}")] == [[0, 1], [2, 3]]


def test_cpu_outside_the_step_is_refused(site):
    assert "CPU binding outside of job step allocation" in up(site).run(
        "srun", "--cpu-bind=map_cpu:7", "true", status=None).stderr


@pytest.mark.parametrize("options, expected", [
    ("-n2", ["0,1,2,3", "0,1,2,3"]),
    ("-n2 --gpu-bind=none", ["0,1,2,3", "0,1,2,3"]),
    ("-n2 -c2 --gpu-bind=closest", ["0,1", "2,3"]),
    ("-n4 --gpu-bind=single:1", ["0", "1", "2", "3"]),
    ("-n4 --gpu-bind=single:2", ["0", "0", "1", "1"]),
    ("-n2 --gpu-bind=per_task:2", ["0,1", "2,3"]),
    ("-n4 --gpu-bind=map_gpu:3*2,0", ["3", "3", "0", "3"]),
    ("-n2 --gpu-bind=verbose,mask_gpu:0x5,0xA", ["0,2", "1,3"]),
    ("-n2 --tres-bind=gres/gpu:map:2,1", ["2", "1"]),
    ("--ntasks-per-gpu=1", ["0", "1", "2", "3"]),
])
def test_gpu_bind(site, options, expected):
    assert [gpus for _, gpus in tasks(up(site), "--gpus=4 " + options)] == expected


@pytest.mark.parametrize("near", [IN_ORDER, INTERLEAVED])
@pytest.mark.parametrize("options", ["--gpus-per-task=1", "--gpus=4 --gpu-bind=closest", "--gpus=4 --gpu-bind=single:1",
                                     "--gpus=4 --gpu-bind=map_gpu:3,1,2,0",
                                     "--gpus=4 --gpu-bind=closest --exclusive --cpu-bind=map_cpu:0,1,6,7"])
def test_task_is_near_its_own_gpus(site, near, options):
    found = tasks(up(site, near), "-n4 -c2 " + options)
    for cpus, gpus in found:
        assert cpus and all(set(cpus) <= set(numbers(near[gpu])) for gpu in numbers(gpus))
    assert {gpu for _, gpus in found for gpu in numbers(gpus)} == {0, 1, 2, 3}


def test_tasks_go_round_the_nodes_as_asked(cluster):
    for distribution, nodes in [("block", "1122"), ("cyclic", "1212"), ("block,pack", "1112")]:
        lines = cluster.out("srun", "-l", "-N2", "-n4", "-m", distribution, "printenv", "SLURMD_NODENAME").splitlines()
        assert "".join(line[-1] for line in sorted(lines)) == nodes


def test_step_inherits_its_job_and_a_new_job_does_not(site):
    site.up(conf("NodeName=n Sockets=2 CoresPerSocket=16 RealMemory=256000 Gres=gpu:4"))
    inner = "srun printenv SLURM_CPUS_ON_NODE; printenv SLURM_GPUS_ON_NODE SLURM_MEM_PER_NODE SLURM_MEM_PER_CPU; true"
    site.submit("-W", "-c4", "--gres=gpu:1", "--ntasks-per-gpu=1", "-o", "outer",
                wrap=f"srun printenv SLURM_CPUS_ON_NODE && sbatch -Q -W -o inner --mem-per-cpu=1G --wrap '{inner}'")
    assert site.wait_file("outer") == "4"
    assert site.wait_file("inner").split() == ["1", "1024"]


def test_tasks_on_two_sockets_do_not_share_a_core(site):
    assert [cpus for cpus, _ in tasks(up(site), "-n2 --ntasks-per-socket=1")] == [[0, 8], [4, 12]]


def test_every_gpu_gets_a_near_core_when_tasks_share_cores(site):
    for cpus, gpus in tasks(up(site), "-n3 --gpus-per-task=1"):
        assert set(cpus) <= set(numbers(IN_ORDER[int(gpus)]))


def test_step_takes_cores_near_the_gpus_that_its_tasks_use(site):
    site.env["SLURM_JOB_ID"] = str(up(site).stay("--exclusive"))
    assert tasks(site, "-n2 -c2 --gpu-bind=map_gpu:3,2") == [([4, 12], "3"), ([5, 13], "2")]


def test_step_gets_the_types_and_sizes_that_it_asks_for(site):
    site.up(conf("NodeName=n CPUs=8 RealMemory=8000 Gres=gpu:rtx_24gb:2,gpu:a100_80gb:2"))
    site.env["SLURM_JOB_ID"] = str(site.stay("--exclusive"))
    assert [gpus for _, gpus in tasks(site, "-n2 --gpus-per-task=rtx_24gb:1,a100_80gb:1")] == ["0,2", "1,3"]
    assert tasks(site, "--gpus=1 --gpu-mem=40G")[0][1] == "2"
    assert tasks(site, "--gres=gpu:rtx_24gb:1,gpu:a100_80gb:2")[0][1] == "0,2,3"
    assert "Invalid generic resource" in site.refusal("srun", "--gpus=2", "--gpu-links=require", "true")


@pytest.mark.parametrize("kind", ["shard", "fpga"])
def test_steps_share_out_what_is_counted(site, kind):
    site.up(conf("NodeName=n CPUs=8 RealMemory=8000 Gres=gpu:1,shard:8,fpga:8"))
    site.env["SLURM_JOB_ID"] = str(site.stay("-n4", f"--gres={kind}:4"))
    assert "Invalid generic resource" in site.refusal("srun", f"--gres={kind}:5", "true")
    first = site.start("srun", "-n1", "--exact", f"--gres={kind}:3", "sh", "-c",
                       f'echo "$SLURM_SHARDS_ON_NODE"; {UNTIL_GO}')
    assert first.stdout.readline().strip() == ("3" if kind == "shard" else "")
    assert "busy" in site.refusal("srun", "-n1", "--exact", "-I", f"--gres={kind}:2", "true")
    site.run("srun", "-n1", "--exact", f"--gres={kind}:1", "true")
