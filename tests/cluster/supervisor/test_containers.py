"""--container-image, through real runtimes and through stand-ins that say how they were called."""

import io
import json
import os
import shutil
import subprocess
import tarfile
from hashlib import sha256

import pytest
from harness import NOBODY, PROJECT, needs_root, wait_for
from standins import opens, site_conf

APPTAINER = PROJECT / "build-clients/apptainer/bin"
SAYS_HOW = '#!/bin/sh\necho "${0##*/} $(id -u) $CUDA_VISIBLE_DEVICES ${NVIDIA_VISIBLE_DEVICES-}"; printf "%s\\n" "$@"\n'
# crun refuses a machine that has both versions of cgroups mounted.
WITH_ONE_HIERARCHY = """#!/bin/sh
exec unshare -m sh -c 'umount /sys/fs/cgroup/unified 2>/dev/null; exec "$@"' - {} "$@"
"""


def make_root(folder):
    for name in ("bin", "etc", "tmp", "var/tmp", "proc", "sys", "dev"):
        (folder / name).mkdir(parents=True)
    shutil.copy(shutil.which("busybox"), folder / "bin")
    for name in ("sh", "cat", "id", "touch", "sleep"):
        (folder / "bin" / name).symlink_to("busybox")
    for name in ("passwd", "group"):
        (folder / "etc" / name).touch()
    (folder / "etc/release").write_text("inside\n")
    return folder


def make_archive(root, path):
    """As `docker save` writes one."""
    layer = subprocess.run(["tar", "-cC", root, "."], stdout=subprocess.PIPE, check=True).stdout
    config = {"architecture": {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine], "os": "linux",
              "config": {"Env": ["PATH=/bin"]},
              "rootfs": {"type": "layers", "diff_ids": [f"sha256:{sha256(layer).hexdigest()}"]}}
    manifest = [{"Config": "config.json", "RepoTags": ["test:latest"], "Layers": ["layer.tar"]}]
    with tarfile.open(path, "w") as archive:
        for name, content in {"layer.tar": layer, "config.json": json.dumps(config).encode(),
                              "manifest.json": json.dumps(manifest).encode()}.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))


def stand_in(cluster, name, script=SAYS_HOW):
    (cluster.folder / "bin").mkdir()
    (cluster.folder / "bin" / name).write_text(script)
    (cluster.folder / "bin" / name).chmod(0o755)
    cluster.env.update(PATH=f"{cluster.folder}/bin:{cluster.env['PATH']}", BERTH_CONTAINER_RUNTIME=name)


def use_podman(site):
    """As root, with all its files in the site's folder."""
    if not shutil.which("podman"):
        pytest.skip("needs podman")
    (site.folder / "storage.conf").write_text(
        f'[storage]\ndriver="vfs"\ngraphroot="{site.folder}/graph"\nrunroot="{site.folder}/run"\n')
    (site.folder / "containers.conf").write_text(
        f'[containers]\ndefault_ulimits=[]\n[engine]\ntmp_dir="{site.folder}/engine"\nevents_logger="none"\n')
    site.env.update(CONTAINERS_STORAGE_CONF=f"{site.folder}/storage.conf",
                    CONTAINERS_CONF=f"{site.folder}/containers.conf")
    stand_in(site, "podman", WITH_ONE_HIERARCHY.format(shutil.which("podman")))
    return 0


def use_apptainer(site):
    site.env.update(PATH=f"{site.env['PATH']}:{APPTAINER}", BERTH_CONTAINER_RUNTIME="apptainer",
                    APPTAINER_UNSQUASH="1")  # or it would need /dev/fuse
    if site.run("sh", "-c", "apptainer --version", user=NOBODY, status=None).returncode:
        pytest.skip("needs an apptainer that other users can run")
    return NOBODY


@pytest.fixture(params=[use_podman, use_apptainer])
def user(request, site):
    """Who can run ./image through a real runtime."""
    if not shutil.which("busybox"):
        pytest.skip("needs busybox")
    make_root(site.work / "image")
    return request.param(site)


@needs_root
def test_a_script_and_a_step_run_in_the_image(site, user):
    site.up()
    (site.work / "my data").mkdir()
    (site.work / "my data").chmod(0o777)
    (site.work / "my data/file").write_text("mounted\n")
    options = ["--container-image=./image", "--container-mounts=./my data:/data:ro", "--container-workdir=/data"]
    probe = "cat /etc/release file; echo $SLURM_JOB_ID $GIVEN $(id -u); touch new 2>/dev/null || exit 3"
    status = site.run("sbatch", "-W", "-o", "out", *options, "--wrap", probe, env={"GIVEN": "a b"}, user=user,
                      status=None).returncode
    assert (site.wait_file("out").splitlines(), status) == (["inside", "mounted", f"1 a b {user}"], 3)
    done = site.run("srun", "-n2", *options, "sh", "-c", "cat /etc/release; echo $SLURM_PROCID", user=user)
    assert sorted(done.stdout.split()) == ["0", "1", "inside", "inside"]
    assert site.out("srun", "--container-image=./image", "cat", stdin="typed", user=user) == "typed"
    assert f"ContainerImage={site.work}/image" in site.out("scontrol", "show", "job", 1)


@needs_root
def test_a_saved_image_runs_and_ends_with_its_job(site, user):
    make_archive(site.work / "image", site.work / "saved.tar")
    seconds = str(900000 + os.getpid())
    job = site.up().submit("--container-image=saved.tar", "-o", "out", wrap=f"cat /etc/release; exec sleep {seconds}",
                           user=user)
    wait_for(lambda: f"sleep {seconds}" in site.out("ps", "-e", "-o", "args") or site.wait_file("out"))
    assert site.wait_file("out").splitlines()[-1] == "inside"
    site.end(job)
    site.wait_idle()
    assert f"sleep {seconds}" not in site.out("ps", "-e", "-o", "args")


@needs_root
def test_only_the_jobs_gpus_open_in_the_container(machine):
    files = [machine.device(f"gpu{index}") for index in range(4)]
    use_podman(machine.cluster)
    cluster = machine.up(site_conf("gpu:4"), f"AutoDetect=off\nName=gpu File={machine.root}/dev/gpu[0-3]\n")
    cluster.run("berth", "drain", "a:0-1", "--reason=test")
    make_root(cluster.work / "image")
    assert cluster.out("srun", "--gpus=1", "--container-image=./image", f"--container-mounts={machine.root}", "sh",
                       "-c", opens(*files)) == "ccoc"


@needs_root
@pytest.mark.parametrize("name, image, gpus, words", [
    ("apptainer", "nvcr.io#nvidia/pytorch:24.01", "",
     ["--nv", "--bind=/etc:/conf:ro", "--pwd=/w", "docker://nvcr.io/nvidia/pytorch:24.01"]),
    ("podman", "ubuntu:22.04", "", ["--device=nvidia.com/gpu=GPU-00000002-aaaa", "--volume=/etc:/conf:ro",
                                    "--workdir=/w", "--cgroups=disabled", "docker.io/ubuntu:22.04"]),
    ("enroot", "./image.sqsh", "GPU-00000002-aaaa", ["start", "/etc:/conf:none:x-create=auto,rbind,ro", "/w"]),
])
def test_a_runtime_is_run_as_the_user_and_told_of_the_jobs_gpus(machine, name, image, gpus, words):
    cluster = machine.nvidia().up(site_conf())
    cluster.run("berth", "drain", "a:0-1,3", "--reason=test")
    stand_in(cluster, name)
    (cluster.work / "image.sqsh").touch()
    first, *rest = cluster.run("srun", "--gpus=1", f"--container-image={image}", "--container-mounts=/etc:/conf:ro",
                               "--container-workdir=/w", "train", "a b", user=NOBODY).stdout.splitlines()
    assert first == f"{name} {NOBODY} 0 {gpus}"
    assert set(words) <= set(rest) and rest[-2:] == ["train", "a b"]
    assert sum("GPU-" in word for word in rest) == (name == "podman")


@pytest.mark.skipif(any(map(shutil.which, ["apptainer", "singularity"])), reason="needs a runtime to be absent")
def test_with_no_runtime_the_job_is_refused(cluster):
    assert "needs a container runtime" in cluster.refusal("sbatch", "--container-image=a.sif", "--wrap=true")
    assert cluster.history("JobID") == []


@pytest.mark.parametrize("option, cause", [
    ("--container-mounts=/a:b", "must be an absolute path"), ("--container-mounts=/a:/b:fast", "ro or rw"),
    ("--container-workdir=here", "absolute path"), ("--container-mounts=/not/there", "cannot mount /not/there"),
    ("--container-image=/not/there.sqsh", "cannot read the image"), ("--container-name=kept", "lasts for one step")])
def test_what_cannot_be_done_is_named(cluster, option, cause):
    stand_in(cluster, "enroot")
    done = cluster.run("srun", "--container-image=ubuntu", option, "true", status=None)
    assert done.returncode and cause in done.stderr and not done.stdout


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


@needs_root
@pytest.mark.parametrize("options", [[], ["--full"]])
def test_a_signal_reaches_a_program_in_a_container_once(site, user, options):
    subprocess.run(["cc", "-static", "-o", site.work / "image/bin/count", "-xc", "-"], input=COUNT_SIGNALS, text=True,
                   check=True)
    job = site.up().submit("-o", "out", wrap="trap true USR1; srun --container-image=./image /bin/count", user=user)
    wait_for(lambda: "ready" in site.wait_file("out"))
    for count in range(1, 11):
        site.run("scancel", *options, "-s", "USR1", job)
        wait_for(lambda: site.wait_file("out").count("USR1") >= count)
    site.run("scancel", "-s", "USR2", job)
    site.wait_idle()
    assert site.wait_file("out").count("USR1") == 10
