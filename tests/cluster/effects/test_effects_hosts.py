"""The options and keys that need several machines, or one with mounts of its own."""

import pytest
from harness import NOBODY, UNTIL_GO, wait_for
from hosts import CONF, needs_hosts
from postgres import needs_postgres

pytestmark = needs_hosts
ALONE = "SlurmdParameters=config_overrides\nNodeName=head CPUs=2\nPartitionName=main Nodes=ALL Default=YES\n"


def test_a_token_names_each_controller(lab):
    head = lab["head"].start_cluster()
    assert "spare" not in head.token()[2]
    for key in ("SlurmctldHost", "SlurmctldAddr", "ControlMachine", "ControlAddr", "BackupController", "BackupAddr"):
        head.configure(f"{CONF}SlurmctldHost=head\n{key}=spare\n")
        head.run("scontrol", "reconfigure")
        assert "spare:6817" in head.token()[2], key
        head.configure(CONF)
        head.run("scontrol", "reconfigure")
        assert "spare" not in head.token()[2]


def test_a_narrow_tree_takes_fewer_connections(lab):
    head, login = lab.up(nodes=3)["head"], lab["login"]

    def connections(*words):
        def count():
            names, values = [line.split() for line in login.out("grep", "Tcp:", "/proc/net/snmp").splitlines()]
            return int(values[names.index("ActiveOpens")])

        before = count()
        login.run(*words, user=NOBODY)
        return count() - before

    job = login.submit("-N3", "-o", "/dev/null", wrap="exec sleep infinity", user=NOBODY)
    step, copy = ["srun", f"--jobid={job}", "-N3", "true"], ["sbcast", "-f", "-j", job, "/etc/passwd", "/dev/shm/sent"]
    assert (connections(*step), connections(*copy), connections("sbcast", "--treewidth=2", *copy[1:])) == (3, 3, 2)
    head.configure(CONF + "TreeWidth=2\n")
    head.run("scontrol", "reconfigure")
    assert connections(*step) == 2


def test_sbcast_can_leave_out_nodes(lab):
    login = lab.up(nodes=2)["login"]
    login.run("salloc", "-N2", "sbcast", "--nodelist=n2", "/etc/passwd", "/dev/shm/sent", user=NOBODY)
    assert [lab[name].out("ls", "/dev/shm") for name in ("n1", "n2")] == ["", "sent"]


def set_triggers(host, *events):
    for event in events:
        host.run("strigger", "--set", f"--{event}", "--flags=PERM", "-p", host.write_hook(event, f"echo >>{event}"))


def fired(host):
    return sorted(path.name for path in host.work.iterdir() if path.name.startswith(("primary_", "backup_")))


@needs_postgres
def test_a_change_of_leader_fires_triggers(lab, database):
    text = CONF + "SlurmctldHost=head\nSlurmctldHost=spare\n" + database.new_store()
    head, spare = lab["head"].start_cluster(text), lab["spare"].start_cluster(text)
    takeover = ["backup_slurmctld_assumed_control", "primary_slurmctld_failure"]
    restart, handback = "backup_slurmctld_resumed_operation", "primary_slurmctld_resumed_control"
    set_triggers(head, *takeover, restart, handback)
    head.kill_daemon("controller")
    wait_for(lambda: fired(head), takeover)
    spare.kill_daemon("controller")
    spare.run("berth", "up")
    wait_for(lambda: fired(head), sorted([*takeover, restart]))
    spare.kill_daemon("controller")
    head.run("berth", "up")
    wait_for(lambda: fired(head), sorted([*takeover, restart, handback]))


@pytest.mark.own_store
def test_a_failed_commit_fires_triggers(lab):
    head, events = lab["head"], ["primary_database_failure", "primary_database_resumed_operation"]
    head.state.mkdir()
    head.space.shell(f"mount -t tmpfs -o size=16m,mode=755 small {head.state}")
    set_triggers(head.up(), *events)
    (head.work / "large").write_text("#!/bin/sh\n".ljust(1 << 20, "#"))
    head.run("cp", "/dev/zero", head.state / "filler", status=1)
    wait_for(lambda: "disk is full" in head.run("sbatch", "-H", "large", status=None).stderr)
    head.run("rm", head.state / "filler")
    wait_for(lambda: fired(head), events)


def up_with_yaml(node, **options):
    options = {"auto_base_path": "true", "base_path": node.folder / "base", "dirs": "/dev/shm"} | options
    lines = "".join(f"  {key}: {value}\n" for key, value in options.items())
    (node.conf / "namespace.yaml").write_text("defaults:\n" + lines)
    return node.start_cluster(ALONE + "NamespaceType=namespace/linux\n")


def test_namespace_yaml_has_the_scripts_and_folders_of_job_container_conf(lab):
    node = lab["head"]
    own, auto = node.folder / "own", node.folder / "auto"
    own.mkdir()
    (auto / "home").mkdir(parents=True)
    node.space.shell(f"mount --bind {auto} {auto}; mount --make-shared {auto}")
    names = ["init_script", "clone_ns_script", "clone_ns_epilog"]
    up_with_yaml(node, dirs=own, shared="true", **{name: node.write_hook(name, f"echo {name} >>log") for name in names})
    job = node.submit(wrap=f"echo >{own}/file; echo >ready; {UNTIL_GO}")
    node.wait_file("ready")
    node.space.shell(f"mount -t tmpfs home {auto}/home; touch {auto}/home/mounted")
    assert node.out("srun", f"--jobid={job}", "ls", own / "file", auto / "home/mounted") and not any(own.iterdir())
    node.go()
    node.wait_idle()
    assert node.wait_file("log").split() == names


@pytest.mark.parametrize("script, wait", [
    ("CloneNSScript", "CloneNSScript_Wait"), ("CloneNSEpilog", "CloneNSEpilog_Wait"),
    ("clone_ns_script", "clone_ns_script_wait"), ("clone_ns_epilog", "clone_ns_epilog_wait")])
def test_a_script_of_a_jobs_namespace_is_ended_after_its_wait(lab, script, wait):
    node = lab["head"]
    hanging = node.write_hook("hang", "exec sleep 1000")
    if script.islower():
        up_with_yaml(node, **{script: hanging, wait: 1})
    else:
        (node.conf / "job_container.conf").write_text(
            f"AutoBasePath=true BasePath={node.folder}/base Dirs=/dev/shm {script}={hanging} {wait}=1\n")
        node.start_cluster(ALONE + "JobContainerType=job_container/tmpfs\n")
    node.submit()
    wait_for(lambda: any("CloneNS" in line and " 1 s" in line
                         for line in (node.log() + node.log("nodes/head/agent")).splitlines()))
