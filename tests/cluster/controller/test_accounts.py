"""Accounts, limits, privacy and reports."""

import csv
import json
import sqlite3

import pytest
from harness import CONF, DAEMON, NOBODY, needs_root, wait_for

ENFORCED = CONF + "AccountingStorageEnforce=limits,qos\n"
STAY = "exec sleep infinity"

DUMP = """\
# A cluster's accounts
QOS - 'short':Priority=5:MaxWallDurationPerJob=60:MaxTRESPerUser='gres/gpu:a100=1'
Cluster - 'test':Fairshare=1:QOS='normal'
Parent - 'root'
User - 'root':DefaultAccount='root':AdminLevel='Administrator':Fairshare=1
Account - 'lab':Description='vision: the lab':Organization='uni':Fairshare=30:GrpTRES=cpu=12,gres/gpu=3:QOS='+short'
Parent - 'lab'
Account - 'team':Description='team':Organization='lab':Fairshare=10
User - 'daemon':DefaultAccount='lab':Coordinator='team':Fairshare=1:MaxJobs=1
Parent - 'team'
User - 'nobody':DefaultAccount='team':Fairshare=2
"""


def manage(cluster, *words, **how):
    return cluster.run("sacctmgr", "-i", *words, **how)


def accounts(cluster):
    return [cluster.out("sacctmgr", "-nP", "show", *what.split())
            for what in ("assoc", "qos", "user withcoord", "account")]


def load(cluster, data=DUMP.encode(), **how):
    (cluster.work / "dump.cfg").write_bytes(data)
    return manage(cluster, "load", "dump.cfg", **how)


@pytest.fixture
def lab(site):
    load(site.up(ENFORCED))
    return site


def test_a_dump_loads_and_is_written_back_to_the_same_effect(lab):
    assert lab.out("sacctmgr", "-nP", "show", "assoc", "account=lab,team", "format=account,user,share,grptres,qos"
                   ).splitlines() == ["lab||30|cpu=12,gres/gpu=3|normal,short", "lab|daemon|1||normal,short",
                                      "team||10||normal,short", "team|nobody|2||normal,short"]
    before = accounts(lab)
    lab.run("sacctmgr", "dump", "test", "file=again.cfg")
    for what in ("user", "nobody,daemon"), ("account", "team"), ("account", "lab"), ("qos", "short"):
        manage(lab, "delete", *what)
    assert accounts(lab) != before
    manage(lab, "load", "again.cfg")
    assert accounts(lab) == before


@pytest.mark.parametrize("data", [
    DUMP.replace("\n", "\r\n").encode(), DUMP.encode("utf-8-sig"), DUMP.encode("utf-16"), DUMP.rstrip().encode(),
    DUMP.replace("\n", "  \n\n").encode()], ids=["crlf", "bom", "utf-16", "no last newline", "blanks"])
def test_a_dump_loads_however_it_was_saved(site, data):
    load(site.up(), data)
    first = accounts(site)
    load(site)
    assert accounts(site) == first and "vision: the lab" in first[3]


def test_a_dump_with_one_bad_line_loads_nothing(cluster):
    before = accounts(cluster)
    said = load(cluster, (DUMP + "User - 'ann':MaxJobs=many\n").encode(), status=1).stderr
    assert "many" in said and "13" not in said and "12" in said
    assert accounts(cluster) == before


@pytest.mark.parametrize("words, cause", [
    ("modify account lab set Fairshare=5 GrpTRES=gres/gpu=lots", "lots"),
    ("modify account lab set Fairshare=5 GrpTRES=gres/tpu=1", "gres/tpu"),
    ("modify account lab set Fairshare=5 Parent=team", "below itself"),
    ("modify account lab set Fairshare=5 QOS+=ghost", "ghost"),
    ("modify account lab set Fairshare=5 Colour=red", "Colour"),
    ("modify user nobody set MaxJobs=2 DefaultAccount=root", "root"),
    ("modify qos short set Priority=9 Preempt=ghost", "ghost"),
    ("modify qos short set Priority=9 MaxWall=soon", "soon"),
    ("add user ann account=lab,ghost", "ghost"),
    ("add account one,two parent=ghost", "ghost"),
    ("delete account lab", "team")])
def test_a_bad_change_is_refused_whole(lab, words, cause):
    before = accounts(lab)
    assert cause in manage(lab, *words.split(), status=1).stderr
    assert accounts(lab) == before


def test_without_i_a_change_waits_for_a_yes(lab):
    before = accounts(lab)
    lab.run("sacctmgr", "add", "account", "new", stdin="n\n", status=None)
    assert accounts(lab) == before
    lab.run("sacctmgr", "add", "account", "new", stdin="y\n")
    assert accounts(lab) != before


@needs_root
def test_a_coordinator_manages_only_their_own_accounts(lab):
    manage(lab, "modify", "user", "nobody", "set", "MaxJobs=2", user=DAEMON)
    before = accounts(lab)
    manage(lab, "modify", "account", "lab", "set", "GrpTRES=gres/gpu=4", user=DAEMON, status=1)
    manage(lab, "modify", "user", "daemon", "set", "AdminLevel=Admin", user=DAEMON, status=1)
    manage(lab, "modify", "user", "nobody", "set", "MaxJobs=9", user=NOBODY, status=1)
    assert accounts(lab) == before


@needs_root
def test_why_names_the_limit_its_place_and_its_use_and_raising_it_starts_the_job(lab):
    holders = [lab.submit("-G2", wrap=STAY, user=NOBODY), lab.submit("-G1", wrap=STAY, user=DAEMON)]
    job = lab.submit("-G1", user=NOBODY)
    assert lab.field(job, "%r") == "AssocGrpGRES"
    [blocker] = json.loads(lab.out("berth", "why", "--json", job))["blockers"]
    assert (blocker["resource"], blocker["held_by"]) == ("limit", holders)
    assert "GrpTRES=gres/gpu=3 of account lab: 3 in use, and it needs 1 more" in blocker["message"]
    lab.run("srun", "-G1", "true")
    manage(lab, "modify", "account", "lab", "set", "GrpTRES=gres/gpu=4")
    lab.wait_state(job, "COMPLETED")


@needs_root
def test_a_typed_limit_holds_for_a_job_that_names_no_type(site):
    load(site.up(ENFORCED.replace("PartitionName", "NodeName=old CPUs=4 RealMemory=999 Weight=9 Gres=gpu:t4:1\n"
                                                   "PartitionName")))
    jobs = [site.submit("-q", "short", "-t", 5, "-G1", wrap=STAY, user=NOBODY) for _ in range(3)]
    assert [site.field(job, "%R") for job in jobs] == ["n1", "old", "(QOSMaxGRESPerUser)"]


def test_a_partitions_missing_qos_is_pointed_out(site):
    assert "QOS=capped" in site.up(CONF.replace("Default=YES", "Default=YES QOS=capped")).warnings
    manage(site, "add", "qos", "capped")
    assert "capped" not in site.run("scontrol", "reconfigure").stderr


@needs_root
@pytest.mark.both_stores
def test_accounts_limits_usage_and_reservations_survive_a_kill(lab):
    def used():
        return int(lab.out("sshare", "-nP", "-A", "team", "-u", "nobody", "-o", "rawusage").split()[-1])
    lab.run("scontrol", "create", "reservation", "ReservationName=class", "StartTime=now", "Duration=60",
            "Accounts=lab", "TRES=cpu=2,gres/gpu=1")
    ended = lab.submit("-G2", wrap=STAY, user=NOBODY)
    wait_for(lambda: used() >= 4)
    lab.end(ended)
    lab.submit(wrap=STAY, user=DAEMON)
    waiting = lab.submit(user=DAEMON)
    manage(lab, "modify", "qos", "short", "set", "Priority=77")

    def kept():
        return (accounts(lab), lab.out("scontrol", "show", "reservation"), lab.field(waiting, "%r"),
                lab.out("berth", "usage", "--csv", "-u", "nobody"))
    before, used_before = kept(), used()
    lab.kill("controller")
    lab.run("berth", "up")
    wait_for(kept, before)
    assert before[2] == "AssocMaxJobsLimit" and used_before - 1 <= used() <= used_before  # it decays


@needs_root
def test_private_data_hides_others_jobs_and_use(site):
    load(site.up(ENFORCED + "PrivateData=jobs,usage,users,accounts,reservations\n"))
    manage(site, "delete", "coordinator", "account=team", "names=daemon")
    site.run("scontrol", "create", "reservation", "ReservationName=nobodys", "StartTime=now+1hour", "Duration=5",
             "Users=nobody", "Nodes=n1")
    site.submit("-J", "nobodys", "-G2", "-t", 5, wrap=STAY, user=NOBODY)
    site.submit("-J", "nobodys", "-G2", "-t", 5, user=NOBODY)
    for words in (["squeue"], ["sacct", "-a"], ["scontrol", "show", "job"], ["sprio", "-l"], ["sshare", "-a"],
                  ["berth", "usage"], ["berth", "gpus"], ["berth", "why", 1], ["sacctmgr", "show", "assoc"],
                  ["sacctmgr", "show", "user"], ["scontrol", "show", "reservation"], ["sdiag"],
                  ["sreport", "user", "top", "start=today", "end=tomorrow", "-t", "seconds"]):
        wait_for(lambda: "nobody" in site.out(*words))
        done = site.run(*words, user=DAEMON, status=None)
        assert "nobody" not in done.stdout + done.stderr, words
    assert "nobodys" in site.out("squeue", user=NOBODY)


@pytest.mark.both_stores
def test_the_reports_agree_with_the_records(cluster):
    job = cluster.stay("-G2", "-c3", "-A", "=cmd")
    wait_for(lambda: int(cluster.history("elapsedraw", "-X")[0]) >= 2)
    cluster.end(job)
    seconds = int(cluster.history("elapsedraw", "-X")[0])
    [row] = json.loads(cluster.out("berth", "usage", "--json", "--by", "partition,node"))["rows"]
    assert (row["partition"], row["node"], row["jobs"]) == ("main", "n1", 1)
    assert (row["gpu_hours_held"], row["cpu_hours"]) == pytest.approx((2 * seconds / 3600, 3 * seconds / 3600))
    [row] = csv.DictReader(cluster.out("berth", "usage", "--csv", "--by", "account").splitlines())
    assert row["account"] == "'=cmd" and float(row["gpu_hours_held"]) == pytest.approx(2 * seconds / 3600, abs=1e-6)

    def report(*words):
        return cluster.out("sreport", "-nP", "-t", "seconds", "-T", "gres/gpu", *words,
                           "start=now-1day", "end=now+1day")
    assert report("cluster", "utilization", "format=allocated") == str(2 * seconds)
    assert report("user", "top", "format=used") == str(2 * seconds)
    assert "Jobs submitted: 1\nJobs started:   1\n" in cluster.out("sdiag")


@pytest.mark.both_stores
def test_a_purge_removes_only_old_records_and_frees_no_id(site, store_kind, request):
    cluster = site.up(CONF + "MinJobAge=1\n")
    running = cluster.stay()
    old = cluster.submit()
    wait_for(lambda: cluster.out("squeue", "-h", "-t", "all", "-o", "%i"), str(running))
    manage(cluster, "archive", "dump", "PurgeJobAfter=1hours")
    assert cluster.history("jobid", "-X") == [str(running), str(old)]
    cluster.kill("controller")
    aging = f"UPDATE jobs SET end_time = end_time - 3 * 3600 WHERE id = {old}"
    if store_kind == "postgres":
        server = request.getfixturevalue("postgres")
        server.sql(aging, server.database)
    else:
        with sqlite3.connect(cluster.state / "berth.db") as database:
            database.execute(aging)
        database.close()
    cluster.run("berth", "up")
    manage(cluster, "archive", "dump", "PurgeJobAfter=1hours")
    wait_for(lambda: cluster.history("jobid", "-X", "-S", "now-1day"), [str(running)])
    cluster.kill("controller")
    cluster.run("berth", "up")
    assert cluster.submit() == old + 1


@pytest.mark.own_store
def test_a_database_from_before_accounts_opens_whole(cluster):
    cluster.run("srun", "-J", "past", "true")
    held = cluster.submit("-H")
    cluster.wait_state(1, "COMPLETED")
    cluster.kill("controller")
    with sqlite3.connect(cluster.state / "berth.db") as database:
        database.executescript("DROP TABLE documents; DROP TABLE meters; DROP TABLE outages; DROP TABLE counters;"
                               "DROP TABLE purged_runs; DROP TABLE capacities; DROP TABLE set_aside;"
                               "DROP INDEX jobs_by_spec; DROP INDEX attempts_by_spec; PRAGMA user_version = 1")
    database.close()
    cluster.run("berth", "up")
    manage(cluster, "add", "account", "lab")
    cluster.run("scontrol", "release", held)
    cluster.wait_state(held, "COMPLETED")
    assert cluster.history("jobname,state", "-X") == ["past|COMPLETED", "wrap|COMPLETED"]


@pytest.mark.parametrize("words, rows", [
    ("account=lab withsubaccounts wolimits", "test|lab|| test|lab|daemon| test|team|| test|team|nobody|"),
    ("account=lab onlydefaults format=user", "daemon")])
def test_associations_can_be_chosen_by_keyword(lab, words, rows):
    assert lab.out("sacctmgr", "-nP", "show", "assoc", *words.split()).split() == rows.split()


def test_a_dump_loads_in_spite_of_keys_that_have_no_effect(cluster):
    dump = DUMP.replace("Priority=5", "LimitFactor=2.0:UsageThreshold=0.5")
    dump = dump.replace("'test':", "'test':Classification='x':")
    said = load(cluster, dump.encode()).stderr
    assert "UsageThreshold is kept, but" in said and "Classification is not kept" in said


@pytest.mark.parametrize("key", ["QOS", "AllowQos", "DenyAccounts"])
def test_a_partition_cannot_be_given_a_name_that_is_not_there(lab, key):
    assert "ghost" in lab.refusal("scontrol", "update", "PartitionName=main", "MaxTime=5", f"{key}=ghost")
    assert lab.out("sinfo", "-h", "-o", "%l") == "infinite"


@needs_root
@pytest.mark.parametrize("limit, options, told", [
    ("MinTRES=gres/gpu=1", [], "it asks for none"), ("MaxWall=600", ["-t", 700], "--time=10:00:00"),
    ("MaxTRESPerUser=cpu=4", ["--exclusive"], "would not start even if every other job ended")])
def test_why_is_exact_about_a_limit_that_can_never_be_kept(lab, limit, options, told):
    manage(lab, "modify", "qos", "normal", "set", limit)
    assert told in lab.out("berth", "why", lab.submit(*options))


@needs_root
def test_a_limit_counts_billing_as_it_is_shown(site):
    site.up(ENFORCED.replace("Default=YES", "Default=YES TRESBillingWeights=CPU=1,Mem=0.25G,GRES/gpu=10"))
    manage(site, "modify", "qos", "normal", "set", "MaxTRES=billing=11")
    assert "billing=11," in site.out("scontrol", "show", "job", site.stay("-G1")).replace("\n", ",")


def test_no_time_is_reported_from_before_the_first_job(cluster):
    cluster.run("srun", "true")
    assert cluster.out("sreport", "-nP", "-t", "hours", "cluster", "utilization", "start=2020-01-01", "end=now",
                       "format=reported") == "0"
