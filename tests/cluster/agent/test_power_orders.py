"""A cloud node that is a real machine of its own, and a new one each time. Every program here is a stand-in."""

import shutil
import uuid

from harness import DAEMON, wait_for
from hosts import CONF, needs_hosts

pytestmark = needs_hosts


def test_a_cloud_node_wakes_reboots_once_goes_off_and_is_replaced(lab):
    head, node = lab["head"], lab["n1"]
    resume = head.write_hook("resume", 'grep -q job_id "$SLURM_RESUME_FILE" && echo "$1" $(id -u) >>resumed')
    note = head.write_hook("note", 'echo $SLURM_NODE_NAME "$@" >>$1')
    head.start_cluster(CONF + f"""\
SlurmctldHost=head
NodeName=n1 CPUs=1 RealMemory=500 State=CLOUD
SlurmUser=daemon
PowerAction=halt Location=slurmd Program="{note} halted"
ResumeProgram={resume}
RebootProgram="{note} rebooted"
SuspendProgram=halt
SuspendTimeout=0
""")
    line = head.token()
    job = head.submit("-o", "/dev/null")
    assert head.wait_file("resumed") == f"n1 {DAEMON}"
    node.join(line)
    head.wait_state(job, "COMPLETED")

    job = head.submit("--reboot", "--no-requeue", "-o", "/dev/null")
    head.wait_file("rebooted")
    node.kill("n1")
    node.run("berth", "up")  # which is no reboot
    node.run("berth", "down", "--requeue")
    assert (head.field(job, "%T"), head.node_state("n1")) == ("CONFIGURING", "allocated^")
    node.replace("/proc/sys/kernel/random/boot_id", f"{uuid.uuid4()}\n")
    node.run("berth", "up")
    head.wait_state(job, "COMPLETED")
    assert head.wait_file("rebooted") == "n1 rebooted"

    head.run("scontrol", "power", "down", "n1")
    assert head.wait_file("halted") == "n1 halted n1"
    node.crash()
    shutil.rmtree(node.state)
    assert "belongs to another machine" in node.refusal(*line)
    job = head.submit("-o", "/dev/null")
    wait_for(lambda: head.node_state("n1"), "allocated#")
    node.join(line)
    head.wait_state(job, "COMPLETED")
