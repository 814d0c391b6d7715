"""Machines joining, and what each may say once it has."""

import json
import os
import re
import stat
import time

import pytest
from harness import DAEMON, NOBODY, wait_for
from hosts import CONF, needs_hosts
from standins import Machine

pytestmark = needs_hosts


def machines(head):
    listed = json.loads(head.out("berth", "machines", "--json"))["machines"]
    return {machine["name"]: (machine["role"], machine["state"]) for machine in listed}


def carries_on(lab):
    assert lab["login"].out("srun", "-w", "n1", "hostname", user=NOBODY) == "n1"


def test_three_nodes_and_a_login_machine_join_and_run_jobs(lab):
    head, login = lab.up()["head"], lab["login"]
    assert machines(head) == {"login": ("login", "connected")} | {f"n{i}": ("compute", "connected") for i in (1, 2, 3)}
    assert login.out("sinfo", "-ho", "%T %N") == "idle n[1-3]"
    job = login.submit("-N3", "-o", "out", wrap="hostname; srun -l sh -c 'echo $(hostname) $(id -u)' | sort",
                       user=NOBODY)
    login.wait_state(job, "COMPLETED")
    assert login.wait_file("out").splitlines() == ["n1", "0: n1 65534", "1: n2 65534", "2: n3 65534"]
    assert stat.S_IMODE((login.state / "membership").stat().st_mode) == 0o600


def test_nothing_listens_until_a_token_is_asked_for(lab):
    head = lab["head"]
    head.run("berth", "up")
    assert head.out("srun", "--mpi=none", "hostname") == "head"
    assert head.listening() == []
    lab["n1"].join(head.token())
    assert [address.rpartition(":")[2] for address in head.listening()] == ["6817", "6818"]
    assert sorted(lab["n1"].out("sinfo", "-hNo", "%N").split()) == ["head", "n1"]
    assert sorted(head.out("srun", "-N2", "hostname").split()) == ["head", "n1"]


def test_a_joined_node_reports_its_hardware_and_follows_the_config(lab, libraries):
    head = lab["head"].start_cluster()
    controller = head.daemon("controller")
    Machine(lab["n1"], libraries).nvidia(count=2)
    lab["n1"].join(head.token())
    wait_for(lambda: re.sub(r"\(.*", "", head.out("sinfo", "-ho", "%c %z %G")), "32 2:16:1 gpu:a100:2")
    assert head.out("srun", "-G2", "sh", "-c", "echo $CUDA_VISIBLE_DEVICES") == "0,1"
    (lab.folder / "prolog").write_text("#!/bin/sh\necho export GREETING=$(hostname)\n")
    (lab.folder / "prolog").chmod(0o755)
    head.configure(CONF + f"TaskProlog={lab.folder}/prolog\n")
    head.run("scontrol", "reconfigure")
    assert head.out("srun", "printenv", "GREETING") == "n1"
    assert head.daemon("controller") == controller


def test_a_login_machine_gets_the_sites_filter(lab):
    (lab["head"].conf / "cli_filter.lua").write_text(
        'function slurm_cli_pre_submit(options) options["job-name"] = "filtered" return slurm.SUCCESS end\n'
        "function slurm_cli_setup_defaults() return slurm.SUCCESS end\n"
        "function slurm_cli_post_submit() return slurm.SUCCESS end\n")
    login = lab.up(CONF + "CliFilterPlugins=lua\n", nodes=1)["login"]
    assert login.field(login.submit(user=NOBODY), "%j") == "filtered"


def test_a_sites_own_host_and_node_lines_work(lab):
    head = lab["head"].start_cluster(
        "SlurmctldHost=head\nSlurmctldPort=7001\nSlurmdPort=7002\nNodeName=n1 CPUs=1 Features=old\n"
        f"NodeName=gpu7 NodeHostname=n2 CPUs=1\nNodeName=far NodeAddr={lab['n3'].address} CPUs=1\n"
        "PartitionName=p Nodes=n1,gpu7,far Default=YES\n")
    assert "berth token" in head.said
    line = head.token()
    assert line[2].startswith("head:7001")
    for name in ("n1", "n2", "n3"):
        lab[name].join(line)
    assert sorted(head.out("srun", "-N3", "sh", "-c", "echo $SLURMD_NODENAME=$(hostname)").split()) == [
        "far=n3", "gpu7=n2", "n1=n1"]
    assert head.out("srun", "-C", "old", "hostname") == "n1"
    assert lab["n1"].listening()[0].endswith(":7002")


def test_every_machine_comes_back_with_berth_up(lab):
    head = lab.up(nodes=1)["head"]
    job = head.submit("-H", "-o", "out", wrap="hostname")
    for host in lab.hosts.values():
        host.crash()
    head.run("berth", "up")
    for name in ("n1", "login"):
        lab[name].run("berth", "up")
    head.run("scontrol", "release", job)
    assert head.wait_file("out") == "n1"
    carries_on(lab)


def test_a_cluster_without_root_can_have_several_machines(lab):
    for name in ("head", "n1"):
        lab[name].give_to(NOBODY)
    lab["n1"].join(lab["head"].start_cluster().token())
    assert lab["head"].out("srun", "sh", "-c", "echo $(hostname) $(id -u)") == "n1 65534"
    assert "belongs to user 65534" in lab["n2"].refusal(*lab["head"].token())


def test_bad_tokens_are_refused_and_logged(lab):
    head, new = lab.up(nodes=1)["head"], lab["n2"]
    good, brief = head.token(), head.token("--valid=0:01")
    expired_by = time.time() + 1
    wrong = [*good[:3], good[3][:-1] + ("0" if good[3][-1] != "0" else "1")]
    assert "the token is wrong" in new.refusal(*wrong)
    assert "berth token" in new.refusal(*good[:3], good[3][:40])
    wait_for(lambda: time.time() > expired_by)  # and not by trying it, since a burst of refusals is not all logged
    assert "the token has expired" in new.refusal(*brief)
    head.run("berth", "token", "--cancel")
    assert "cancelled" in new.refusal(*good)
    assert f"refused {new.address}: the token has expired" in head.log()
    assert f"refused {new.address}: the token is wrong" in head.log()
    assert set(machines(head)) == {"n1", "login"} and not (new.state / "membership").exists()
    carries_on(lab)


def test_only_an_administrator_makes_tokens_or_revokes(lab):
    head = lab.up(nodes=1)["head"]
    for host, user in ((head, NOBODY), (lab["login"], None), (lab["n1"], None)):
        assert "denied" in host.refusal("berth", "token", user=user)
        assert "denied" in host.refusal("berth", "revoke", "n1", user=user)


def test_the_secret_is_not_sent_to_another_controller(lab):
    line, other = lab["head"].start_cluster().token(), lab["spare"].start_cluster()
    assert "its secret was not sent" in lab["n1"].refusal(*line[:2], other.token()[2], line[3])
    assert "token" not in other.log() and machines(other) == {}


def test_a_wrong_clock_is_refused(lab):
    line = lab["head"].start_cluster().token()
    asan = {"ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":verify_asan_link_order=0"}
    assert re.search(r"clock is (299|30\d) seconds ahead", lab["n1"].refusal("faketime", "-f", "+5m", *line, env=asan))


def test_user_ids_that_differ_are_refused(lab):
    users = "root:x:0:0::/root:/bin/sh\nana:x:{}:100::/:/bin/sh\n"
    lab["head"].replace("/etc/passwd", users.format(1500))
    line = lab["head"].start_cluster().token()
    lab["n1"].replace("/etc/passwd", users.format(1501))
    assert "ana is 1501 here and 1500 there" in lab["n1"].refusal(*line)
    lab["n2"].replace("/etc/passwd", users.format(1500) + "bo:x:1600:100::/:/bin/sh\n")
    assert "does not know 1 of this machine's users (bo)" in lab["n2"].run(*line).stderr


def test_a_revoked_machine_is_shut_out_and_can_join_again(lab):
    head = lab.up(nodes=2)["head"]
    job = head.stay("-w", "n2")
    head.run("berth", "revoke", "n2")
    assert machines(head)["n2"] == ("compute", "revoked")
    wait_for(lambda: head.field(job, "%T"), "PENDING")
    wait_for(lambda: "revoked" in lab["n2"].run("sinfo", status=None).stderr)
    wait_for(lambda: f"refused n2 at {lab['n2'].address}: this machine's key has been revoked" in head.log())
    assert head.node_state("n2").startswith("down")
    carries_on(lab)
    lab["n2"].join(head.token())
    head.wait_state(job, "RUNNING")


def test_revoking_ends_the_streams_that_a_machine_has_open(lab):
    head, login = lab.up(nodes=1)["head"], lab["login"]
    srun = login.start("srun", "sh", "-c", "while echo tick; do sleep 0.1; done", user=NOBODY)
    assert srun.stdout.readline() == "tick\n"
    head.run("berth", "revoke", "login")
    assert "lost" in srun.communicate()[1] and srun.returncode != 0
    assert head.out("srun", "hostname") == "n1"


def test_a_machine_is_revoked_even_if_it_cannot_be_forgotten(lab):
    head = lab.up(CONF + "SlurmctldHost=head\nNodeName=n1 CPUs=1 RealMemory=100\n", nodes=2)["head"]
    assert "revoked, but not forgotten" in head.refusal("berth", "revoke", "--forget", "n1")
    assert machines(head)["n1"] == ("compute", "revoked")
    head.stay("-w", "n2")
    head.run("berth", "revoke", "--forget", "n2")
    assert head.out("sinfo", "-hNo", "%N") == "n1"


def test_joining_again_adds_a_role(lab):
    head = lab.up(nodes=1)["head"]
    job = head.stay()
    lab["n1"].join(head.token("--login"))
    assert machines(head)["n1"][0] == "compute,login" and head.field(job, "%T") == "RUNNING"


def test_a_node_with_less_memory_than_its_line_is_warned_of(lab):
    head = lab["head"].start_cluster(CONF + "SlurmctldHost=head\nNodeName=n1 CPUs=1 RealMemory=99000000\n")
    assert "jobs may be promised memory that is not there" in lab["n1"].run(*head.token()).stderr


def test_the_doctor_knows_nodes_that_have_joined(lab):
    head = lab.up(nodes=1)["head"]
    head.configure(CONF + "PartitionName=one Nodes=n1\n")
    assert "unknown-node" not in head.run("berth", "doctor", "--conf", head.conf, status=None).stdout
    head.configure(CONF + "PartitionName=one Nodes=n9\n")
    assert "unknown-node" in head.run("berth", "doctor", "--conf", head.conf, status=None).stdout


def test_a_node_cannot_claim_anothers_name(lab):
    head = lab.up(nodes=2)["head"]
    assert "the name n1 belongs to another machine" in lab["n3"].refusal(*head.token(), "--name=n1")
    for name in ("n2", "login"):
        (lab[name].state / "nodes/n1").mkdir(parents=True)
        agent = lab[name].start("berth-agent", lab[name].state, "n1")
        wait_for(lambda: f"refused {name} at {lab[name].address}: this machine is not the node n1" in head.log())
        agent.terminate()
    carries_on(lab)


def test_a_compute_node_speaks_only_for_users_with_a_job_on_it(lab):
    head, node = lab.up(nodes=2)["head"], lab["n1"]
    others = lab["login"].submit("-w", "n2", wrap="sleep infinity", user=DAEMON)
    assert "has no job on it" in node.refusal("sbatch", "--wrap=true", user=NOBODY)
    assert "n1 may not speak for nobody" in head.log()
    lab["login"].submit("-w", "n1", wrap="sleep infinity", user=NOBODY)
    node.wait_state(node.submit(user=NOBODY), "COMPLETED")
    for user in (None, DAEMON):
        node.run("scancel", others, user=user, status=None)
        assert "denied" in node.refusal("srun", f"--jobid={others}", "--overlap", "true", user=user)
    assert "denied" in node.refusal("sbatch", "--wrap=true")
    assert "denied" in node.refusal("scontrol", "update", "NodeName=n2", "State=DRAIN", "Reason=x")
    node.run("scontrol", "update", "NodeName=n1", "State=DRAIN", "Reason=a health check")
    assert head.field(others, "%T") == "RUNNING"


def test_only_an_administrative_machine_speaks_for_root_and_administrators(lab):
    head, login = lab.up(nodes=1)["head"], lab["login"]
    head.run("sacctmgr", "-i", "add", "account", "it")
    head.run("sacctmgr", "-i", "add", "user", "daemon", "account=it", "adminlevel=administrator")
    desk = lab["spare"].join(head.token("--admin"))
    for user in (None, DAEMON):
        assert login.refusal("scontrol", "update", "PartitionName=main", "MaxTime=5", user=user)
        assert head.out("sinfo", "-ho", "%l") == "infinite"
        desk.run("scontrol", "reconfigure", user=user)
    assert "login may not speak for root" in head.log()
    login.wait_state(login.submit(user=DAEMON), "COMPLETED")


@pytest.mark.parametrize("name, port, log", [("head", 6817, "controller"), ("n1", 6818, "relay")])
def test_junk_and_older_tls_are_refused_and_logged(lab, name, port, log):
    host, stranger = lab.up(nodes=1)[name], lab["spare"]
    script = f"""
import random, socket, ssl
for junk in [b"GET / HTTP/1.0\\r\\n\\r\\n", bytes(9000), b"\\xff" * 9000, random.Random(7).randbytes(9000)]:
    with socket.create_connection(("{name}", {port})) as line:
        line.sendall(junk)
        try:
            while line.recv(4096):
                pass
        except ConnectionError:
            pass
for version in [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3]:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode, context.maximum_version = False, ssl.CERT_NONE, version
    try:
        print(context.wrap_socket(socket.create_connection(("{name}", {port}))).recv(1))
    except ssl.SSLError as error:
        print(error.reason)
"""
    assert stranger.out("python3", "-c", script).split() == ["TLSV1_ALERT_PROTOCOL_VERSION",
                                                             "TLSV13_ALERT_CERTIFICATE_REQUIRED"]
    wait_for(lambda: host.log(log).count(f"refused {stranger.address}: "), 6)
    carries_on(lab)
