"""srun, sattach and sbcast between machines."""

import hashlib
import os
import random
import signal
import subprocess

import pytest
from harness import DAEMON, NOBODY, UNTIL_GO, wait_for
from hosts import CONF, needs_hosts
from terminal import Terminal

pytestmark = needs_hosts


@pytest.fixture(params=["", "TreeWidth=2\n"], ids=["direct", "fanned"])
def login(lab, request):
    lab.up(CONF + request.param, nodes=4)["login"].owner = NOBODY
    yield lab["login"]
    lab["login"].owner = None


def allocate(login, *options):
    job = login.submit("-o", "/dev/null", *options, wrap="exec sleep infinity")
    login.wait_state(job, "RUNNING")
    return job


def test_input_output_and_status_go_between_machines(login):
    text = "".join(f"{number}\n" for number in range(300000))
    done = login.run("srun", "-N4", "-l", "sh", "-c", "md5sum; hostname >&2; exit $SLURM_PROCID", stdin=text, status=3)
    digest = hashlib.md5(text.encode()).hexdigest()
    assert sorted(done.stdout.splitlines()) == [f"{rank}: {digest}  -" for rank in range(4)]
    assert {f"{rank}: n{rank + 1}" for rank in range(4)} <= set(done.stderr.splitlines())
    lines = login.out("srun", "-N4", "-l", "seq", "100000").splitlines()
    assert [line[3:] for line in lines if line.startswith("3:")] == [str(number) for number in range(1, 100001)]


def test_signals_reach_every_machine(login):
    srun = login.start("srun", "-N4", "sh", "-c", "trap 'hostname; exit' USR1; echo ready; sleep infinity & wait")
    assert [srun.stdout.readline() for _ in range(4)] == ["ready\n"] * 4
    srun.send_signal(signal.SIGUSR1)
    assert sorted(srun.communicate()[0].split()) == ["n1", "n2", "n3", "n4"]


def test_tasks_end_when_their_srun_is_killed(login):
    srun = login.start("srun", "-N4", "sh", "-c", "echo $$; exec sleep infinity")
    tasks = [int(srun.stdout.readline()) for _ in range(4)]
    srun.kill()
    login.wait_idle()
    wait_for(lambda: [pid for pid in tasks if os.path.exists(f"/proc/{pid}")], [])


def test_a_reader_that_stops_holds_the_writers_back(login, lab):
    srun = login.start("srun", "-N4", "sh", "-c", "echo $$ >pid$SLURM_PROCID; exec head -c 60000000 /dev/zero")
    writers = [login.wait_file(f"pid{rank}") for rank in range(4)]

    def written():
        counts = [int(open(f"/proc/{pid}/io").read().split()[3]) for pid in writers]
        login.run("sinfo")
        return counts

    wait_for(lambda: written() == written() == written())
    assert 0 < max(written()) < 40000000
    assert int(subprocess.run(["sh", "-c", "tr -d '\\n' | wc -c"], stdin=srun.stdout, capture_output=True).stdout
               ) == 240000000
    assert srun.wait() == 0


def test_a_terminal_on_another_machine(lab):
    terminal = Terminal(lab.up(nodes=1)["login"].lab["head"], "srun", "--pty", "sh")
    terminal.type("echo $(hostname) $(stty size)\n")
    terminal.expect("n1 24 80")
    terminal.resize(50, 132)
    terminal.type("until [ \"$(stty size)\" = '50 132' ]; do sleep 0.02; done; echo $((6 * 7)); exit 5\n")
    terminal.expect("42")
    assert terminal.process.wait() == 5


def test_a_step_outlives_every_daemon(login, lab):
    srun = login.start("srun", "-N4", "sh", "-c", f"echo ready; {UNTIL_GO}; hostname")
    assert [srun.stdout.readline() for _ in range(4)] == ["ready\n"] * 4
    login.owner = None
    for host in lab.hosts.values():
        host.run("berth", "down", "--keep-jobs")
    for host in lab.hosts.values():
        host.run("berth", "up")
    login.go()
    assert sorted(srun.communicate()[0].split()) == ["n1", "n2", "n3", "n4"] and srun.returncode == 0
    wait_for(lambda: lab["head"].history("State", "-aX"), ["COMPLETED"])


def test_only_the_owner_starts_a_step_or_attaches(login, lab):
    job = login.submit("-N4", wrap="srun sh -c 'touch ready$SLURM_PROCID; until [ -e go ]; do hostname; sleep 0.05; "
                                   "done'")
    wait_for(lambda: len(list(lab.work.glob("ready*"))), 4)
    for words in (["srun", f"--jobid={job}", "--overlap", "true"], ["sattach", f"{job}.0"],
                  ["sbcast", "-j", job, "/etc/hosts", "/dev/shm/x"]):
        assert "denied" in login.refusal(*words, user=DAEMON)
    assert login.out("srun", f"--jobid={job}", "--overlap", "-N1", "-n1", "-w", "n3", "hostname") == "n3"
    assert "1 (n2): 1" in login.out("sattach", "--layout", f"{job}.0").replace("Node ", "").replace(", 1 task(s)", "")
    watcher, seen = login.start("sattach", "-l", f"{job}.0"), set()
    while len(seen) < 4:
        seen.add(watcher.stdout.readline() or pytest.fail(watcher.stderr.read()))
    assert seen == {f"{rank}: n{rank + 1}\n" for rank in range(4)}
    login.go()
    assert watcher.wait() == 0
    login.wait_state(job, "COMPLETED")


def test_sbcast_copies_a_file_to_every_node(login, lab):
    job, content = allocate(login, "-N4"), random.Random(3).randbytes(5000000)
    (lab.work / "data").write_bytes(content)
    (lab.work / "data").chmod(0o755)
    login.run("sbcast", "-j", job, "data", "/dev/shm/copy")
    assert login.out("srun", f"--jobid={job}", "sh", "-c", "md5sum </dev/shm/copy; stat -c %u.%a /dev/shm/copy"
                     ).split().count(hashlib.md5(content).hexdigest()) == 4
    assert lab["n4"].out("stat", "-c", "%u %a", "/dev/shm/copy") == "65534 755"
    assert "File exists" in login.refusal("sbcast", "-j", job, "data", "/dev/shm/copy")
    login.run("sbcast", "-f", "-j", job, "/etc/hosts", "/dev/shm/copy")
    assert "Permission denied" in login.refusal("sbcast", "-j", job, "data", "/etc/copy")
    login.run("cp", "/bin/hostname", "/dev/shm/program")
    assert len(set(login.out("srun", f"--jobid={job}", "--bcast=/dev/shm/sent", "/dev/shm/program").split())) == 4


def test_each_job_has_a_rendezvous_of_its_own(login):
    script = """
import os, socket, time
address = os.environ["BERTH_HEAD_ADDR"], int(os.environ["BERTH_HEAD_PORT"])
if os.environ["SLURM_PROCID"] == "0":
    server = socket.create_server(address)
    print(sorted(server.accept()[0].recv(9).decode() for _ in range(3)), address[1])
while os.environ["SLURM_PROCID"] != "0":
    try:
        socket.create_connection(address).send(socket.gethostname().encode())
        break
    except ConnectionRefusedError:
        time.sleep(0.02)
"""
    first = login.submit("-N4", "-o", "port", wrap="echo $BERTH_HEAD_PORT; sleep infinity")
    names, _, port = login.out("srun", "-N4", "python3", "-c", script).rpartition(" ")
    assert names == "['n2', 'n3', 'n4']" and port != login.wait_file("port")
    login.end(first)
