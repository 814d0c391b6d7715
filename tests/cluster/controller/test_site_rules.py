"""A site's rules are kept, or its cluster does not start."""

import re

import pytest
from harness import CONF, DAEMON, NOBODY, UNTIL_GO, needs_root, wait_for
from parts import skip_without

REAL = "PartitionName=main Nodes=ALL Default=YES\nMaxNodeCount=4\n"

# What slurm.conf gains, the name that accepts it, and part of the consequence.
UNENFORCED = [
    ("MCSPlugin=mcs/user", "MCSPlugin", "may share a node"),
    ("JobContainerType=job_container/tmpfs", "JobContainerType", "/tmp and /dev/shm"),
    ("NamespaceType=namespace/tmpfs", "NamespaceType", "/tmp and /dev/shm"),
    ("JobSubmitPlugins=throttle", "JobSubmitPlugins", "without the checks of the plugin throttle"),
    ("AccountingStorageEnforce=wckeys", "AccountingStorageEnforce", "wckeys is not enforced"),
    ("PartitionName=p Nodes=ALL ExclusiveTopo=YES", "ExclusiveTopo", "share switches"),
    ("PartitionName=p Nodes=ALL Exclusive=TOPO", "Exclusive", "share switches"),
]


def start_real(site, text, status=0):
    site.configure(text)
    return site.run("berth", "up", "--conf", site.conf, status=status).stderr


@pytest.mark.parametrize("line, name, consequence", UNENFORCED, ids=[row[1] for row in UNENFORCED])
def test_a_rule_that_is_not_kept_stops_a_real_cluster_until_it_is_named(site, line, name, consequence):
    text = f"{REAL}{line}\n"
    said = start_real(site, text, status=1)
    assert "slurm.conf:3" in said and consequence in said and f"IgnoreKeys={name}" in said
    assert not (site.state / "controller.sock").exists()
    start_real(site, REAL)
    site.configure(text)
    assert "slurm.conf:3" in site.refusal("scontrol", "reconfigure")
    site.configure(f"{text}IgnoreKeys=Other,{name.lower()}\n")
    assert consequence in site.run("scontrol", "reconfigure").stderr


def test_emulation_the_doctor_and_the_simulator_load_such_a_config(site):
    text = CONF + "".join(f"{row[0].replace('=p ', f'=p{i} ')}\n" for i, row in enumerate(UNENFORCED) if i != 5)
    site.up(text).submit("-W", "-o", "/dev/null")
    found = site.run("berth", "doctor", "--conf", site.conf, status=None).stdout
    assert "MCSPlugin" in site.warnings and "MCSPlugin" in found
    skip_without("sim")
    (site.work / "trace.swf").write_text("1 0 0 10 1 -1 -1 1 10 -1 1 1 1 1 1 1 -1 -1\n")
    site.run("berth", "sim", "--conf", site.conf, "--trace", "trace.swf")


def test_only_a_required_spank_plugin_other_than_pyxis_stops_it(site):
    (site.conf / "more").mkdir()
    (site.conf / "plugstack.conf").write_text("required spank_pyxis.so\noptional x11.so\ninclude more/*.conf\n")
    start_real(site, REAL)
    (site.conf / "more/tmp.conf").write_text("# private /tmp\nrequired /usr/lib/slurm/private-tmpdir.so base=/tmp\n")
    said = site.refusal("scontrol", "reconfigure")
    assert "tmp.conf:2" in said and "IgnoreKeys=private-tmpdir.so" in said
    site.configure(REAL + "IgnoreKeys=private-tmpdir.so\n")
    site.run("scontrol", "reconfigure")


def test_a_rule_that_is_not_kept_cannot_be_set_by_command(site):
    start_real(site, REAL)
    assert "share switches" in site.refusal("scontrol", "update", "PartitionName=main", "ExclusiveTopo=YES")


@needs_root
def test_slurmdbd_confs_private_data_covers_the_history_and_not_the_queue(site):
    (site.conf / "slurmdbd.conf").write_text("PrivateData=jobs,usage,users\n")
    site.up()
    site.run("sacctmgr", "-i", "add", "user", "daemon,nobody", "account=root")
    for user in (DAEMON, NOBODY):
        site.submit("-H", user=user)
    assert site.out("sacct", "-anXP", "-o", "User", user=NOBODY) == "nobody"
    assert "daemon" not in site.out("sacctmgr", "-nP", "show", "user", user=NOBODY)
    assert site.out("squeue", "-h", "-o", "%u", user=NOBODY).split() == ["daemon", "nobody"]
    assert site.history("User", "-aX") == ["daemon", "nobody"]


@needs_root
def test_coordinators_can_be_kept_from_the_accounts(site):
    (site.conf / "slurmdbd.conf").write_text("DisableCoordDBD=yes\n")
    site.up()
    for words in ("account lab", "user nobody account=lab", "coordinator account=lab names=nobody"):
        site.run("sacctmgr", "-i", "add", *words.split())
    assert "denied" in site.refusal("sacctmgr", "-i", "add", "user", "daemon", "account=lab", user=NOBODY)


@pytest.mark.parametrize("flag, kept", [("", "up infinite"), ("KeepPartState", "down infinite"),
                                        ("KeepPartInfo", "down 5:00")])
def test_reconfig_flags_say_what_stays_of_a_partition(site, flag, kept):
    text = f"{CONF}ReconfigFlags={flag}\n"
    site.up(text).run("scontrol", "update", "PartitionName=main", "State=DOWN", "MaxTime=5")
    site.run("scontrol", "reconfigure")
    assert site.out("sinfo", "-h", "-o", "%a %l") == kept
    site.kill("controller")
    assert site.up(text).out("sinfo", "-h", "-o", "%a %l") == kept


def test_a_time_limit_is_required_of_updates_and_of_every_command(site):
    site.up(CONF + "JobSubmitPlugins=require_timelimit\n")
    for command in (["srun", "true"], ["salloc", "true"], ["sbatch", "--wrap=true"]):
        assert "Time limit specification required" in site.refusal(*command)
        assert "time limit is invalid" in site.refusal(command[0], "-t", "0", command[1])
    job = site.submit("-H", "-t", "5")
    assert "time limit is invalid" in site.refusal("scontrol", "update", f"JobId={job}", "TimeLimit=UNLIMITED")
    assert site.field(job, "%l") == "5:00"


def test_the_size_of_arrays_and_scripts(site):
    site.up(CONF + "SchedulerParameters=max_array_tasks=5,max_script_size=200\n")
    site.submit("-H", "-a", "1-9:2")
    assert "Invalid job array" in site.refusal("sbatch", "-a", "1-6", "--wrap=true")
    assert "too long" in site.refusal("sbatch", "--wrap", "x" * 200)


def test_each_run_gets_one_line_in_the_completion_log(site):
    site.up(CONF + "JobCompType=jobcomp/filetxt\nJobCompLoc=done.log\n")
    site.run("sbatch", "-W", "-J", "two\nlines", "-t5", "-N2", "--wrap=exit 3", status=3)
    running = site.stay()
    site.run("scontrol", "requeuehold", running)
    site.wait_state(running, "PENDING")
    site.run("berth", "down")
    first, *rest = (site.conf / "done.log").read_text().splitlines()
    assert re.match(r"JobId=1 UserId=\S+\(\d+\) .* JobState=FAILED Partition=main TimeLimit=5 .* NodeList=n\[1-2] "
                    r"NodeCnt=2 .* ExitCode=3:0 $", first)
    runs = [re.search(r"JobId=(\d+) .* JobState=(\w+)", line).groups() for line in rest]
    assert runs == [("2", "PENDING"), ("2", "CANCELLED")]


def failing_prolog(site, more):
    site.write_hook("prolog", "exit 1")
    return site.up(f"{CONF}Prolog={site.conf}/prolog\n{more}\n")


def test_a_failed_prolog_can_requeue_a_job_that_asked_for_none(site):
    job = failing_prolog(site, "PrologFlags=ForceRequeueOnFail").submit("--no-requeue")
    wait_for(lambda: site.field(job, "%T %r"), "PENDING JobHeldUser")


def test_a_job_whose_prologs_keep_failing_is_held(site):
    job = failing_prolog(site, "SchedulerParameters=nohold_on_prolog_fail\nMaxBatchRequeue=1").submit(wrap=UNTIL_GO)
    wait_for(lambda: site.field(job, "%T %r"), "PENDING JobHeldAdmin")
    assert "its prolog had failed 2 times" in site.out("berth", "why", job)


def test_a_pattern_of_included_plugins_does_not_take_in_the_other_files(site):
    (site.conf / "slurmdbd.conf").write_text("StoragePass=hunter2 more\n")
    (site.conf / "plugstack.conf.d").mkdir()
    (site.conf / "plugstack.conf.d/a.conf").write_text("required tmpdir.so\n")
    (site.conf / "plugstack.conf").write_text("include /etc/slurm/plugstack.conf.d/*.conf\ninclude slurmdbd.conf\n")
    said = site.up().warnings
    assert "required tmpdir.so" in said and "hunter2" not in said and said.count("warning") == 2


@pytest.mark.parametrize("file, line, said", [
    ("slurm.conf", "AccountingStorageEnforce=all", "includes wckeys"),
    ("slurm.conf", "PrologFlags=Serail", "know Serail"),
    ("slurm.conf", "ReconfigFlags=KeepPart", "know KeepPart"), ("slurm.conf", "JobAcctGatherParams=Kill", "know Kill"),
    ("slurmdbd.conf", "PrivateDta=hunter2", "PrivateDta: Berth does not know")])
def test_a_rule_that_is_misspelt_or_implied_is_not_dropped_in_silence(site, file, line, said):
    (site.conf / file).write_text(line)
    warnings = site.up(CONF + (line if file == "slurm.conf" else "")).warnings
    assert said in warnings and "hunter2" not in warnings
