"""pam_berth.so, under a real sshd on a node."""

import subprocess

import pytest
from harness import DAEMON, NOBODY, SERVERS, wait_for
from hosts import needs_hosts
from parts import skip_without
from standins import Machine

pytestmark = [needs_hosts, pytest.mark.skipif(not SERVERS.exists(), reason="needs the sshd that scripts/test unpacks")]

USERS = """\
root:x:0:0::/:/bin/sh
sshd:x:100:65534::/run/sshd:/usr/sbin/nologin
nobody:x:65534:65534::/:/bin/sh
daemon:x:1:1::/:/bin/sh
"""
OPENABLE = 'for gpu in {}/dev/nvidia?; do cat $gpu 2>&1 | grep -q "not permitted" || basename $gpu; done'


def start_sshd(lab, node, arguments=""):
    skip_without("pam")
    key = node.folder / "key"
    subprocess.run(["ssh-keygen", "-qt", "ed25519", "-N", "", "-f", key], check=True)
    module = f"{lab.programs}/pam_berth.so state={node.state} berth={lab.programs}/berth {arguments}"
    (node.folder / "pam").mkdir()
    (node.folder / "pam/sshd").write_text(
        f"auth required pam_permit.so\naccount required {module}\nsession required {module}\n")
    node.replace("/etc/passwd", USERS)
    node.space.shell(f"mount --bind {node.folder}/pam /etc/pam.d; mount -t tmpfs run /run; mkdir /run/sshd")
    # A later sshd is several programs, and must be told where the others were unpacked.
    helpers = {"SshdSessionPath": "sshd-session", "SshdAuthPath": "sshd-auth"}
    paths = [f"-o{option}={path}" for option, name in helpers.items() for path in SERVERS.glob(f"usr/lib/*/{name}")]
    node.start(SERVERS / "usr/sbin/sshd", "-Df", "/dev/null", "-h", key, *paths, "-o", "UsePAM=yes",
               "-o", "StrictModes=no", "-o", f"AuthorizedKeysFile={key}.pub")
    wait_for(lambda: any(address.endswith(":22") for address in node.listening()))
    return lambda user, command: lab["login"].run(
        "ssh", "-F", "none", "-i", key, "-o", "BatchMode=yes", "-o", "StrictHostKeyChecking=no", "-o",
        "UserKnownHostsFile=/dev/null", f"{user}@{node.name}", command, status=None)


def test_a_login_needs_a_job_and_lands_inside_it(lab, libraries):
    machine = Machine(lab["n1"], libraries).nvidia(count=4)
    login, ssh = lab.up(nodes=1)["login"], start_sshd(lab, lab["n1"])
    refused = ssh("nobody", "echo in")
    assert refused.stdout == "" and "you have no running job on this node" in refused.stderr
    assert ssh("root", "echo in").stdout == "in\n"

    login.submit("-G1", "-o", "other", wrap="echo $SLURM_JOB_GPUS; sleep infinity", user=DAEMON)
    job = login.submit("-G2", "-o", "own", user=NOBODY,
                       wrap="echo $SLURM_JOB_GPUS; trap '' TERM; until [ -e warned ]; do sleep 0.05; done")
    own = login.wait_file("own").split(",")
    assert login.wait_file("other") not in own
    assert ssh("nobody", "echo $SLURM_JOB_ID $CUDA_VISIBLE_DEVICES").stdout == f"{job} 0,1\n"
    assert ssh("nobody", OPENABLE.format(machine.root)).stdout.split() == [f"nvidia{index}" for index in own]

    saver = "trap 'echo > warned' TERM; echo > waits; sleep infinity & wait"
    ssh("nobody", f"cd {login.work}; ({saver}) >/dev/null 2>&1 &")
    login.wait_file("waits")
    left = ssh("nobody", "setsid sleep infinity >/dev/null 2>&1 & echo $!").stdout.strip()
    assert int(left) in lab["n1"].space.processes()
    lab["head"].end(job)
    wait_for(lambda: int(left) in lab["n1"].space.processes(), False)
    assert (login.work / "warned").exists()
    assert ssh("nobody", "echo in").stdout == ""
