"""--json on Slurm's commands, read as its clients read it."""

import json

import pytest
from harness import CONF, UNTIL_GO


def ask(cluster, *words, **options):
    document = json.loads(cluster.out(*words, **options))
    assert document["errors"] == document["warnings"] == []
    assert document["meta"]["slurm"]["cluster"] == "test"
    return document


def number(value):
    return {"set": True, "infinite": False, "number": value}


UNSET = {"set": False, "infinite": False, "number": 0}
INFINITE = {"set": False, "infinite": True, "number": 0}


@pytest.mark.parametrize("command", [["squeue", "--json", "-j"], ["scontrol", "--json", "show", "job"]])
def test_a_running_job_has_its_nodes_cores_and_gpus(cluster, command):
    job = cluster.stay("-J", "train-0", "-N2", "--gres=gpu:1", "-c2", "--mem=1G", "-t", "5", "--comment=a|b")
    [found] = ask(cluster, *command, job)["jobs"]
    assert (found["job_id"], found["name"], found["job_state"]) == (job, "train-0", ["RUNNING"])
    assert (found["nodes"], found["partition"], found["comment"]) == ("n[1-2]", "main", "a|b")
    assert found["current_working_directory"] == str(cluster.work)
    assert (found["cpus"], found["node_count"], found["time_limit"]) == (number(4), number(2), number(5))
    assert (found["memory_per_node"], found["memory_per_cpu"]) == (number(1024), UNSET)
    assert found["het_job_id"] == number(0) and found["array_task_id"] == UNSET
    assert found["end_time"]["number"] - found["start_time"]["number"] == 300
    assert found["gres_detail"] == ["gpu:a100:1(IDX:0)"] * 2
    nodes = found["job_resources"]["nodes"]
    assert (nodes["list"], [node["name"] for node in nodes["allocation"]]) == ("n[1-2]", ["n1", "n2"])
    for node in nodes["allocation"]:
        assert (node["cpus"]["count"], node["memory"]["allocated"]) == (2, 1024)
        states = [core["status"] for socket in node["sockets"] for core in socket["cores"]]
        assert (len(states), states.count(["ALLOCATED"])) == (8, 2)


def test_waiting_jobs_and_filters(cluster):
    assert ask(cluster, "squeue", "--json")["jobs"] == []
    array = cluster.submit("--hold", "--array=0-4%2", "-J", "many")
    cluster.submit("--hold")
    [found] = ask(cluster, "squeue", "--json", "-l", "-M", "all", "-n", "many")["jobs"]
    assert (found["array_job_id"], found["array_task_string"]) == (number(array), "0-4%2")
    assert (found["job_state"], found["state_reason"], found["hold"]) == (["PENDING"], "JobHeldUser", True)
    assert found["job_resources"] is None and found["time_limit"] == INFINITE
    tasks = ask(cluster, "squeue", "--json=v0.0.42", "-r", "-j", array)["jobs"]
    assert [task["array_task_id"] for task in tasks] == [number(index) for index in range(5)]
    assert "Invalid job id specified" in cluster.refusal("squeue", "--json", "-j", 999)
    assert "v0.0.41" in cluster.refusal("squeue", "--json=v0.0.39")


def test_history_has_steps_exit_codes_and_resources(cluster):
    job = cluster.submit("--gres=gpu:a100:2", "--mem=1500", wrap="srun true; srun sh -c 'kill -USR1 $$'; exit 3")
    cluster.wait_state(job, "FAILED")
    [found] = ask(cluster, "sacct", "--json", "-S1970-01-01-00:00:01")["jobs"]
    assert (found["job_id"], found["state"]["current"], found["nodes"]) == (job, ["FAILED"], "n1")
    assert (found["exit_code"]["status"], found["exit_code"]["return_code"]) == (["ERROR"], number(3))
    assert found["time"]["submission"] <= found["time"]["start"] <= found["time"]["end"]
    given = {(tres["type"], tres["name"]): tres["count"] for tres in found["tres"]["allocated"]}
    assert given == {("billing", ""): 1, ("cpu", ""): 1, ("gres", "gpu"): 2, ("gres", "gpu:a100"): 2,
                     ("mem", ""): 1500, ("node", ""): 1}
    assert [step["step"]["id"] for step in found["steps"]] == [f"{job}.batch", f"{job}.0", f"{job}.1"]
    assert found["steps"][2]["exit_code"]["signal"] == {"id": number(10), "name": "USR1"}
    assert any(tres["type"] == "mem" and tres["count"] for tres in found["steps"][1]["tres"]["requested"]["max"])
    assert ask(cluster, "sacct", "--json", "-X")["jobs"][0]["steps"] == []
    [only] = ask(cluster, "sacct", "--json", "-j", f"{job}.0")["jobs"]
    assert [step["step"]["id"] for step in only["steps"]] == [f"{job}.0"]


def test_nodes_and_partitions(cluster):
    cluster.stay("-w", "n1", "-c3", "--gres=gpu:1")
    cluster.run("scontrol", "update", "NodeName=n2", "State=DRAIN", "Reason=fan")
    rows = {row["nodes"]["nodes"][0]: row for row in ask(cluster, "sinfo", "--json")["sinfo"]}
    assert (rows["n1"]["node"]["state"], rows["n2"]["node"]["state"]) == (["MIXED"], ["IDLE", "DRAIN"])
    assert [rows["n1"]["cpus"][key] for key in ("allocated", "idle", "other", "total")] == [3, 5, 0, 8]
    assert (rows["n2"]["nodes"]["other"], rows["n2"]["reason"]["description"]) == (1, "fan")
    assert (rows["n1"]["gres"]["used"], rows["n1"]["memory"]["maximum"]) == ("gpu:a100:1(IDX:0)", 16000)
    assert rows["n1"]["partition"]["name"] == "main"
    [node] = ask(cluster, "scontrol", "show", "node", "n1", "--json")["nodes"]
    assert (node["name"], node["alloc_cpus"], node["cpus"], node["partitions"]) == ("n1", 3, 8, ["main"])
    assert node["tres_used"] == "cpu=3,mem=300M,gres/gpu=1"
    [partition] = ask(cluster, "scontrol", "--json", "show", "partition")["partitions"]
    assert (partition["nodes"]["configured"], partition["cpus"]["total"]) == ("n[1-2]", 16)
    assert (partition["partition"]["state"], partition["maximums"]["time"]) == (["UP"], INFINITE)
    missing = cluster.run("scontrol", "--json", "show", "node", "n9", status=1)
    assert json.loads(missing.stdout)["nodes"] == [] and "n9 not found" in missing.stderr


def test_steps_licenses_and_reservations(site):
    site.up(CONF + "Licenses=solver:3\n")
    job = site.submit("-L", "solver:2", wrap=f"srun -J inner sh -c 'echo >began; {UNTIL_GO}'")
    site.wait_file("began")
    steps = ask(site, "scontrol", "--json", "show", "step", job)["steps"]
    assert [step["name"] for step in steps] == ["batch", "inner"]
    [licence] = ask(site, "scontrol", "show", "lic", "--json")["licenses"]
    assert [licence[key] for key in ("LicenseName", "Total", "Used", "Free")] == ["solver", 3, 2, 1]
    site.run("scontrol", "create", "reservation", "ReservationName=r", "StartTime=now+1hour", "Duration=10",
             "Nodes=n2", "Users=root")
    for command in (["scontrol", "--json", "show", "res"], ["sinfo", "-T", "--json"]):
        [found] = ask(site, *command)["reservations"]
        assert (found["name"], found["node_list"], found["users"]) == ("r", "n2", "root")
        assert found["end_time"]["number"] - found["start_time"]["number"] == 600
    assert "does not support --json" in site.refusal("scontrol", "--json", "show", "config")
    assert "does not support --json" in site.refusal("scontrol", "--json", "hold", job)


def test_any_name_comes_back_as_it_was(cluster):
    name = 'a"\\\n\x1b[31mé'
    cluster.submit("--hold", "-J", name)
    for command in ("squeue", "sacct"):
        text = cluster.out(command, "--json")
        assert "\x1b" not in text and json.loads(text)["jobs"][0]["name"] == name
