"""Work on many jobs at once: what it does to the loop, and that all of it is done."""

import os
import re

from harness import CONF, UNTIL_GO, wait_for
from web import Web
from wire import dial

WIDE = CONF + "MaxArraySize=50001\nMaxJobCount=200000\n"


def holds(cluster):
    return dict(re.findall(r"^\tLongest hold ?(.*): (.*)$", cluster.out("sdiag"), re.M))


def test_the_longest_hold_is_told_with_its_cause_until_a_reset(site):
    cluster = site.up(WIDE)
    cluster.submit("-H", "--array=1-1000")
    before = holds(cluster)
    assert 0 < int(before["on CPU"]) <= int(before[""]) and "none" not in before.values()
    for name, key in ("seconds", ""), ("cpu_seconds", "on CPU"):
        [seconds] = re.findall(rf'^berth_loop_longest_hold_{name}{{cause=".+"}} (.*)$', Web(cluster).ask("metrics")[1],
                               re.M)
        assert round(float(seconds) * 1e6) >= int(before[key])
    with dial(cluster) as line:
        cleared = line.ask(diagnose=True).statistics
        assert (cleared.longest_hold.us, cleared.longest_hold_on_cpu.us, cleared.longest_hold.cause) == (0, 0, "")


def test_a_task_that_cancels_its_own_large_array_cancels_all_of_it(site):
    cluster = site.up(WIDE)
    job = cluster.submit("--array=1-20000%1", "-o/dev/null", wrap="echo ran >>ran; scancel $SLURM_ARRAY_JOB_ID")
    cluster.wait_idle()
    assert (cluster.work / "ran").read_text() == "ran\n"
    assert cluster.history("state", "-X", "-j", f"{job}_20000") == ["CANCELLED by " + str(os.geteuid())]


def test_an_array_that_is_updated_in_stints_is_still_listed_as_one(site):
    cluster = site.up(WIDE)
    job = cluster.submit("-H", "--array=1-20000")
    cluster.run("scontrol", "update", f"job={job}", "TimeLimit=7")
    assert cluster.out("squeue", "-h", "-o%K %l") == "1-20000 7:00"


def test_listings_of_named_jobs_and_of_priorities_lose_nothing_between_their_pages(site):
    cluster = site.up(WIDE + "PriorityType=priority/multifactor\nPriorityWeightAge=10\n")
    cluster.stay("-N2", "--exclusive")
    first, second = (cluster.submit("--array=0-5998:2") for _ in range(2))
    tasks = range(0, 6000, 2)
    assert cluster.out("squeue", "-hr", "-o%i", "-Si", "-j", f"{second},{first},{second}").split() == [
        f"{job}_{task}" for job in (first, second) for task in tasks]
    cluster.run("scancel", f"{first}_[1-4999]", f"{second}_0")
    assert cluster.out("squeue", "-hr", "-o%K", "-Si", "-j", first).split() == ["0", *map(str, tasks[2500:])]
    assert sorted(map(int, cluster.out("sprio", "-h", "-o%i").split())) == [
        first, *range(first + 2500, second), *range(second + 1, second + 3000)]


def test_a_listing_of_many_arrays_has_each_task_once_in_whatever_order_they_are_named(site):
    cluster = site.up(WIDE)
    arrays = [cluster.submit("-H", "--array=1-900") for _ in range(8)]
    named = [*arrays[::-1], arrays[0], f"{arrays[0]}_7", arrays[1] + 5]
    assert cluster.out("squeue", "-hr", "-o%i", "-Si", "-j", ",".join(map(str, named))).split() == [
        f"{job}_{task}" for job in arrays for task in range(1, 901)]


def test_a_singleton_follows_the_renaming_of_the_jobs_before_it(site):
    cluster = site.up()
    first, second = cluster.submit("-H", "-Jx"), cluster.submit("-H", "-Jy")
    single = cluster.submit("-Jx", "-dsingleton")
    cluster.run("scontrol", "update", f"job={second}", "name=x")
    cluster.run("scancel", first)
    assert cluster.field(single, "%r") == "Dependency"
    cluster.run("scontrol", "update", f"job={second}", "name=y")
    cluster.wait_state(single, "COMPLETED")


def test_the_end_of_a_step_tries_few_of_those_that_wait(site):
    cluster = site.up()
    steps = 60
    script = (f"srun -n1 --exact sh -c 'touch held; {UNTIL_GO}' & until [ -e held ]; do sleep 0.02; done; "
              f"for i in $(seq {steps}); do srun -n1 --exact -J s$i sh -c 'echo >>ran' & done; wait")

    def tries():
        return sum(map(int, re.findall(r"step_create .*count:(\d+)", cluster.out("sdiag"))))
    job = cluster.submit("-n1", wrap=script)
    wait_for(lambda: tries() > steps)
    cluster.go()
    cluster.wait_state(job, "COMPLETED")
    assert (cluster.work / "ran").read_text() == "\n" * steps
    assert tries() < 6 * steps


def test_the_page_and_the_metrics_sum_up_a_queue_of_many_pages(site):
    cluster = site.up(WIDE + "PriorityWeightFairshare=100000\n")  # with no age, one step of which outweighs these nices
    cluster.stay("-N2", "--exclusive")
    array = cluster.submit("--array=1-700", "--gres=gpu:1", "--nice=5")
    with dial(cluster) as line:
        nices = {line.ask(submit={"spec": {"nice": 1 + i * 7 % 300}, "payload": {"script": "IyE="}}).submitted.job_id:
                 1 + i * 7 % 300 for i in range(600)}
    web = Web(cluster)
    page = web.ask()[1]
    shown = re.findall(r"<tr><td>([^<]*)", page.partition('id="waiting"')[2].partition("</table>")[0])
    best = [str(job) for job in sorted(nices, key=lambda job: (nices[job], job))]
    assert shown == [*best[:8], f"{array}_[1-700]", *best[8:99]] and "And 501 more" in page
    metrics = web.metrics()
    assert metrics['berth_jobs{partition="main",state="PENDING"}'] == 1300
    assert metrics['berth_job_gpus{partition="main",state="PENDING"}'] == 700


def test_every_node_and_gpu_of_a_large_cluster_is_listed_once(site):
    cluster = site.up()
    cluster.configure(CONF.replace("PartitionName", "NodeName=x[1-3000] CPUs=4 Gres=gpu:2\nPartitionName"))
    with dial(cluster) as line:  # scontrol would start their agents
        assert line.ask(reconfigure={}).HasField("done")
    cluster.run("scontrol", "create", "reservation=r", "start=now", "duration=5", "users=root", "nodes=x2999",
                "flags=maint")
    names = ["n1", "n2", *(f"x{i}" for i in range(1, 3001))]
    with dial(cluster) as line:
        nodes = line.ask(describe={}).cluster.nodes
        assert [(node.status.name, node.reservation) for node in nodes] == [(n, "r" * (n == "x2999")) for n in names]
        gpus = line.ask(list_gpus={"fresh": True}).gpu_list.gpus
        assert [(gpu.node, gpu.index) for gpu in gpus] == [(name, index) for name in names for index in (0, 1)]
        cluster.run("scontrol", "delete", "reservation=r")
        cluster.configure(CONF)  # so that it is soon brought down
        assert line.ask(reconfigure={}).HasField("done")


def test_job_submit_lua_sees_each_job_of_a_change_that_no_one_message_could_hold(site):
    (site.conf / "job_submit.lua").write_text("""
        function slurm_job_submit() return slurm.SUCCESS end
        function slurm_job_modify(change, job)
            if change.comment == "bad" and job.name == "599" then return slurm.ERROR end
            if job.name == "0" then change.nice = 7 end
            return slurm.SUCCESS
        end""")
    cluster = site.up()
    with dial(cluster) as line:
        for i in range(600):
            line.ask(submit={"spec": {"name": str(i), "hold": True, "submit_line": "x" * 60000},
                             "payload": {"script": "IyE="}})
    cluster.configure(CONF + "JobSubmitPlugins=lua\n")
    cluster.run("scontrol", "reconfigure")
    with dial(cluster) as line:
        def update(comment):
            return line.ask(change_jobs={"action": "UPDATE", "filter": {"page_from": 999}, "fields": ["comment"],
                                         "values": {"comment": comment}})
        assert [failure.job for failure in update("bad").done.failures] == ["600"]
        assert "bad" not in cluster.out("squeue", "-h", "-o%k")
        assert update("good").HasField("done")
    assert cluster.out("squeue", "-h", "-o%k %y").splitlines() == ["good 7"] * 600
