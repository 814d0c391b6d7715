"""berth sim, which needs no cluster."""

import collections
import csv
import datetime
import itertools
import json
import random
import re

import pytest
from harness import BUILD, PROJECT
from parts import needs_part
from terminal import Terminal

pytestmark = needs_part("sim")

CONF = """\
GresTypes=gpu
SelectTypeParameters=CR_Core_Memory
NodeName=v0[1-2] Sockets=2 CoresPerSocket=4 RealMemory=8000 Gres=gpu:x:4
PartitionName=all Nodes=ALL Default=YES
PartitionName=one Nodes=v01 MaxTime=60
"""
LINKS = ["-1,2,0,0", "2,-1,0,0", "0,0,-1,2", "0,0,2,-1"]
HEADER = "submit_s,duration_s,limit_s,gpus,nodes,cpus,mem_mb,user,gpu_type\n"
TRACE = HEADER + "0,100,,6,,,,ana,\n5,50,,8,,,,bo,\n10,90,,1,,,,ana,\n10,91,,1,,,,ana,\n"
TRACES = PROJECT.parent / "shared/traces"


def words(site, trace, more=""):
    site.configure(CONF + more)
    (site.conf / "gres.conf").write_text("".join(f"Name=gpu Type=x File=/dev/nvidia{index} Links={links}\n"
                                                 for index, links in enumerate(LINKS)))
    (site.work / "trace").write_bytes(trace if isinstance(trace, bytes) else trace.encode())
    return "berth", "sim", "--conf", site.conf, "--trace", "trace"


def replay(site, trace, *options, more=""):
    report = json.loads(site.out(*words(site, trace, more), "--json", "--jobs-out", "out.csv", *options))
    return report, (site.work / "out.csv").read_text().splitlines()


def left_out(part):
    return {omission["cause"]: omission["rows"] for omission in part["left_out"]}


def test_a_job_backfills_only_if_it_ends_in_time_to_the_second(site):
    report, jobs = replay(site, TRACE)
    assert [line.rsplit(",", 2)[0] for line in jobs] == [
        "row,submit_s,start_s,end_s,nodes", "1,0,0,100,2", "2,5,100,150,2", "3,10,10,100,1", "4,10,150,241,1"]
    assert jobs[0].endswith(",gpus,nodelist") and jobs[2].endswith(",v01:0+1+2+3;v02:0+1+2+3,v[01-02]")
    run = report["runs"][0]
    assert run["gpu_use_percent"] == pytest.approx(100 * (600 + 400 + 90 + 91) / (8 * 241), abs=0.001)
    assert run["free_gpu_hours"]["kept_for_plan"] == pytest.approx(90 / 3600, abs=0.001)
    assert {user["name"]: user["mean_wait_s"] for user in run["by_user"]} == {"ana": pytest.approx(46.667), "bo": 95}
    assert [size["name"] for size in run["by_size"]] == ["1 GPU", "4-7 GPUs", "8-15 GPUs"]
    assert {entry["name"] for entry in report["trace"]["assumed"]} == {"limit", "cpus", "nodes", "memory"}


def test_parts_of_a_gpu_are_honoured_unless_the_site_gives_only_whole_ones(site):
    trace = HEADER + "0,100,,0.46,,,,ana,\n0,100,,0.29,1,2,100,bo,x\n0,100,,0.26,,,,ana,\n0,100,,1.5,,,,ana,\n"
    report, jobs = replay(site, trace, "-p", "one")
    assert [line.split(",")[5] for line in jobs[1:]] == ["v01:0@0.46", "v01:0@0.29", "v01:1@0.26", "v01:2+3"]
    assert report["runs"][0]["gpu_use_percent"] == pytest.approx(100 * 3.01 / 4)
    assert report["runs"][0]["free_gpu_hours"]["unwanted"] == pytest.approx(0.99 * 100 / 3600, abs=0.001)
    report, jobs = replay(site, trace, "--set", "GpuSharing=no")
    assert "@" not in "".join(jobs) and report["runs"][1]["gpu_use_percent"] == pytest.approx(100 * 5 / 8)
    history = "JobID|Submit|Elapsed|AllocTRES\n1|2026-01-01T00:00:00|01:00|cpu=1,gres/gpu=0.0625,node=1\n"
    assert replay(site, history)[1][1].endswith(",v01:0@0.0625,v01")


def test_immediate_leaves_out_only_the_jobs_that_cannot_start_when_they_come(site):
    trace = HEADER + "0,100,,3,,,,,\n0,100,,2,,,,,\n0,100,,0.6,,,,,\n9,1,,0.6,,,,,\n9,1,,0.4,,,,,\n100,1,,4,,,,,\n"
    report, jobs = replay(site, trace, "--immediate", "-p", "one")
    assert [line.split(",")[:3] for line in jobs[1:]] == [[row, start, start] for row, start in [
        ("1", "0"), ("3", "0"), ("5", "9"), ("6", "100")]]
    assert left_out(report["runs"][0]) == {"it could not start when it came": [2, 4]}


def test_nodes_are_ranked_by_what_earlier_jobs_have_needed_beside_a_gpu(site):
    """The third job fits v01, where it would leave two GPUs with two cores for them."""
    def third_node(cpus):
        trace = HEADER + f"0,1,,1,1,{cpus},100,,\n" * 50 + "500,100,,1,1,2,100,,\n501,100,,1,1,4,100,,\n"
        return replay(site, trace)[1][-1].split(",")[-1]
    assert (third_node(1), third_node(2)) == ("v01", "v02")


@pytest.mark.skipif(not TRACES.exists(), reason="needs ../shared/traces")
def test_the_packing_benchmark_meets_its_targets(site):
    site.run(PROJECT / "tests/bench/packing", TRACES / "alibaba-openb", "--first-seed=7", "--seeds=1",
             env={"BERTH_BIN": str(BUILD / "bin")})


def test_gpus_with_no_cpu_beside_them_count_as_stranded(site):
    run = replay(site, HEADER + "0,3600,,1,1,8,,,\n0,10,,1,1,1,,,\n", "-p", "one")[0]["runs"][0]
    assert run["gpus"] == 4 and run["free_gpu_hours"]["no_cpus_or_memory"] == 3


def test_a_changed_config_is_shown_beside_the_one_that_is(site):
    trace = HEADER + "".join(f"0,{seconds},,1,,,,,\n" for seconds in (10, 500, 10, 500)) + "20,10,,2,,,,,\n"
    report, jobs = replay(site, trace, "-p", "one", "--set", "GpuLinksDef=require", "--set", "KillWait=1")
    assert [(run["config"], run["overall"]["best_linked_percent"]) for run in report["runs"]] == [
        ("as it is", 0), ("GpuLinksDef=require KillWait=1", 100)]
    assert jobs[-1].startswith("5,20,500,510,")
    assert re.search(r"Best-linked +0.0% +100.0%", site.out(*words(site, trace), "-pone", "--set=GpuLinksDef=require"))
    assert "did you mean GpuLinksDef" in site.refusal(*words(site, trace), "--set", "GpuLinkDef=any")


def test_rows_that_cannot_be_used_are_counted_and_named(site):
    trace = HEADER + "0,,,1,,,,,\n0,5,,x,,,,,\n0,5,,9,,,,,\n0,5\n0,5,,0.5,,,,,\n0,-1,,1,,,,,\n0,5,7200,1,,,,,\n"
    report, jobs = replay(site, trace, "-p", "one")
    assert left_out(report["trace"]) == {
        "it has no duration, so it never ran": [1], "gpus is not a plain number": [2],
        "it has more or fewer cells than the header": [4], "duration_s is negative": [6]}
    (too_large, first), (too_long, second) = left_out(report["runs"][0]).items()
    assert "4 GPUs" in too_large and "PartitionTimeLimit" in too_long and (first, second) == ([3], [7])
    assert jobs[1:] == ["5,0,0,5,1,v01:0@0.5,v01"]
    assert "Row 2; on line 3: x" in site.out(*words(site, trace))


@pytest.mark.parametrize("save", [
    lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode(),
    lambda text: text.encode("utf-16"),
    lambda text: "Jobs of May\n\n" + text.replace(",", ";").replace("100;", "100,0;") + ";;;;;;;;\n\n",
    lambda text: "$ cat jobs\n" + text.replace(",", "\t").replace("submit_s", "SUBMIT_S"),
    lambda text: "".join(",".join(f'"{cell}"' for cell in line.split(",")[::-1]) + "\n" for line in text.splitlines()),
])
def test_a_trace_reads_alike_however_it_was_saved(site, save):
    assert replay(site, save(TRACE)) == replay(site, TRACE)


@pytest.mark.parametrize("trace, cause", [
    ("", "no header"), (HEADER, "has no jobs"), ("0,1,2\n", "no header"), (b"\x1f\x8b\x08\x00\x00\xff", "not text"),
    (TRACE.replace("gpus", "gpu"), "if that is gpus"), (TRACE.replace("duration_s", "x"), "no column duration_s"),
    ("JobID|State\n1|COMPLETED\n", "sacct -aPX"), ("JobID  Submit\n------ ------\n", "sacct -P"),
    (HEADER + "0,,,1,,,,,\n", "none of the trace's jobs could run"),
])
def test_a_file_that_cannot_be_used_is_refused_with_the_cause(site, trace, cause):
    assert cause in site.refusal(*words(site, trace))


def test_the_trace_is_not_overwritten(site):
    assert "is the trace itself" in site.refusal(*words(site, TRACE), "--jobs-out", "./trace")
    assert (site.work / "trace").read_text() == TRACE


def test_slurms_sacct(site):
    trace = """\
JobID|JobName|User|Partition|Submit|Start|End|Timelimit|ReqMem|ReqTRES|AllocTRES|
7_1|a|b|ana|old|2024-03-01T10:00:00|2024-03-01T11:00:00|2024-03-01T11:10:00|1-00:00:00|1Gn||cpu=4,gres/gpu=6,node=2|
7_1.batch|batch|||2024-03-01T11:00:00|2024-03-01T11:00:00|2024-03-01T11:10:00||||cpu=4,node=1|
8|x|bo|one|2024-03-01T10:00:30|2024-03-01T10:00:30|2024-03-01T10:01:30|Partition_Limit||gres/gpu:x=1|mem=7.50G,cpu=1|
9|x|bo|one|2024-03-01T10:00:30|None|2024-03-01T10:01:30|00:05:00||cpu=1||
"""
    site.env["TZ"] = "UTC"
    report, jobs = replay(site, trace)
    first = int(datetime.datetime(2024, 3, 1, 10, tzinfo=datetime.timezone.utc).timestamp())
    assert [[int(cell) - first for cell in line.split(",")[1:4]] for line in jobs[1:]] == [[0, 0, 600], [30, 600, 660]]
    assert jobs[1].count("+") == 4 and left_out(report["trace"]) == {"it never ran": [3]}
    assert report["runs"][0]["moved_to_default_partition"] == 1


def test_an_old_slurms_sacct(site):
    trace = """\
JobName|JobID|Submit|Elapsed|Timelimit|NNodes|NCPUS|ReqGRES|Partition
#2 run|1|100|00:01:00|10:00|2|2|gpu:x:3|all
late|2|200|01:00:20|Partition_Limit|1|1||one
"""
    jobs = replay(site, trace)[1]
    assert jobs[1].count("+") == 4 and jobs[2] == "2,200,200,3820,1,,v01"


def test_a_job_may_have_had_nodes_that_are_not_alike(site):
    more = "NodeName=w CPUs=4 RealMemory=8000 Gres=gpu:x:4\nAccountingStorageEnforce=associations\n"
    report, jobs = replay(site, "submit_s,duration_s,nodes,cpus,note\n0,1,9,9,\n50,10,3,18,\n99,1,9,9,\n", more=more)
    assert jobs[1:] == ['2,50,50,60,3,,"v[01-02],w"'] and report["trace"]["unread_columns"] == ["note"]
    assert report["runs"][0]["cpu_use_percent"] == 90  # the rows that are left out add no time


def test_berths_own_sacct(cluster):
    cluster.submit("-N2", wrap="srun true")
    cluster.wait_idle()
    (cluster.work / "trace").write_text(cluster.out("sacct", "-P", "-o", "ALL"))
    report = json.loads(cluster.out("berth", "sim", "--conf", cluster.conf, "--trace", "trace", "--json"))
    assert report["trace"]["jobs"] == 1 and report["runs"][0]["by_size"][0]["name"] == "2-3 nodes, no GPU"


def test_the_standard_workload_format(site):
    trace = """\
; Version: 2.2
; MaxProcs: 16
  1   0  5 100 12 -1 -1 12 200 -1 1 3 1 -1 1 -1 -1 -1
  2  10 -1  -1 -1 -1 -1  4 200 -1 5 3 1 -1 1 -1 -1 -1
  3  20  0  30 -1 -1 -1  8  -1 -1 1 4 1 -1 1 -1 -1 -1
"""
    report, jobs = replay(site, trace)
    assert jobs[1:] == ["1,0,0,100,2,,v[01-02]", "3,20,100,130,1,,v01"]
    assert list(left_out(report["trace"]).values()) == [[2]]


@pytest.mark.parametrize("mode, ends", [
    ("CANCEL", "1,0,0,10"), ("REQUEUE", "1,0,30,130"), ("SUSPEND,GANG", "1,0,0,120")])
def test_preemption_is_replayed(site, mode, ends):
    more = f"PartitionName=top Nodes=ALL PriorityTier=2\nPreemptType=preempt/partition_prio\nPreemptMode={mode}\n"
    trace = "submit_s,duration_s,cpus,mem_mb,partition\n0,100,16,16,all\n10,20,16,16,top\n"
    report, jobs = replay(site, trace, more=more)
    assert jobs[1:] == [ends + ",2,,v[01-02]", "2,10,10,30,2,,v[01-02]"]
    assert report["runs"][0]["preemptions"] == 1


def test_limits_come_from_a_dump_of_the_accounts(site):
    (site.work / "dump").write_text("Cluster - 'c'\nParent - 'root'\nUser - 'ana':MaxJobs=1\n")
    trace, more = HEADER + "0,10,,1,,,,ana,\n" * 2, "AccountingStorageEnforce=limits\n"
    assert replay(site, trace, "--accounts", "dump", more=more)[1][2].startswith("2,0,10,20,")


def test_the_page_stands_alone_and_names_stay_text(site):
    said = site.out(*words(site, TRACE.replace("bo", "<script>\x1b[2J")), "--html", "page.html", "--set", "KillWait=1")
    page = (site.work / "page.html").read_text()
    assert page.count("<svg") == 3 and page.count("<polyline") == 4 and "&#60;script&#62;" in page
    assert not re.search("<script|src=|href=|url\\(|nan|inf", page) and "\x1b" not in page + said


def test_progress_is_shown_only_on_a_terminal(site):
    assert site.run(*words(site, TRACE)).stderr == ""
    terminal = Terminal(site, *map(str, words(site, TRACE)))
    terminal.expect("Replaying: ")
    terminal.expect("By user")


def assert_no_gpu_is_overbooked(jobs):
    changes = collections.defaultdict(list)
    for job in jobs:
        assert int(job["submit_s"]) <= int(job["start_s"])
        for node, gpus in (part.split(":") for part in job["gpus"].split(";") if part):
            for gpu, _, part in (each.partition("@") for each in gpus.split("+")):
                thousandths = round(1000 * float(part or 1))
                changes[node, gpu] += [(int(job["start_s"]), thousandths), (int(job["end_s"]), -thousandths)]
    for of_gpu in changes.values():
        assert max(itertools.accumulate(change for _, change in sorted(of_gpu))) <= 1000


def test_a_replay_is_the_same_each_time_and_gives_each_job_what_it_had(site):
    dice = random.Random(1)
    asked = [(dice.randrange(40000), dice.randrange(600), dice.randrange(9)) for _ in range(500)]
    trace = HEADER + "".join(f"{at},{took},{took + 99},{gpus},,,,u{at % 5},\n" for at, took, gpus in asked)
    first = replay(site, trace)
    jobs = list(csv.DictReader(first[1]))
    assert replay(site, trace) == first
    assert [(int(job["submit_s"]), int(job["end_s"]) - int(job["start_s"]), len(re.findall("[:+]", job["gpus"])))
            for job in jobs] == asked
    assert_no_gpu_is_overbooked(jobs)


@pytest.mark.skipif(not TRACES.exists(), reason="needs ../shared/traces")
@pytest.mark.parametrize("name, count", [
    ("helios-venus", 4000), ("philly", 4000), ("alibaba-openb", 60), ("alcf-theta", 60)])
def test_the_start_of_each_real_trace(site, name, count):
    (site.work / "trace").write_text("".join((TRACES / name / "jobs.csv").read_text().splitlines(True)[:count + 1]))
    site.run("berth", "sim", "--conf", TRACES / name, "--trace", "trace", "--jobs-out", "out.csv")
    jobs = list(csv.DictReader((site.work / "out.csv").open()))
    assert len(jobs) == count
    assert_no_gpu_is_overbooked(jobs)
