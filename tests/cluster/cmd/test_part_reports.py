"""A part of a GPU counts as a part in every report and view."""

import getpass
import json
import re

from harness import NOBODY, needs_root, wait_for
from terminal import Screen
from web import Web

CONF = """\
ClusterName=test
GresTypes=gpu
DefMemPerCPU=100
NodeName=n CPUs=64 RealMemory=16000 Gres=gpu:a100_80gb:2
PartitionName=main Nodes=ALL Default=YES
"""
USER = getpass.getuser()


def gpus(cluster, **how):
    return json.loads(cluster.out("berth", "gpus", "--json", **how))["gpus"]


def squeezed(text):
    return [" ".join(line.split()) for line in text.splitlines()]


def test_the_queue_and_the_history_count_a_fraction(site):
    site.up(CONF + "JobCompType=jobcomp/filetxt\nJobCompLoc=done\n")
    job = site.stay("--gpu-mem=20G", "--gpu-share=spread")
    shown = site.out("scontrol", "-d", "show", "job", job)
    for text in (",gres/gpu=0.25,gres/gpu:a100_80gb=0.25", "JOB_GRES=gpu:a100_80gb:0.25", "0.25(IDX:0)", "GpuMem=20G",
                 "GpuShare=spread", "GpuPart=0.25 GpuPartMem=20G"):
        assert text in shown, text
    assert site.field(job, "%b") == "gres/gpumem:20G"
    assert site.out("sinfo", "-h", "-O", "GresUsed:40") == "gpu:a100_80gb:1(IDX:0)"
    assert re.search(r"AllocTRES=.*gres/gpu=1$", site.out("scontrol", "show", "node"), re.M)
    site.run("srun", f"--jobid={job}", "true")
    site.end(job)
    assert [re.search(r"gres/gpu=([\d.]+)", row)[1] for row in site.history("AllocTRES", "-j", job)] == ["0.25"] * 3
    [stored] = json.loads(site.out("sacct", "--json", "-j", job))["jobs"]
    assert {tres["count"] for kind in ("allocated", "requested") for tres in stored["tres"][kind]
            if tres["name"] == "gpu"} == {0.25}
    assert "gres/gpu=0.25" in site.wait_file(site.conf / "done")
    assert re.search(r"^GPUs: 0.25$.*^GPU n:0: 0.25 of it \(20.00 GB\), ", site.out("seff", job), re.M | re.S)

    waiting = site.submit("-H", "--gpus=1")
    for change, asked in (("TresPerJob=gres/gpu:a100_80gb:0.5", "0.5,gres/gpu:a100_80gb=0.5"),
                          ("TresPerJob= GpuMem=10G GpuShare=spread", "0.125"), ("TresPerJob=gres/gpu:2", "2")):
        site.run("scontrol", "update", f"JobId={waiting}", *change.split())
        assert re.search(f"ReqTRES=.*gres/gpu={asked}$", site.out("scontrol", "show", "job", waiting), re.M), change
    site.run("scontrol", "update", f"JobId={waiting}", "GpuMem=2.5G")
    assert "GpuMem=2.50G" in site.out("scontrol", "show", "job", waiting)
    assert "less than 1" in site.refusal("scontrol", "update", f"JobId={waiting}", "TresPerJob=gres/gpu:1.5")


def test_a_sites_script_sees_and_changes_a_part(site):
    (site.conf / "job_submit.lua").write_text("""
        function slurm_job_submit(job)
            slurm.log_user("%s %s %d", job.tres_per_node or "-", job.tres_per_job or "-", job.gpu_mem)
            job.tres_per_node = job.tres_per_node
            job.tres_per_job = job.tres_per_job
            if job.gpu_mem > 10240 then job.gpu_mem = 10240 end
            return slurm.SUCCESS
        end
        function slurm_job_modify() return slurm.SUCCESS end""")
    site.up(CONF + "JobSubmitPlugins=lua\n")
    for word, seen, size in (("--gpu-mem=20G", "gres/gpumem:20G - 20480", 10240),
                             ("--gpus=0.25", "- gres/gpu:0.25 0", 20480)):
        done = site.run("srun", word, "printenv", "BERTH_GPU_MEMORY_MB")
        assert seen in done.stderr and done.stdout == f"{size}\n"


@needs_root
def test_limits_fair_share_and_reports_count_a_fraction(site, set_clock):
    site.env["TZ"] = "UTC"
    set_clock("2030-01-01 00:00:00")
    site.up(CONF + "AccountingStorageEnforce=limits\nPriorityDecayHalfLife=0\n")
    for account, limit in (("lab", "GrpTRES=gres/gpu=1"), ("other", "GrpTRESMins=gres/gpu=90")):
        site.run("sacctmgr", "-i", "add", "account", account, limit)
        site.run("sacctmgr", "-i", "add", "user", "root", f"account={account}")
    for word in ("--gpus=0.25", "--gpu-mem=20G", "--gpus=0.5"):
        site.stay("-Alab", word)
    over = site.submit("-Alab", "--gpus=0.01")
    assert site.field(over, "%r") == "AssocGrpGRES"
    site.end(over)
    site.stay("-Aother", "-t300", "--gpus=0.25")
    assert "gres/gpu=N(0.25)" in site.out("scontrol", "show", "assoc_mgr", "flags=assoc", "accounts=other")
    site.run("sacctmgr", "-i", "add", "qos", "few", "MaxTRESPerUser=gres/gpu=1")
    site.run("sacctmgr", "-i", "add", "account", "third", "QOS=few")
    site.run("sacctmgr", "-i", "add", "user", "root", "account=third")
    site.stay("-Athird", "-qfew", "--gpus=0.7")
    assert site.field(site.submit("-Athird", "-qfew", "--gpus=0.4"), "%r") == "QOSMaxGRESPerUser"
    site.run("scancel", "-Athird", "-tpending")
    set_clock("2030-01-01 04:00:00")
    site.run("scancel", "--me")
    site.wait_idle()
    used = json.loads(site.out("berth", "usage", "--by=account", "--json"))["rows"]
    assert {row["account"]: round(row["gpu_hours_held"], 3) for row in used} == {"lab": 4, "other": 1, "third": 2.8}
    shares = site.out("sshare", "-nP", "-U", "-Alab,other", "-o", "RawUsage").split()
    assert [round(int(share) / 3600, 1) for share in shares] == [4, 1]
    report = ["sreport", "-nP", "-Tgres/gpu", "-tminutes", "start=2030-01-01", "end=2030-01-02"]
    assert "test|other|||gres/gpu|60" in site.out(*report[:4], "cluster", "AccountUtilizationByUser", *report[4:])
    assert "|root|468|" in site.out(*report[:4], "job", "SizesByAccount", "grouping=2", *report[4:])


def test_the_views_stay_short_with_fifty_jobs_on_a_gpu(site):
    site.up(CONF)
    assert site.out("berth", "gpus").endswith("part of any of these: driver")
    site.submit("-a1-50", "-o", "/dev/null", "--gpu-mem=1G", wrap="exec sleep infinity")
    wait_for(lambda: len(gpus(site)[0]["jobs"]), 50)
    shared, free = gpus(site)
    assert shared.items() >= {"state": "shared", "booked_mb": 51200, "booked_fraction": 0.625}.items()
    assert free.items() >= {"booked_mb": 0, "booked_fraction": 0, "enforcement": "driver"}.items()
    assert shared["holders"][0].items() >= {"fraction": 0.0125, "memory_mb": 1024, "slices": None}.items()

    table = site.out("berth", "gpus")
    assert max(map(len, table.splitlines())) < 130 and len(table.splitlines()) < 15
    assert ",+47 " in table and "50.0/80G driver" in squeezed(table)[1]
    assert any(line.startswith("n:0 +47 - 0.5875 47G") for line in squeezed(table))
    assert sum(f"{USER} 0.0125 1G" in line for line in squeezed(site.out("berth", "gpus", "--long"))) == 50
    boxed = [line for line in site.out("berth", "topo").splitlines() if line.startswith("|")]
    assert len(boxed) == 7 and {len(line) for line in boxed} == {77}
    assert "50 jobs have 50G (0.625), limit: driver" in boxed[1] and "47 more: 47G" in boxed[5]
    with Screen(site, 80, 24, "berth top") as screen:
        screen.shows("50 jobs 50G driver", "on GPU n:0: 1G (0.0125)")

    web = Web(site)
    assert [web.ask(path)[1].count("1G (0.0125)") for path in ("", "?node=n")] == [3, 50]
    assert web.metrics().items() >= {
        'berth_gpu_booked_ratio{node="n",gpu="0"}': 0.625,
        'berth_gpu_part_ratio{node="n",gpu="0",job_id="1_7"}': 0.0125,
        'berth_gpu_enforcement{node="n",gpu="1",enforcement="driver"}': 1}.items()
    assert round(web.metrics()['berth_job_gpus{partition="main",state="RUNNING"}'], 6) == 0.625


@needs_root
def test_a_jobs_own_use_is_for_those_who_may_see_the_job(site):
    site.up(CONF + "PrivateData=jobs\n")
    site.submit("-o", "/dev/null", "--gpu-mem=5G", wrap="berth emulate load --busy 40 --memory 2G")
    own = {"memory_used_mb": 2048, "utilization_percent": 40, "memory_mb": 5120, "user": USER}
    wait_for(lambda: [{key: holder[key] for key in own} for holder in gpus(site)[0]["holders"]], [own])
    assert f"n:0 1 {USER} 0.0625 5G 2G 40%" in squeezed(site.out("berth", "gpus"))
    hidden = {"memory_used_mb": None, "utilization_percent": None, "memory_mb": 5120, "user": "(private)"}
    assert gpus(site, user=NOBODY)[0]["holders"][0].items() >= hidden.items()
    site.end(1)
    assert "GPU Memory Efficiency: 40.00% of 5.00 GB" in site.out("seff", 1)
