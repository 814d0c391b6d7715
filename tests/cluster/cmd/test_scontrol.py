"""scontrol's table of words, its commands about this machine, and what scancel asks."""

import json

from harness import UNTIL_GO, is_alive, wait_for


def words_of(cluster, group):
    """Each word of the group, with its status."""
    table = cluster.run("scontrol", "help", env={"BERTH_HELP": "table"}).stdout
    rows = [line.split("\t") for line in table.splitlines()]
    assert len({(its_group, name) for _, its_group, name, *_ in rows}) == len(rows)
    return {name: status for _, its_group, name, status, _ in rows if its_group == group}


def test_the_table_says_which_words_are_refused(cluster):
    job = cluster.submit("-H")
    for group, before, after in [("commands", [], ""), ("show", ["show"], ""),
                                 ("update JobId", ["update", f"JobId={job}"], "=1")]:
        for name, status in words_of(cluster, group).items():
            if name == "shutdown":
                continue
            done = cluster.run("scontrol", *before, name + after, status=None)
            assert (f"does not support scontrol {' '.join([*before[:1], name])}\n" in done.stderr) == (
                status == "missing"), name
            assert "not supported" not in done.stderr and "invalid keyword" not in done.stderr, name
            assert status != "plumbing" or not done.returncode, name


def test_the_table_says_which_keys_of_a_node_are_taken(cluster):
    values = {"State": "DOWN", "ResumeAfter": "500", "CpuBind": "core"}
    for name, status in words_of(cluster, "update NodeName").items():
        done = cluster.run("scontrol", "update", "NodeName=n1", "State=DRAIN", "Reason=x",
                           f"{name}={values.get(name, 1)}", status=None)
        assert bool(done.returncode) == (status == "missing"), name


def test_the_table_says_which_keys_of_a_reservation_are_known(cluster):
    for name, status in words_of(cluster, "create and update ReservationName").items():
        cluster.run("scontrol", "create", "res=r", "start=now+1day", "dur=5", "users=root", "nodes=n1", status=None)
        word = name if name == "Skip" else f"{name}=1"
        said = cluster.run("scontrol", "update", "ReservationName=r", word, status=None).stderr
        assert "Unknown" not in said and ("does not support" in said) == (status == "missing"), name


def test_processes_are_listed_with_no_controller_or_agent(cluster):
    task = "sleep infinity & echo $$ $! >pids; wait"
    job = cluster.submit("-w", "n2", "-t10", wrap=f"srun sh -c '{task}'")
    leader, child = map(int, cluster.wait_file("pids").split())
    cluster.run("scontrol", "shutdown")
    assert "DOWN" in cluster.run("scontrol", "ping", status=1).stdout
    assert not list(cluster.state.glob("nodes/*/agent.pid"))
    assert cluster.out("scontrol", "listpids", f"{job}.0").split()[5:] == [
        str(word) for word in (leader, job, 0, 0, 0, child, job, 0, "-", "-")]
    listed = json.loads(cluster.out("scontrol", "--json", "listpids", f"{job}.0"))["pids"]
    assert [(row["pid"], row["global_task_id"]["set"]) for row in listed] == [(leader, True), (child, False)]
    assert cluster.out("scontrol", "pidinfo", child).startswith(f"Slurm JobId={job}.0 ends at ")
    for words in ["listjobs n1", "listpids 99", f"listpids {job}.1", "pidinfo 1", "listjobs ../nodes/n2"]:
        cluster.refusal("scontrol", *words.split())
    cluster.run("berth", "up")
    assert cluster.field(job, "%T") == "RUNNING"


def test_the_controller_can_be_stopped_alone(cluster):
    controller, *agents = cluster.daemons()
    cluster.run("scontrol", "shutdown", "controller")
    wait_for(lambda: is_alive(controller), False)
    assert all(map(is_alive, agents))


def test_a_message_is_one_line_of_text(cluster):
    salloc = cluster.start("salloc", "sh", "-c", f"echo $SLURM_JOB_ID >id; {UNTIL_GO}")
    job = cluster.wait_file("id")
    assert "4096 bytes" in cluster.refusal("scontrol", "notify", job, "x" * 5000)
    cluster.run("scontrol", "notify", job, "two\nlines \033[2J%s")
    assert next(line for line in salloc.stderr if "two" in line) == "salloc: two?lines ?[2J%s\n"


def test_wait_job_waits_for_the_prolog_but_not_in_it(site):
    prolog = site.write_hook("prolog", f"scontrol -Q wait_job $SLURM_JOB_ID && echo >begun; {UNTIL_GO}")
    cluster = site.up(f"NodeName=n1 CPUs=2\nPartitionName=main Nodes=ALL Default=YES\nProlog={prolog}\n")
    job = cluster.submit(wrap="exec sleep infinity")
    cluster.wait_file("begun")
    waiter = cluster.start("scontrol", "wait_job", job)
    wait_for(lambda: int(cluster.out("sdiag").partition("list_jobs")[2].partition("count:")[2].split()[0]) > 3)
    assert waiter.poll() is None
    cluster.go()
    assert waiter.wait() == 0


def test_completing_names_the_nodes_that_are_left(site):
    epilog = site.write_hook("epilog", f'[ "$SLURMD_NODENAME" = n1 ] || {UNTIL_GO}')
    cluster = site.up(f"NodeName=n[1-2] CPUs=2\nPartitionName=main Nodes=ALL Default=YES\nEpilog={epilog}\n")
    job = cluster.submit("-N2")
    wait_for(lambda: cluster.out("scontrol", "completing").split()[::3], [f"JobId={job}", "Nodes(COMPLETING)=n2"])
    cluster.go()


def test_the_prompt_keeps_its_settings_and_repeats_a_command(cluster):
    lines = cluster.out("scontrol", stdin="oneliner\nshow partition main\n!!\n").splitlines()
    assert len(lines) == 2 and lines[0] == lines[1] and "State=UP" in lines[0]


def test_only_the_jobs_that_are_agreed_to_are_cancelled(cluster):
    first, second, _ = (cluster.submit("-H", "-J", name) for name in ("first", "sec\033ond", "third"))
    cluster.run("scancel", "-i", "--me")
    done = cluster.run("scancel", "--me", stdin="n\nYes\n", env={"SCANCEL_INTERACTIVE": "true"})
    assert f"job_id={second} name=sec?ond " in done.stdout
    assert cluster.out("squeue", "-h", "-o", "%j").split() == ["first", "third"]
    assert "Invalid job id" in cluster.run("scancel", "-iv", 9999, first, stdin="n\n").stderr
    assert cluster.field(first, "%T") == "PENDING"


def test_a_heterogeneous_job_is_asked_about_once(cluster):
    job = cluster.out("sbatch", "--parsable", "--wrap", "exec sleep infinity", "-n1", ":", "-n1")
    cluster.wait_state(f"{job}+0", "RUNNING")
    assert f"job_id={job}+1 " in cluster.out("scancel", "-i", f"{job}+1", stdin="n\n")
    assert cluster.out("scancel", "-i", job, stdin="y\n").count("Cancel") == 1
    cluster.wait_idle()


def test_scancel_reads_nodes_from_a_file(cluster):
    kept, _ = cluster.stay("-w", "n1"), cluster.stay("-w", "n2")
    (cluster.work / "empty").write_text("")
    (cluster.work / "nodes").write_text("n2\n")
    cluster.refusal("scancel", "-w", "./empty")
    cluster.run("scancel", "-w", "./nodes")
    wait_for(lambda: cluster.out("squeue", "-h", "-o", "%i"), str(kept))
