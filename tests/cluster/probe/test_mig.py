"""MIG slices: the numbers that jobs are told, and whole cards first. Also the variables of a GPU of unknown make."""

import pytest

CONF = """\
GresTypes=gpu
DefMemPerCPU=100
NodeName=n1 CPUs=8 RealMemory=8000 Gres=gpu:1g.10gb:3,gpu:a100:2
PartitionName=main Nodes=ALL Default=YES
"""
SLICE = "NodeName=n1 Name=gpu Type=1g.10gb MultipleFiles=/dev/nvidia0,/dev/nvidia-caps/nvidia-cap{}\n"
GRES = "".join(map(SLICE.format, (21, 30, 39))) + "NodeName=n1 Name=gpu Type=a100 File=/dev/nvidia[1-2]\n"


def visible(cluster, gres):
    return cluster.out("srun", f"--gres={gres}", "printenv", "CUDA_VISIBLE_DEVICES")


def test_slices_that_are_listed_by_hand_have_their_places_as_numbers(site):
    site.write_hook("prolog", "echo $CUDA_VISIBLE_DEVICES $SLURM_JOB_GPUS >prolog")
    site.up(CONF + f"Prolog={site.conf}/prolog\n", GRES)
    assert visible(site, "gpu:1g.10gb:3") == "0,1,2" and site.wait_file("prolog") == "0,1,2 0,1,2"
    assert visible(site, "gpu:a100:2") == "3,4"
    site.wait_idle()
    site.stay("--gres=gpu:1g.10gb:1")
    assert visible(site, "gpu:1g.10gb:1") == "1"


def test_a_job_for_several_gpus_gets_whole_cards_first(site):
    site.up(CONF, GRES)
    job = site.stay("--gres=gpu:2")
    assert site.share(job).gpus == [3, 4] and "MIG" not in site.out("berth", "why", job)
    site.end(job)
    site.wait_idle()
    job = site.stay("--gres=gpu:3")
    assert site.share(job).gpus == [0, 3, 4] and "1 of its 3 GPUs on n1 is a MIG slice" in site.out("berth", "why", job)
    other = site.stay("--gres=gpu:2")
    said = site.out("berth", "why", other)
    assert "2 of its 2 GPUs on n1 are MIG slices, and one CUDA process may see only one" in said and "link" not in said
    site.end(other)
    assert "are MIG slices" in site.out("berth", "why", other)


def test_a_node_with_whole_cards_comes_before_one_with_slices(site):
    site.up(CONF + "NodeName=n2 CPUs=8 RealMemory=8000 Gres=gpu:a100:4 Weight=5\n", GRES)
    assert site.share(site.stay("--gres=gpu:2")).node == "n1"
    assert site.share(site.stay("--gres=gpu:2")).node == "n2"


def test_detected_slices_are_no_better_set_than_whole_cards(machine):
    machine.nvidia(3).slice(0, "1g.10gb", "1g.10gb", "1g.10gb")
    cluster = machine.up()
    job = cluster.stay("--gres=gpu:2")
    assert cluster.share(job).gpus == [3, 4] and "better sets" not in cluster.out("berth", "why", job)


@pytest.mark.parametrize("kind, variables", [
    ("max1550", ["CUDA_VISIBLE_DEVICES=0,1", "ROCR_VISIBLE_DEVICES=0,1", "ZE_AFFINITY_MASK=0,1"]),
    ("mi250", ["ROCR_VISIBLE_DEVICES=0,1"])])
def test_a_render_device_of_unknown_make_gets_every_vendors_variable(site, kind, variables):
    site.up(CONF.replace("1g.10gb:3,gpu:a100", kind), f"Name=gpu Type={kind} File=/dev/dri/renderD[128-129]\n")
    lines = site.out("srun", "--gpus=2", "env").splitlines()
    assert sorted(line for line in lines if line.startswith(("CUDA_V", "ROCR_", "ZE_"))) == variables
