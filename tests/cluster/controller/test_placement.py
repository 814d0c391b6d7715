"""Which GPUs, cores and memory a job gets."""

import re

import pytest
from harness import UNTIL_GO, numbers
from machines import GRES_A, NEAR_PAIRS, NODE_A, NODE_PAIRS, conf, gres_lines, in_pairs, topo_matrix, unlinked

BOUND = "--gres-flags=enforce-binding"


def up_a(site, *lines, nodes="a", more=""):
    return site.up(conf(*lines, f"NodeName={nodes} {NODE_A} {more}"), gres=GRES_A)


def up_pairs(site, *lines, nodes="p"):
    return site.up(conf(*lines, f"NodeName={nodes} {NODE_PAIRS}"), gres=gres_lines(NEAR_PAIRS, in_pairs))


def leave_free(site, free, node="p"):
    """Fills the node with jobs of one GPU, and ends those on the `free` ones. Returns the others, by GPU."""
    jobs = {}
    for _ in range(8):
        job = site.stay("-w", node, "--gres=gpu:1")
        jobs[site.share(job).gpus[0]] = job
    for gpu in free:
        site.end(jobs.pop(gpu))
    return jobs


# ---- Sockets ----

TWO_SOCKETS = "NodeName=r14i6n0 Sockets=2 CoresPerSocket=20 ThreadsPerCore=2 RealMemory=180000 Gres=gpu:4"
TEN_TASKS = ["-n10", "-c2", "--gres=gpu:1", "-m", "block:block"]


def test_job_keeps_to_one_socket_when_near_cores_are_unknown(site):
    site.up(conf(TWO_SOCKETS), gres="NodeName=r14i6n0 Name=gpu File=/dev/nvidia[0-3]\n")
    shares = [site.share(site.stay(*TEN_TASKS)) for _ in range(4)]
    assert [len({cpu // 40 for cpu in share.cpus}) for share in shares] == [1] * 4


@pytest.mark.parametrize("written", ["", " Cores=" + ",".join(map(str, range(0, 40, 2)))])
def test_job_gets_the_socket_of_its_own_gpu(site, written):
    matrix = topo_matrix(["0-19,40-59"] * 2 + ["20-39,60-79"] * 2, unlinked)
    site.up(conf(TWO_SOCKETS), gres=f"Name=gpu File=/dev/nvidia[0-3]{written}\n", hardware={"default.txt": matrix})
    for share in [site.share(site.stay(*TEN_TASKS)) for _ in range(4)]:
        assert {cpu // 40 for cpu in share.cpus} == {share.gpus[0] // 2}
    assert ("write Cores=0-19 for GPU 0-1, Cores=20-39 for GPU 2-3" in site.warnings) == bool(written)


def test_near_cores_may_be_less_than_a_socket(site):
    near = ["48-63", "32-47", "16-31", "0-15"]
    site.up(conf("NodeName=n Sockets=1 CoresPerSocket=64 RealMemory=256000 Gres=gpu:4"),
            hardware={"n.txt": topo_matrix(near, lambda a, b: 4, numa=[3, 2, 1, 0])})
    assert site.warnings == ""
    for share in [site.share(site.stay("--gpus=1", "-c8")) for _ in range(4)]:
        assert set(share.cpus) < set(numbers(near[share.gpus[0]]))


# ---- Links ----

@pytest.mark.parametrize("options", ["--gres=gpu:2", "--gpus=2", "--gpus-per-node=2", "-n2 --gpus-per-task=1",
                                     "--gres=gpu:2 " + BOUND, "-n1 --tres-per-task=gres/gpu=2"])
def test_free_pair_is_given(site, options):
    up_pairs(site)
    leave_free(site, [0, 2, 5, 6, 7])
    share = site.share(site.stay(*options.split()))
    assert share.gpus == [6, 7] and min(share.cpus) >= 24


def test_single_gpus_come_from_broken_pairs(site):
    up_pairs(site)
    leave_free(site, [0, 1, 3, 4, 5, 6])
    assert {site.share(site.stay("--gpus=1")).gpus[0] for _ in range(2)} == {3, 6}


def test_links_choose_the_node(site):
    up_pairs(site, nodes="p[1-2]")
    leave_free(site, [0, 2], "p1")
    leave_free(site, [1, 4, 5], "p2")
    assert site.share(site.stay("--gpus=2")).node == "p2"


def test_linked_node_comes_before_one_without_links(site):
    site.up(conf(f"NodeName=bare,linked {NODE_PAIRS}"),
            gres=gres_lines(NEAR_PAIRS, unlinked, "bare") + gres_lines(NEAR_PAIRS, in_pairs, "linked"))
    site.stay("-w", "bare", "--gpus=6")
    assert site.share(site.stay("--gpus=2")).node == "linked"
    assert site.share(site.stay("--gpus=2", "--gpu-links=any")).node == "bare"
    refusal = site.refusal("sbatch", "-w", "bare", "--gpus=2", "--gpu-links=require", "--wrap", "true")
    assert "has direct links" in refusal


def test_job_can_insist_on_links(site):
    up_pairs(site)
    jobs = leave_free(site, [0, 2])
    strict = site.submit("--gpus=2", "--gpu-links=require", wrap=UNTIL_GO)
    assert site.field(strict, "%T %r") == "PENDING GpuLinks"
    site.end(jobs[3])
    site.wait_state(strict, "RUNNING")
    assert site.share(strict).gpus == [2, 3]


def test_job_can_insist_on_one_socket(site):
    up_pairs(site)
    jobs = leave_free(site, [0, 4])
    bound = site.submit("--gpus=2", BOUND, wrap=UNTIL_GO)
    assert site.field(bound, "%T") == "PENDING"
    site.end(jobs[6])
    site.wait_state(bound, "RUNNING")
    assert site.share(bound).gpus == [4, 6]


def test_job_holds_out_for_links_and_then_takes_what_there_is(site):
    up_pairs(site)
    leave_free(site, [0, 2])
    patient = site.submit("--gpus=2", "--gpu-links=prefer:10", wrap=UNTIL_GO)
    assert site.field(patient, "%r") == "GpuLinks"
    site.run("scontrol", "update", f"JobId={patient}", "GpuLinks=prefer:0:01")
    site.wait_state(patient, "RUNNING")
    assert site.share(patient).gpus == [0, 2]


def test_links_default_comes_from_the_partition_or_the_site(site):
    up_pairs(site, "GpuLinksDef=require", "PartitionName=easy Nodes=ALL GpuLinksDef=prefer")
    leave_free(site, [0, 2, 4, 6])
    strict = site.submit("--gpus=2", "-t1")
    assert site.field(strict, "%r") == "GpuLinks"
    site.end(strict)
    for options in [["--gpus=2", "-p", "easy"], ["--gpus=2", "--gpu-links=any"], ["--gpus=1"]]:
        site.end(site.stay(*options))


# ---- Nothing is stranded ----

@pytest.mark.parametrize("line", ["", "CPUs=0,1"])
def test_two_jobs_with_no_memory_asked_for_both_run(site, line):
    site.up(conf("NodeName=gpu[009-010]t Sockets=2 CoresPerSocket=8 RealMemory=64000 Gres=gpu:2"),
            gres=f"Name=gpu File=/dev/nvidia[0-1] {line}\n")
    shares = [site.share(site.stay("-w", "gpu009t", "--gres=gpu:1", "-c2")) for _ in range(2)]
    assert [share.mem for share in shares] == [8000, 8000]
    assert site.out("sinfo", "-h", "-o", "%N") == "gpu[009-010]t"


def test_job_that_named_no_memory_is_the_first_to_be_killed(cluster_a):
    scores = [cluster_a.out("srun", *options, "cat", "/proc/self/oom_score_adj") for options in [[], ["--mem=1G"]]]
    assert int(scores[0]) == 1000 > int(scores[1])


def up_lopsided(site, *lines):
    return site.up(conf(*lines, "NodeName=n Sockets=2 CoresPerSocket=16 RealMemory=256000 Gres=gpu:10"),
                   gres="Name=gpu File=/dev/nvidia[0-9] Cores=0-15\n")


def test_far_cores_are_used_before_a_gpu_is_left_idle(site):
    up_lopsided(site)
    shares = [site.share(site.stay("--gres=gpu:1", "-c3")) for _ in range(10)]
    assert [len(share.cpus) for share in shares] == [3] * 10
    assert max(cpu for share in shares[:5] for cpu in share.cpus) < 16


@pytest.mark.parametrize("by_site", [False, True])
def test_bound_jobs_wait_and_get_no_more_than_they_asked_for(site, by_site):
    up_lopsided(site, "SelectTypeParameters=CR_Core_Memory" + ",ENFORCE_BINDING_GRES" * by_site)
    options = ["--gres=gpu:1", "-c3"] + [BOUND] * (not by_site)
    shares = [site.share(site.stay(*options)) for _ in range(5)]
    assert sorted(cpu for share in shares for cpu in share.cpus) == list(range(15))
    sixth = site.submit(*options)
    assert site.field(sixth, "%T") == "PENDING"
    site.end(sixth)
    site.stay(*options, "--gres-flags=disable-binding")
    assert "at most 16 are near one GPU" in site.refusal("sbatch", *options, "-c17", "--wrap", "true")


def test_job_without_gpus_takes_the_far_socket_first(site):
    up_lopsided(site)
    assert site.share(site.stay("-c10")).cpus == list(range(16, 26))
    assert site.share(site.stay("-n8")).cpus == [0, 1, *range(26, 32)]


def test_job_without_gpus_keeps_off_gpu_nodes(site):
    site.up(conf(f"NodeName=a {NODE_A}", "NodeName=c[1-2] Sockets=1 CoresPerSocket=8 RealMemory=64000"),
            gres=GRES_A.replace("Name=", "NodeName=a Name="))
    assert site.field(site.stay("-n12"), "%N") == "c[1-2]"
    assert site.field(site.stay("-c8"), "%N") == "a"


def test_small_jobs_leave_a_whole_node(site):
    up_a(site, nodes="a[1-2]")
    assert len({site.share(site.stay("--gpus=1")).node for _ in range(4)}) == 1
    site.stay("-N1", "--gpus=4")


def test_cores_are_kept_for_gpus(site):
    up_a(site, more="RestrictedCoresPerGPU=2")
    assert "RestrictedCoresPerGPU" in site.refusal("sbatch", "-c30", "--wrap", "true")
    site.stay("-c24")
    for share in [site.share(site.stay("--gpus=1", "-c2")) for _ in range(4)]:
        assert {cpu // 16 for cpu in share.cpus} == {share.gpus[0] // 2}


# ---- Ways to ask ----

@pytest.fixture
def cluster_a(site):
    return up_a(site)


def test_equal_requests_get_equal_placements(cluster_a):
    spellings = ["--gres=gpu:2 -c4 --mem=8G", "--gpus=2 -N1 --cpus-per-gpu=2 --mem-per-gpu=4G",
                 "--gpus-per-node=a100:2 -n4 --mem-per-cpu=2G", "-n2 -c2 --gpus-per-task=1 --mem=8G",
                 "--gpus=2 --ntasks-per-gpu=2 --mem=8G", "-n2 --tres-per-task=cpu=2,gres/gpu:a100=1 --mem=8G",
                 "--sockets-per-node=1 --gpus-per-socket=2 -c4 --mem=8G"]
    cluster_a.stay("--gpus=1")
    for options in spellings:
        job = cluster_a.stay(*options.split())
        assert cluster_a.share(job) == ("a", [16, 17, 18, 19], 8192, [2, 3]), options
        cluster_a.end(job)


def test_gpus_per_socket_are_on_each_socket(cluster_a):
    share = cluster_a.share(cluster_a.stay("--sockets-per-node=2", "--gpus-per-socket=1", "-n2"))
    assert [gpu // 2 for gpu in share.gpus] == [cpu // 16 for cpu in share.cpus] == [0, 1]


@pytest.mark.parametrize("lines, options, cpus, mem", [
    ("DefCpuPerGPU=5 DefMemPerGPU=7000", "--gpus=2", 10, 14000),
    ("DefCpuPerGPU=5 DefMemPerCPU=100", "--gpus=2 -c3", 3, 300),
    ("DefMemPerNode=5000", "--gpus=1", 1, 5000),
    ("DefMemPerNode=0", "--gpus=1", 1, 256000),
    ("MaxMemPerCPU=1000", "--gpus=1 --mem-per-cpu=3000", 3, 3000),
    ("MaxMemPerCPU=1000", "--gpus=1 --cpus-per-gpu=2 --mem-per-cpu=3000", 6, 6000),
    ("MaxMemPerCPU=1000", "--gpus=1 -c2 --mem=0", 2, 2000),
    ("MaxMemPerNode=10000", "--gpus=1 -c8", 8, 10000),
    ("", "--gpus=1 --mem=0", 1, 256000),
])
def test_defaults_and_maximums(site, lines, options, cpus, mem):
    share = up_a(site, lines).share(site.stay(*options.split()))
    assert (len(share.cpus), share.mem) == (cpus, mem)


def test_gpu_with_enough_memory(site):
    site.up(conf("NodeName=n Sockets=1 CoresPerSocket=8 RealMemory=64000 Gres=gpu:rtx_24gb:2,gpu:a100_80gb:1"))
    assert site.share(site.stay("--gpus=1", "--gpu-mem=40G")).gpus == [2]
    assert site.field(site.submit("--gpus=1", "--gpu-mem=80G"), "%r") == "Resources"
    assert "the largest has 81920M" in site.refusal("sbatch", "--gpus=1", "--gpu-mem=81G", "--wrap", "true")


def test_refusal_says_what_there_is(cluster_a):
    assert "no type a10; partition main has a100" in cluster_a.refusal("sbatch", "--gres=gpu:a10:1", "--wrap", "true")
    assert "at most 4 GPUs per node" in cluster_a.refusal("sbatch", "--gres=gpu:5", "--wrap", "true")


def test_counted_resource_is_not_given_twice(site):
    site.up(conf("NodeName=n CPUs=8 RealMemory=8000 Gres=fpga:3"))
    first = site.stay("-n2", "--tres-per-task=gres/fpga=1")
    second = site.submit("--gres=fpga:2", wrap=UNTIL_GO)
    assert site.field(second, "%r") == "Resources"
    site.end(first)
    site.wait_state(second, "RUNNING")


def test_shards_pack_and_keep_whole_gpus_out(site):
    site.up(conf("NodeName=n CPUs=8 RealMemory=8000 Gres=gpu:2,shard:8"))
    show = f'echo "$CUDA_VISIBLE_DEVICES $SLURM_SHARDS_ON_NODE"; {UNTIL_GO}'
    for name, count in [("first", 1), ("second", 3)]:
        site.submit(f"--gres=shard:{count}", "-o", name, wrap=show)
        assert site.wait_file(name) == f"0 {count}"
    assert site.share(site.stay("--gpus=1")).gpus == [1]
    assert site.field(site.submit("--gres=shard:1"), "%r") == "Resources"
    assert "at most 4 of shard" in site.refusal("sbatch", "--gres=shard:5", "--wrap", "true")


def test_mps_gives_a_percentage_of_one_gpu(site):
    site.up(conf("NodeName=n CPUs=8 RealMemory=8000 Gres=gpu:2,mps:400"))
    assert site.out("srun", "--gres=mps:50", "printenv", "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE") == "25"
    assert "not both" in site.refusal("srun", "--gres=mps:50,gpu:1", "true")


def test_placement_outlasts_the_controller(site):
    up_pairs(site)
    before = site.share(site.stay("--gpus=3", "-c6"))
    site.kill("controller")
    site.run("berth", "up")
    after = site.share(site.stay("--gpus=5", "-c42"))
    assert sorted(before.gpus + after.gpus) == list(range(8)) and sorted(before.cpus + after.cpus) == list(range(48))


def test_gpu_brings_its_share_of_cores_when_there_is_no_config(site):
    site.run("berth", "up", "--emulate")
    shares = [site.share(site.stay("--gpus=1")) for _ in range(8)]
    assert all(len(share.cpus) == 16 and {cpu // 64 for cpu in share.cpus} == {share.gpus[0] // 4} for share in shares)


def test_example_in_the_docs(site):
    up_pairs(site)
    jobs = [site.stay(f"--gpus={gpus}", f"-c{cpus}") for gpus, cpus in [(1, 4), (2, 8), (1, 4), (4, 8)]]
    assert [(site.share(job).gpus, site.share(job).cpus) for job in jobs] == [
        (numbers(gpus), numbers(cpus))
        for gpus, cpus in [("0", "0-3"), ("2-3", "4-11"), ("1", "12-15"), ("4-7", "24-31")]]
    site.end(jobs[0])
    site.end(jobs[3])
    assert site.share(site.stay("--gpus=2")).gpus == [4, 5]


def test_job_that_holds_out_keeps_its_worse_set_from_later_jobs(site):
    up_pairs(site)
    leave_free(site, [1, 3])
    site.submit("--gpus=2", "--gpu-links=prefer:10", "-t30")
    assert site.field(site.submit("--gpus=1", "-t50"), "%T") == "PENDING"
    site.stay("--gpus=1", "-t5")


@pytest.mark.parametrize("options, expected", [
    ("--gpus=4 -N2", "p2 0-1 p3 0-1"),
    ("--gpus=4 -N1-2", "p2 0-1 p3 0-1"),
    ("-n4 -N1-2 --gpus-per-task=1", "p2 0-1 p3 0-1"),
    ("--gpus=3 -N2", r"p1 \d p2 0-1"),
    ("--gpus=4 -N2-3", r"p1 \d p2 0-1 p3 \d"),
])
def test_job_of_several_nodes_gets_pairs_and_breaks_no_more_than_it_must(site, options, expected):
    up_pairs(site, nodes="p[1-3]")
    for node, free in [("p1", [0, 2, 4, 6]), ("p2", [0, 1]), ("p3", [0, 1])]:
        leave_free(site, free, node)
    shown = site.out("scontrol", "-d", "show", "job", site.stay(*options.split()))
    shares = [f"{node} {gpus}" for nodes, gpus in re.findall(r" Nodes=(\S+) .*IDX:([\d,-]+)", shown)
              for node in site.out("scontrol", "show", "hostnames", nodes).split()]
    assert re.fullmatch(expected, " ".join(shares))


def test_links_come_before_weight_and_weight_before_the_rest(site):
    site.up(conf(f"NodeName=bare {NODE_PAIRS} Weight=1", f"NodeName=linked {NODE_PAIRS} Weight=9"),
            gres=gres_lines(NEAR_PAIRS, unlinked, "bare") + gres_lines(NEAR_PAIRS, in_pairs, "linked"))
    assert [site.share(site.stay(f"--gpus={count}")).node for count in [2, 1]] == ["linked", "bare"]
