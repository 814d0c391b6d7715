"""berth serve, and what is made from the commands' tables: the table of Slurm's options, manuals and completion."""

import os
import shutil
import signal
import socket
import sys

import pytest
from harness import CONF, PATIENCE, PROJECT, UNTIL_GO, is_alive, wait_for
from parts import skip_without
from terminal import Screen

MAKE_REFERENCE = [sys.executable, PROJECT / "scripts/make-reference"]


def serve(site):
    """Returns when it has told its service manager that jobs can run."""
    site.configure(CONF)
    path = site.folder / "manager"
    path.unlink(missing_ok=True)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(path))
        manager.settimeout(PATIENCE)
        process = site.start("env", f"NOTIFY_SOCKET={path}", "berth", "serve", "--emulate", "--conf", site.conf)
        assert manager.recv(100) == b"READY=1"
    return process


def test_serve_restarts_a_daemon_that_dies_and_leaves_jobs_when_it_stops(site):
    service = serve(site)
    job = site.submit("-o", "out", wrap=f"echo; {UNTIL_GO}")
    site.wait_file("out")
    os.kill(site.pid("controller"), signal.SIGKILL)
    wait_for(lambda: site.run("srun", "true", status=None).returncode, 0)
    daemons = [site.pid(name) for name in ("controller", "n1", "n2")]
    service.terminate()
    assert service.wait() == 0 and not any(map(is_alive, daemons))
    site.go()
    serve(site)
    site.wait_state(job, "COMPLETED")
    assert site.history("State", "-XD", "-j", job) == ["COMPLETED"]


def test_serve_fails_on_a_bad_config(site):
    site.configure(CONF + "Nonsense=1\n")
    assert "Nonsense" in site.refusal("berth", "serve", "--emulate", "--conf", site.conf)


def test_down_can_requeue_jobs_for_a_reboot(cluster):
    job = cluster.submit("-o", "out", "--open-mode=append", wrap=f"echo run ${{SLURM_RESTART_COUNT-0}}; {UNTIL_GO}")
    held = cluster.submit("-H")
    cluster.wait_file("out")
    cluster.run("berth", "down", "--requeue")
    cluster.go()
    cluster.up().wait_state(job, "COMPLETED")
    assert "run 1" in cluster.wait_file("out") and cluster.field(held, "%T") == "PENDING"


def test_the_table_of_slurms_options_is_the_codes(site, programs):
    skip_without("sim")
    skip_without("web")
    assert site.run(*MAKE_REFERENCE, programs, "table").stdout == (PROJECT / "docs/slurm-table.md").read_text()


@pytest.mark.parametrize("words, name", [
    (["sbatch", "--x11", "--wrap=true"], "--x11"),
    (["berth", "scrun"], "scrun"), (["scontrol", "takeover"], "takeover"),
    (["sacctmgr", "archive"], "archive")])
def test_what_is_missing_is_refused_by_name(cluster, words, name):
    done = cluster.run(*words, status=None)
    assert done.returncode and name in done.stderr and cluster.history("JobID") == []


@pytest.fixture
def reference(site, programs):
    site.run(*MAKE_REFERENCE, programs, "install", site.work / "man", site.work, "--slurm-names")
    return site.work


@pytest.mark.skipif(not shutil.which("man"), reason="needs man")
def test_the_manuals_have_what_help_has(site, reference):
    done = site.run("man", "--warnings", "-l", reference / "man/man1/sbatch.1", env={"MANWIDTH": "300"})
    offered = [word.split("=")[0].rstrip("[,") for line in site.out("sbatch", "--help").splitlines()
               for word in line.split()[:2] if word.startswith("--")]
    assert len(offered) > 60 and [name for name in offered if name not in done.stdout] == [] and not done.stderr


@pytest.mark.parametrize("line, offer", [("berth wh", "why"), ("sbatch --gpu-li", "--gpu-links="),
                                         ("berth srun -p m", "main"), ("scancel ", "1")])
def test_bash_completes(cluster, reference, line, offer):
    cluster.submit("-H")
    script = ('. "$0/$1"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _berth "$1"; echo "${COMPREPLY[@]}"')
    assert cluster.out("bash", "-c", script, reference / "bash-completion/completions", *line.split(" ")) == offer


@pytest.mark.skipif(not shutil.which("zsh"), reason="needs zsh")
def test_zsh_completes(site, reference):
    (site.work / ".zshrc").write_text(f"fpath=({reference}/zsh/vendor-completions $fpath)\n"
                                      "autoload compinit; compinit -u; PS1='ready> '\n")
    with Screen(site, 100, 24, "zsh") as screen:
        screen.shows("ready>")
        screen.tmux("send-keys", "sbatch --gpu-li", "Tab")
        screen.shows("sbatch --gpu-links=")
        screen.tmux("send-keys", "C-u", "berth doct", "Tab")
        screen.shows("berth doctor")
