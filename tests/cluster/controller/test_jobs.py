"""Batch jobs, beyond what the recordings cover."""

import json
import signal

import pytest
from harness import CONF, PATIENCE, UNTIL_GO, is_alive, process_field, wait_for

COMMANDS = ["sbatch", "srun", "salloc", "squeue", "sinfo", "scancel", "scontrol", "sacct"]


@pytest.mark.parametrize("command", COMMANDS)
def test_help_and_version_need_no_cluster(site, command):
    assert site.out(command, "--help").startswith(f"Usage: {command} ")
    assert site.out(command, "--version").startswith("slurm 26.05.3 (berth ")
    assert "unrecognized option" in site.run(command, "--no-such-thing", status=None).stderr


@pytest.mark.parametrize("words, status, expected", [
    ("sbatch --partion=x", 255, "did you mean --partition?"),
    ("squeue --noheadre", 1, "did you mean --noheader?"),
    ("sbatch --cpu-freq=fast --wrap=true", 255, "Invalid --cpu-freq"),
    ("srun --mpi=cray_shasta true", 255, "does not support --mpi=cray_shasta"),
    ("sbatch --cpu-bind=none", 255, "belongs to another command"),
    ("sbatch --begin=2027-02-30", 255, "Invalid time specification"),
    ("squeue --yaml", 1, "does not support --yaml"),
    ("squeue -O Nmae", 1, "did you mean Name?"),
    ("sbatch --mail-type=SOMETIMES", 255, "Invalid --mail-type"),
    ("sbatch --gres=gpu:3 --wrap=true", 1, "at most 2 GPUs per node"),
    ("sbatch --gres=gpu:h100:1 --wrap=true", 1, "a100:2"),
    ("sbatch --mem=1T --wrap=true", 1, "at most 16000M per node"),
    ("sbatch -p nowhere --wrap=true", 1, "the partitions are: main"),
    ("sbatch -M elsewhere --wrap=true", 1, "this cluster is test"),
    ("sbatch -a 0-3 -d afterok:77 --wrap=true", 1, "there is no job 77"),
    ("scancel --user=", 1, "Invalid user"),
])
def test_a_refusal_names_its_cause_and_leaves_nothing(cluster, words, status, expected):
    assert expected in cluster.refusal(*words.split(), status=status)
    assert cluster.submit() == 1


def test_a_script_with_a_byte_order_mark_runs(cluster):
    cluster.run("sbatch", "-W", "/dev/stdin", stdin="\ufeff#!/bin/sh\n#SBATCH -o out\necho ran\n")
    assert cluster.wait_file("out") == "ran"


def test_a_script_that_cannot_start_says_why(cluster):
    cluster.run("sbatch", "-W", stdin="#!/no/such/shell\n", status=1)
    assert "#!/no/such/shell: No such file" in cluster.wait_file("slurm-1.out")
    assert cluster.history("State,Reason", "-X") == ["FAILED|JobLaunchFailure"]


def test_users_text_cannot_steer_a_terminal_or_add_a_line(cluster):
    cluster.submit("-H", "-J", "a\n\x1b[2Jb%s'; --", "--comment", "é" * 9)
    assert cluster.out("squeue", "-h", "-o", "%j|%3k|") == "a??[2Jb%s'; --|ééé|"
    for words in (["scontrol", "-o", "show", "job"], ["sacct", "-nP", "-o", "all"]):
        assert len(cluster.out(*words).splitlines()) == 1 and "\x1b" not in cluster.out(*words)


def test_a_job_inherits_the_umask_and_limits_and_no_descriptors(cluster):
    cluster.run("sh", "-c", "umask 027; ulimit -Sn 321; sbatch -W -o out --wrap 'umask; ulimit -n; exec ls /dev/fd/'")
    assert cluster.wait_file("out").split() == ["0027", "321", "0", "1", "2", "3"]


def test_a_job_submitted_from_a_job_inherits_its_array_index_and_not_its_resources(cluster):
    inner = 'echo "[$SLURM_ARRAY_TASK_ID/$SLURM_NTASKS$CUDA_VISIBLE_DEVICES$SLURM_STEP_ID$SLURM_GPUS]"'
    cluster.submit("-a", "3", "-n1", "-G1", wrap=f"srun sbatch -o out --wrap '{inner}'")
    assert cluster.wait_file("out") == "[3/]"


def test_named_variables_reach_the_steps_of_a_job_with_a_login_environment(cluster):
    cluster.submit("--export=KEPT", "--get-user-env=L", "-o", "out", wrap='srun /bin/sh -c \'echo "$KEPT,$LOST"\'',
                   env={"KEPT": "yes", "LOST": "no"})
    assert cluster.wait_file("out") == "yes,"


def test_what_a_script_leaves_behind_ends_with_it(cluster):
    cluster.submit("-W", "-n2", wrap="setsid sh -c 'trap \"\" TERM; echo $$ > stray; exec sleep 999' &"
                   "srun -n1 sh -c 'echo $$ > task; exec sleep 999' & until [ -s stray -a -s task ]; do :; done")
    assert not any(is_alive(int(cluster.wait_file(name))) for name in ("stray", "task"))


def test_suspending_stops_the_processes_and_keeps_the_gpus(cluster):
    job = cluster.submit("-N2", "--exclusive", "--mem=1G", "--gres=gpu:2", wrap="echo $$ > pid; exec sleep 999")
    pid = int(cluster.wait_file("pid"))
    cluster.run("scontrol", "suspend", job)
    wait_for(lambda: process_field(pid, 0), "T")
    cluster.submit("-W")
    assert cluster.field(cluster.submit("-G1"), "%T") == "PENDING"
    cluster.run("scontrol", "resume", job)
    wait_for(lambda: process_field(pid, 0), "S")


def test_a_waiting_job_keeps_its_priority_when_sacctmgr_changes_its_comment(cluster):
    job = cluster.submit("--begin=now+1hour")
    priority = cluster.field(job, "%Q")
    cluster.run("sacctmgr", "-i", "modify", "job", "where", f"jobid={job}", "set", "comment=later")
    assert cluster.field(job, "%k %Q") == f"later {priority}"


def test_a_job_can_requeue_itself_and_fail_without_failing(cluster):
    cluster.submit("-W", wrap='[ "$SLURM_RESTART_COUNT" ] || { scontrol requeue $SLURM_JOB_ID; exit 255; }')
    assert cluster.history("State", "-X") == ["COMPLETED"]
    assert cluster.history("State", "-XD") == ["REQUEUED", "COMPLETED"]


def test_a_node_set_down_sends_its_job_elsewhere(cluster):
    cluster.submit(wrap=f"echo $SLURMD_NODENAME > on$SLURM_RESTART_COUNT; {UNTIL_GO}")
    first = cluster.wait_file("on")
    cluster.run("scontrol", "update", f"NodeName={first}", "State=DOWN", "Reason=test")
    assert cluster.wait_file("on1") != first


def test_a_job_that_waits_for_an_array_waits_for_all_of_it(cluster):
    array = cluster.submit("-a", "0-2", wrap=f"[ $SLURM_ARRAY_TASK_ID != 0 ] || {UNTIL_GO}")
    whole, one = (cluster.submit("-d", f"afterok:{target}") for target in (array, f"{array}_2"))
    cluster.wait_state(one, "COMPLETED")
    assert cluster.field(whole, "%E") == f"afterok:{array}_*(unfulfilled)"
    assert "Circular" in cluster.refusal("scontrol", "update", f"job={whole}", f"Dependency=afterok:{whole}")
    cluster.go()
    cluster.wait_state(whole, "COMPLETED")


def test_a_throttle_holds_as_tasks_end_are_cancelled_and_are_held(cluster):
    array = cluster.submit("-H", "-a", "1-40%1", "-o", "/dev/null", wrap="mkdir lock && rmdir lock")
    cluster.run("scancel", f"{array}_[2-5]")
    cluster.run("scontrol", "release", f"{array}_[6-40]")
    wait_for(lambda: cluster.history("State", "-X").count("COMPLETED"), 35)
    assert cluster.out("squeue", "-h", "-o", "%i") == f"{array}_1"


def test_the_last_waiting_task_keeps_its_brackets_unless_asked_for_by_name(cluster):
    array = cluster.submit("-H", "-a", "5")
    assert [cluster.field(name, "%i") for name in (array, f"{array}_5")] == [f"{array}_[5]", f"{array}_5"]


def test_a_throttle_belongs_to_the_whole_array(cluster):
    array = cluster.submit("-a", "0-3%1", wrap=UNTIL_GO)
    cluster.run("scontrol", "update", f"job={array}_0", "ArrayTaskThrottle=2")
    cluster.run("scontrol", "update", f"job={array}_3", "Name=other")
    cluster.kill("controller")
    cluster.run("berth", "up")
    assert cluster.out("squeue", "-hr", "-S", "i", "-o", "%t").split() == ["R", "R", "PD", "PD"]
    cluster.go()
    cluster.wait_idle()


def test_an_update_that_could_never_run_changes_nothing(cluster):
    job = cluster.submit("-H", "-J", "old")
    assert "at most 2 GPUs" in cluster.refusal("scontrol", "update", f"job={job}", "Name=new", "Gres=gpu:9")
    cluster.run("scontrol", "update", f"job={job}", "NumNodes=2", "Gres=gpu:1", "TimeLimit=1:00:00")
    assert cluster.field(job, "%j %D %b %l") == "old 2 gres/gpu:1 1:00:00"


@pytest.mark.parametrize("mode, cpus, second", [("CR_Core", "2", "RUNNING"), ("CR_CPU", "1", "RUNNING"),
                                                ("CR_Core_Memory", "2", "PENDING"), ("CR_CPU_Memory", "1", "PENDING")])
def test_the_site_chooses_what_is_counted(site, mode, cpus, second):
    site.up(f"SelectTypeParameters={mode}\nNodeName=a Sockets=1 CoresPerSocket=2 ThreadsPerCore=2 RealMemory=100\n"
            "PartitionName=p Nodes=a Default=YES\n")
    jobs = [site.submit("--mem=60", wrap=UNTIL_GO) for _ in range(2)]
    assert (site.field(jobs[0], "%C"), site.field(jobs[1], "%T")) == (cpus, second)


def test_any_enforcement_needs_one_partition_whose_limits_fit(site):
    site.up(CONF + "EnforcePartLimits=ANY\nPartitionName=short Nodes=ALL MaxTime=5\n")
    assert "at most 00:05:00" in site.refusal("sbatch", "-p", "short", "-t", "9", "--wrap=true")
    assert site.field(site.submit("-W", "-p", "short,main", "-t", "9"), "%P") == "main"


def test_details_show_the_very_cpus_and_gpus(cluster):
    job = cluster.submit("-N2", "--ntasks-per-node=4", "--mem=4000", "--gres=gpu:2", wrap=UNTIL_GO)
    details = cluster.out("scontrol", "-d", "show", "job", job)
    assert "Nodes=n[1-2] CPU_IDs=0-3 Mem=4000 GRES=gpu:a100:2(IDX:0-1)" in details


def test_monitors_command_lines_work(cluster):
    job = cluster.submit("-J", "x", "-G1", wrap=f"srun sh -c 'echo > up; {UNTIL_GO}'")
    cluster.wait_file("up")
    assert json.loads(cluster.out("squeue", "--states=all", "-h", "-r", "-o", '{"id": %A, "cpus": %C}'))["id"] == job
    assert cluster.out("squeue", "--noheader", "--Format", "jobid:###,ArrayTaskID:###") == f"{job}###N/A###"
    assert cluster.out("squeue", "-hn", "x", "-o %T %B", "--job", job) == "RUNNING n1"
    assert cluster.out("squeue", "-hs", "-o", "%i").split() == [f"{job}.0", f"{job}.batch"]
    assert cluster.out("sinfo", "-aho %F/%C") == "1/1/0/2/1/15/0/16"
    assert all(token.partition("=")[2] for token in cluster.out("scontrol", "show", "part", "-o").split())
    assert cluster.out("sacct", "-aXnP", "--format=Allocgres", "--state=RUNNING") == "gpu:1"
    assert cluster.out("sacct", "-XnP", "-o", "start", env={"SLURM_TIME_FORMAT": "%s"}).isdigit()
    assert cluster.out("sbatch", "--parsable", "-M", "all", "--wrap=true") == "2;test"
    assert cluster.run("sacct", "-nu", "root", "-o", "Account%256", "|", "tail", "-1", status=1).stdout == ""


def test_every_field_can_be_shown_alone_for_jobs_in_every_state(cluster):
    cluster.submit("-W", wrap="srun true")
    cluster.submit("-H")
    for name in cluster.out("sacct", "--helpformat").split():
        assert len(cluster.run("sacct", "-n", "-o", name).stdout.splitlines()) == 4
    assert cluster.run("squeue", "-h", "-O", "NodeList:3").stdout == "   \n"
    assert len(cluster.out("squeue", "-h", "-t", "all", "-o", "%all").splitlines()) == 2


def test_the_first_in_line_has_an_expected_start(cluster):
    running = cluster.submit("-N2", "--exclusive", "-t", "10", wrap=UNTIL_GO)
    cluster.submit("-N2")
    assert cluster.out("squeue", "-h", "--start", "-o", "%S %Y") == f"{cluster.field(running, '%e')} n[1-2]"


def test_a_total_of_gpus_can_mix_types_on_one_node(site):
    site.up(CONF.replace("gpu:a100:2", "gpu:a100:2,gpu:t4:1"))
    assert site.out("srun", "-G", "a100:1,t4:1", "printenv", "SLURM_STEP_GPUS") == "0,2"


def test_history_can_be_sifted(cluster):
    cluster.submit("-W", "-N2", "-n4", "-t", "30", wrap="true # first")
    cluster.submit("-W", "-t", "90")
    for options, expected in [("-i 2", "1"), ("-I 1-3", "2"), ("-k 30", "1"), ("-k 31 -K 2:00:00", "2")]:
        assert cluster.history("JobID", "-X", *options.split()) == [expected]
    assert "true # first" in cluster.out("sacct", "-B", "-j", "1")
    cluster.wait_state(cluster.submit(wrap=UNTIL_GO), "RUNNING")
    window = ["-X", "-j", "3", "-S", "2099-01-01", "-E", "2099-01-02"]
    assert cluster.history("Start", "-T", *window) == ["2099-01-01T00:00:00"]


def test_a_closed_pipe_ends_a_listing_quietly(cluster):
    cluster.submit("-H", "-a", "0-1000")
    squeue = cluster.start("squeue", "-r", "-o", "%i %1000j")
    squeue.stdout.close()
    assert squeue.stderr.read() == "" and squeue.wait(PATIENCE) == -signal.SIGPIPE


def test_a_list_of_many_pages_has_each_job_once_with_its_own_spec(cluster):
    ids = [cluster.submit("-H", "-J", name, "-a", "1-700") for name in "abcd"] + [cluster.submit("-H", "-J", "e")]
    cluster.run("scancel", *ids[1:3])
    cluster.run("scontrol", "update", f"JobId={ids[0]}_300", "Name=z")
    expected = [f"{job}_{task} {'z' if (name, task) == ('a', 300) else name}"
                for job, name in ((ids[0], "a"), (ids[3], "d")) for task in range(1, 701)] + [f"{ids[4]} e"]
    assert sorted(cluster.out("squeue", "-hro", "%i %j").splitlines()) == sorted(expected)
    assert cluster.out("squeue", "-ho", "%i", "-n", "d,e").split() == [f"{ids[3]}_[1-700]", str(ids[4])]


def test_equal_submissions_are_changed_and_restored_each_by_itself(cluster):
    ids = [cluster.submit("-H", "-J", "same") for _ in range(4)]
    cluster.run("scontrol", "update", f"JobId={ids[1]}", "Name=other")
    cluster.run("scontrol", "release", ids[2])
    cluster.wait_state(ids[2], "COMPLETED")
    cluster.kill("controller")
    cluster.run("berth", "up")
    assert cluster.out("squeue", "-hSi", "-o", "%j").split() == ["same", "other", "same"]
