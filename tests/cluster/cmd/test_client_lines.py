"""The command lines of clients that cannot be installed here, and what each client takes from the output."""

import json
import re
from datetime import datetime, timedelta

import pytest
from harness import CONF, UNTIL_GO, wait_for

US, RS = "\x1f", "\x1e"
ONDEMAND_FIELDS = """Account JobID BatchHost MinCpus NumCPUs MinTmpDisk NumNodes EndTime Dependency Feature ArrayJobID
    GroupName GroupID OverSubscribe Sockets JobArrayID Cores Name Threads Comment ArrayTaskID TimeLimit TimeLeft
    MinMemory TimeUsed ReqNodes NodeList Command Contiguous QOS Partition PriorityLong Reason StartTime StateCompact
    State UserName UserID Reservation SubmitTime WCKey Licenses ExcNodes CoreSpec Nice SchedNodes SCT WorkDir
    tres-alloc tres-per-node""".split()
TURM_FIELDS = """jobid name state username timeused timelimit StartTime tres-alloc partition nodelist stdout stderr
    command statecompact reason ArrayJobID ArrayTaskID WorkDir""".split()


@pytest.fixture
def me(site):
    return site.out("id", "-un")


@pytest.fixture
def busy(site, me):
    """Job 1 runs in the account `lab` on two GPUs, and the array 2 is held."""
    site.up(CONF)
    site.run("sacctmgr", "-i", "add", "account", "lab")
    site.run("sacctmgr", "-i", "add", "user", me, "account=lab", "defaultaccount=lab")
    site.stay("-J", "train", "-A", "lab", "-c2", "--mem=2G", "--gres=gpu:2", "-t", "60")
    site.submit("-J", "sweep", "-A", "lab", "-H", "--array=0-1")
    return site


def test_nextflow(cluster, me):
    script = ("#!/bin/bash\n#SBATCH -J nf-align_(1)\n#SBATCH -o .command.log\n#SBATCH --no-requeue\n"
              "#SBATCH --signal B:USR2@30\n#SBATCH -c 2\n#SBATCH -t 01:00:00\n#SBATCH --mem 1024M\n#SBATCH -p main\n")
    assert cluster.out("sbatch", stdin=script + "true\n") == "Submitted batch job 1"
    assert cluster.out("sbatch", stdin=script + f"#SBATCH --array 0-1\n{UNTIL_GO}\n") == "Submitted batch job 2"
    cluster.run("scancel", "2_1")

    def poll(*options):
        lines = cluster.run("squeue", "--noheader", "-o", "%i %t", "-t", "all", *options).stdout.splitlines()
        return dict(line.split(" ") for line in lines)
    expected = {"1": "CD", "2_0": "R", "2_1": "CA"}
    wait_for(lambda: poll("-p", "main", "-u", me), expected)
    assert poll("--only-job-state") == expected


def test_snakemakes_plugin_submits_and_polls(cluster):
    name = "0b3c1f9e-77aa-4c1d-9d55-1f2e3d4c5b6a"
    done = cluster.run("sbatch", "--parsable", "--job-name", name, "--output", "logs/rule_a/%j.log", "--export=ALL",
                       "--comment", "rule_a", "-p", "main", "-t", "5", "--mem", "1000", "--gpus=a100:1",
                       "--ntasks-per-gpu=1", "--cpus-per-gpu=1", "-D", cluster.work,
                       f"--wrap=echo {'x' * 100000} | srun -n1 --cpu-bind=q --cpus-per-gpu=1 wc -c; exit 1")
    assert (done.stdout, done.stderr) == ("1\n", "")
    since = f"{datetime.now() - timedelta(days=2):%Y-%m-%dT%H:00}"
    wait_for(lambda: cluster.out("sacct", "-X", "--parsable2", "--clusters", "all", "--noheader",
                                 "--format=JobIdRaw,State", "--starttime", since, "--endtime", "now", "--name", name),
             "1|FAILED")
    assert cluster.out("squeue", "--format=%i|%T", "--states=all", "--noheader", "--name", name) == "1|FAILED"
    assert cluster.wait_file("logs/rule_a/1.log") == "100001"
    assert cluster.out("sacct", "-j", "1", "-n", "-X", "-o", "nodelist%-256") == "n1"
    cluster.run("sacct", "-j", "1.0", "--format=Reason", "--noheader")
    rows = cluster.out("sacct", f"--name={name}", "--parsable2", "--noheader",
                       "--format=JobID,JobName,Comment,Elapsed,TotalCPU,NNodes,NCPUS,MaxRSS,ReqMem").splitlines()
    assert [row.split("|")[0] for row in rows] == ["1", "1.batch", "1.0"]
    assert rows[0].split("|")[2::6] == ["rule_a", "1000M"]


def test_snakemakes_plugin_learns_the_site(busy, me):
    assert busy.run("sacct", "-nu", me, "-o", "Account%256", "|", "tail", "-1", status=None).returncode != 0
    assert "lab" in busy.out("sacctmgr", "-n", "-s", "list", "user", me, "format=account%256").split()
    assert "lab" in busy.out("sshare", "-U", "--format", "Account%256", "--noheader").split()
    assert busy.out("sinfo", "-o", "%P").split() == ["PARTITION", "main*"]
    config = busy.out("scontrol", "show", "config")
    assert re.search(r"MinJobAge\s*=\s*300 sec", config) and re.search(r"MaxArraySize\s*=\s*\d+", config)
    partition = dict(word.split("=", 1) for word in busy.out("scontrol", "show", "partition", "-M", "test").split())
    assert [partition[key] for key in ("MaxTime", "TotalCPUs", "TotalNodes")] == ["UNLIMITED", "16", "2"]
    assert "gres/gpu=4" in partition["TRES"]
    busy.run("scancel", "1", "2", "--clusters=all")
    busy.wait_idle()


def test_ondemand_submits_and_controls(cluster):
    script = "#!/bin/bash -l\necho $HOME ${SECRET-unset} $(command -v ls)\n"
    answer = cluster.out("sbatch", "-H", "--no-requeue", "-D", cluster.work, "-J", "sys/dashboard/jupyter", "-o", "out",
                         "-p", "main", "-t", "01:00:00", "--mail-user", "a@example.org", "--mail-type", "BEGIN",
                         "--gpus-per-node", "1", "--export", "NONE", "--parsable", "-M", "test", stdin=script,
                         env={"SECRET": "1"})
    assert answer.split(";")[0] == "1"
    cluster.run("scontrol", "hold", "1", "-M", "test")
    cluster.run("scontrol", "release", "1", "-M", "test")
    assert re.fullmatch(r"/\S* unset /\S*bin/ls", cluster.wait_file("out"))
    for words in (["squeue", "-j", "99"], ["scontrol", "hold", "99"]):
        assert "Invalid job id specified" in cluster.refusal(*words, "-M", "test")


def test_ondemand_reads_jobs(busy):
    text = busy.run("squeue", "--all", "--states=all", "--noconvert", "-O",
                    "".join(f"{field}:{US}," for field in ONDEMAND_FIELDS), "-j", "1").stdout
    header, row, rest = text.split(US + "\n")
    assert (len(header.split(US)), rest) == (50, "")
    job = dict(zip(ONDEMAND_FIELDS, row.split(US), strict=True))
    wanted = {"Account": "lab", "JobID": "1", "BatchHost": "n1", "StateCompact": "R", "MinMemory": "2048M",
              "TimeLimit": "1:00:00", "tres-per-node": "gres/gpu:2", "ArrayTaskID": "N/A", "NumCPUs": "2"}
    assert {key: job[key] for key in wanted} == wanted
    assert busy.out("sacct", "-P", "--delimiter", US, "-n", "--units", "G", "--allocations", "-o",
                    "JobId,JobName,State,ReqMem,AllocCPUS", "-j", "1").split(US) == ["1", "train", "RUNNING", "2G", "2"]


def test_ondemand_reads_the_history(busy):
    fields = ("User Group JobId JobName Elapsed ReqMem AllocCPUS ReqCPUS Timelimit State TotalCPU MaxRSS Partition "
              "Submit Start End ReqTRES").split()
    row = busy.out("sacct", "-P", "--delimiter", US, "-n", "--units", "G", "--allocations", "-o", ",".join(fields),
                   "--state", "RUNNING", "-j", "1", "-S", "2020-01-01", "-E", "now", "-M", "test")
    job = dict(zip(fields, row.split(US), strict=True))
    assert (job["Timelimit"], job["End"]) == ("01:00:00", "Unknown")
    assert job["ReqTRES"] == "billing=2,cpu=2,gres/gpu=2,mem=2G,node=1"


def test_nhc_drains_and_resumes_its_node(busy, me):
    def status():
        return busy.out("sinfo", "-o", "%t %E", "-hn", "n1")

    assert busy.out("squeue", "-w", "n1", "--noheader", "-o", "%u") == me
    assert status() == "mix none"
    busy.run("scontrol", "update", "State=DRAIN", "NodeName=n1", "Reason=NHC: check_fs_mount:  /data not mounted")
    assert status() == "drng NHC: check_fs_mount:  /data not mounted"
    busy.run("scontrol", "update", "State=RESUME", "NodeName=n1")
    assert status() == "mix none"


def test_ondemand_reads_the_cluster(busy, me):
    assert busy.out("sinfo", "-aho %F/%C") == "1/1/0/2/2/14/0/16"
    rows = [line.split() for line in
            busy.out("sinfo", "-ahNO", "nodehost:100,gres:512,gresused:512,statelong").splitlines()]
    assert [(row[0], re.search(r"gpu:a100:(\d+)", row[2])[1], row[3]) for row in rows] == [
        ("n1", "2", "mixed"), ("n2", "0", "idle")]
    nodes = busy.run("sinfo", "-ho", f"{RS}%c{US}%n{US}%f").stdout.split(RS)[1:]
    assert [node.split(US)[:2] for node in nodes] == [["8", "n1"], ["8", "n2"]]
    assert all(re.fullmatch(r"\w+=.+", word) for word in busy.out("scontrol", "show", "part", "-o").split())
    assert "lab|normal" in busy.out("sacctmgr", "-nP", "show", "users", "withassoc", "format=account,qos", "where",
                                    f"user={me}", "cluster=test").splitlines()


def test_batchspawner(cluster):
    script = ("#!/bin/bash\n#SBATCH --output=spawner_%j.log\n#SBATCH --job-name=spawner-jupyterhub\n"
              f"#SBATCH --chdir={cluster.work}\n#SBATCH --export=PATH,JUPYTERHUB_API_TOKEN\n#SBATCH --get-user-env=L\n"
              f"set -euo pipefail\ntrap 'echo SIGTERM received' TERM\n"
              f"srun sh -c 'echo $JUPYTERHUB_API_TOKEN ${{OTHER-unset}} >seen; {UNTIL_GO}'\n")
    assert cluster.out("sbatch", "--parsable", stdin=script, env={"JUPYTERHUB_API_TOKEN": "t0k", "OTHER": "1"}) == "1"
    assert cluster.wait_file("seen") == "t0k unset"
    query = ["squeue", "-h", "-j", "1", "-o", "%T %B"]
    assert cluster.out(*query) == "RUNNING n1"
    cluster.kill("controller")
    assert cluster.refusal(*query).startswith("slurm_load_jobs error: Unable to contact slurm controller")
    cluster.run("berth", "up")
    cluster.run("scancel", "1")
    wait_for(lambda: cluster.out(*query), "")


def test_the_vpenso_exporter(busy, me):
    def lines(*words):
        return sorted(line.strip() for line in busy.out(*words).splitlines())
    assert lines("squeue", "-a", "-r", "-h", "-o %A,%T,%r", "--states=all") == [
        "1,RUNNING,None", "2,PENDING,JobHeldUser", "3,PENDING,JobHeldUser"]
    assert lines("squeue", "-a", "-r", "-h", "-o %A|%u|%T|%C")[0] == f"1|{me}|RUNNING|2"
    assert lines("squeue", "-a", "-r", "-h", "-o%P", "--states=PENDING") == ["main", "main"]
    assert lines("sinfo", "-h", "-o %C") == ["2/14/0/16"]
    assert lines("sinfo", "-h", "-o %D,%T") == ["1,idle", "1,mixed"]
    assert lines("sinfo", "-h", "-o%R,%C") == ["main,2/14/0/16"]
    assert lines("sinfo", "-h", '-o "%n %G"')[0].startswith('"n1 gpu:a100:2')
    assert lines("sinfo", "-h", "-N", "-O", "NodeList,AllocMem,Memory,CPUsState,StateLong")[0].split() == [
        "n1", "2048", "16000", "2/6/0/8", "mixed"]
    assert lines("sacct", "-a", "-X", "--format=Allocgres", "--state=RUNNING", "--noheader", "--parsable2") == ["gpu:2"]
    assert re.search(r"^ lab\|", busy.out("sshare", "-n", "-P", "-o", "account,fairshare"), re.M)
    report = busy.out("sdiag")
    for label in ("Server thread", "Agent queue", "DBD Agent", "Last cycle", "Mean cycle", "Cycles per", "Depth Mean",
                  "Total backfilled jobs"):
        assert re.search(rf"^\s*{label}[^:]*:\s*\d+$", report, re.M), label


def test_the_rivosinc_exporter(busy, me):
    jobs = busy.out("squeue", "--states=all", "-h", "-r", "-o",
                    '{"a": "%a", "id": %A, "end_time": "%e", "u": "%u", "state": "%T", "p": "%P", "cpu": %C, '
                    '"mem": "%m", "array_id": "%K", "r": "%R"}')
    assert sorted((job["id"], job["state"], job["cpu"], job["mem"], job["array_id"], job["r"])
                  for job in map(json.loads, jobs.splitlines())) == [
        (1, "RUNNING", 2, "2G", "N/A", "n1"), (2, "PENDING", 1, "100M", "0", "(JobHeldUser)"),
        (3, "PENDING", 1, "100M", "1", "(JobHeldUser)")]
    nodes = busy.out("sinfo", "-h", "-o",
                     '{"s": "%T", "mem": %m, "n": "%n", "l": "%O", "p": "%R", "fmem": "%e", "cstate": "%C", "w": %w}')
    assert [(node["n"], node["s"], node["mem"], node["w"]) for node in map(json.loads, nodes.splitlines())] == [
        ("n1", "mixed", 16000, 1), ("n2", "idle", 16000, 1)]
    assert f"{me}|lab||||" in busy.out("sacctmgr", "show", "assoc", "--noheader", "--parsable2",
                                       "format=User,Account,GrpCPU,GrpMem,GrpJobs,GrpSubmit").splitlines()


def test_turm(busy):
    mark = "###turm###"
    text = busy.out("squeue", "--array", "--noheader", "--Format", ",".join(f"{name}:{mark}" for name in TURM_FIELDS))
    jobs = {job["jobid"]: job for job in (dict(zip([*TURM_FIELDS, "end"], line.split(mark), strict=True))
                                          for line in text.splitlines())}
    assert [jobs["1"][key] for key in ("name", "reason", "ArrayTaskID", "stdout")] == [
        "train", "None", "N/A", "/dev/null"]
    assert [jobs["3"][key] for key in ("statecompact", "ArrayJobID", "ArrayTaskID")] == ["PD", "2", "1"]
    assert jobs["3"]["stdout"] == "slurm-%A_%a.out"  # turm fills it in
