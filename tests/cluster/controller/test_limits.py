"""Past each limit of docs/reliability.md comes a refusal that names it, from programs with little memory and time."""

import os
import re
import resource
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest
from harness import CONF, DAEMON, IS_SANITIZED, NOBODY, frozen, needs_root, wait_for
from hosts import needs_hosts
from wire import HEADER, Line, dial, frame, kind_of

MIB = 1 << 20
MOST_MEMORY, MOST_CPU_S = 768 * MIB, 60


def cap(pid):
    """As the process's own user, since root may lack the right to limit another's. The sanitizers map terabytes."""
    uid, gid = (int(re.search(rf"^{key}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text(), re.M)[1])
                for key in ("Uid", "Gid"))
    subprocess.run(["prlimit", f"--pid={pid}", f"--cpu={MOST_CPU_S}",
                    *([] if IS_SANITIZED else [f"--data={MOST_MEMORY}"])], user=uid, group=gid, check=True)


def capped(*words):
    return ["prlimit", "--cpu=10", *([] if IS_SANITIZED else [f"--data={MOST_MEMORY}"]), *words]


@pytest.fixture
def cluster(site):
    """Its controller must be the same one at the end."""
    controller = site.up().pid("controller")
    cap(controller)
    yield site
    site.submit("--wait", "-o", "/dev/null")
    assert site.pid("controller") == controller


@pytest.fixture(params=["here", pytest.param("joined", marks=needs_hosts)])
def door(request):
    """Where users call: the controller's own machine, or a login machine."""
    if request.param == "here":
        return request.getfixturevalue("cluster")
    lab = request.getfixturevalue("lab").up(nodes=1)
    cap(lab["head"].pid("controller"))
    cap(lab["login"].daemon("relay"))
    return lab["login"]


def test_a_script(cluster):
    for size, status in ((4 * MIB, 0), (4 * MIB + 1, 1)):
        (cluster.work / "script").write_text("#!/bin/sh\n".ljust(size, "#"))
        said = cluster.refusal(*capped("sbatch", "-H", "script"), status=status)
    assert "4 MiB" in said
    assert "4 MiB" in cluster.refusal(*capped("sbatch", "/dev/zero"))


def test_long_texts_do_not_fail_a_prolog_or_an_epilog(site):
    hook = site.write_hook("hook", 'echo ${#SLURM_JOB_COMMENT} >>lengths')
    site.up(f"{CONF}Prolog={hook}\nEpilog={hook}\nPrologSlurmctld={hook}\n")
    (site.work / "script").write_text(f"#!/bin/sh\n#SBATCH --comment={'a' * 200_000} --wckey={'b' * 200_000}\n")
    site.run("sbatch", "-W", "script")
    wait_for(lambda: site.wait_file("lengths").split(), [str(128 * 1024 - len("SLURM_JOB_COMMENT=") - 1)] * 3)
    assert site.out("sinfo", "-hR") == ""


def test_a_file_name_that_expands_without_end(cluster):
    (cluster.work / "script").write_text(f"#!/bin/sh\n#SBATCH -H -J {'n' * 1000} -o {'%x' * 400_000}\n")
    job = cluster.out("sbatch", "--parsable", "script")
    assert len(cluster.out(*capped("scontrol", "show", "job", job))) < 3 * MIB


def test_a_comment_from_sacctmgr(cluster):
    job = cluster.submit("-H")
    for size, status in ((65536, 0), (65537, 1)):
        said = cluster.refusal("sacctmgr", "-i", "modify", "job", "where", f"jobid={job}", "set",
                               f"comment={'a' * size}", status=status)
    assert "65536 bytes" in said


def test_an_environment(cluster):
    for count, status in ((100_000, 0), (1_500_000, 1)):
        (cluster.work / "variables").write_text("".join(f"V{i}=word\0" for i in range(count)))
        said = cluster.refusal(*capped("sbatch", "-H", "--export-file=variables", "--wrap", "true"), status=status)
    assert "8 MiB" in said
    with dial(cluster) as line:
        payload = {"script": "IyE=", "inheritance": {"environment": "AAAA" * (16 * MIB // 3)}}
        assert "16 MiB" in line.ask(submit={"spec": {}, "payload": payload}).failure.hint


def test_a_message(door):
    with dial(door) as line:
        line.put(HEADER.pack(1, 32 * MIB + 1))
        assert "32 MiB" in line.next().failure.text and line.next() is None


def test_a_small_message_that_would_unpack_into_gigabytes(cluster):
    jobs = b"\x0a\x02\x0a\x00" * (7 * MIB)
    body = b"\xaa\x01" + bytes([0x80, 0x80, 0x80, len(jobs) >> 21]) + jobs
    with dial(cluster) as line:
        line.put(HEADER.pack(1, len(body)) + body)
        assert "damaged" in line.next().failure.text


@pytest.mark.parametrize("indexes", ["0-1001", "0-4294967295", "0-99999999999999999999", "0-4294967295:2%1"])
def test_an_array(cluster, indexes):
    assert "MaxArraySize" in cluster.refusal(*capped("sbatch", "-a", indexes, "--wrap", "true"))


@pytest.mark.parametrize("hosts", ["n[1-200001]", "n[1-4000000000]", "a[1-999]b[1-999]c[1-999]d[1-999]",
                                   ",".join(["n[1-150000]"] * 1000)], ids=range(4))
def test_a_host_list(cluster, hosts):
    for words in (["scontrol", "show", "hostnames"], ["sbatch", "--wrap", "true", "-x"], ["squeue", "-w"],
                  ["sacct", "-N"], ["sinfo", "-n"]):
        assert "200000" in cluster.refusal(*capped(*words, hosts)).replace(",", ""), words


@pytest.mark.parametrize("text, cause", [
    ("Include slurm.conf\n", "Include"), ("Include /dev/zero\n", "/dev/zero"),
    ("NodeName=x[1-4000000000]\n", "200000"),
    ("".join(f"NodeName=r{rack}-[1-150000]\n" for rack in range(1000)), "200000"),
    ("Include 0\n", "Include"),
], ids=["loop", "endless", "one-line", "many-lines", "doubling"])
def test_a_config(site, text, cause):
    for depth in range(14):
        (site.conf / str(depth)).write_text(f"Include {depth + 1}\n" * 10)
    (site.conf / "14").write_text("# the end\n")
    site.configure(CONF + text)
    assert cause in site.refusal(*capped("berth", "up", "--emulate", "--conf", site.conf)).replace(",", "")


def is_served(cluster, user):
    return cluster.run("squeue", user=user, status=None).returncode == 0


@needs_root
def test_connections(door):
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    most = min(4096, most_files // 4)
    with ExitStack() as stack:
        lines = [stack.enter_context(dial(door, NOBODY)) for _ in range(most)]
        for words in (["squeue"], ["sbatch", "--wrap", "true"]):
            assert f"you have {most} connections" in door.refusal(*words, user=NOBODY)
        assert is_served(door, DAEMON) and kind_of(lines[-1].ask(describe={})) == "cluster"
    wait_for(lambda: is_served(door, NOBODY))


@needs_root
def test_unfinished_requests(door):
    with ExitStack() as stack:
        lines = [stack.enter_context(dial(door, NOBODY)) for _ in range(40)]
        for line in lines:
            line.put(HEADER.pack(1, 32 * MIB) + bytes(30 * MIB))
        assert "128 MiB" in lines[-1].next().failure.hint
        assert is_served(door, DAEMON)
    wait_for(lambda: is_served(door, NOBODY))


@needs_hosts
def test_requests_that_a_joined_machine_cannot_pass_on_cut_off_only_their_sender(lab):
    controller = lab.up(nodes=1)["head"].pid("controller")
    with ExitStack() as stack:
        with frozen(controller):
            other, *lines = (stack.enter_context(dial(lab["login"], user)) for user in [DAEMON] + [NOBODY] * 7)
            for line in lines:
                if line is lines[-1]:
                    other.put(frame(describe={}))
                line.put(HEADER.pack(1, 32 * MIB) + bytes(30 * MIB))
            assert "128 MiB" in lines[-1].next().failure.hint
        assert kind_of(other.next()) == "cluster"


@needs_root
def test_answers_that_are_never_read(door):
    for _ in range(10):
        door.submit("-H", "--comment", os.urandom(50_000).hex(), user=DAEMON)
    with dial(door, NOBODY) as line:
        wait_for(lambda: line.put(frame(list_jobs={}) * 100), False)
    assert is_served(door, DAEMON)
    wait_for(lambda: is_served(door, NOBODY))


@needs_root
def test_the_rate_of_requests(cluster):
    with dial(cluster, NOBODY) as line:
        line.put(frame(go_public={}) * 200_000)
        answers = list(iter(line.next, None))
    assert is_served(cluster, DAEMON)
    assert len(answers) < 200_000 and "5,000 requests a second" in (cluster.state / "controller.log").read_text()
    wait_for(lambda: is_served(cluster, NOBODY))


@needs_root
def test_a_flood_of_costly_requests_does_not_starve_another_user(door):
    for _ in range(5):
        door.submit("-H", "-a", "1-1000", user=NOBODY)
    with ExitStack() as stack:
        for line in [stack.enter_context(dial(door, NOBODY)) for _ in range(200)]:
            line.put(frame(list_jobs={"filter": {"names": "x" * 9 + ",x" * 50}}) * 1000)
        for _ in range(10):
            door.submit("--wait", "-o", "/dev/null", user=DAEMON)
        served = re.search(r"nobody .*count:(\d+)", door.out("sdiag", user=DAEMON))
    assert int(served[1]) < 200 * 1000 / 2


@needs_root
def test_a_supervisor_holds_little_for_its_owner(cluster):
    job = cluster.submit("-w", "n1", wrap="echo $PPID >supervisor; exec sleep infinity", user=DAEMON)
    cap(int(cluster.wait_file("supervisor")))
    with ExitStack() as stack:
        lines = [stack.enter_context(Line(cluster.state / f"nodes/n1/{job}.0.sock", DAEMON)) for _ in range(40)]
        for line in lines:
            line.put(HEADER.pack(1, 32 * MIB) + bytes(30 * MIB))
        assert "128 MiB" in lines[-1].next().failure.hint
    assert cluster.history("State,Restarts", "-X") == ["RUNNING|0"]
