"""A real cluster in a scratch folder, driven through its commands."""

import os
import re
import signal
import subprocess
import time
from collections import namedtuple
from contextlib import contextmanager
from pathlib import Path

import pytest

PROJECT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("BERTH_BIN", PROJECT / "build/bin")).parent
CORPUS = Path(os.environ.get("BERTH_CORPUS", PROJECT.parent / "shared/corpus"))
SERVERS = PROJECT / "build-servers"
PATIENCE = int(os.environ.get("BERTH_PATIENCE", 180))
DAEMON, NOBODY, STRANGER = 1, 65534, 54321
IS_SANITIZED = "ASAN_OPTIONS" in os.environ

CONF = """\
ClusterName=test
GresTypes=gpu
KillWait=2
DefMemPerCPU=100
NodeName=n[1-2] Sockets=2 CoresPerSocket=4 RealMemory=16000 Gres=gpu:a100:2
PartitionName=main Nodes=ALL Default=YES
"""

# A job's way to stay until the test lets it go.
UNTIL_GO = "until [ -e go ]; do sleep 0.02; done"
# The same for a shell that must be seen to stop. dash starts a plain command with vfork, and shows as D, never as T,
# while a child that was stopped before its exec holds it there. It starts a subshell with fork.
STOPPABLE_UNTIL_GO = "until [ -e go ]; do (sleep 0.02); done"

# For a command that ends its own job: the leak checker can hang if the job's signals come while it runs, at exit.
NO_LEAK_CHECK = {"ASAN_OPTIONS": os.environ.get("ASAN_OPTIONS", "") + ":detect_leaks=0"}
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="acts as other users")
needs_preload = pytest.mark.skipif(IS_SANITIZED, reason="the sanitizers want to be loaded first")

Share = namedtuple("Share", "node cpus mem gpus")


def numbers(text):
    """ "0-2,5" is [0, 1, 2, 5]."""
    return [number for first, last in re.findall(r"(\d+)(?:-(\d+))?", text)
            for number in range(int(first), int(last or first) + 1)]


def wait_for(read, expected=True):
    deadline = time.monotonic() + PATIENCE
    while (seen := read()) != expected:
        assert time.monotonic() < deadline, f"waited for {expected!r}, last saw {seen!r}"
        time.sleep(0.01)


def process_field(pid, index):
    """A field of /proc/PID/stat, counted from the state. None if the process is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[index]
    except (FileNotFoundError, ProcessLookupError):
        return None


def is_alive(pid):
    return process_field(pid, 0) not in (None, "Z", "X")


@contextmanager
def frozen(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


class Cluster:
    def __init__(self, folder, programs):
        self.folder = folder
        self.conf = folder / "conf"
        self.state = folder / "state"
        self.work = folder / "work"
        self.owner = None
        self.started = []
        self.warnings = ""
        self.conf.mkdir()
        self.work.mkdir()
        self.work.chmod(0o777)
        self.env = {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
        self.env.update(PATH=f"{programs}:/usr/bin:/bin", BERTH_STATE=str(self.state), HOME=str(self.work),
                        BERTH_CHECK_RULES="1")

    def _command(self, words, user):
        return [str(word) for word in words]

    def _options(self, user, env):
        user = self.owner if user is None else user
        identity = {} if user is None else {"user": user, "group": user, "extra_groups": []}
        return {"cwd": self.work, "env": self.env | (env or {}), **identity}

    def run(self, *words, user=None, env=None, stdin="", status=0):
        done = subprocess.run(self._command(words, user), input=stdin, capture_output=True, text=True,
                              timeout=PATIENCE, **self._options(user, env))
        assert status is None or done.returncode == status, f"{words}: {done.returncode}\n{done.stdout}{done.stderr}"
        return done

    def out(self, *words, **options):
        return self.run(*words, **options).stdout.strip()

    def refusal(self, *words, status=1, **options):
        return self.run(*words, status=status, **options).stderr

    def start(self, *words, user=None, **options):
        options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        process = subprocess.Popen(self._command(words, user), text=True, **options, **self._options(user, None))
        self.started.append(process)
        return process

    def give_to(self, user):
        """Makes it a cluster that is started without root."""
        self.owner = user
        for path in [self.folder, *self.folder.rglob("*")]:
            os.chown(path, user, user)

    def configure(self, text):
        (self.conf / "slurm.conf").write_text(text)

    def write_hook(self, name, body):
        """A site's program, such as a Prolog, that runs in the jobs' folder. Returns its path."""
        path = self.conf / name
        path.write_text(f"#!/bin/sh\ncd {self.work}\n{body}\n")
        path.chmod(0o755)
        return path

    def up(self, text=CONF, gres="", hardware=None):
        """`hardware` has the text or bytes of each file in that folder."""
        self.configure(text)
        if gres:
            (self.conf / "gres.conf").write_text(gres)
        for name, content in (hardware or {}).items():
            (self.conf / "hardware").mkdir(exist_ok=True)
            (self.conf / "hardware" / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        self.warnings = self.run("berth", "up", "--emulate", "--conf", self.conf).stderr
        return self

    def submit(self, *options, wrap="true", **how):
        return int(self.out("sbatch", "--parsable", *options, "--wrap", wrap, **how))

    def stay(self, *options):
        """Submits a job that must start at once, and that runs until it is ended."""
        job = self.submit("-o", "/dev/null", *options, wrap="exec sleep infinity")
        assert self.field(job, "%T") == "RUNNING", self.field(job, "%r")
        return job

    def end(self, job):
        self.run("scancel", job)
        self.wait_state(job, "CANCELLED")

    def share(self, job):
        """What a job has on its only node."""
        [(node, cpus, mem, gres)] = re.findall(r"Nodes=(\S+) CPU_IDs=(\S+) Mem=(\d+) GRES=(.*)",
                                               self.out("scontrol", "-d", "show", "job", job))
        return Share(node, numbers(cpus), int(mem), numbers(",".join(re.findall(r"IDX:([\d,-]+)", gres))))

    def field(self, job, code):
        return self.out("squeue", "-h", "-t", "all", "-j", job, "-o", code)

    def wait_state(self, job, state):
        wait_for(lambda: self.field(job, "%T"), state)

    def wait_idle(self):
        wait_for(lambda: self.out("squeue", "-h", "-o", "%i"), "")

    def wait_file(self, name):
        """The file's text, once it has a whole line."""
        path = self.work / name
        wait_for(lambda: path.exists() and path.read_text().endswith("\n"))
        return path.read_text().strip()

    def go(self):
        (self.work / "go").touch()

    def history(self, fields, *options):
        return self.out("sacct", "-nP", "-o", fields, *options).splitlines()

    def pid(self, daemon):
        """The daemon is "controller", or a node's name."""
        name = "controller.pid" if daemon == "controller" else f"nodes/{daemon}/agent.pid"
        return int((self.state / name).read_text())

    def kill(self, daemon):
        pid = self.pid(daemon)
        os.kill(pid, signal.SIGKILL)
        wait_for(lambda: is_alive(pid), False)

    def daemons(self):
        return [self.pid(name) for name in ["controller", *sorted(os.listdir(self.state / "nodes"))]]

    def close(self):
        for process in self.started:
            with process:
                process.kill()
        self.run("berth", "down", "--force")
