"""scrontab through its command. tests/unit has what follows as time passes."""

import json
import pwd

import pytest
from harness import CONF, DAEMON, NOBODY, needs_root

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


def test_a_site_must_enable_it(cluster):
    assert "ScronParameters=enable" in cluster.refusal("scrontab", "-", stdin=TABLE)
