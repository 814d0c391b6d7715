"""--gpu-freq, GpuFreqDef and --gpu-power, on emulated GPUs and through the stand-ins for both vendors."""

import os
import signal

import pytest
from harness import CONF, NOBODY, PROJECT, UNTIL_GO, frozen, is_alive, needs_root, wait_for
from standins import DEPRECATED, NO_PERMISSION, NOT_SUPPORTED, UNKNOWN, gpus, put, site_conf, wait_gpus
from wire import HEADER

ONE_GPU = "GresTypes=gpu,shard\nNodeName=n CPUs=4 Gres=gpu:1,shard:2\nPartitionName=p Nodes=n Default=YES\n"
CLOCK = "berth gpus --json | sed -n 's/.*\"clock_mhz\": \\([0-9]*\\).*/\\1/p'"


def batch_output(cluster, *options, wrap):
    cluster.submit("--wait", "--gpus=1", "-o", "out", *options, wrap=wrap)
    return cluster.wait_file("out")


def test_every_speed_is_set_and_then_restored(site):
    cluster = site.up(ONE_GPU)
    for speed, mhz in [("low", 210), ("medium", 810), ("high", 1410), ("highm1", 1395), ("1200", 1200), ("1206", 1200),
                       ("9999", 1410), ("1", 210), ("memory=high,low", 210), ("memory=high", 1095)]:
        assert batch_output(cluster, f"--gpu-freq={speed}", wrap=CLOCK) == str(mhz), speed
        assert gpus(cluster, "clock_mhz") == [1095]


def test_the_default_reaches_scripts_shells_and_steps_and_any_own_value_replaces_it(site):
    cluster = site.up("GpuFreqDef=high,memory=high\n" + ONE_GPU)
    assert batch_output(cluster, wrap=CLOCK) == "1410"
    assert cluster.out("salloc", "--gpus=1", "sh", "-c", CLOCK) == "1410"
    assert cluster.out("srun", "--gpus=1", "sh", "-c", CLOCK) == "1410"
    assert cluster.out("srun", "--gpus=1", "--gpu-freq=memory=high", "sh", "-c", CLOCK) == "1095"
    assert cluster.out("srun", "--gres=shard:1", "sh", "-c", CLOCK) == "1095"
    assert cluster.out("srun", "sh", "-c", CLOCK) == "1095"
    assert batch_output(cluster, "--gpu-freq=low", wrap=CLOCK) == "210"


@pytest.mark.parametrize("options, jobs", [(["--gpu-freq=high"], "1410"), ([], "1095")])
def test_a_steps_value_holds_for_that_step(site, options, jobs):
    cluster = site.up(ONE_GPU)
    (cluster.work / "clock").write_text(CLOCK)
    assert batch_output(cluster, *options, wrap="srun --gpu-freq=low sh clock; sh clock; srun sh clock").split() == [
        "210", jobs, jobs]


def test_only_the_jobs_gpus_change_on_each_of_its_nodes(site):
    cluster = site.up(CONF)
    job = cluster.stay("-N2", "--gres=gpu:1", "--gpu-freq=low", "--gpu-power=250")
    assert [(gpu["clock_mhz"], gpu["power_limit_w"]) for gpu in gpus(cluster)] == [(210, 250), (1095, 400)] * 2
    assert "TresFreq=gpu:low" in cluster.out("scontrol", "show", "job", job)
    cluster.end(job)
    assert [(gpu["clock_mhz"], gpu["power_limit_w"]) for gpu in gpus(cluster)] == [(1095, 400)] * 4


def test_verbose_prints_the_speeds_once(site):
    cluster, line = site.up(ONE_GPU), "GpuFreq=memory_freq:1215,graphics_freq:1410"
    assert batch_output(cluster, "--gpu-freq=high,verbose", wrap="srun true") == line
    for command in ("srun", "salloc"):
        assert cluster.run(command, "--gpus=1", "--gpu-freq=verbose,high", "true").stderr.count(line) == 1


def test_bad_speeds_are_refused(site):
    cluster = site.up(ONE_GPU)
    for value in ("fast", "memory=", "0", "-5", "high;low"):
        assert f"Invalid --gpu-freq argument: {value}" in cluster.refusal("srun", f"--gpu-freq={value}", "true",
                                                                          status=255)
    assert "shard" in cluster.refusal("sbatch", "--gres=shard:1", "--gpu-freq=high", "--wrap=true")
    cluster.configure("GpuFreqDef=quick\n" + ONE_GPU)
    assert "GpuFreqDef=quick" in cluster.refusal("scontrol", "reconfigure")


def test_nvidia_clocks_are_locked_and_a_job_that_asks_for_nothing_touches_nothing(machine):
    cluster, [card] = machine.nvidia(1).up(site_conf("gpu:1")), machine.cards
    card.set(locked_core=900)
    cluster.run("srun", "--gpus=1", "true")
    assert (card["locked_core"], card["changes"]) == (900, None)
    card.set(locked_core=None)
    assert batch_output(cluster, "--gpu-freq=high,memory=high", wrap=f"cat {card.folder}/locked_core; echo") == "1410"
    assert (card["locked_core"], card["changes"], card["application_core"]) == (None, 4, 1095)


@pytest.mark.parametrize("sites_own, boost_is_off", [(1095, None), (1005, 1)])
def test_application_clocks_show_the_jobs_speed_and_are_put_back_with_the_boost(machine, sites_own, boost_is_off):
    cluster = machine.nvidia(1, application_core=sites_own).up(site_conf("gpu:1", "GpuFreqDef=high,memory=high"))
    [card] = machine.cards
    query = f"{PROJECT}/tests/vendors/nvidia-smi --id={card['uuid']} --query-gpu=clocks.applications.gr"
    assert batch_output(cluster, wrap=f"{query}; srun --gpu-freq=low {query}; srun {query}") == "1410\n210\n1410"
    assert (card["application_core"], card["boost_is_off"], card["locked_core"]) == (sites_own, boost_is_off, None)


def test_a_driver_that_has_no_application_clocks_locks_without_a_word(machine):
    cluster, [card] = machine.nvidia(1).up(site_conf("gpu:1")), machine.cards
    card.fail(DEPRECATED, "DeviceSetApplicationsClocks", "DeviceResetApplicationsClocks")
    assert batch_output(cluster, "--gpu-freq=low", wrap=f"cat {card.folder}/locked_core; echo") == "210"
    assert gpus(cluster, "state") == ["free"] and card["changes"] == 2


def test_an_old_card_gets_application_clocks_and_the_sites_own_come_back(machine):
    cluster = machine.nvidia(1, **{"memory_levels": [405, 1215], "core_levels.405": [405, 300],
                                   "application_core": 1005}).up(site_conf("gpu:1"))
    [card] = machine.cards
    card.fail(NOT_SUPPORTED, "DeviceSetGpuLockedClocks", "DeviceSetMemoryLockedClocks")
    for speed, expected in [("high", (1410, 1215)), ("memory=low,low", (300, 405)), ("memory=low", (405, 405))]:
        job = cluster.stay("--gpus=1", f"--gpu-freq={speed}")
        assert (gpus(cluster, "clock_mhz")[0], card["application_memory"]) == expected
        cluster.end(job)
        assert (card["application_core"], card["application_memory"]) == (1005, 1215)


def test_a_memory_clock_that_is_already_right_gives_no_line_and_one_that_is_not_gives_one(machine):
    cluster = machine.nvidia(2, **{"memory_levels": [1215, 405], "core_levels.405": [405]}).up(site_conf("gpu:2"))
    for card in machine.cards:
        card.fail(NOT_SUPPORTED, "DeviceSetMemoryLockedClocks", "DeviceSetApplicationsClocks")
    done = cluster.run("srun", "--gpus=2", "--gpu-freq=memory=high,high", "sh", "-c", CLOCK)
    assert (done.stdout.split(), done.stderr) == (["1410"] * 2, "")
    cluster.wait_idle()
    done = cluster.run("srun", "--gpus=2", "-n2", "--gpu-freq=memory=low,high", "sh", "-c", CLOCK)
    assert done.stdout.split() == ["1410"] * 4
    assert done.stderr == ("berth: warning: a: GPUs 0-1: cannot set the memory clock to 405 MHz: "
                           "this card or its driver does not support it\n")


def test_a_refusal_is_one_true_line_and_the_job_runs(machine):
    cluster = machine.nvidia(1).up(site_conf("gpu:1", "GpuFreqDef=high"))
    machine.cards[0].fail(UNKNOWN, "DeviceSetGpuLockedClocks")
    line = "berth: warning: a: GPU 0: cannot set the core clock to 1410 MHz: the driver says: Unknown Error"
    assert batch_output(cluster, wrap="srun true; srun echo ran") == f"{line}\nran"
    assert cluster.run("salloc", "--gpus=1", "srun", "true").stderr.count(line) == 1
    assert machine.cards[0]["changes"] is None


@needs_root
def test_without_root_the_line_says_so(machine):
    machine.nvidia(1).cards[0].fail(NO_PERMISSION, "DeviceSetGpuLockedClocks")
    machine.cluster.give_to(NOBODY)
    done = machine.up(site_conf("gpu:1")).run("srun", "--gpus=1", "--gpu-freq=low", "true")
    assert done.stderr.endswith("210 MHz: only root may, and Berth was not started as root\n")


def test_the_power_limit_stays_within_the_sites_and_returns_to_it(machine):
    cluster, [card] = machine.nvidia(1).up(site_conf("gpu:1")), machine.cards
    for watts, set_mw, said in [(250, "250000", ""), (350, "300000", "300 W, not 350: that is the most that the site"),
                                (50, "100000", "100 W, not 50: that is the least that the card")]:
        done = cluster.run("srun", "--gpus=1", f"--gpu-power={watts}", "cat", card.folder / "limit_mw")
        assert done.stdout == set_mw and said in done.stderr and bool(said) == bool(done.stderr)
        cluster.wait_idle()
        assert card["limit_mw"] == 300000


def test_amd_clocks_and_power_are_set_and_restored(machine):
    cluster, card = machine.amd(2).up(site_conf("gpu:2", "GpuFreqDef=high,memory=low")), machine.cards[0]
    names = ["power_dpm_force_performance_level", "pp_dpm_sclk", "pp_dpm_mclk", "hwmon/hwmon3/power1_cap"]
    cluster.run("berth", "drain", "a:1", "--reason=test")
    assert batch_output(cluster, "--gpu-power=400", wrap=f"cd {card.folder}; paste {' '.join(names)}").split() == [
        "manual", "2", "0", "400000000"]
    assert (card[names[0]], card[names[3]], machine.cards[1][names[0]]) == ("auto", 500000000, "auto")


def test_amd_clocks_that_the_site_has_set_by_hand_are_left_alone(machine):
    machine.amd(2)
    for card in machine.cards:
        card.set(power_dpm_force_performance_level="manual")
    done = machine.up(site_conf("gpu:2")).run("srun", "--gpus=2", "--gpu-freq=low", "true")
    assert "the site has set its clocks by hand" in done.stderr
    assert all("1: 800Mhz *" in card["pp_dpm_sclk"] for card in machine.cards)


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: is_alive(pid), False)


@pytest.mark.parametrize("killed", ["supervisor", "agent", "probe", "agent supervisor", "agent probe",
                                    "controller agent probe supervisor"])
def test_settings_are_restored_whatever_is_killed(machine, killed):
    cluster, [card] = machine.nvidia(1).up(site_conf("gpu:1")), machine.cards
    job = cluster.submit("--gpus=1", "--gpu-freq=low", "--gpu-power=200", "--no-requeue",
                         wrap=f"echo $PPID >supervisor; {UNTIL_GO}")
    pids = {"supervisor": int(cluster.wait_file("supervisor")), "agent": cluster.pid("a"),
            "probe": int((cluster.state / "nodes/a/probe.pid").read_text()), "controller": cluster.pid("controller")}
    for name in killed.split():
        kill(pids[name])
    if "supervisor" not in killed:
        assert (card["locked_core"], card["limit_mw"]) == (210, 200000)
        cluster.go()
    if "agent probe" in killed:
        cluster.run("berth", "up")
    wait_for(lambda: (card["locked_core"], card["limit_mw"]), (None, 300000))
    cluster.run("berth", "up")
    cluster.wait_state(job, "NODE_FAIL" if "supervisor" in killed else "COMPLETED")


def test_a_setting_made_just_before_the_probe_dies_is_undone(machine):
    cluster, [card] = machine.nvidia(1).up(site_conf("gpu:1")), machine.cards
    card.fail("hang", "AfterChange")
    srun = cluster.start("srun", "--gpus=1", "--gpu-freq=low", "true")
    wait_for(lambda: bool(card["hung"]))
    card.fail("crash")  # the next probes too
    os.kill(card["hung"], signal.SIGKILL)
    assert srun.wait() == 0
    assert card["locked_core"] == 210 and gpus(cluster, "state") == ["unresponsive"]
    card.set(**{"fail": None, "fail.AfterChange": None})
    cluster.kill("a")
    cluster.run("berth", "up")
    wait_for(lambda: card["locked_core"], None)


def test_a_card_that_cannot_be_restored_takes_no_job_until_it_can(machine):
    cluster, [card] = machine.nvidia(1).up(site_conf("gpu:1")), machine.cards
    card.fail(UNKNOWN, "DeviceResetGpuLockedClocks")
    cluster.submit("--gpus=1", "--gpu-freq=low")
    job = cluster.submit("--gpus=1", "-o", "out", wrap=CLOCK)
    wait_gpus(cluster, "state", ["unresponsive"])
    assert "cannot be undone" in gpus(cluster, "reason")[0] and cluster.field(job, "%T") == "PENDING"
    put(card.folder, **{"fail.DeviceResetGpuLockedClocks": None})
    assert cluster.wait_file("out") == "1095"


def count_frames(path):
    data, count = path.read_bytes(), 0
    while len(data) >= HEADER.size:
        data, count = data[HEADER.size + HEADER.unpack_from(data)[1]:], count + 1
    return count


def test_the_news_of_such_a_card_is_not_overtaken_by_the_end_of_its_job(machine):
    cluster, [card] = machine.nvidia(1).up(site_conf("gpu:1")), machine.cards
    card.fail(UNKNOWN, "DeviceResetGpuLockedClocks")
    cluster.submit("--gpus=1", "--gpu-freq=low", wrap=f"srun --gres=none sh -c 'echo > up; {UNTIL_GO}'")
    job = cluster.submit("--gpus=1")
    cluster.wait_file("up")
    [journal] = (cluster.state / "nodes/a").glob("*.journal")
    for daemon in cluster.daemons():  # so that the controller acts on each message before the agent sends the next
        os.sched_setaffinity(daemon, [min(os.sched_getaffinity(0))])
    os.setpriority(os.PRIO_PROCESS, cluster.pid("a"), 19)
    with frozen(cluster.pid("a")):  # the step's end then makes the supervisor the first to be heard
        cluster.go()
        wait_for(lambda: count_frames(journal), 3)
    wait_gpus(cluster, "state", ["unresponsive"])
    assert cluster.field(job, "%T") == "PENDING"


def test_taking_the_cluster_down_restores_settings_and_leaves_no_probe(machine):
    cluster, [card] = machine.nvidia(1).up(site_conf("gpu:1")), machine.cards
    cluster.stay("--gpus=1", "--gpu-freq=high")
    assert gpus(cluster, "clock_mhz") == [1410]
    probe = int((cluster.state / "nodes/a/probe.pid").read_text())
    cluster.run("berth", "down")
    assert card["locked_core"] is None and not is_alive(probe)


def test_taking_the_cluster_down_names_a_card_that_could_not_be_restored(machine):
    cluster, [card] = machine.nvidia(1).up(site_conf("gpu:1")), machine.cards
    card.fail(UNKNOWN, "DeviceResetGpuLockedClocks")
    cluster.run("srun", "--gpus=1", "--gpu-freq=low", "true")
    assert f"could not be undone on {card['uuid']}" in cluster.run("berth", "down").stderr
    card.fail(None, "DeviceResetGpuLockedClocks")
    machine.up(site_conf("gpu:1"))
    assert card["locked_core"] is None and cluster.run("berth", "down").stderr == ""


def test_a_limit_that_the_site_changes_during_a_job_stands(machine):
    cluster, [card] = machine.nvidia(1).up(site_conf("gpu:1")), machine.cards
    cluster.submit("--wait", "--gpus=1", "--gpu-power=150", wrap=f"printf 120000 >{card.folder}/limit_mw")
    assert card["limit_mw"] == 120000


def test_partitions_of_an_amd_card_leave_its_settings_alone(machine):
    cluster = machine.amd(2, partitioned=True).up(site_conf("gpu:2"))
    done = cluster.run("srun", "--gpus=1", "--gpu-power=300", "cat",
                       machine.cards[0].folder / "hwmon/hwmon3/power1_cap")
    assert done.stdout == "500000000" and "a slice of a card has no clocks or power limit" in done.stderr
    assert len(set(gpus(cluster, "uuid"))) == 2 and gpus(cluster, "utilization_percent") == [None, None]


def test_a_step_that_ends_while_there_is_no_probe_gives_its_clock_back(machine):
    cluster, [card] = machine.nvidia(1).up(site_conf("gpu:1")), machine.cards
    cluster.submit("--gpus=1", "--gpu-freq=high",
                   wrap=f"srun --gpu-freq=low sh -c 'echo >in; {UNTIL_GO}'; echo >after; sleep 1000")
    cluster.wait_file("in")
    cluster.kill("a")
    kill(int((cluster.state / "nodes/a/probe.pid").read_text()))
    cluster.go()
    cluster.wait_file("after")
    cluster.run("berth", "up")
    wait_for(lambda: card["locked_core"], 1410)
