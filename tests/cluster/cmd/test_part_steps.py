"""Steps that have parts of GPUs, and what a program is told of its part."""

from harness import PATIENCE, UNTIL_GO

CONF = """\
GresTypes=gpu,shard
DefMemPerCPU=100
NodeName=n[1-2] CPUs=16 RealMemory=16000 Gres=gpu:a100_80gb:2
NodeName=plain CPUs=4 RealMemory=16000 Gres=gpu:old:1 Weight=8
NodeName=sharded CPUs=4 RealMemory=16000 Gres=gpu:a100_80gb:1,shard:8 Weight=9
PartitionName=main Nodes=ALL Default=YES
"""
SIZE = "BERTH_GPU_MEMORY_MB"
FRACTION = "XLA_PYTHON_CLIENT_MEM_FRACTION"
OF_FRAMEWORKS = {FRACTION, "XLA_PYTHON_CLIENT_PREALLOCATE", "TF_FORCE_GPU_ALLOW_GROWTH", "CUPY_GPU_MEMORY_LIMIT"}
OF_PARTS = OF_FRAMEWORKS | {SIZE, "BERTH_GPU_DEFAULTS", "SLURM_SHARD_MEM_PER_GPU"}


def variables(cluster, *words, **how):
    return dict(line.split("=", 1) for line in cluster.out(*words, "env", **how).splitlines() if "=" in line)


def step_in(job, *options):
    return ["srun", f"--jobid={job}", "-n1", "--exact", *options]


def stay_in(cluster, job, *options):
    """Starts a step that runs until `go`, and returns its node and GPU."""
    name = f"step.{len(cluster.started)}"
    cluster.start(*step_in(job, *options), "sh", "-c", f"echo $SLURMD_NODENAME:$SLURM_STEP_GPUS >{name}; {UNTIL_GO}")
    return cluster.wait_file(name)


def is_busy(cluster, job, *options):
    return "busy" in cluster.run(*step_in(job, "--immediate", *options), "true", status=None).stderr


def test_steps_share_the_gpus_that_their_job_has_whole(site):
    job = site.up(CONF).stay("-wn1", "-n8", "--gpus=2")
    assert [stay_in(site, job, *words.split()) for words in ("--gpu-mem=30G", "--gpus=0.5")] == ["n1:0", "n1:0"]
    assert site.out(*step_in(job, "--gpus=1"), "printenv", "SLURM_STEP_GPUS") == "1"
    assert stay_in(site, job, "--gpu-mem=5G", "--gpu-share=spread") == "n1:1"
    assert stay_in(site, job, "--gpu-mem=10G") == "n1:0"
    assert stay_in(site, job, "--gpu-mem=1G") == "n1:1"
    assert [is_busy(site, job, *words.split()) for words in (
        "--gpu-mem=74G", "--gpu-mem=75G", "--gpus=1", "--gpus=1 --overlap")] == [False, True, True, False]
    waiting = site.start(*step_in(job, "--gpu-mem=80G"), "printenv", SIZE)
    site.go()
    assert {step.wait(PATIENCE) for step in site.started} == {0} and waiting.stdout.read() == "81920\n"

    (site.work / "go").unlink()
    assert stay_in(site, job, "--gpus=2") == "n1:0,1"
    assert is_busy(site, job, "--gpu-mem=1G") and not is_busy(site, job, "--gpu-mem=1G", "--overlap")
    for words, said in (("--gpu-mem=81G", "one of the job's GPUs, with 80G"), ("--gpus=1.5", "less than 1"),
                        ("--gpus=0.5 --gres=gpu:1", "another count"), ("--gpus=old:0.5", "the type old"),
                        ("--gpu-mem=0", "at least 1M"), ("--gpus=0.5 --gpu-power=100", "other steps share")):
        assert said in site.refusal(*step_in(job, *words.split()), "true"), words
    assert "gres/gpu=0.375" in site.history("AllocTRES", "-j", f"{job}.0")[0]


def test_a_step_takes_its_part_out_of_the_jobs(site):
    job = site.up(CONF).stay("-n4", "--gpu-mem=20G")
    sizes = {words: variables(site, *step_in(job, *words.split())).get(SIZE)
             for words in ("", "--gpus=1", "--gpus=0.125", "--gpus=0.125 --gpu-mem=15G", "--gres=none")}
    assert list(sizes.values()) == ["20480", "20480", "10240", "15360", None], sizes
    assert "has 0.25 of a GPU, with 20G" in site.refusal(*step_in(job, "--gpus=0.5"), "true")
    assert "gres" in site.refusal(*step_in(job, "--gpus=2"), "true")
    stay_in(site, job, "--gpu-mem=15G")
    assert [is_busy(site, job, word) for word in ("--gpu-mem=5G", "--gpu-mem=6G", "--gpus=1", "-Q")] == [
        False, True, True, False]

    side_by_side = "srun -n1 --gpus=0.1 sh -c ': >$0; until [ -e $1 ]; do sleep 0.02; done'"
    site.run("salloc", "-Q", "-n2", "--gpus=0.2", "sh", "-c", f"{side_by_side} a b & {side_by_side} b a; wait $!")

    sharded = site.stay("-n2", "--gres=shard:4")
    for word, shards in (("-Q", 4), ("--gres=shard:1", 1), ("--gpu-mem=11G", 2), ("--gpus=0.25", 2)):
        seen = variables(site, *step_in(sharded, word))
        assert (seen["SLURM_SHARDS_ON_NODE"], seen[SIZE]) == (str(shards), str(shards * 10240)), word
        assert seen["SLURM_SHARD_MEM_PER_GPU"] == f"0={shards * 10240}M"

    unsized = site.stay("-wplain", "--gpus=0.5")
    seen = variables(site, *step_in(unsized, "--gpus=0.25"))
    assert SIZE not in seen and seen[FRACTION] == "0.2250"
    assert "memory is not known" in site.refusal(*step_in(unsized, "--gpu-mem=1G"), "true")
    assert "has no GPU" in site.refusal(*step_in(site.stay(), "--gpu-mem=1G"), "true")


def test_parts_in_a_job_of_several_nodes(site):
    site.up(CONF)
    tell = f"sh -c 'echo $SLURMD_NODENAME ${SIZE}'"
    script = f"srun --gpu-mem=5G {tell} | sort; srun --gpus=0.5 {tell}; srun -N2 --gpus=0.5 true 2>&1; true"
    said = site.out("salloc", "-Q", "-N2", "-n2", "--gpus-per-task=1", "sh", "-c", script).splitlines()
    assert said[:3] == ["n1 5120", "n2 5120", "n1 40960"] and "goes with one node" in said[-1]
    job = site.stay("-N2", "-n8", "--gpus-per-node=1", "--gpu-share=spread")
    assert [stay_in(site, job, "--gpus=0.1") for _ in range(3)] == ["n1:0", "n2:0", "n1:0"]
    told = site.out("srun", "-l", "--gpu-mem=5G", ":", "--gpus=0.5", "printenv", SIZE)
    assert sorted(told.splitlines()) == ["0: 5120", "1: 40960"]


def test_frameworks_are_sized_unless_the_job_has_done_that(site):
    site.up(CONF + f"Prolog={site.write_hook('prolog', f'echo ${SIZE} >prolog.$SLURM_JOB_ID')}\n")
    seen = variables(site, "srun", "--gpus=a100_80gb:0.25")
    assert seen.items() >= {
        SIZE: "20480", FRACTION: "0.9000", "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "TF_FORCE_GPU_ALLOW_GROWTH": "true", "CUPY_GPU_MEMORY_LIMIT": str(18432 << 20), "SLURM_GPUS": "a100_80gb:1",
        "SLURM_GPUS_ON_NODE": "1", "CUDA_VISIBLE_DEVICES": "0"}.items()
    assert site.wait_file("prolog.1") == "20480"
    assert variables(site, "salloc", "-Q", "--gpu-mem=1G").keys() & OF_PARTS == {SIZE}
    assert variables(site, "srun", "--gpu-mem=2G")[FRACTION] == "0.7500"
    assert not variables(site, "srun", "--gpus=1", "--gpu-mem=40G").keys() & OF_PARTS
    own = dict.fromkeys(OF_FRAMEWORKS, "0")
    assert variables(site, "srun", "--gpu-mem=2G", env=own).items() >= own.items()
    assert FRACTION not in variables(site, "srun", "--gpu-mem=2G", env={"XLA_CLIENT_MEM_FRACTION": ".5"})

    tell = f'sh -c "echo \\${SIZE} \\${FRACTION} \\$TF_FORCE_GPU_ALLOW_GROWTH"'
    (site.work / "tell").write_text(f"#!/bin/sh\n{tell}\n")
    site.submit("-W", "-o", "out", "--gpu-mem=20G", wrap=f"""{tell}; srun {tell}; srun --gpu-mem=10G {tell}
        export TF_FORCE_GPU_ALLOW_GROWTH=own
        for ask in --gpu-mem=2G --gpus=1; do sbatch -QW -o inner $ask tell; cat inner; done""")
    assert (site.work / "out").read_text().splitlines() == [
        "20480 0.9000 true", "20480 0.9000 true", "10240 0.4500 true", "2048 0.7500 own", "own"]

    (site.conf / "cgroup.conf").write_text("ConstrainDeviceMemory=no\n")
    site.run("scontrol", "reconfigure")
    assert variables(site, "srun", "--gpu-mem=20G")[FRACTION] == "0.2250"
