"""How parts of GPUs are booked: who gets which card, who waits, and what `berth why` says of that."""

import json

import pytest
from harness import DAEMON, NOBODY, needs_root, wait_for

CONF = """\
GresTypes=gpu,shard
DefMemPerCPU=10
PriorityType=priority/basic
PreemptType=preempt/partition_prio
PreemptMode=CANCEL
AccountingStorageEnforce=limits
NodeName=big CPUs=32 RealMemory=9000 Gres=gpu:a100_80gb:2
NodeName=small CPUs=32 RealMemory=9000 Gres=gpu:t4_16gb:1,shard:3
NodeName=odd CPUs=32 RealMemory=9000 Gres=gpu:1
PartitionName=all Nodes=big,small Default=YES
PartitionName=one Nodes=small
PartitionName=own Nodes=small GpuSharing=user
PartitionName=whole Nodes=big GpuSharing=no
PartitionName=urgent Nodes=small PriorityTier=2
PartitionName=odd Nodes=odd
"""
OPEN_CONF = CONF.replace("AccountingStorageEnforce=limits\n", "")


def submit(cluster, *options, **how):
    return cluster.submit("-o", "/dev/null", *options, wrap="exec sleep infinity", **how)


def cards(cluster):
    gpus = json.loads(cluster.out("berth", "gpus", "--json"))["gpus"]
    return {f"{gpu['node']}:{gpu['index']}": gpu["jobs"] for gpu in gpus if gpu["jobs"]}


def why(cluster, job):
    return json.loads(cluster.out("berth", "why", "--json", job))


def blockers(cluster, job):
    return {blocker["resource"]: blocker["held_by"] for blocker in why(cluster, job)["blockers"]}


def test_memory_fractions_and_shards_fill_one_card_exactly_and_outlast_the_controller(site):
    site.up(OPEN_CONF)
    jobs = [site.stay("-pone", option) for option in ["--gres=shard:1", "--gpu-mem=4G", "--gpus=0.25"]]
    late = submit(site, "-pone", "--gpu-mem=3G")
    site.kill("controller")
    site.run("berth", "up", "--emulate", "--conf", site.conf)
    told = why(site, late)
    assert told["summary"] == "waits for GPU memory" and blockers(site, late) == {"gpu_memory": jobs}
    assert "small has 2730M of one GPU free at most, and it needs 3G" in told["blockers"][0]["message"]
    assert ["--gpu-mem=2G"] in told["would_start_with"]
    site.end(late)

    late = submit(site, "-pone", "--gpus=0.2")
    assert ["--gpus=0.16"] in why(site, late)["would_start_with"]
    site.end(late)
    jobs.append(site.stay("-pone", "--gpu-mem=2730"))
    assert site.field(submit(site, "-pone", "--gpu-mem=1"), "%T") == "PENDING"
    assert cards(site) == {"small:0": jobs}
    assert "0.25, with 4G of its memory; the driver refuses it more" in " ".join(why(site, jobs[1])["details"])


def test_what_no_card_can_give_is_refused_with_what_there_is(site):
    site.up(OPEN_CONF)
    for options, words in [
        ("--gpu-mem=81G", "the largest GPU in partition all has 80G"), ("--gpu-mem=0", "at least 1M"),
        ("--gpus=t4_16gb:0.1 --gpu-mem=20G", "the largest t4_16gb GPU in partition all has 16G"),
        ("-N2 --gpu-mem=20G", "on each of its nodes"),
        ("--gpus=1.5", "less than 1"), ("--gpus=0.0", "0.001"), ("--gpus=0.0009", "0.001"), ("--gpus=0.5.5", "0.5.5"),
        ("--gpus=v100:0.5", "there is no type v100"), ("-pwhole --gpus=0.5", "GpuSharing=no"),
        ("-pwhole --gpu-mem=1G", "--gpus=1"), ("-podd --gpu-mem=1G", "--gpus=0.25"), ("-N2 --gpus=0.5", "one node"),
        ("--gres=gpu:0.5", "--gpus=0.5"), ("--gpus-per-node=0.5", "--gpus for a part"),
        ("--gpus=0.5 --gres=gpu:1", "not both"), ("--gpus=0.5 --gres=shard:1", "not both"),
        ("--gpus=0.5 --gpu-freq=high", "others share"), ("--gpus=0.5 --gpu-share=wide", "pack or spread"),
    ]:
        assert words in site.refusal("sbatch", *options.split(), "--wrap", "true", status=None), options
    assert site.share(site.stay("-pwhole", "--gpus=1.0", "--gpu-mem=0")).gpus == [0]
    assert len([site.stay("-podd", "--gpus=0.5") for _ in range(2)]) == len(cards(site)["odd:0"])


def test_parts_are_packed_unless_they_ask_to_be_spread(site):
    site.up(OPEN_CONF)
    packed = [site.stay("--gpu-mem=5G") for _ in range(2)]
    spread = [site.stay("--gpu-mem=5G", "--gpu-share=spread") for _ in range(3)]
    assert cards(site) == {"small:0": packed, "big:0": spread[::2], "big:1": spread[1:2]}


@needs_root
@pytest.mark.parametrize("limits, first, second, shares", [
    ("", "-pone", "-pone", True), ("", "-pown", "-pone", False), ("", "-pone", "-pown", False),
    ("ConstrainDeviceMemory=no", "-pone", "-pone", False),
])
def test_two_users_share_a_card_only_where_it_is_safe_and_allowed(site, limits, first, second, shares):
    (site.conf / "cgroup.conf").write_text(limits)
    site.up(OPEN_CONF)
    holder = submit(site, first, "--gpus=0.1", user=NOBODY)
    own = submit(site, second, "--gpus=0.1", user=NOBODY)
    other = submit(site, second, "--gpus=0.1", user=DAEMON)
    site.run("scontrol", "reconfigure")
    assert cards(site) == {"small:0": [holder, own] + [other] * shares}
    if shares:
        return
    assert holder in blockers(site, other)["gpu_sharing"]
    site.run("scancel", holder, own)
    site.wait_state(other, "RUNNING")


@pytest.mark.parametrize("limits", [["-t10", "-t20"], []])
def test_a_stream_of_parts_does_not_starve_a_whole_card(site, limits):
    site.up(OPEN_CONF)
    first = site.stay("-pone", "--gpus=0.25", *limits[:1])
    whole = submit(site, "-pone", "--gpus=1")
    later = submit(site, "-pone", "--gpus=0.25", *limits[1:])
    assert blockers(site, whole) == {"gpus": [first]} and blockers(site, later) == {"priority": [whole]}
    if limits:
        site.end(site.stay("-pone", "--gpus=0.25", "-t5"))
    site.end(first)
    site.wait_state(whole, "RUNNING")
    assert site.field(later, "%T") == "PENDING"


@pytest.mark.parametrize("lasting", ["--gpus=1", "--gpus=0.9"])
def test_nor_when_an_old_job_with_no_time_limit_has_another_card(site, lasting):
    site.up(OPEN_CONF + "SchedulerParameters=bf_resolution=1\n")
    site.stay("-wbig", lasting)
    first = site.stay("-wbig", "--gpus=0.25")
    whole = submit(site, "-wbig", "--gpus=1")
    later = submit(site, "-wbig", "--gpus=0.25")
    assert blockers(site, later) == {"priority": [whole]}
    site.end(first)
    site.wait_state(whole, "RUNNING")


def test_the_card_that_is_being_emptied_stays_the_same(site):
    site.up(OPEN_CONF + "SchedulerParameters=bf_resolution=1\n")
    older, younger = [site.stay("-wbig", "--gpus=0.6") for _ in range(2)]
    whole = submit(site, "-wbig", "--gpus=1")
    later = [site.stay("-wbig", "--gpus=0.3")]
    site.end(older)
    later.append(site.stay("-wbig", "--gpus=0.3"))
    assert cards(site) == {"big:0": later, "big:1": [younger]}
    site.end(younger)
    site.wait_state(whole, "RUNNING")


def test_an_exclusive_job_waits_for_a_card_that_a_suspended_one_shares(site):
    site.up(OPEN_CONF)
    holder = site.stay("-pone", "--gpus=0.5")
    site.run("scontrol", "suspend", holder)
    late = [submit(site, "-pone", "--exclusive", option) for option in ["--gpus=0.25", "--gres=shard:1"]]
    assert [site.field(job, "%T") for job in late] == ["PENDING"] * 2
    assert blockers(site, late[0]) == {"gpu_memory": [holder]}
    site.end(holder)
    site.wait_state(late[0], "RUNNING")
    assert cards(site) == {"small:0": late[:1]}


def test_a_card_that_turns_out_smaller_takes_no_more_parts(site):
    site.up(OPEN_CONF)
    holder = site.stay("-pone", "--gpu-mem=6G")
    site.configure(OPEN_CONF.replace("t4_16gb", "t4_8gb"))
    site.run("scontrol", "reconfigure")
    late = submit(site, "-pone", "--gpu-mem=4G")
    assert site.field(late, "%T") == "PENDING"
    site.end(holder)
    site.wait_state(late, "RUNNING")


def test_why_counts_only_the_card_that_a_node_with_mps_shares(site):
    site.up(OPEN_CONF.replace("shard", "shard,mps", 1).replace("a100_80gb:2", "a100_80gb:2,mps:200"))
    site.stay("-wbig", "--gpus=0.75")
    assert "0.25 of one GPU free at most" in why(site, submit(site, "-wbig", "--gpus=0.5"))["blockers"][0]["message"]


def test_preemption_takes_no_more_parts_than_are_needed(site):
    site.up(OPEN_CONF)
    jobs = [site.stay("-pone", f"--gpu-mem={size}G") for size in [2, 8, 2, 4]]
    urgent = submit(site, "-purgent", "--gpu-mem=7G")
    site.wait_state(urgent, "RUNNING")
    assert cards(site) == {"small:0": [jobs[0], *jobs[2:], urgent]}


def test_a_limit_steers_an_amount_of_memory_to_a_card_of_which_it_is_less(site):
    site.up(CONF)
    site.run("sacctmgr", "-i", "add", "account", "lab", "GrpTRES=gres/gpu=2")
    site.run("sacctmgr", "-i", "add", "user", site.out("id", "-un"), "account=lab")
    first = site.stay("-Alab", "--gpus=a100_80gb:0.9")
    site.stay("-Alab", "-podd", "--gpus=0.9")
    # It would be 0.75 of the small card, which it would fill best.
    second = site.stay("-Alab", "--gpu-mem=12G")
    assert (cards(site)["big:0"], cards(site)["big:1"]) == ([first], [second])
    assert site.field(submit(site, "-Alab", "--gpu-mem=12G"), "%r") == "AssocGrpGRES"
    late = submit(site, "-Alab", "--gpus=0.1")
    assert "1.95 in use, and it needs 0.1 more" in why(site, late)["blockers"][0]["message"]
    site.stay("-Alab", "--gpus=0.05")


def test_a_limit_steers_it_past_cards_of_many_sizes(site):
    nodes = "".join(f"NodeName=n{size} CPUs=4 RealMemory=900 Weight={size} Gres=gpu:x_{size}gb:1\n"
                    for size in range(10, 70, 10))
    site.up(f"GresTypes=gpu\nAccountingStorageEnforce=limits\n{nodes}PartitionName=p Nodes=ALL Default=YES\n")
    site.run("sacctmgr", "-i", "add", "account", "lab", "MaxTRESMins=gres/gpu=1")
    site.run("sacctmgr", "-i", "add", "user", site.out("id", "-un"), "account=lab")
    assert site.share(site.stay("-Alab", "-t10", "--gpu-mem=6G")).node == "n60"


def test_parts_that_each_bill_less_than_one_still_count_against_a_limit(site):
    site.up(CONF + 'PartitionName=paid Nodes=big TRESBillingWeights="GRES/gpu=1"\n')
    site.run("sacctmgr", "-i", "add", "account", "lab", "GrpTRES=billing=1")
    site.run("sacctmgr", "-i", "add", "user", site.out("id", "-un"), "account=lab")
    for _ in range(2):
        site.stay("-Alab", "-ppaid", "--gpus=0.4")
    assert site.field(submit(site, "-Alab", "-ppaid", "--gpus=0.4"), "%r") == "AssocGrpBilling"


def test_a_shard_counts_in_fair_share_as_its_part_of_a_card_however_many_others_there_are(site):
    site.up(CONF.replace("PriorityType=priority/basic\n", ""))
    for account, option in [("less", "--gres=shard:1"), ("more", "--gpus=1")]:
        site.run("sacctmgr", "-i", "add", "account", account)
        site.run("sacctmgr", "-i", "add", "user", site.out("id", "-un"), f"account={account}")
        site.stay("-A", account, option)

    def usage():
        return dict(line.split("|") for line in site.out("sshare", "-nPU", "-o", "account,normusage").split())

    wait_for(lambda: float((now := usage())["less"]) < float(now["more"]))
