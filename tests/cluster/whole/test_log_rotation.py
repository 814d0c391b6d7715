"""The daemons' logs can be rotated, and the signals for that stop nothing."""

import os
import pwd
import shutil
import signal
from pathlib import Path

import pytest
from harness import CONF, DAEMON, PROJECT, UNTIL_GO, is_alive, process_field, wait_for
from hosts import needs_hosts

LOGROTATE = shutil.which("logrotate", path="/usr/sbin:/usr/bin")
SIGNALS = [signal.SIGUSR2, signal.SIGHUP]
LUA = """
function slurm_job_submit(job, partitions, uid) slurm.log_info("saw " .. job.name) return slurm.SUCCESS end
function slurm_job_modify() return slurm.SUCCESS end
"""


def log_of(pid):
    return Path(os.readlink(f"/proc/{pid}/fd/2"))


def rotate(log):
    log.rename(f"{log}.1")


@pytest.mark.parametrize("number", SIGNALS)
def test_a_signal_reopens_a_log(cluster, number):
    for daemon, log in [("controller", "controller.log"), ("n1", "nodes/n1/agent.log")]:
        rotate(cluster.state / log)
        os.kill(cluster.pid(daemon), number)
        wait_for(lambda: log_of(cluster.pid(daemon)), cluster.state / log)
    assert cluster.out("srun", "-N2", "echo", "x") == "x\nx"


@needs_hosts
@pytest.mark.parametrize("number", SIGNALS)
def test_a_signal_to_all_of_berths_processes_on_a_node_harms_nothing(lab, number):
    node = lab.up(nodes=1)["n1"]
    srun = lab["login"].start("srun", "sh", "-c", f"echo >up; {UNTIL_GO}; echo done", user=DAEMON)
    node.wait_file("up")
    names = {pid: Path(f"/proc/{pid}/comm").read_text().strip() for pid in node.space.processes() if is_berths(pid)}
    assert {"berth-agent", "berth-relay", "berth-tunnel", "berth-probe"} <= set(names.values())
    rotate(node.state / "relay.log")
    for pid in names:
        os.kill(pid, number)
    wait_for(lambda: log_of(node.daemon("relay")), node.state / "relay.log")
    assert lab["head"].out("squeue", "-h", "-o", "%T") == "RUNNING"
    assert [name for pid, name in names.items() if not is_alive(pid)] == []
    node.go()
    assert srun.communicate()[0] == "done\n"


def is_berths(pid):
    try:
        return Path(f"/proc/{pid}/comm").read_text().startswith("berth-")
    except OSError:
        return False


@pytest.mark.parametrize("number", SIGNALS)
def test_a_supervisor_outlives_the_signal_and_its_job_still_gets_it(cluster, number):
    job = cluster.submit(wrap=f"echo $$ >pid; {UNTIL_GO}; kill -{number:d} $$")
    os.kill(int(process_field(int(cluster.wait_file("pid")), 1)), number)
    cluster.go()
    cluster.wait_idle()
    assert cluster.history("ExitCode,Restarts", "-X", "-j", job) == [f"0:{number:d}|0"]


def test_reconfigure_reopens_the_controllers_log(cluster):
    rotate(cluster.state / "controller.log")
    cluster.run("scontrol", "reconfigure")
    assert log_of(cluster.pid("controller")) == cluster.state / "controller.log"


@pytest.mark.skipif(not LOGROTATE, reason="needs logrotate")
def test_lines_follow_the_packages_logrotate_file(site):
    (site.conf / "job_submit.lua").write_text(LUA)
    site.up(CONF + "JobSubmitPlugins=lua\n").submit("-J", "before")
    rules = site.folder / "rules"
    rules.write_text((PROJECT / "system/berth.logrotate").read_text().replace("/var/lib/berth", str(site.state)))
    site.run(LOGROTATE, "--force", "--state", site.folder / "rotated", rules)
    site.submit("-J", "after")
    old, new = [(site.state / name).read_text() for name in ("controller.log.1", "controller.log")]
    assert "saw before" in old and "saw after" not in old and "saw after" in new


@needs_hosts
@pytest.mark.own_store
@pytest.mark.parametrize("made_by_root", [False, True])
def test_a_controller_that_has_given_up_root_takes_the_new_file(lab, made_by_root):
    head = lab["head"]
    service = next(uid for uid in range(900, 999) if uid not in {user.pw_uid for user in pwd.getpwall()})
    others = [line for line in Path("/etc/passwd").read_text().splitlines() if not line.startswith("berth:")]
    head.replace("/etc/passwd", "\n".join([*others, f"berth:x:{service}:{service}::/:/bin/false\n"]))
    head.state.mkdir()
    os.chown(head.state, service, service)
    log = head.start_cluster().state / "controller.log"
    owner = 0 if made_by_root else log.stat().st_uid
    rotate(log)
    log.touch(0o600)
    os.chown(log, owner, owner)
    head.run("scontrol", "reconfigure")
    assert log_of(head.daemon("controller")) == log and log.stat().st_uid == service
