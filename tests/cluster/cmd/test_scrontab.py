"""scrontab through its command. tests/unit has what follows as time passes."""

import json
import pwd

import pytest
from harness import CONF, DAEMON, NOBODY, UNTIL_GO, needs_root, wait_for

TABLE = "OUT=nightly\n#SCRON -J tidy -t 5\n30 4 * * mon-fri echo $OUT $HOME\n"


@pytest.fixture
def cron(site):
    site.up(CONF + "ScronParameters=enable,explicit_scancel\n")
    site.run("scrontab", "-", stdin=TABLE)
    return site


def queue(cluster):
    return cluster.out("squeue", "-h", "-o", "%i %j %u %r").splitlines()


def test_an_entry_is_a_job_that_only_its_table_changes(cron):
    assert cron.out("scontrol", "write", "batch_script", 1, "-").endswith("\necho nightly $HOME")
    assert [each["resource"] for each in json.loads(cron.out("berth", "why", "--json", 1))["blockers"]] == ["crontab"]
    for words in (["hold", 1], ["update", "job=1", "StartTime=now"], ["release", 1]):
        assert "Cannot modify scrontab jobs" in cron.refusal("scontrol", *words)
    assert "without --cron" in cron.refusal("scancel", 1)
    cron.run("scancel", "--cron", 1)
    assert "Cannot modify scrontab jobs" in cron.refusal("scontrol", "requeue", 1)
    assert cron.out("scrontab", "-l").splitlines()[1:] == ["#DISABLED: " + line for line in TABLE.splitlines()[1:]]


def test_a_table_with_a_fault_changes_nothing(cron):
    before = queue(cron)
    for rest, complaint in {
        "61 * * * * x": 'line 2: "61" is not a valid minute', "* * 30 2 * x": "line 2: none of those months",
        "@daily": "needs a command", "#SCRON -a 1-2\n@daily x": "Invalid option found in #SCRON line: --array",
        "#SCRON -p none\n@daily x": "submission on lines 2-3", "@daily x\n" * 1000: "can have 1000 entries",
        "#" * 300_000: "can have 262144 bytes", "A=" + "x" * 9999 + "\n@daily " + "$A" * 9999: "can have 65536 bytes",
    }.items():
        assert complaint in cron.refusal("scrontab", "-", stdin=f"@hourly good\n{rest}\n")
        assert queue(cron) == before
    assert cron.run("scrontab", "-l").stdout == TABLE


def test_a_table_may_be_saved_as_editors_do_and_outlasts_a_restart(cron):
    (cron.work / "table").write_bytes(TABLE.replace("\n", "\r\n").encode("utf-16"))
    cron.run("scrontab", "table")
    cron.kill("controller")
    cron.up(CONF + "ScronParameters=enable\n")
    assert cron.run("scrontab", "-l").stdout == TABLE
    assert [line.split()[:2] for line in queue(cron)] == [["2", "tidy"]]


def test_the_editor_gets_the_table_and_a_bad_edit_is_kept(cron):
    def edit(script, **how):
        return cron.run("script", "-qec", "scrontab -e", "/dev/null",
                        env={"VISUAL": f"sed -i {script}", "TMPDIR": str(cron.work)}, **how)

    edit("s/tidy/sweep/")
    assert "your edit is in" in edit("s/30/99/", stdin="n\n", status=1).stdout
    assert cron.run("scrontab", "-l").stdout == TABLE.replace("tidy", "sweep")
    assert ["99 4" in draft.read_text() for draft in cron.work.glob("scrontab-*")] == [True]


@needs_root
def test_root_edits_a_table_as_its_owner_and_others_cannot_read_it(cron):
    name = pwd.getpwuid(DAEMON).pw_name
    cron.run("scrontab", "-u", name, "-", stdin="@daily secret\n")
    assert queue(cron)[-1] == f"2 secret {name} BeginTime"
    assert cron.out("scrontab", "-l", user=DAEMON) == "@daily secret"
    for verb in ("-l", "-r"):
        assert "permission denied" in cron.refusal("scrontab", "-u", name, verb, user=NOBODY)
    assert "only root can edit" in cron.refusal("scrontab", "-u", name, "-", stdin="@daily x\n", user=NOBODY)
    cron.run("scrontab", "-u", name, "-r")
    assert len(queue(cron)) == 1


def test_top_leaves_an_entry_alone(cron):
    other = cron.submit("--begin=now+1day", "--nice=100")
    cron.run("scontrol", "top", other)
    assert "crontab" in cron.refusal("scontrol", "top", 1)
    assert cron.field(1, "%y") == "0"


def test_an_entry_gets_none_of_the_variables_of_whoever_installs_it(site):
    site.up(CONF + "ScronParameters=enable\nAccountingStoreFlags=job_env\n")
    site.run("scrontab", "-", stdin="#SCRON --export=ALL,SECRET,OWN=1\n@daily x\n",
             env={"SECRET": "hidden", "SLURM_JWT": "hidden"})
    kept = site.out("sacct", "-j", 1, "--env-vars")
    assert "OWN=1" in kept and "hidden" not in kept


def options_for_srun(site):
    return f"#SCRON -D {site.work} --export=ALL,BERTH_STATE={site.state},PATH={site.env['PATH']}\n"


def restart_at(site, set_clock, offset):
    site.run("berth", "down", "--keep-jobs")
    set_clock(offset)
    site.up((site.conf / "slurm.conf").read_text())


def test_a_step_of_an_entry_is_cancelled_without_the_flag(site, set_clock):
    site.up(CONF + "ScronParameters=enable,explicit_scancel\n")
    site.run("scrontab", "-", stdin=options_for_srun(site) + f"@daily srun sh -c 'echo >up; {UNTIL_GO}'\n")
    restart_at(site, set_clock, "+1d")
    site.wait_file("up")
    assert "without --cron" in site.refusal("scancel", "1.batch")
    site.run("scancel", "1.0")
    wait_for(lambda: site.field(1, "%T %r"), "PENDING BeginTime")


@pytest.mark.both_stores
def test_the_old_runs_of_an_entry_are_purged_while_it_goes_on(site, set_clock):
    def runs():
        return site.history("JobID,State", "-D", "-S", "2020-01-01")

    site.up(CONF + "ScronParameters=enable\n")
    site.run("scrontab", "-", stdin=options_for_srun(site) + "@daily srun true\n")
    run = ["1|COMPLETED", "1.batch|COMPLETED", "1.0|COMPLETED"]
    for count, offset in enumerate(["+1d", "+5d", "+9d"], 1):
        restart_at(site, set_clock, offset)
        wait_for(runs, run * count + ["1|PENDING"])
    (site.conf / "slurmdbd.conf").write_text("PurgeJobAfter=6days\nPurgeStepAfter=2days\n")
    restart_at(site, set_clock, "+9d")
    wait_for(runs, run[:2] + run + ["1|PENDING"])


def test_a_node_that_fails_to_wake_costs_an_entry_no_run(site, set_clock):
    resume = site.write_hook("resume", '[ "$1" = n1 ] || berth boot "$1"')
    site.up(CONF.replace("Gres=gpu:a100:2", "State=CLOUD") + "PartitionName=hasty Nodes=n1 ResumeTimeout=1\n"
            f"ScronParameters=enable\nSuspendProgram=/nowhere\nResumeProgram={resume}\n")
    site.run("scrontab", "-", stdin=f"#SCRON -D {site.work}\n@daily echo $SLURMD_NODENAME >where\n")
    restart_at(site, set_clock, "+1d")
    assert site.wait_file("where") == "n2"


def test_a_site_must_enable_it(cluster):
    assert "ScronParameters=enable" in cluster.refusal("scrontab", "-", stdin=TABLE)
