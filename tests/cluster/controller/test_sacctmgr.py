"""sacctmgr's resources, renames and clean loads, kept scripts, and the records of past reservations."""

import json

import pytest
from harness import CONF, DAEMON, NOBODY, needs_root, wait_for

ENFORCED = CONF + "AccountingStorageEnforce=limits\n"
KEEPING = CONF + "MinJobAge=1\nAccountingStoreFlags=job_script,job_env\n"
SPAN = ["start=now-1hour", "end=now+1hour"]


def manage(cluster, *commands, **how):
    for command in commands:
        cluster.run("sacctmgr", "-i", *command.split(), **how)


def shown(cluster, words, **how):
    return cluster.out("sacctmgr", "-nP", "show", *words.split(), **how).split()


def restart(cluster):
    cluster.kill("controller")
    cluster.run("berth", "up")


@pytest.mark.both_stores
def test_licences_used_elsewhere_are_withheld_explained_and_outlast_a_restart(cluster):
    manage(cluster, "add resource cfd Server=flex Count=10 Cluster=test Allowed=40")
    holder = cluster.stay("-L", "cfd@flex")
    manage(cluster, "modify resource cfd set LastConsumed=9")  # 6 are others', and 1 is the job's
    job = cluster.submit("-L", "cfd@flex:2")
    for disturb in (lambda: restart(cluster), lambda: cluster.run("scontrol", "reconfigure")):
        disturb()
        wait_for(lambda: cluster.field(job, "%r"), "Licenses")
        assert "Total=4 Used=1 Free=1" in cluster.out("scontrol", "show", "licenses")
    assert "2 are in use outside it (LastConsumed)" in cluster.out("berth", "why", job)
    manage(cluster, "modify resource cfd set LastConsumed=8")
    cluster.wait_state(job, "COMPLETED")
    manage(cluster, "delete resource cfd")
    assert cluster.field(holder, "%T") == "RUNNING"
    assert "Invalid license" in cluster.refusal("sbatch", "-L", "cfd@flex", "--wrap", "true")


def test_a_job_that_a_smaller_count_shuts_out_starts_when_it_grows_again(cluster):
    manage(cluster, "add resource cfd Count=4 Allowed=100")
    job = cluster.submit("-H", "-L", "cfd@slurmdb:3")
    manage(cluster, "modify resource cfd set Count=2")
    cluster.run("scontrol", "release", job)
    assert cluster.field(job, "%T") == "PENDING"
    manage(cluster, "modify resource cfd set Count=3")
    cluster.wait_state(job, "COMPLETED")
    cluster.submit("--qos", "any-label")  # resources alone do not bring accounts into force


@needs_root
def test_bad_or_forbidden_changes_name_their_cause_and_change_nothing(cluster):
    manage(cluster, "add account lab", "add user nobody Account=lab AdminLevel=Operator",
           "add user bin Account=lab AdminLevel=Admin", "add user daemon Account=lab",
           "add resource cfd Count=4 Allowed=50")
    (cluster.work / "one.cfg").write_text("Account - 'lab'\n")
    before = [shown(cluster, words) for words in ("assoc", "user", "resource", "qos")]
    for words, user, cause in [
            ("add resource x", None, "resource count"), ("add resource x Count=2 Allowed=101", None, "100%"),
            ("add resource a@b Count=1", None, "no @"), (f"add resource {'x' * 80} Count=1", None, "at most"),
            ("modify resource cfd set Flags=Absolute", None, "100%"), ("delete resource User=bin", None, "User"),
            ("modify resource cfd set Flags=SharedPool", None, "SharedPool"), ("delete qos Account=lab", None, "Acc"),
            ("modify resource cfd set Count=9", DAEMON, "denied"), ("load one.cfg clean", NOBODY, "denied"),
            ("modify user bin set NewName=games", NOBODY, "denied"), ("modify user root set NewName=x", None, "root"),
            ("modify user daemon set NewName=bin", None, "already"), ("modify user set NewName=x", None, "one user"),
            ("modify qos normal set LimitFactor=nan", None, "nan"), ("load one.cfg clean=all", None, "clean")]:
        assert cause in cluster.refusal("sacctmgr", "-i", *words.split(), user=user), words
    assert [shown(cluster, words) for words in ("assoc", "user", "resource", "qos")] == before


@needs_root
def test_a_renamed_user_keeps_their_limits_but_not_under_a_job(site):
    manage(site.up(ENFORCED), "add account lab", "add user daemon Account=lab MaxSubmit=1")
    job = site.submit("-H", user=DAEMON)
    assert "Job(s) active" in site.refusal("sacctmgr", "-i", "modify", "user", "daemon", "set", "NewName=nobody")
    site.run("scancel", job)
    ids = shown(site, "assoc account=lab format=id")
    manage(site, "modify user daemon set NewName=nobody")
    assert shown(site, "assoc account=lab format=id") == ids
    assert site.field(site.submit("-H", user=NOBODY), "%a") == "lab"
    assert "AssocMaxSubmitJobLimit" in site.refusal("sbatch", "--wrap", "true", user=NOBODY)


@needs_root
def test_users_are_coordinators_only_while_the_flag_is_set(cluster):
    manage(cluster, "add account lab Flags=UsersAreCoords", "add account other", "add user daemon Account=lab")
    manage(cluster, "add user nobody Account=lab", user=DAEMON)
    cluster.run("scancel", cluster.submit("-H", user=NOBODY), user=DAEMON)
    manage(cluster, "add user nobody Account=other", "modify account lab set MaxJobs=9", user=DAEMON, status=1)
    manage(cluster, "modify account lab set Flags=NoUsersAreCoords")
    manage(cluster, "add user bin Account=lab", user=DAEMON, status=1)


@needs_root
def test_limit_factor_scales_an_associations_limit_for_its_qos_alone(site):
    manage(site.up(ENFORCED), "add qos double LimitFactor=2", "add account lab GrpTRES=cpu=2",
           "add user root Account=lab")
    plain = site.submit("-Alab", "-c3")
    site.wait_state(site.submit("-Alab", "-c3", "-qdouble"), "COMPLETED")
    too_large = site.submit("-Alab", "-c5", "-qdouble")
    assert [site.field(job, "%r") for job in (plain, too_large)] == ["AssocGrpCpuLimit"] * 2
    assert "GrpTRES=cpu=4 of account lab" in site.out("berth", "why", too_large)


def test_a_clean_load_leaves_what_the_file_has_with_its_ids(cluster):
    manage(cluster, "add qos kept Priority=3", "add account lab MaxJobs=4", "add user ana Account=lab")
    cluster.run("sacctmgr", "dump", "test", "file=then.cfg")
    listed = ("assoc format=id,account,user,maxjobs,grpjobs", "qos format=id,name,priority,maxwall", "user")
    then = [shown(cluster, words) for words in listed]
    manage(cluster, "add qos later", "modify qos kept set MaxWall=5", "add account later Parent=lab",
           "add user ben Account=later", "modify account lab set GrpJobs=1")
    manage(cluster, "load then.cfg clean")
    assert shown(cluster, listed[0]) == then[0] and "later" in shown(cluster, "qos format=name")
    manage(cluster, "load then.cfg clean=qos")
    assert [shown(cluster, words) for words in listed] == then


def test_the_seconds_of_a_dumps_exempt_time_are_not_taken_for_minutes(cluster):
    (cluster.work / "slurms.cfg").write_text("QOS - 'short':PreemptExemptTime=300\n")
    manage(cluster, "load slurms.cfg")
    assert shown(cluster, "qos short format=PreemptExemptTime") == ["00:05:00"]


@needs_root
@pytest.mark.both_stores
def test_a_kept_script_and_environment_are_the_owners_and_go_with_the_job(site):
    job = site.up(KEEPING).submit("-W", "-o", "/dev/null", "--array=1-2", "--export=WORD=plum", wrap="true # mine",
                                  user=DAEMON)
    wait_for(lambda: site.out("squeue", "-h", "-t", "all"), "")
    restart(site)

    def kept(option, user):
        return site.out("sacct", "-n", "-j", f"{job}_2", option, user=user)
    for user in (DAEMON, None):
        assert kept("-B", user).endswith("true # mine") and "WORD=plum" in kept("--env-vars", user).splitlines()
    assert kept("-B", NOBODY) == kept("--env-vars", NOBODY) == "NONE"
    manage(site, "archive dump PurgeJobAfter=0hours")
    assert kept("-B", None) == ""


def test_an_environment_is_given_only_where_the_site_keeps_it(site):
    job = site.up(CONF + "AccountingStoreFlags=job_script\n").submit("-H")
    assert site.out("sacct", "-n", "-j", job, "--env-vars") == "NONE"


@pytest.mark.both_stores
def test_environments_can_be_purged_before_scripts(site, set_clock):
    (site.conf / "slurmdbd.conf").write_text("PurgeJobEnvAfter=2days\nPurgeJobScriptAfter=1months\n")
    job = site.up(KEEPING).submit("-W", "-o", "/dev/null")
    assert "PurgeJobEnvAfter       = 2 days" in site.out("sacctmgr", "show", "config")
    for shift, option, other in (("+3d", "--env-vars", "true"), ("+40d", "-B", "NONE")):
        set_clock(shift)
        site.run("berth", "down", "--keep-jobs")
        site.up(KEEPING)
        wait_for(lambda: site.out("sacct", "-n", "-j", job, option), "NONE")
        assert site.out("sacct", "-n", "-j", job, "-B").endswith(other)


@needs_root
def test_a_reservation_that_has_gone_is_still_reported_but_is_no_event(site):
    site.up(CONF + "PrivateData=reservations\n")
    site.run("scontrol", "create", "reservation", "Name=visit", "StartTime=now", "Duration=5", "Nodes=n1", "Users=root")
    job = site.stay("--reservation=visit", "-c2")
    wait_for(lambda: int(site.history("elapsedraw", "-X")[0]) >= 1)
    site.end(job)
    site.run("scontrol", "delete", "reservation=visit")
    restart(site)
    report = ["sreport", "-nP", "-t", "seconds", "-T", "cpu", "reservation", "util", *SPAN, "format=name,nodes,alloc"]
    assert site.out(*report) == f"visit|n1|{2 * int(site.history('elapsedraw', '-X')[0])}"
    assert shown(site, "reservation nodes=n1 format=name") == ["visit"]
    assert shown(site, "reservation nodes=n2") == shown(site, "event") == []
    assert shown(site, "reservation", user=NOBODY) == [] and site.out(*report, user=NOBODY) == ""


@needs_root
def test_private_data_holds_for_the_limits_in_use_and_the_other_lists(site):
    site.up(ENFORCED + "PrivateData=jobs,usage,users\n")
    manage(site, "add account lab GrpJobs=5", "add user daemon,nobody Account=lab WCKeys=key")
    site.wait_state(site.submit("--wckey=nobodys", wrap="exec sleep infinity", user=NOBODY), "RUNNING")
    for words in (["scontrol", "show", "assoc_mgr"], ["sacctmgr", "show", "wckey"], ["sshare", "-a", "--json"],
                  ["sacctmgr", "--json", "show", "assoc"], ["sreport", "job", "SizesByWckey", *SPAN],
                  ["sreport", "cluster", "WCKeyUtilizationByUser", *SPAN]):
        assert "nobody" in site.out(*words), words
        assert "nobody" not in site.out(*words, user=DAEMON), words
    assert "GrpJobs=5(1)" in site.out("scontrol", "show", "assoc_mgr", "accounts=lab", user=DAEMON)


@needs_root
def test_past_jobs_are_changed_by_key_and_only_an_operator_sets_the_system_comment(cluster):
    cluster.submit("-H", "--wckey=old")  # root's, which the change passes over
    jobs = [cluster.submit("-H", f"--wckey={key}", user=DAEMON) for key in ("old", "other", "old")]
    manage(cluster, "modify job WCKey=old set NewWCKey=new", f"modify job {jobs[0]} set DerivedExitCode=512",
           user=DAEMON)
    manage(cluster, f"modify job {jobs[0]} set SystemComment=x", f"modify job {jobs[0]} set DerivedExitCode=x",
           user=DAEMON, status=1)
    assert cluster.history("WCKey,DerivedExitCode,SystemComment", "-aX") == [
        "old|0:0|", "new|2:0|", "other|0:0|", "new|0:0|"]
    assert json.loads(cluster.out("sacct", "--json", "-j", jobs[0]))["jobs"][0]["derived_exit_code"]["status"] == [
        "ERROR"]


@pytest.mark.both_stores
def test_transactions_outlast_a_restart_and_leave_out_what_changed_nothing(cluster):
    def listed(*conditions):
        return cluster.out("sacctmgr", "-nP", "show", "txn", "format=ID,Action,Where", *conditions).splitlines()

    (cluster.work / "many").write_text("Cluster - test\nParent - root\n" + "".join(
        f"Account - a{i}\n" for i in range(600)))
    cluster.run("sacctmgr", "-i", "add", "account", "lab")
    cluster.run("sacctmgr", "-i", "add", "user", "x", "account=none", status=1)
    cluster.run("sacctmgr", "modify", "account", "lab", "set", "maxjobs=1", stdin="n\n", status=None)
    cluster.kill("controller")
    cluster.run("berth", "up")
    cluster.run("sacctmgr", "-i", "modify", "account", "lab", "set", "maxjobs=2")
    cluster.run("sacctmgr", "-i", "load", "many")
    assert listed("Accounts=lab") == ["1|Add Accounts|lab", "2|Modify Associations|Name='lab'"]
    assert len(listed("Action=Load Accounts")) == 600


@needs_root
def test_a_change_hits_no_more_than_it_names(cluster):
    manage(cluster, "add qos high MaxWall=60 Flags=DenyOnLimit", "add account lab,other", "add account sub Parent=lab",
           "add user bin Account=other WCKeys=key QOS=high", "add user bin,daemon Account=sub",
           "add coordinator Account=lab Names=daemon")
    (cluster.work / "far.cfg").write_text("Cluster - 'far'\nAccount - 'theirs'\n")
    listed = ("assoc", "user withcoord", "user format=user,defaultwckey", "qos")
    before = [shown(cluster, words) for words in listed]
    for words, user, cause in [
            ("modify user bin set AdminLevel-=Admin", None, "Invalid operator '-='"),
            ("modify qos high set MaxWall+=10", None, "Invalid operator '+='"),
            ("modify account other set Parent-=lab", None, "Invalid operator"),
            ("modify qos high set Flags+=", None, "Flags"),
            ("delete user where Account=sub QOS=", None, "Nothing"),
            ("modify user where Name=bin WCKey= set MaxJobs=1", None, "Nothing"),
            ("delete coordinator Names=daemon Account=", None, "non-existent account"),
            ("delete coordinator Names=daemon Partition=x", None, "Unknown condition"),
            ("delete account where Parent=lab AdminLevel=None", None, "Unknown condition"),
            ("modify account where DefaultAccount= set MaxJobs=2", None, "Unknown condition"),
            ("modify user bin where Account=sub set DefaultAccount=sub", DAEMON, "denied"),
            ("modify user bin where Account=sub set DefaultWCKey=hers", DAEMON, "denied"),
            ("load far.cfg clean", None, "Cluster=")]:
        done = cluster.run("sacctmgr", "-i", *words.split(), user=user, status=1)
        assert cause in done.stdout + done.stderr, words
    assert [shown(cluster, words) for words in listed] == before
    manage(cluster, "load far.cfg clean Cluster=test")
    assert shown(cluster, "assoc format=account,user") == ["root|", "root|root", "theirs|"]


def test_users_whose_names_differ_only_in_case_are_told_apart(cluster):
    (cluster.work / "two.cfg").write_text("Account - 'lab'\nParent - 'lab'\nUser - 'Ana'\nUser - 'ana'\nUser - 'ben'\n")
    manage(cluster, "load two.cfg", "modify user ana,BEN set MaxJobs=3")
    assert sorted(shown(cluster, "assoc account=lab format=user,maxjobs")) == ["Ana|", "ana|3", "ben|3", "|"]


def test_a_dump_keeps_every_value_and_the_file_that_it_replaces(cluster):
    (cluster.work / "typed.cfg").write_text("""Account - 'lab':Description=Bob's:Organization=Al's
Account - 'big':Description="it's a "'"big"'" lab"\nQOS - 'cheap':UsageFactor=0.0000001\n""")
    manage(cluster, "load typed.cfg")
    accounts = ["big|it's a \"big\" lab|big", "lab|bob's|al's"]
    old, link = cluster.work / "old.cfg", cluster.work / "link.cfg"
    old.touch(0o600)
    link.symlink_to(old)
    cluster.run("sacctmgr", "-Q", "dump", "file=link.cfg")
    assert link.is_symlink() and old.stat().st_mode & 0o777 == 0o600
    assert cluster.out("sacctmgr", "-Q", "dump", "file=/dev/stdout") == old.read_text().strip()
    assert "No space" in cluster.refusal("sacctmgr", "dump", "file=/dev/full")
    manage(cluster, "load old.cfg clean=account,qos")
    assert cluster.out("sacctmgr", "-nP", "show", "account", "big,lab").splitlines() == accounts
    assert float(old.read_text().split("UsageFactor=")[1].split()[0]) == 1e-7


@needs_root
@pytest.mark.both_stores
def test_under_private_data_a_coordinator_sees_the_jobs_of_their_accounts_and_no_others(site):
    site.up(ENFORCED + "PrivateData=jobs\n")
    manage(site, "add account lab,other", "add account sub Parent=lab", "add user daemon,nobody Account=other,sub",
           "add coordinator Account=lab Names=daemon")
    own, theirs, hidden = [site.submit("-H", "-A", account, user=user)
                           for user, account in ((DAEMON, "other"), (NOBODY, "sub"), (NOBODY, "other"))]
    for options, jobs in (("-a", [own, theirs]), ("-u nobody", [theirs]), (f"-j {theirs},{hidden}", [theirs]),
                          ("-a -A other", [own]), ("-X", [own])):
        assert site.out("sacct", "-nXP", "-o", "JobID", *options.split(), user=DAEMON).split() == list(map(str, jobs))
    assert site.out("sacct", "-anXP", "-o", "JobID", user=NOBODY).split() == [str(theirs), str(hidden)]


@needs_root
def test_under_private_data_a_coordinator_sees_the_use_of_their_accounts_and_no_other(site):
    site.up(ENFORCED + "PrivateData=usage\n")
    manage(site, "add account lab,other", "add user daemon,nobody Account=lab,other",
           "add coordinator Account=lab Names=daemon")
    for user, account in ((DAEMON, "other"), (NOBODY, "lab"), (NOBODY, "other")):
        site.submit("-W", "-o", "/dev/null", "-A", account, user=user)
    report = ["sreport", "-nP", "cluster", "UserUtilizationByAccount", *SPAN, "format=Login,Account"]
    assert sorted(site.out(*report, user=DAEMON).split()) == ["daemon|other", "nobody|lab"]


@pytest.mark.both_stores
def test_a_change_to_a_job_is_a_transaction_that_no_later_one_replaces(cluster):
    job = cluster.submit("-H")
    manage(cluster, f"modify job JobID={job} set Comment=secret", f"modify job JobID={job} set Extra=more")
    cluster.kill("controller")
    cluster.run("berth", "up")
    manage(cluster, "add qos later")
    assert cluster.out("sacctmgr", "-nP", "show", "txn", "format=Action,Where,Info").splitlines() == [
        f"Modify Job|JobID='{job}'|Comment", f"Modify Job|JobID='{job}'|Extra", "Add QOS|later|"]
