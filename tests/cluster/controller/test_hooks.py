"""The site's Lua scripts and programs."""

import os
import shutil
import subprocess

import pytest
from harness import CONF, NOBODY, PATIENCE, UNTIL_GO, frozen, is_alive, needs_root, wait_for
from standins import site_conf
from wire import dial

FEATURED = CONF.replace("Gres=gpu:a100:2", "Gres=gpu:a100:4 Features=gpu")

HIGH_CLOCKS = """\
function slurm_cli_setup_defaults(options, early) return slurm.SUCCESS end
function slurm_cli_post_submit(offset, job, step) return slurm.SUCCESS end
function slurm_cli_pre_submit(options, offset)
    if options["constraint"] == "gpu" and options["gpu-freq"] == nil then
        options["gpu-freq"] = "high"
    end
    return slurm.SUCCESS
end
"""

EVEN_GPUS = """\
function slurm_job_submit(job, partitions, uid)
    local head, count = string.match(job.tres_per_node or "", "^(.*gpu.*[:=])(%d+)$")
    if count and count % 2 == 1 then
        job.tres_per_node = head .. (tonumber(count) + 1)
        slurm.log_user("%d GPUs were rounded up", tonumber(count))
    end
    return slurm.SUCCESS
end
function slurm_job_modify(change, job, partitions, uid) return slurm.SUCCESS end
"""


def with_lua(site, name, text, more=""):
    (site.conf / f"{name}.lua").write_bytes(text if isinstance(text, bytes) else text.encode())
    key = "JobSubmitPlugins" if name == "job_submit" else "CliFilterPlugins"
    return site.up(f"{FEATURED}{key}=lua\n{more}")


def with_programs(site, more="", **bodies):
    return site.up(CONF + more + "".join(f"{key}={site.write_hook(key, body)}\n" for key, body in bodies.items()))


def lines(cluster, name):
    path = cluster.work / name
    return path.read_text().splitlines() if path.exists() else []


@pytest.mark.parametrize("options, expected", [
    (["-C", "gpu"], "high"), (["-C", "gpu", "--gpu-freq=low"], "low"), ([], None)])
def test_a_filter_raises_the_clocks_of_gpu_jobs_that_name_none(site, options, expected):
    cluster = with_lua(site, "cli_filter", HIGH_CLOCKS)
    record = cluster.out("scontrol", "show", "job", cluster.submit("-H", "-G1", *options))
    assert f"TresFreq=gpu:{expected}" in record if expected else "TresFreq" not in record
    told = cluster.out("srun", "-G1", *options, "sh", "-c", "echo $SLURM_GPU_FREQ")
    assert told == (expected or "")


@pytest.mark.parametrize("gres, given", [("gpu:1", 2), ("gpu:a100:3", 4), ("gpu:2", 2)])
def test_a_submit_script_rounds_odd_gpu_counts_up(site, gres, given):
    cluster = with_lua(site, "job_submit", EVEN_GPUS)
    done = cluster.run("srun", f"--gres={gres}", "printenv", "CUDA_VISIBLE_DEVICES")
    assert len(done.stdout.split(",")) == given
    assert ("were rounded up" in done.stderr) == (gres != "gpu:2")


@pytest.mark.parametrize("saved", [
    lambda text: text.replace("\n", "\r\n").encode(), lambda text: text.encode("utf-8-sig"),
    lambda text: text.rstrip().encode()], ids=["crlf", "bom", "no last newline"])
def test_a_script_works_however_it_was_saved(site, saved):
    cluster = with_lua(site, "job_submit", saved(EVEN_GPUS))
    assert len(cluster.share(cluster.stay("--gres=gpu:1")).gpus) == 2


MISBEHAVIOURS = {
    "while true do end": "had not finished after 1 s",
    "while true do pcall(function() while true do end end) end": "had not finished after 1 s",
    "os.execute('sleep 1000')": "had not finished after 1 s",
    "error('no such project')": "no such project",
    "os.exit(3)": "ended the process",
    "local huge = string.rep('x', 1 << 30)": "not enough memory",
}


@pytest.mark.parametrize("body", MISBEHAVIOURS)
@pytest.mark.parametrize("name, head, asked", [
    ("job_submit", "slurm_job_submit(job)", "job.name"),
    ("cli_filter", "slurm_cli_pre_submit(job)", "job['job-name']")])
def test_a_script_that_misbehaves_costs_only_its_own_job(site, name, head, asked, body):
    cluster = with_lua(site, name, f"function {head} if {asked} == 'bad' then {body} end return slurm.SUCCESS end",
                       "MessageTimeout=2\n" if "had not finished" in MISBEHAVIOURS[body] else "MessageTimeout=120\n")
    said = cluster.refusal("sbatch", "-J", "bad", "--wrap", "true")
    assert MISBEHAVIOURS[body] in said and f"{name}.lua" in said
    wait_for(lambda: cluster.out("sbatch", "--parsable", "-J", "good", "--wrap", "true", status=None), "1")


def test_the_controller_works_on_while_a_submit_script_hangs(site):
    cluster = with_lua(site, "job_submit", f"""
        function slurm_job_submit(job)
            if job.name == "slow" then os.execute("cd {site.work}; echo > hung; {UNTIL_GO}") end
            return slurm.SUCCESS
        end""", "MessageTimeout=600\n")
    running, waiting = cluster.stay("-N2", "--exclusive"), cluster.submit()
    slow = cluster.start("sbatch", "-J", "slow", "--wrap", "true")
    cluster.wait_file("hung")
    cluster.end(running)
    cluster.wait_state(waiting, "COMPLETED")
    assert slow.poll() is None
    cluster.go()
    assert slow.wait() == 0


def test_a_script_with_a_syntax_error_is_named_and_can_be_mended(site):
    cluster = with_lua(site, "job_submit", "function slurm_job_submit(job)\nreturn return\nend")
    assert "job_submit.lua:2" in cluster.refusal("sbatch", "--wrap", "true")
    (site.conf / "job_submit.lua").write_text(EVEN_GPUS)
    assert cluster.submit() == 1


def test_a_submit_script_can_refuse_a_change(site):
    cluster = with_lua(site, "job_submit", """
        function slurm_job_submit(job) return slurm.SUCCESS end
        function slurm_job_modify(change, job)
            if change.name == "secret" then slurm.log_user("not %s", job.name) return slurm.ERROR end
            return slurm.SUCCESS
        end""")
    job = cluster.submit("-H", "-J", "first")
    assert "not first" in cluster.refusal("scontrol", "update", f"JobId={job}", "JobName=secret")
    cluster.run("scontrol", "update", f"JobId={job}", "JobName=second")
    assert cluster.field(job, "%j") == "second"


def test_the_commands_and_the_controller_do_not_load_lua(programs):
    def libraries(name):
        return subprocess.run(["ldd", programs / name], capture_output=True, text=True, check=True).stdout
    assert "liblua" in libraries("berth-hooks")
    assert "liblua" not in libraries("berth") + libraries("berth-controller")


def test_the_sites_programs_run_in_order_and_know_the_job(site):
    note = 'echo "$SLURM_SCRIPT_CONTEXT $SLURM_JOB_ID" >> order'
    cluster = with_programs(site, PrologSlurmctld=note, Prolog=note + '; echo "$SLURM_JOB_GPUS" > gpus',
                            TaskProlog=note + "; echo export TOOL=ready; echo unset DROPPED; echo print hello",
                            TaskEpilog=note, Epilog=note, EpilogSlurmctld=note)
    job = cluster.submit("-G2", "-o", "out", wrap='echo job >> order; echo "$TOOL ${DROPPED-gone}"',
                         env={"DROPPED": "1"})
    wait_for(lambda: len(lines(cluster, "order")), 7)
    assert lines(cluster, "order") == [f"prolog_slurmctld {job}", f"prolog_slurmd {job}", f"prolog_task {job}", "job",
                                       f"epilog_task {job}", f"epilog_slurmd {job}", f"epilog_slurmctld {job}"]
    assert lines(cluster, "out") == ["hello", "ready gone"]
    assert lines(cluster, "gpus") == ["0,1"]


def test_several_prologs_run_in_the_order_given(site):
    names = [site.write_hook(name, f"echo {name} >> order") for name in "ba"]
    cluster = site.up(CONF + "".join(f"Prolog={name}\n" for name in names))
    cluster.run("srun", "true")
    assert lines(cluster, "order") == ["b", "a"]
    shown = [line.split() for line in cluster.out("scontrol", "show", "config").splitlines()]
    assert [words for words in shown if str(names[0]) in words or str(names[1]) in words] == [
        [f"Prolog[{index}]", "=", str(name)] for index, name in enumerate(names)]


@needs_root
def test_a_prolog_is_roots_and_a_task_prolog_is_the_users(site):
    cluster = with_programs(site, Prolog="id -u > prolog", TaskProlog="id -u > task")
    cluster.run("srun", "true", user=NOBODY)
    assert (lines(cluster, "prolog"), lines(cluster, "task")) == (["0"], [str(NOBODY)])


@pytest.mark.parametrize("body, cause", [("exit 3", "code 3"), ("echo $$ > pid; exec sleep 1000", "1 s")])
def test_a_failed_prolog_drains_its_node_and_keeps_the_job(site, body, cause):
    cluster = with_programs(site, "PrologEpilogTimeout=1\n" if cause == "1 s" else "", Prolog=body)
    job = cluster.submit("-w", "n1", wrap="touch ran")
    wait_for(lambda: cluster.out("sinfo", "-h", "-n", "n1", "-o", "%T"), "drained")
    cluster.wait_state(job, "PENDING")
    assert cluster.out("sinfo", "-h", "-n", "n1", "-o", "%E") == "Prolog error"
    assert cause in (cluster.state / "controller.log").read_text()
    assert cause in cluster.out("berth", "why", job)
    assert not (cluster.work / "ran").exists()
    assert not any(is_alive(int(pid)) for pid in lines(cluster, "pid"))


@pytest.mark.parametrize("key, victim", [("PrologSlurmctld", None), ("Prolog", "controller"), ("Prolog", "n1")])
def test_commands_can_be_used_on_a_job_whose_nodes_are_not_yet_ready(site, key, victim):
    cluster = with_programs(site, **{key: f"echo > begun; {UNTIL_GO}"})
    job = cluster.stay()
    cluster.wait_file("begun")
    if victim:
        cluster.kill(victim)
        cluster.run("berth", "up")
    (cluster.work / "data").write_text("sent\n")
    assert "still not ready" in cluster.refusal("sbcast", "-t1", "-j", job, "data", "copy")
    sending = cluster.start("sbcast", "-f", "-j", job, "data", "copy")
    assert cluster.out("sstat", "-nP", "-o", "JobID", "-j", f"{job}.batch") == f"{job}.batch"
    assert "CPU Utilized: 00:00:00" in cluster.out("seff", job)
    cluster.go()
    assert sending.communicate(timeout=PATIENCE) == ("", "") and sending.returncode == 0
    assert lines(cluster, "copy") == ["sent"]


def test_an_epilog_does_not_find_its_own_job_running(site):
    cluster = with_programs(site, Epilog=f"PATH={site.env['PATH']} BERTH_STATE={site.state} "
                                         "squeue -h -j $SLURM_JOB_ID -o %T > seen$SLURM_JOB_ID")
    job = cluster.submit("-w", "n1", wrap=f"echo $$ > pid; {UNTIL_GO}")
    script = int(cluster.wait_file("pid"))
    with frozen(cluster.pid("n1")):  # so the news of the end is held up, for as long as another job takes
        cluster.go()
        wait_for(lambda: is_alive(script), False)
        cluster.submit("-W", "-w", "n2")
    assert cluster.wait_file(f"seen{job}") == "COMPLETING"


@pytest.mark.parametrize("daemon", ["controller", "n1"])
def test_an_epilog_runs_though_a_daemon_is_away(site, daemon):
    cluster = with_programs(site, Epilog="echo $SLURM_JOB_ID > cleaned")
    job = cluster.submit("-w", "n1", wrap=f"echo > up; {UNTIL_GO}")
    cluster.wait_file("up")
    cluster.kill(daemon)
    cluster.go()
    assert cluster.wait_file("cleaned") == str(job)
    cluster.run("berth", "up")
    cluster.wait_state(job, "COMPLETED")


def test_a_node_is_kept_until_its_epilog_ends_and_drained_if_that_fails(site):
    cluster = with_programs(site, Epilog=f"echo > cleaning; {UNTIL_GO}; exit 1")
    first, second = (cluster.submit("-w", "n1", "--exclusive") for _ in range(2))
    cluster.wait_file("cleaning")
    assert cluster.field(second, "%T") == "PENDING"
    cluster.go()
    cluster.wait_state(first, "COMPLETED")
    wait_for(lambda: cluster.out("sinfo", "-h", "-n", "n1", "-o", "%T"), "drained")
    assert "Epilog" in cluster.out("sinfo", "-h", "-n", "n1", "-o", "%E")
    assert cluster.field(second, "%T") == "PENDING"


def test_a_hanging_controller_prolog_holds_up_only_its_own_job(site):
    cluster = with_programs(site, PrologSlurmctld=f'[ "$SLURM_JOB_NAME" != slow ] || {{ echo > hung; {UNTIL_GO}; }}')
    slow = cluster.submit("-J", "slow", wrap="echo > ran")
    cluster.wait_file("hung")
    cluster.run("srun", "true")
    assert not (cluster.work / "ran").exists()
    cluster.go()
    cluster.wait_state(slow, "COMPLETED")


@pytest.mark.parametrize("key", ["PrologSlurmctld", "Prolog"])
def test_gpus_are_read_and_a_part_is_explained_while_a_prolog_hangs(site, key):
    cluster = with_programs(site, **{key: f"echo > hung; {UNTIL_GO}"})
    job = cluster.submit("--gpus=0.5")
    cluster.wait_file("hung")
    with dial(cluster) as line:  # a command would give up on fresh readings, and take the old ones
        assert len(line.ask(list_gpus={"fresh": True}).gpu_list.gpus) == 4
    assert "Not known" not in cluster.out("berth", "why", job)
    cluster.go()


@pytest.mark.parametrize("key, at_once", [("MailProg", 8), ("EpilogSlurmctld", 32)])
def test_mail_or_epilogs_that_hang_delay_no_start(machine, key, at_once):
    site = machine.cluster
    os.mkfifo(site.work / "gate")
    hung, prolog = site.write_hook("hung", "echo x >> begun; : < gate"), site.write_hook("prolog", "true")
    machine.up(site_conf("", f"{key}={hung}\nPrologSlurmctld={prolog}").replace(" Gres=", ""))
    site.submit("-W", "--array=1-40", "--mail-type=END,ARRAY_TASKS", "-o", "/dev/null")
    wait_for(lambda: site.wait_file("begun").count("x"), at_once)
    site.run("srun", "true")
    with open(site.work / "gate", "w"):
        wait_for(lambda: site.wait_file("begun").count("x"), 40 + (key == "EpilogSlurmctld"))


def test_mail_for_which_the_queue_has_no_room_is_logged_and_not_sent(machine):
    site = machine.cluster
    hung = site.write_hook("hung", UNTIL_GO)
    machine.up(site_conf("", f"MailProg={hung}\nMaxArraySize=10001\nMaxJobCount=20000").replace(" Gres=", ""))
    site.run("scancel", site.submit("-H", "--array=1-10000", "--mail-type=END,ARRAY_TASKS"))
    last = site.submit("-H", "--mail-type=END")
    site.run("scancel", last)
    log = site.state / "controller.log"
    wait_for(lambda: f"MailProg of job {last} is not run, since 10000 like it" in log.read_text())
    assert log.read_text().count("is not run") == 1
    site.go()


def test_a_job_outlives_a_controller_killed_during_its_prolog(site):
    cluster = with_programs(site, PrologSlurmctld=f"echo > hung; {UNTIL_GO}")
    job = cluster.submit(wrap="echo once >> ran")
    cluster.wait_file("hung")
    cluster.kill("controller")
    cluster.go()
    cluster.run("berth", "up")
    cluster.wait_state(job, "COMPLETED")
    assert lines(cluster, "ran") == ["once"]


def test_a_job_that_the_controllers_prolog_keeps_failing_is_held(site):
    cluster = with_programs(site, PrologSlurmctld="echo try >> tries; exit 1")
    job = cluster.submit()
    wait_for(lambda: cluster.field(job, "%T %r"), "PENDING JobHeldUser")
    assert lines(cluster, "tries") == ["try", "try"]
    assert "it was held because PrologSlurmctld" in cluster.out("berth", "why", job)


def test_a_failed_task_prolog_fails_the_task_and_says_so(site):
    assert "TaskProlog" in with_programs(site, TaskProlog="exit 2").refusal("srun", "true")


def test_a_health_check_can_drain_its_node(site):
    cluster = with_programs(site, "HealthCheckInterval=1\n", HealthCheckProgram=(
        '[ -e "sick-$SLURMD_NODENAME" ] && scontrol update "NodeName=$SLURMD_NODENAME" State=DRAIN Reason=fan'))
    (cluster.work / "sick-n2").touch()
    wait_for(lambda: cluster.out("sinfo", "-hN", "-o", "%N %T %E"), "n1 idle none\nn2 drained fan")


def test_mail_goes_through_the_sites_program_as_plain_arguments(machine):
    site = machine.cluster
    mailer = site.write_hook("mail", '{ printf "%s|" "$@"; echo; } > "mail-$SLURM_JOB_MAIL_TYPE"')
    cluster = machine.up(site_conf("", f"MailProg={mailer}\nMailDomain=lab.test").replace(" Gres=", ""))
    cluster.submit("-J", "$(touch x)", "--mail-type=BEGIN,FAIL", "--mail-user=ann,-oops,bob@home.test", wrap="exit 3")
    began, failed = (cluster.wait_file(f"mail-{kind}").split("|") for kind in ("Began", "Failed"))
    assert began[0] == "-s" and began[1].startswith("Slurm Job_id=1 Name=$(touch x) Began, Queued time ")
    assert failed[1].endswith(", FAILED, ExitCode 3") and failed[2:] == ["ann@lab.test,bob@home.test", ""]
    assert not (cluster.work / "x").exists()


def test_emulation_runs_no_program_from_outside_the_configs_folder(site):
    outside = shutil.move(site.write_hook("prolog", "touch ran"), site.work)
    cluster = site.up(f"{CONF}Prolog={outside}\n")
    cluster.run("srun", "true")
    assert "skipped in emulation" in cluster.warnings and not (cluster.work / "ran").exists()


def test_holds_and_releases_go_before_the_submit_script(site):
    cluster = with_lua(site, "job_submit", """
        function slurm_job_submit(job) return slurm.SUCCESS end
        function slurm_job_modify(change) return change.priority == 0 and slurm.SUCCESS or slurm.ERROR end""")
    job = cluster.submit("--begin=now+1hour")
    cluster.run("scontrol", "hold", job)
    cluster.refusal("scontrol", "release", job)
    assert cluster.field(job, "%r").startswith("JobHeld")


def test_a_script_written_for_an_older_lua_runs(site):
    cluster = with_lua(site, "job_submit", """
        function slurm_job_submit(job)
            for name, value in pairs(job.environment) do
                if name == "TOOL" then slurm.log_user("%s: 100%% of %d hours", value, job.time_limit / 60) end
            end
            job.bitflags = bit32.bor(job.bitflags, slurm.KILL_INV_DEP)
            job.min_cpus = 4
            return slurm.SUCCESS
        end""")
    said = cluster.run("sbatch", "-H", "-t", 90, "--wrap", "true", env={"TOOL": "x"}).stderr
    assert "x: 100% of 1 hours" in said and cluster.field(1, "%C") == "4"
    cluster.run("scontrol", "update", "JobId=1", "Comment=x")
    doomed = cluster.submit("-t", 1, "--dependency=afterok:1")
    cluster.end(1)
    cluster.wait_state(doomed, "CANCELLED")


def test_job_submit_sees_where_a_relative_time_limit_leads_and_may_forbid_a_reboot(site):
    cluster = with_lua(site, "job_submit", """
        function slurm_job_submit(job) job.reboot = 0 return slurm.SUCCESS end
        function slurm_job_modify(change)
            if change.time_limit ~= slurm.NO_VAL then change.time_limit = math.min(change.time_limit, 60) end
            change.reboot = 0
            return slurm.SUCCESS
        end""", "RebootProgram=/nowhere\n")
    short, long = cluster.submit("-H", "-t10", "--reboot"), cluster.submit("-H", "-t20")
    assert "Reboot=0" in cluster.out("scontrol", "show", "job", short)
    cluster.run("scontrol", "update", f"JobId={short},{long}", "TimeLimit+=5")
    assert [cluster.field(job, "%l") for job in (short, long)] == ["15:00", "25:00"]
    cluster.run("scontrol", "update", f"JobId={short}", "TimeLimit+=500")
    assert cluster.field(short, "%l") == "1:00:00"
