"""Pyxis's options, through Enroot, Apptainer and Podman. Enroot is a real one if PATH has it, and else a stand-in."""

import os
import shutil
import signal
import socket
import struct
import subprocess
from pathlib import Path

import pytest
from containers import Registry, Runtime, make_archive, make_root, put_program, read_if_there
from harness import CONF, NOBODY, UNTIL_GO, is_alive, needs_root, process_field, wait_for
from standins import opens, site_conf

pytestmark = needs_root
PATIENT = CONF.replace("KillWait=2", "KillWait=3600")
WORK = "--container-workdir=/work"


@pytest.fixture(params=["enroot", "apptainer", "podman"])
def runtime(request, site):
    return Runtime(site, request.param)


@pytest.fixture
def enroot(site):
    return Runtime(site, "enroot")


def work_of(runtime):
    """The options with which a container starts in the jobs' folder."""
    return [f"--container-mounts={runtime.site.work}:/work", WORK]


# ---- Every runtime ----

@pytest.mark.parametrize("kind, user", [("enroot", 0), ("enroot", NOBODY), ("apptainer", NOBODY), ("podman", 0),
                                        ("podman", NOBODY)])
def test_a_script_and_a_step_run_in_the_image(site, kind, user):
    runtime = Runtime(site, kind, user).up()
    (site.work / "my data").mkdir()
    (site.work / "my data").chmod(0o777)
    (site.work / "my data/file").write_text("mounted\n")
    image = runtime.image if kind == "enroot" else "--container-image=./image"
    options = [image, "--container-mounts=./my data:/data:ro", "--container-workdir=/data"]
    probe = "cat /etc/release file; echo $SLURM_JOB_ID $GIVEN $(id -u); touch new 2>/dev/null || exit 3"
    status = site.run("sbatch", "-W", "-o", "out", *options, "--wrap", probe, env={"GIVEN": "a b"}, user=user,
                      status=None).returncode
    assert (site.wait_file("out").splitlines(), status) == (["inside", "mounted", f"1 a b {user}"], 3)
    script = 'echo cmd=get_my_kvsname >&$PMI_FD; read -r cmd rest <&$PMI_FD; echo "$SLURM_PROCID $cmd $(cat)"'
    lines = runtime.out("-n2", "--mpi=pmi2", *options, script=script, stdin="typed").splitlines()
    assert sorted(lines) == ["0 cmd=my_kvsname typed", "1 cmd=my_kvsname typed"]
    assert f"ContainerImage={site.work}/image" in site.out("scontrol", "show", "job", 1)
    site.wait_idle()
    assert runtime.names() == [] and runtime.litter() == []


def test_a_named_container_is_made_once_and_kept_and_can_be_saved(runtime):
    site = runtime.up().site
    runtime.srun("-n2", runtime.image, "--container-name=kept", "--container-writable", script="echo made >> /etc/log")
    (site.work / f"image{runtime.suffix}").unlink()
    script = "cat /etc/log; touch /new 2>/dev/null || echo read-only"
    assert runtime.out("--container-name=kept", script=script).split() == ["made", "made", "read-only"]
    assert "ContainerName=kept" in site.out("scontrol", "show", "job", 2)

    saved = f"./saved{runtime.suffix}"
    runtime.srun("-n2", runtime.image, "--container-name=kept", "--container-writable", f"--container-save={saved}",
                 script="echo saved >> /etc/log")
    words = runtime.out(f"--container-image={saved}", "--container-entrypoint", script="cat /etc/log; echo $ENTERED")
    assert words.split()[-5:] == ["made", "made", "saved", "saved", "yes"]
    site.wait_idle()
    assert runtime.litter() == []


SAVES = """trap 'cat /etc/release >> saved' USR1
trap 'sleep 0.01 && echo term $(cat /etc/release) >> saved; exit' TERM
echo > up; while :; do sleep 0.02; done"""


def test_a_task_survives_its_warnings_and_saves_its_checkpoint(runtime):
    site = runtime.up(PATIENT).site
    (site.work / "task").write_text(SAVES)
    options = " ".join([runtime.image, *work_of(runtime)])
    runtime.submit("-t60", "--signal=USR1@59", wrap=f"srun {options} sh task")
    site.wait_file("up")
    site.run("scancel", "-s", "USR1", 1)
    assert site.wait_file("saved") == "inside"
    site.run("scontrol", "update", "JobId=1", "TimeLimit=1")
    wait_for(lambda: site.wait_file("saved"), "inside\ninside")
    site.end(1)
    site.wait_idle()
    assert site.wait_file("saved") == "inside\ninside\nterm inside"
    assert runtime.names() == [] and runtime.litter() == []


COUNT_SIGNALS = r"""
#include <signal.h>
#include <stdio.h>
int main(void)
{
    sigset_t wanted;
    int number;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGUSR1);
    sigaddset(&wanted, SIGUSR2);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    setbuf(stdout, NULL);
    puts("ready");
    while (sigwait(&wanted, &number) == 0 && number == SIGUSR1)
        puts("USR1");
}
"""


def test_a_signal_reaches_a_program_in_a_container_once(runtime):
    subprocess.run(["cc", "-static", "-o", runtime.root / "bin/count", "-xc", "-"], input=COUNT_SIGNALS, text=True,
                   check=True)
    runtime.pack()
    site = runtime.up().site
    job = runtime.submit(wrap=f"trap true USR1; srun {runtime.image} /bin/count")
    wait_for(lambda: "ready" in site.wait_file("out"))
    for count, options in enumerate([[], ["--full"]] * 10, 1):
        site.run("scancel", *options, "-s", "USR1", job)
        wait_for(lambda: site.wait_file("out").count("USR1") >= count)
    site.run("scancel", "-s", "USR2", job)
    site.wait_idle()
    assert site.wait_file("out").count("USR1") == 20


def test_a_saved_image_runs_and_ends_with_its_job(runtime):
    if runtime.kind == "apptainer":
        make_archive(runtime.root, runtime.site.work / "saved.tar")
        runtime.image = "--container-image=saved.tar"
    site = runtime.up(CONF.replace("KillWait=2", "KillWait=0")).site
    job = runtime.submit(runtime.image, wrap="trap '' TERM; cat /etc/release; echo $$; exec sleep 100000")
    wait_for(lambda: site.wait_file("out").splitlines()[-2:-1], ["inside"])
    pid = int(site.wait_file("out").splitlines()[-1])
    site.run("scancel", "--full", "-s", "KILL", job)
    site.wait_idle()
    assert not is_alive(pid) and runtime.names() == [] and runtime.litter() == []


# ---- Those that tasks join ----

@pytest.fixture(params=["enroot", "podman"])
def joined(request, site):
    return Runtime(site, request.param).up()


def test_the_images_variables_win_and_its_entry_point_runs_only_if_asked(joined):
    env = {"CUDA_HOME": "/of/host", "PYTHONPATH": "/of/host", "LANG": "de_DE.UTF-8", "LC_ALL": "C", "GIVEN": "a\nb"}
    script = 'echo $CUDA_HOME $PYTHONPATH ${LANG-none} $LC_ALL $GIVEN $PATH $PWD ${ENTERED-no} $RANK'
    lines = joined.out("-n2", joined.image, "--container-env=PYTHONPATH,LC_ALL,UNSET", script=script, env=env)
    assert sorted(lines.splitlines()) == [f"/of/image /of/host none C a b /bin /var no {rank}" for rank in (0, 1)]

    done = joined.srun("-n2", joined.image, "--container-entrypoint", "--container-entrypoint-log",
                       "--container-env=GIVEN", "--container-mount-home", script="echo $ENTERED; ls -d ~",
                       env={"GIVEN": "this"})
    assert sorted(done.stdout.split()) == [str(joined.home)] * 2 + ["yes"] * 2
    assert done.stderr.count("entering with this") == 1


def test_a_running_container_is_joined(joined):
    site = joined.site
    look = "readlink /proc/self/ns/mnt"
    job = joined.submit("-n4", wrap=f"""
        srun -n1 {joined.image} --container-name=box {' '.join(work_of(joined))} sh -c '{look} > first; {UNTIL_GO}'
        echo > first-is-over; exec sleep 100000""")
    first = site.wait_file("first")
    step = [f"--jobid={job}", "--overlap", "-n1"]
    done = joined.srun(*step, "--container-name=box", "--container-mounts=/etc:/ignored", script=f"{look}; ls /ignored",
                       status=1)
    assert done.stdout.strip() == first and "ignoring --container-mounts" in done.stderr
    assert joined.out(*step, "--container-name=box:no_exec", script=look) != first
    assert "is not running" in joined.srun("--container-name=box:exec", script="true", status=1).stderr  # another job

    guest = site.start("srun", *step, "--container-name=box:exec", WORK, "sh", "-c",
                       f"{look} > guest; read line; cat /etc/release", user=joined.user, stdin=subprocess.PIPE)
    assert site.wait_file("guest") == first
    site.go()
    site.wait_file("first-is-over")
    assert guest.communicate("\n")[0] == "inside\n"
    assert "is not running" in joined.srun(*step, "--container-name=box:exec", script="true", status=1).stderr
    site.end(job)
    site.wait_idle()
    assert joined.names() == (["pyxis_box"] if joined.kind == "enroot" else []) and joined.litter() == []


def test_a_container_can_have_a_tmpfs_and_namespaces_of_its_own(joined):
    script = "id -u; grep /scratch /proc/mounts; readlink /proc/self/ns/uts; readlink /proc/self/ns/net"
    options = ["--container-mounts=tmpfs:/scratch:size=1m", "--container-remap-root", "--container-unshare=uts"]
    if joined.is_enroot_3():
        assert "a uts namespace of its own" in joined.srun(joined.image, *options, script=script, status=1).stderr
        return
    user, mount, uts, net = joined.out(joined.image, *options, script=script).splitlines()
    assert user == "0" and mount.startswith("tmpfs /scratch tmpfs") and "size=1024k" in mount
    assert uts != os.readlink("/proc/self/ns/uts") and net == os.readlink("/proc/self/ns/net")


# ---- Enroot ----

def count_calls(enroot, before=""):
    """Notes each of Enroot's commands in the file "calls"."""
    real = shutil.which("enroot", path=enroot.site.env["PATH"])
    spy = enroot.site.folder / "spy/enroot"
    put_program(spy, f'#!/bin/sh\necho $1 >> {enroot.site.work}/calls\n{before}\nexec {real} "$@"\n')
    enroot.site.env["PATH"] = f"{spy.parent}:{enroot.site.env['PATH']}"
    return lambda verb: enroot.site.wait_file("calls").split().count(verb)


def test_tasks_steps_nodes_and_jobs_that_race_make_one_container(enroot):
    count = count_calls(enroot)
    site = enroot.up().site
    step = f"srun --overlap -N2 -n4 {enroot.image} --container-name=raced cat /etc/release"
    for _ in range(2):
        enroot.submit("-N2", "-n4", "--open-mode=append", wrap=f"{step} & {step} & wait")
    site.wait_idle()
    assert site.wait_file("out").split() == ["inside"] * 16
    assert count("create") == 1 and enroot.names() == ["pyxis_raced"]
    runtime = f"--export=ALL,ENROOT_RUNTIME_PATH={enroot.home}/run"  # its default is in /run
    assert site.out("srun", runtime, "enroot", "list", user=NOBODY) == "pyxis_raced"


def test_the_folder_of_a_jobs_containers_goes_with_the_job(enroot):
    site = enroot.up().site
    enroot.submit(wrap=f"srun {enroot.image} true; ls -d /var/tmp/berth-containers.*.$PPID.*")
    site.wait_idle()
    folder = site.wait_file("out")
    assert folder.startswith("/var/tmp/") and not os.path.exists(folder)


def test_a_name_can_insist_and_can_last_only_for_its_job(enroot):
    enroot.up()
    assert "does not exist" in enroot.srun("--container-name=box", script="true", status=1).stderr
    enroot.srun(enroot.image, "--container-name=box:create", script="true")
    assert "already exists" in enroot.srun(enroot.image, "--container-name=box:create", script="true", status=1).stderr
    enroot.site.env["BERTH_CONTAINER_SCOPE"] = "job"
    job = enroot.submit(wrap=f"srun {enroot.image} --container-name=box true; srun --container-name=box "
                        "cat /etc/release; ls ~/.local/share/enroot")
    enroot.site.wait_idle()
    assert enroot.site.wait_file("out").split() == ["inside", f"pyxis_{job}_box", "pyxis_box"]
    assert enroot.names() == ["pyxis_box"]


def test_a_jobs_own_container_stays_until_the_last_node_that_shares_it_is_done(enroot):
    site = enroot.up(PATIENT).site
    site.env["BERTH_CONTAINER_SCOPE"] = "job"
    (site.work / "task").write_text(f"""[ $SLURM_NODEID = 0 ] && trap '{UNTIL_GO}; cat /etc/release > saved; exit' TERM
                                    echo $PPID > up$SLURM_NODEID; while :; do sleep 0.02; done""")
    options = " ".join([enroot.image, *work_of(enroot)])
    job = enroot.submit("-N2", wrap=f"trap true TERM; srun {options} --container-name=box sh task")
    site.wait_file("up0")
    supervisor = int(site.wait_file("up1"))
    site.run("scancel", job)
    wait_for(lambda: is_alive(supervisor), False)
    kept = enroot.names()
    site.go()
    assert f"pyxis_{job}_box" in kept and site.wait_file("saved") == "inside"
    site.wait_idle()
    assert enroot.names() == []


def test_an_entry_point_that_fails_after_starting_a_daemon_fails_the_step(enroot):
    put_program(enroot.root / "bin/enter", "#!/bin/sh\nsleep 100000 &\necho no licence; exit 1\n")
    enroot.pack()
    told = enroot.up().srun(enroot.image, "--container-entrypoint", script="true", status=1).stderr
    assert "no licence" in told and "must run its arguments" in told


def test_a_container_is_saved_once_after_its_last_task_or_its_script(enroot):
    count = count_calls(enroot, before='[ $1 = export -a -n "$FULL" ] && echo No space left >&2 && exit 1')
    site = enroot.up().site
    options = [enroot.image, "--container-save=image.sqsh", "--container-writable"]
    first_is_over = "until [ -s /etc/pid ] && ! kill -0 $(cat /etc/pid) 2>/dev/null; do sleep 0.02; done"
    enroot.srun("-n2", *options, script=f"[ $SLURM_PROCID = 0 ] && echo $$ > /etc/pid && exit; {first_is_over};"
                "echo last >> /etc/release")
    assert count("export") == 1
    site.run("sbatch", "-W", *options, "--wrap=echo script >> /etc/release", user=NOBODY)

    done = enroot.srun(*options, script="echo lost >> /etc/release", env={"FULL": "1"}, status=1)
    assert "No space left" in done.stderr and f"cannot save the container as {site.work}/image.sqsh" in done.stderr
    site.run("sbatch", "-W", "-o", "out", *options, "--wrap=true", user=NOBODY, env={"FULL": "1"}, status=1)
    assert "cannot save the container" in site.wait_file("out")
    assert site.history("State", "-X", "-j", "3,4") == ["FAILED", "FAILED"]
    assert enroot.out(enroot.image, script="cat /etc/release").split() == ["inside", "last", "script"]
    site.wait_idle()
    assert enroot.names() == [] and enroot.litter() == []


def test_an_image_is_saved_through_a_link_and_never_over_a_pipe(enroot):
    work = enroot.up().site.work
    (work / "latest.sqsh").symlink_to("first.sqsh")
    (work / "first.sqsh").touch()
    os.mkfifo(work / "pipe")
    enroot.srun(enroot.image, "--container-save=latest.sqsh", script="true")
    assert (work / "latest.sqsh").is_symlink() and (work / "first.sqsh").read_bytes().startswith(b"hsqs")
    assert "not a plain file" in enroot.srun(enroot.image, "--container-save=pipe", script="true", status=1).stderr


def test_options_override_enroots_settings_and_variables_stand_in_for_options(enroot):
    enroot.up()
    (enroot.home / "file").write_text("at home\n")
    script = "id -u; chown 5:5 /etc/release 2>/dev/null; touch /new 2>/dev/null && echo writable; cat ~/file; true"
    lavish = {"ENROOT_ROOTFS_WRITABLE": "y", "ENROOT_REMAP_ROOT": "y", "ENROOT_MOUNT_HOME": "y",
              "XDG_RUNTIME_DIR": "/run/user/none"}
    assert enroot.out(enroot.image, script=f"chown 5:5 /etc/release && {script}", env=lavish) == "0\nwritable\nat home"
    assert enroot.out(enroot.image, "--container-readonly", "--no-container-remap-root", "--no-container-mount-home",
                      script=script, env=lavish) == str(NOBODY)
    variables = {"PYXIS_CONTAINER_IMAGE": "./image.sqsh", "PYXIS_CONTAINER_READONLY": "1",
                 "PYXIS_CONTAINER_REMAP_ROOT": "0", "PYXIS_CONTAINER_MOUNTS": "umount:/root"}
    assert enroot.out("--container-remap-root", script=script, env=lavish | variables) == "0"


def test_an_import_is_kept_until_its_tag_moves(enroot):
    if enroot.is_enroot_3():
        pytest.skip("Enroot 3 cannot tell a digest")
    count = count_calls(enroot)
    enroot.site.env["ENROOT_ALLOW_HTTP"] = "y"
    enroot.up()
    with Registry() as registry:
        def release():
            return enroot.out("-n2", f"--container-image={registry.name}", script="cat /etc/release").split()
        registry.push(make_root(enroot.site.folder / "old", "old"))
        assert release() == release() == ["old", "old"] and count("import") == 1
        registry.push(make_root(enroot.site.folder / "new", "new"))
        assert release() == ["new", "new"]
        registry.manifest = None
        assert release() == ["new", "new"] and count("import") == 2
        registry.shutdown()
    [kept] = os.listdir(enroot.home / ".cache/berth")
    assert f".{os.uname().machine}." in kept


@pytest.mark.parametrize("victim", ["job", "supervisor"])
def test_a_half_made_container_is_never_used_and_is_cleared_away(enroot, victim):
    real = shutil.which("enroot", path=enroot.site.env["PATH"])
    count_calls(enroot, before=f'[ $1 = create -a -n "$STALL" ] && {real} "$@" && echo $PPID > stalled && sleep 100000')
    site = enroot.up().site
    site.submit("--no-requeue", enroot.image, "--container-name=box", user=NOBODY, env={"STALL": "1"})
    script = int(site.wait_file("stalled"))
    assert enroot.names() and enroot.litter()
    if victim == "job":
        site.run("scancel", 1)
    else:
        os.kill(int(process_field(script, 1)), signal.SIGKILL)
    site.wait_idle()
    assert "does not exist" in enroot.srun("--container-name=box", script="true", status=1).stderr
    site.wait_idle()
    assert enroot.names() == [] and enroot.litter() == []


# ---- Apptainer ----

def test_a_mount_point_behind_an_images_link_is_made_in_the_container(site):
    apptainer = Runtime(site, "apptainer")
    (apptainer.root / "run").mkdir()
    (apptainer.root / "var/run").symlink_to("/run")
    apptainer.pack()
    options = [apptainer.image, "--container-name=box", "--container-writable"]
    assert apptainer.up().out(*options, f"--container-mounts={site.conf}:/var/run/conf",
                              script="ls /var/run/conf") == "slurm.conf"


# ---- Podman ----

def test_two_jobs_that_write_in_one_podman_container_lose_nothing(site):
    podman = Runtime(site, "podman").up()
    options = [podman.image, "--container-name=box", "--container-writable", *work_of(podman)]
    podman.submit(*options, wrap=f"echo slow >> /etc/log; echo > up; {UNTIL_GO}")
    site.wait_file("up")
    podman.srun(*options, script="echo quick >> /etc/log")
    site.go()
    site.wait_idle()
    assert podman.out("--container-name=box", script="cat /etc/log") == "quick"
    assert podman.out(site.wait_file("out").split()[-1], script="cat /etc/log") == "slow"


def test_what_an_entry_point_was_given_does_not_change_a_podman_container(site):
    podman = Runtime(site, "podman").up()
    podman.srun(podman.image, "--container-name=box", "--container-writable", "--container-entrypoint",
                "--container-env=CUDA_HOME,GIVEN,SECRET", script="true",
                env={"CUDA_HOME": "/of/host", "GIVEN": "first", "SECRET": "word"})
    told = podman.out("--container-name=box", script="echo $CUDA_HOME,$GIVEN,$SECRET", env={"GIVEN": "later"})
    assert told == "/of/image,later,"


# ---- Devices and cgroups ----

@pytest.mark.parametrize("kind", ["enroot", "podman"])
def test_only_the_jobs_gpus_open_in_the_container(machine, kind):
    files = [machine.device(f"gpu{index}") for index in range(4)]
    runtime = Runtime(machine.cluster, kind)
    runtime.up(site_conf("gpu:4"), f"AutoDetect=off\nName=gpu File={machine.root}/dev/gpu[0-3]\n", emulate=False)
    runtime.site.run("berth", "drain", "a:0-1", "--reason=test")
    assert runtime.out("--gpus=1", runtime.image, f"--container-mounts={machine.root}", script=opens(*files)) == "ccoc"


@pytest.mark.parametrize("confined, seen", [("yes", "1"), ("no", "0,1")])
def test_a_task_prologs_gpu_holds_unless_the_container_numbers_them_afresh(machine, confined, seen):
    enroot = Runtime(machine.nvidia().cluster, "enroot")
    site = enroot.site
    put_program(enroot.bin / "nvidia-container-cli", "#!/bin/sh\n")
    (site.conf / "cgroup.conf").write_text(f"ConstrainDevices={confined}\n")
    prolog = site.write_hook("choose", "echo export CUDA_VISIBLE_DEVICES=${CUDA_VISIBLE_DEVICES#*,}")
    enroot.up(site_conf(more=f"TaskProlog={prolog}"), emulate=False)
    site.run("berth", "drain", "a:0-1", "--reason=test")
    assert enroot.out("--gpus=2", enroot.image, script="echo $CUDA_VISIBLE_DEVICES") == seen


def test_podman_does_not_reach_the_users_systemd(site):
    """Before 5.2 it would ask to be moved out of the job's cgroups, wherever process 1 seems to be systemd."""
    podman = Runtime(site, "podman")
    (site.folder / "comm").write_text("systemd\n")
    podman.prefix += ["sh", "-c", 'mount --bind "$0" /proc/1/comm && exec "$@"', site.folder / "comm"]
    podman.up()
    with socket.socket(socket.AF_UNIX) as bus:
        bus.bind(str(podman.home / "bus"))
        (podman.home / "bus").chmod(0o666)
        bus.listen()
        bus.settimeout(0.01)
        srun = site.start("srun", podman.image, "cat", "/etc/release", user=NOBODY)
        callers = []
        while srun.poll() is None:
            try:
                with bus.accept()[0] as caller:
                    pid, _, _ = struct.unpack("3i", caller.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))
                    callers.append(read_if_there(Path(f"/proc/{pid}/cmdline")).split(b"\0"))
            except socket.timeout:
                pass
    assert srun.stdout.read() == "inside\n"
    assert [words for words in callers if b"cleanup" not in words] == []  # which conmon runs afterwards


SAYS_HOW = '#!/bin/sh\necho "$(id -u)" "$@" >> {}/how\n'


@pytest.mark.parametrize("kind, program, image, words", [
    ("apptainer", "apptainer", "nvcr.io#nvidia/pytorch:24.01",
     ["--nv", "--bind={mps}:{mps}", "docker://nvcr.io/nvidia/pytorch:24.01"]),
    ("podman", "podman", "me@ubuntu:22.04",
     ["--device=nvidia.com/gpu=GPU-00000002-aaaa", "--volume={mps}:{mps}", "--security-opt=label=disable",
      "--device={dev}/infiniband/uverbs0", "--device={dev}/nvidia-caps-imex-channels/channel7",
      "docker.io/ubuntu:22.04"]),
    ("enroot", "nvidia-container-cli", "./image.sqsh", ["--device=GPU-00000002-aaaa", "--compute", "--utility"]),
])
def test_a_runtime_is_run_as_the_user_and_told_of_the_jobs_devices(machine, kind, program, image, words):
    site = machine.nvidia().cluster
    machine.device("infiniband/uverbs0")
    machine.device("nvidia-caps-imex-channels/channel7")
    runtime = Runtime(site, kind).up(site_conf(), emulate=False)
    site.run("berth", "drain", "a:0-1,3", "--reason=test")
    put_program(runtime.bin / program, SAYS_HOW.format(site.work))
    done = runtime.srun("--gpus=1", f"--container-image={image}", script="ls -d $CUDA_MPS_PIPE_DIRECTORY; "
                        "echo $CUDA_VISIBLE_DEVICES", env={"CUDA_MPS_PIPE_DIRECTORY": str(site.conf)}, status=None)
    user, *told = site.wait_file("how").splitlines()[0].split()
    assert int(user) == NOBODY and sum("GPU-" in word for word in told) == (kind != "apptainer")
    assert {word.format(mps=site.conf, dev=machine.root / "dev") for word in words} <= set(told)
    if kind == "enroot":
        assert done.stdout.split() == [str(site.conf), "0"]


# ---- Refusals ----

@pytest.mark.skipif(any(map(shutil.which, ["apptainer", "singularity"])), reason="needs a runtime to be absent")
def test_with_no_runtime_the_job_is_refused(cluster):
    assert "needs a container runtime" in cluster.refusal("sbatch", "--container-image=a.sif", "--wrap=true")
    assert cluster.history("JobID") == []


REFUSALS = [
    ("enroot", "--container-mounts=/a:b", "must be an absolute path"),
    ("enroot", "--container-mounts=/a:/b:fast", "ro or rw"),
    ("enroot", "--container-mounts=/tmp:", "is not SOURCE"),
    ("enroot", "--container-mounts=/not/there", "cannot mount /not/there"),
    ("enroot", "--container-workdir=here", "couldn't chdir to /here"),
    ("enroot", "--container-image=/not/there.sqsh", "cannot read the image"),
    ("enroot", "--container-image=/etc/passwd", "failed to create container filesystem"),
    ("enroot", "--container-image=", "argument required"),
    ("enroot", "--container-name=a/b", "no slash"),
    ("enroot", f"--container-name={'a' * 300}", "can have 128 bytes"),
    ("enroot", "--container-name=:exec", "Invalid --container-name"),
    ("enroot", "--container-name=a:attach", "no_exec"),
    ("enroot", "--container-save=./", "is a directory"),
    ("enroot", "--container-save=/not/there.sqsh", "cannot save the container"),
    ("enroot", "--container-save=a.sif", "name a .sqsh file"),
    ("enroot", "--container-unshare=pid", "net, ipc and uts"),
    ("enroot", "--container-writable --container-readonly", "both --container-writable and"),
    ("apptainer", "--container-name=a:exec", "cannot join"),
    ("apptainer", "--container-mounts=tmpfs:/a", "cannot mount tmpfs:"),
    ("podman", "--container-image=./image --container-name=a", "is a folder"),
    ("podman", "--container-image=a.tar --container-save=a.sqsh", "only as a .tar"),
    ("podman", "--container-image=a.tar --container-mounts=umount:/a", "cannot mount umount:"),
]


def test_what_cannot_be_done_is_named(enroot):
    enroot.up()
    for name in ("apptainer", "podman"):
        put_program(enroot.bin / name, "#!/bin/sh\necho it ran\n")
    for kind, options, cause in REFUSALS:
        done = enroot.srun(enroot.image, *options.split(), script="echo it ran", env={"BERTH_CONTAINER_RUNTIME": kind},
                           status=None)
        assert done.returncode and cause in done.stderr and not done.stdout, options
