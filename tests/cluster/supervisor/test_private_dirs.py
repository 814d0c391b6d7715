"""NamespaceType: each job's own /tmp and /dev/shm, on a real node that has a mount namespace to itself."""

import os
import signal
import tempfile
from pathlib import Path

import pytest
from containers import Runtime
from harness import CONF, DAEMON, NOBODY, SERVERS, UNTIL_GO, is_alive, needs_root, wait_for
from hosts import CONF as LAB_CONF
from hosts import needs_hosts
from test_ssh import start_sshd

SITE = """\
ClusterName=test
KillWait=2
DefMemPerCPU=100
SlurmdParameters=config_overrides
NodeName=head CPUs=2 RealMemory=1000
PartitionName=main Nodes=ALL Default=YES
"""
TMPFS = "JobContainerType=job_container/tmpfs\nPrologFlags=Contain\n"
LINUX = "NamespaceType=namespace/linux\n"
TELL_PARENT = "echo $PPID >parent; exec sleep infinity"


@pytest.fixture
def node(lab):
    """Its state and programs are in /tmp. Its jobs' folder is not, since they would not see it there."""
    with tempfile.TemporaryDirectory(prefix="berth-test-", dir="/var/tmp") as name:
        os.chmod(name, 0o755)
        lab.work = Path(name, "work")
        lab.work.mkdir()
        lab.work.chmod(0o777)
        host = lab["head"]
        host.base = Path(name, "base")
        yield host
        lab.close()


def up(node, lines="", more=""):
    (node.conf / "job_container.conf").write_text(f"AutoBasePath=true\nBasePath={node.base}\n{lines}")
    return node.start_cluster(SITE + TMPFS + more)


def kept(node):
    return sorted(os.listdir(node.base))


def kill(pid):
    os.kill(pid, signal.SIGKILL)
    wait_for(lambda: is_alive(pid), False)


@needs_hosts
def test_all_of_a_job_shares_folders_that_no_other_job_sees(node):
    up(node)
    mounts = node.out("cat", "/proc/self/mountinfo")
    name = node.base.parent.name
    job = node.submit("-o", "out", user=NOBODY, wrap=(
        f"echo script >/tmp/{name}; echo memory >/dev/shm/{name}; sbcast /bin/true /tmp/sent; stat -c '%u %a' /tmp;"
        f"srun sh -c 'cat /tmp/{name} /dev/shm/{name}; ls /tmp/sent'; echo >ready; {UNTIL_GO}"))
    node.wait_file("ready")
    assert node.wait_file("out").splitlines() == [f"{NOBODY} 700", "script", "memory", "/tmp/sent"]
    assert node.out("srun", f"--jobid={job}", "cat", f"/tmp/{name}", user=NOBODY) == "script"
    look = ["sh", "-c", f"cat /tmp/{name} /dev/shm/{name} {node.base}/{job}/.{job}/_tmp/{name}"]
    for user in (NOBODY, DAEMON):
        assert node.out("srun", *look, user=user, status=1) == node.out(*look, user=user, status=1) == ""
    assert node.out(*look, status=1) == "script"
    assert node.out("cat", "/proc/self/mountinfo") == mounts

    node.go()
    node.wait_idle()
    assert kept(node) == [] and node.history("State", "-Xj", job) == ["COMPLETED"]


@needs_hosts
def test_removal_takes_all_that_a_job_left_and_nothing_else(node):
    up(node)
    precious = node.base.parent / "precious"
    (precious / "folder").mkdir(parents=True)
    (precious / "folder/file").write_text("kept")
    deep = "import os\nfor _ in range(3000): os.mkdir('d' * 50); os.chdir('d' * 50)"
    node.run("srun", "sh", "-ec", f"cd /tmp; ln -s {precious} link; mkdir -p a/b; ln -s {precious}/folder a/b/link;"
             f'mkfifo a/pipe; touch "$(printf "a/odd\\nname")"; chmod 0 a/b a; python3 -c "{deep}"', user=NOBODY)
    node.wait_idle()
    assert kept(node) == []

    job = node.submit(wrap=f"mkdir /tmp/a; touch /tmp/b; echo >ready; {UNTIL_GO}", user=NOBODY)
    node.wait_file("ready")
    own = (node.base / f"{job}/.{job}/_tmp").resolve()
    node.space.shell(f"mount --bind {precious} {own}/a")
    node.go()
    node.wait_idle()
    assert os.listdir(own) == ["a"] and "something is mounted there" in node.log("nodes/head/agent")
    assert (precious / "folder/file").read_text() == "kept" and node.node_state("head") == "idle"


@needs_hosts
@pytest.mark.parametrize("lost", ["supervisor", "both", "boot", "journal"])
def test_the_folders_go_whatever_is_killed(node, lost):
    up(node, more="ReturnToService=2\n")
    (node.base / "77").mkdir(parents=True)  # another manager's
    job = node.submit("--no-requeue", wrap=f"touch /tmp/file; {TELL_PARENT}", user=NOBODY)
    supervisor = int(node.wait_file("parent"))
    journal = node.state / f"nodes/head/{job}.0.journal"
    assert len(kept(node)) == 3
    if lost == "supervisor":
        kill(supervisor)
    elif lost == "both":
        node.kill("head")
        kill(supervisor)
    elif lost == "boot":
        node.crash()
        boot_id = Path("/proc/sys/kernel/random/boot_id").read_bytes().strip()
        journal.write_bytes(journal.read_bytes().replace(boot_id, b"0" * len(boot_id)))
    else:  # a power cut can lose the journal
        node.kill("head")
        node.run("scontrol", "update", "NodeName=head", "State=DOWN", "Reason=dark")
        node.crash()
        for path in journal.parent.glob(f"{job}.*"):
            path.unlink()
    node.run("berth", "up", "--conf", node.conf)
    node.wait_state(job, "NODE_FAIL")
    wait_for(lambda: kept(node), ["77"])
    assert lost != "boot" or "restarted" in node.out("berth", "why", job)


@needs_hosts
def test_the_folders_go_if_the_process_that_removes_them_is_killed(node):
    last = node.write_hook("last", TELL_PARENT)
    up(node, f"CloneNSEpilog={last} CloneNSEpilog_Wait=600\n")
    node.submit(wrap="touch /tmp/file", user=NOBODY)
    remover = int(node.wait_file("parent"))
    node.run("scontrol", "update", "NodeName=head", "State=DRAIN", "Reason=x")  # a later drain would set off a sweep
    kill(remover)
    node.wait_idle()
    wait_for(lambda: kept(node), [])


@needs_hosts
def test_a_job_keeps_its_folders_through_restarts_and_a_new_config(node):
    up(node)
    job = node.submit("-o", "out", wrap=f"echo kept >/tmp/file; echo >ready; {UNTIL_GO}; srun cat /tmp/file")
    node.wait_file("ready")
    node.kill("head")
    node.kill("controller")
    node.run("berth", "up", "--conf", node.conf)
    assert node.out("srun", "ls", "/tmp/file", status=2) == ""
    (node.conf / "job_container.conf").write_text("BasePath=none\n")
    node.run("scontrol", "reconfigure")
    assert node.out("srun", "stat", "-c", "%i", "/tmp") == str(os.stat("/tmp").st_ino)
    node.go()
    node.wait_state(job, "COMPLETED")
    assert node.wait_file("out") == "kept" and kept(node) == []


@needs_hosts
def test_the_sites_scripts_run_in_order_and_the_supervisor_answers_meanwhile(node):
    inside = "nsenter --mount=$SLURM_NS"
    init = node.write_hook("init", "echo init $SLURM_JOB_UID $(test -d $SLURM_JOB_MOUNTPOINT_SRC; echo $?) >>log")
    clone = node.write_hook("clone", f"echo clone >>log; {inside} sh -c 'echo given >/tmp/note'")
    last = node.write_hook("last", f"{inside} cat /tmp/left >>log; echo >clearing; {UNTIL_GO}")
    prolog = node.write_hook("prolog", "echo prolog >>log")
    epilog = node.write_hook("epilog", f"echo epilog $(ls {node.base}) >>log")
    up(node, f"NodeName=other BasePath=/nowhere\nNodeName=head InitScript={init} CloneNSScript={clone}"
       f" CloneNSEpilog={last} CloneNSEpilog_Wait=600\n", f"Prolog={prolog}\nEpilog={epilog}\n")
    job = node.submit(wrap="cp /tmp/note /tmp/left", user=NOBODY)
    node.wait_file("clearing")
    assert node.field(job, "%T") == "COMPLETING"
    assert node.out("berth", "adopt", NOBODY, status=1) == "you have no running job on this node"
    node.go()
    node.wait_state(job, "COMPLETED")
    assert node.wait_file("log").splitlines() == ["prolog", f"init {NOBODY} 0", "clone", "given", "epilog"]

    init.write_text("#!/bin/sh\nexit 3\n")
    job = node.submit()
    wait_for(lambda: node.field(job, "%T %r"), "PENDING JobHeldUser")
    assert node.node_state("head") == "drained" and "InitScript" in node.log() and kept(node) == []


@needs_hosts
@pytest.mark.parametrize("key, reason", [("clone_ns_script", "Prolog error"), ("clone_ns_epilog", "Epilog error")])
def test_a_script_that_overruns_is_stopped_and_the_folders_still_go(node, key, reason):
    init = node.write_hook("init", "echo >began")
    (node.conf / "namespace.yaml").write_text(
        f"defaults: {{auto_base_path: true, base_path: {node.base}, dirs: /tmp, init_script: {init},"
        f" {key}: {node.write_hook('slow', 'exec sleep infinity')}, {key}_wait: 0}}")
    node.start_cluster(SITE + LINUX).submit("--no-requeue")
    wait_for(lambda: node.out("sinfo", "-hRo", "%E"), reason)
    assert "had not finished after 0 s" in node.log() and (node.work / "began").exists() and kept(node) == []


@needs_hosts
def test_a_node_takes_no_job_until_its_base_path_is_fit(node):
    up(node, "AutoBasePath=false\n")
    job = node.submit()
    wait_for(lambda: f"BasePath {node.base}: No such file" in node.out("sinfo", "-hRo", "%E"))
    assert "base-path-unfit" in node.out("berth", "doctor", "--json", "--conf", node.conf, status=None)
    node.base.mkdir()
    node.base.chmod(0o777)
    assert "sticky" in node.out("berth", "doctor", "--conf", node.conf, status=None)
    node.base.chmod(0o1777)
    node.wait_state(job, "COMPLETED")
    assert "base-path" not in node.out("berth", "doctor", "--conf", node.conf, status=None) and kept(node) == []


@needs_hosts
@pytest.mark.parametrize("shared", [True, False])
def test_later_mounts_reach_a_job_only_if_shared(node, shared):
    auto = node.base.with_name("auto")
    (auto / "home").mkdir(parents=True)
    node.space.shell(f"mount --bind {auto} {auto}; mount --make-shared {auto}")
    up(node, f"Shared={shared}\n")
    job = node.submit(wrap=f"echo >ready; {UNTIL_GO}")
    node.wait_file("ready")
    node.space.shell(f"mount -t tmpfs home {auto}/home; touch {auto}/home/file")
    assert node.out("srun", f"--jobid={job}", "ls", auto / "home") == ("file" if shared else "")


@needs_hosts
def test_namespace_yaml_sets_each_folder(node):
    top = node.base.parent
    (node.conf / "namespace.yaml").write_text(f"""\
defaults:
  auto_base_path: true
  base_path: "{node.base}/%n"
  clone_ns_flags: [CLONE_NEWNS]
node_confs:
  - nodes: ["n[1-2]", head]
    options:
      dir_confs:
        - {{path: /tmp, tmpfs: true, options: "noexec,size=1m"}}
        - {{path: "{top}/scratch/%j", base_path: "{top}/fast", options: noexec}}
        - path: "{top}/scratch/of%j/deep/er"
        - path: "{node.work}/%u/own"
""")
    node.start_cluster(SITE + LINUX)
    show = (f"df --output=size /tmp; touch {top}/scratch/1/file {node.work}/nobody/own/file;"
            f"findmnt -no OPTIONS /tmp; findmnt -no OPTIONS {top}/scratch/1")
    _, size, of_tmp, of_scratch = node.out("srun", "sh", "-ec", show, user=NOBODY).splitlines()
    assert size.strip() == "1024" and "nosuid,nodev,noexec" in of_tmp and "noexec" in of_scratch
    node.wait_idle()
    assert [os.listdir(path) for path in (top / "scratch", top / "fast", node.base / "head")] == [[]] * 3

    node.run("ln", "-s", top, "daemon", user=DAEMON)
    job = node.submit(user=DAEMON)
    node.wait_state(job, "FAILED")
    assert "a link that a user could have made" in node.out("berth", "why", job)
    assert not (top / "own").exists() and node.node_state("head") == "idle"


@needs_hosts
@pytest.mark.skipif(not SERVERS.exists(), reason="needs the sshd that scripts/test unpacks")
def test_a_login_has_its_jobs_folders(lab, node):
    up(node)
    ssh = start_sshd(lab, node)
    job = node.submit(wrap=f"echo job >/tmp/file; echo memory >/dev/shm/file; {TELL_PARENT}", user=NOBODY)
    node.wait_file("parent")
    assert ssh("nobody", "cat /tmp/file /dev/shm/file; env | grep NAMESPACE").stdout == "job\nmemory\n"
    assert ssh("root", "cat /dev/shm/file").stdout == ""
    node.end(job)
    wait_for(lambda: kept(node), [])


@needs_hosts
def test_a_machine_that_joins_has_its_line_of_the_controllers_file(lab, node):
    (node.conf / "job_container.conf").write_text(f"NodeName=n1 AutoBasePath=true BasePath={node.base}/%h\n")
    node.start_cluster(LAB_CONF + TMPFS)
    lab["n1"].join(node.token())
    assert node.out("srun", "stat", "-c", "%u", "/tmp", user=NOBODY) == str(NOBODY) and kept(node) == ["n1"]


@needs_root
@pytest.mark.parametrize("kind", ["enroot", "apptainer", "podman"])
def test_the_containers_of_two_jobs_each_have_their_own_jobs_folders(site, kind):
    runtime = Runtime(site, kind)
    own = site.folder / "own"
    own.mkdir()
    (site.conf / "job_container.conf").write_text(f"BasePath=/local Dirs={own},/dev/shm,/var/tmp\n")
    runtime.up(CONF + TMPFS)
    step = f"srun {runtime.image} --container-mounts={own}:/own cat /own/id /dev/shm/id"
    script = f"echo $SLURM_JOB_ID | tee {own}/id >/dev/shm/id; {step} >seen; mv seen seen.$SLURM_JOB_ID; {UNTIL_GO}"
    for _ in range(2):
        job = runtime.submit("-wn1", wrap=script)
        wait_for((site.work / f"seen.{job}").exists)
        assert (site.work / f"seen.{job}").read_text().split() == [str(job)] * 2, (site.work / "out").read_text()
    site.go()
    site.wait_idle()
    assert runtime.names() == [] and runtime.litter() == []


@needs_root
def test_emulation_keeps_away_from_the_sites_folders_and_scripts(site):
    theirs = site.folder / "theirs"
    (site.conf / "job_container.conf").write_text(
        f"AutoBasePath=true BasePath={theirs}/base Dirs=/dev/shm,{site.work},{theirs}/scratch InitScript=/bin/false\n")
    site.up(CONF + TMPFS)
    assert "skipped in emulation" in site.warnings
    assert site.out("srun", "sh", "-c", f"echo in >{site.work}/file; cat {site.work}/file") == "in"
    assert not theirs.exists() and not (site.work / "file").exists()


@pytest.mark.parametrize("name, text, complaint", [
    ("job_container.conf", "BasePath=local", "job_container.conf:1: error: BasePath=local"),
    ("job_container.conf", "BasePath=/local Dirs=/tmp,/", '"/" cannot be used'),
    ("job_container.conf", "BasPath=/local", "did you mean BasePath?"),
    ("job_container.conf", "NodeName=n1 BasePath=/local", "n2 has no BasePath"),
    ("namespace.yaml", "defaults:\n  base_path: /local\n shared: true", "namespace.yaml:3: error: this is not YAML"),
    ("namespace.yaml", "defaults:\n  shared: maybe", "namespace.yaml:2: error: shared=maybe"),
    ("namespace.yaml", "defaults: [a]", "expected keys and values"),
    ("namespace.yaml", "node_confs: [{options: {}}]", "names no nodes"),
    ("namespace.yaml", "defaults: {base_path: /a, dir_confs: [{path: /b/%S}]}", "cannot fill in %S"),
    ("namespace.yaml", "defaults: {base_path: /a, clone_ns_flags: [CLONE_NEWPID]}", "IgnoreKeys=clone_ns_flags"),
    ("namespace.yaml", "[" * 100, "64 brackets"),
    ("namespace.yml", "", "there is no namespace.yaml"),
])
def test_a_mistake_in_the_files_is_named(site, name, text, complaint):
    site.configure(CONF + (TMPFS if name.endswith("conf") else LINUX))
    (site.conf / name).write_text(text + "\n")
    assert complaint in site.run("berth", "up", "--emulate", "--conf", site.conf, status=None).stderr
