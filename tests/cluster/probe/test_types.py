"""The types of detected GPUs, and the plainer names that stand for them where only one product fits."""

import pytest
from standins import gpus, site_conf, wait_gpus

TI_SUPER = "NVIDIA GeForce RTX 4070 Ti SUPER"


@pytest.mark.parametrize("gres", ["gpu:auto", "gpu:2"])
def test_a_plainer_name_serves_jobs_and_limits_where_one_product_fits(machine, gres):
    cluster = machine.nvidia(2, name=TI_SUPER).up(site_conf(gres, "AccountingStorageEnforce=limits"))
    assert gpus(cluster, "type") == ["rtx_4070_ti_super"] * 2
    assert cluster.out("srun", "--gpus=rtx_4070:2", "echo", "ran") == "ran"
    if gres == "gpu:auto":
        cluster.run("sacctmgr", "-i", "modify", "qos", "normal", "set", "GrpTRES=gres/gpu:rtx_4070=1")
        whole = cluster.stay("--gpus=1")
        assert cluster.field(late := cluster.submit("--gpus=1"), "%r") == "QOSGrpGRES"
        cluster.end(late)
        cluster.end(whole)
        cluster.wait_state(cluster.submit("--gpus=0.6", wrap="exec sleep infinity"), "RUNNING")
        assert cluster.field(cluster.submit("--gpus=0.6"), "%r") == "QOSGrpGRES"


def test_it_means_only_its_own_product_where_there_is_one(machine):
    machine.nvidia(3, name="NVIDIA RTX 6000 Ada Generation").cards[1].set(name="Quadro RTX 6000")
    cluster = machine.up()
    wait_gpus(cluster, "type", ["rtx_6000_ada", "rtx_6000", "rtx_6000_ada"])
    assert cluster.share(cluster.stay("--gpus=rtx_6000:1")).gpus == [1]
    assert "rtx_6000" in cluster.refusal("sbatch", "--gpus=rtx_6000:2", "--wrap=true")
