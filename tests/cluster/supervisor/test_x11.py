"""--x11, with a real X server and client. Each machine has a network of its own."""

import os
import shutil
import struct
import subprocess
from pathlib import Path

import pytest
from harness import DAEMON, NOBODY, SERVERS, UNTIL_GO, needs_preload, wait_for
from hosts import CONF, needs_hosts
from test_ssh import start_sshd

pytestmark = [needs_hosts, pytest.mark.skipif(not all(map(shutil.which, ["Xvfb", "xauth", "xdpyinfo", "xwd"])),
                                              reason="needs Xvfb and X11's tools")]

COOKIE = "5ec2e75ec2e75ec2e75ec2e75ec2e700"
ALONE = "KillWait=2\nDefMemPerCPU=100\nNodeName=head CPUs=2 RealMemory=1000\nPartitionName=main Nodes=ALL Default=YES\n"
SIZE = "xdpyinfo | grep -o '321x123 pixels'"


@pytest.fixture
def start_screen(lab):
    """A function that gives a host a display which admits only NOBODY's cookie."""
    servers = []

    def start(host, by_tcp=False):
        file = host.folder / "Xauthority"
        number = next(each for each in range(20000 + os.getpid() % 9000, 30000)
                      if not os.path.exists(f"/tmp/.X11-unix/X{each}"))
        host.run("xauth", "-f", file, "add", f":{number}", ".", COOKIE)
        ways = ["-listen", "tcp", "-nolisten", "unix"] if by_tcp else []
        servers.append(host.start("Xvfb", f":{number}", "-displayfd", "1", "-auth", file, "-screen", "0", "321x123x24",
                                  "-noreset", "-extension", "GLX", *ways, stderr=subprocess.DEVNULL))
        assert servers[-1].stdout.readline() == f"{number}\n"
        os.chown(file, NOBODY, NOBODY)
        host.env |= {"DISPLAY": f"localhost:{number}.0" if by_tcp else f":{number}", "XAUTHORITY": str(file)}
        return host

    yield start
    for server in servers:
        server.terminate()  # so that it removes its socket
        server.wait()


def greeting(cookie, order=">"):
    name = b"MIT-MAGIC-COOKIE-1"
    return struct.pack(f"{order}cxHHHHxx20s16s", b"B" if order == ">" else b"l", 11, 0, len(name), 16, name, cookie)


def hold_display(host, *options):
    """Starts an salloc that stays. Returns it, with its display's name and file."""
    tell = "echo $DISPLAY $XAUTHORITY >told"
    salloc = host.start("salloc", "--x11", *options, "sh", "-c", f"srun -n1 sh -c '{tell}'; {UNTIL_GO}", user=NOBODY)
    return salloc, *host.wait_file("told").split()


def test_only_the_owner_reaches_the_display_and_never_has_its_cookie(lab, start_screen):
    head = start_screen(lab["head"].start_cluster(ALONE + f"PrologFlags=X11\nTmpFS={lab.work}\n"))
    assert head.out("srun", "--x11", "sh", "-c", SIZE, user=NOBODY) == "321x123 pixels"
    assert head.out("srun", "printenv", "DISPLAY", user=NOBODY) == head.env["DISPLAY"]

    salloc, display, file = hold_display(head)
    assert Path(file).parent == lab.work and os.stat(file).st_mode & 0o777 == 0o600
    jobs_cookie = head.out("xauth", "-if", file, "list").split()[2]
    assert jobs_cookie != COOKIE
    assert not any(bytes.fromhex(COOKIE) in path.read_bytes() for path in head.state.rglob("*") if path.is_file())
    copy = shutil.copyfile(file, lab.work / "copy")
    as_job = {"DISPLAY": display, "XAUTHORITY": str(copy)}
    for user, status in {NOBODY: 0, DAEMON: 1, 0: 1}.items():
        head.run("xdpyinfo", env=as_job, user=user, status=status)
    head.run("xdpyinfo", env={"XAUTHORITY": str(copy)}, user=NOBODY, status=1)

    port = 6000 + int(display.split(":")[1].split(".")[0])
    has_ipv6 = f"[::1]:{port}" in head.listening()
    assert [address for address in head.listening() if "::1" not in address] == [f"127.0.0.1:{port}"]
    knock = ("import socket, sys; line = socket.create_connection((sys.argv[1], int(sys.argv[2])));"
             "line.send(bytes.fromhex(sys.argv[3])); print(line.recv(1).hex())")
    for address, cookie, order, answer in [("127.0.0.1", jobs_cookie, ">", "01"), ("127.0.0.1", COOKIE, "<", ""),
                                           *[("::1", jobs_cookie, "<", "01")] * has_ipv6]:
        words = ["python3", "-c", knock, address, port, greeting(bytes.fromhex(cookie), order).hex()]
        assert head.out(*words, user=NOBODY) == answer

    head.go()
    assert salloc.wait() == 0 and "lacks the job's cookie" in salloc.stderr.read()
    head.wait_idle()
    assert not os.path.exists(file) and head.listening() == []


def test_displays_on_other_machines_come_through_the_tunnel(lab, start_screen):
    login = start_screen(lab.up(CONF + "PrologFlags=X11\n", nodes=2)["login"], by_tcp=True)
    ask = ["sh", "-c", f"{SIZE} 2>/dev/null || echo none"]
    for nodes, expected in {"all": ["321x123 pixels"] * 2, "last": ["none", "321x123 pixels"]}.items():
        lines = login.out("srun", "-lN2", f"--x11={nodes}", *ask, user=NOBODY).splitlines()
        assert [line[3:] for line in sorted(lines)] == expected

    lines = login.out("srun", "-l", "-wn1", "--x11=first", *ask, ":", "-wn2", *ask, user=NOBODY).splitlines()
    assert [line.split(": ")[-1] for line in sorted(lines)] == ["321x123 pixels", "none"]

    salloc, display, file = hold_display(login, "-N1", "-wn1")
    lab["n1"].kill("n1")
    picture = lab["n1"].run("xwd", "-root", "-out", "picture", user=NOBODY,
                            env={"DISPLAY": display, "XAUTHORITY": file})
    assert picture.stderr == "" and (lab.work / "picture").stat().st_size > 321 * 123 * 4
    salloc.kill()
    wait_for(lambda: os.path.exists(file), False)


@needs_preload
def test_the_cookie_may_be_in_the_home_folder(lab, start_screen):
    head = lab["head"]
    (lab.work / "passwd").write_text(f"root:x:0:0::/:/bin/sh\nnobody:x:{NOBODY}:{NOBODY}::{lab.work}:/bin/sh\n")
    head.env |= {"LD_PRELOAD": "libnss_wrapper.so", "NSS_WRAPPER_PASSWD": str(lab.work / "passwd"),
                 "NSS_WRAPPER_GROUP": "/etc/group"}
    start_screen(head.start_cluster(ALONE + "PrologFlags=X11\nX11Parameters=home_xauthority\n"))
    home = lab.work / ".Xauthority"
    head.run("xauth", "-f", home, "add", "other/unix:1", ".", COOKIE, user=NOBODY)
    assert head.out("srun", "--x11", "sh", "-c", f"{SIZE}; echo $XAUTHORITY", user=NOBODY) == f"321x123 pixels\n{home}"
    head.wait_idle()
    assert head.out("xauth", "-nf", home, "list").split() == ["other/unix:1", "MIT-MAGIC-COOKIE-1", COOKIE]


def test_a_job_with_a_private_tmp_has_a_display_if_the_site_allows_one(lab, start_screen):
    head = lab["head"]
    (head.conf / "job_container.conf").write_text(f"AutoBasePath=true BasePath={head.folder}/base\n")
    start_screen(head.start_cluster(ALONE + "PrologFlags=X11\nNamespaceType=namespace/tmpfs\n"))
    assert head.out("srun", "--x11", "-D/", "sh", "-c", SIZE, user=NOBODY) == "321x123 pixels"

    head.configure(ALONE)
    head.run("scontrol", "reconfigure")
    assert "X11 forwarding not available" in head.refusal("salloc", "--x11", "true")
    assert "Ignoring --x11" in head.run("salloc", "srun", "--x11", "true").stderr


@pytest.mark.skipif(not SERVERS.exists(), reason="needs the sshd that scripts/test unpacks")
@pytest.mark.parametrize("joins, expected", [(True, "321x123 pixels\n"), (False, "")])
def test_a_login_has_the_display_if_it_can_see_the_cookie(lab, start_screen, joins, expected):
    head = lab["head"]
    (head.conf / "job_container.conf").write_text(f"AutoBasePath=true BasePath={head.folder}/base\n")
    start_screen(head.start_cluster(ALONE + "PrologFlags=X11\nNamespaceType=namespace/tmpfs\n"))
    ssh = start_sshd(lab, head, f"join_container={joins}")
    salloc = head.start("salloc", "--x11", "sh", "-c", f"echo >ready; {UNTIL_GO}", user=NOBODY)
    head.wait_file("ready")
    login = ssh("nobody", f'echo $SLURM_JOB_ID; [ -z "$DISPLAY$XAUTHORITY" ] || {SIZE} || echo broken')
    assert login.stdout == f"1\n{expected}"
    head.go()
    assert salloc.wait() == 0
