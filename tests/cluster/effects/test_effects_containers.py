"""The container options, which sbatch and salloc take as srun does."""

import os

import pytest
from containers import Runtime
from harness import NOBODY, needs_root

LOOK = """\
echo "$(id -u) $PWD $CUDA_HOME ${ENTERED-unentered}" $(cat /etc/release /etc/log /data/file ~/file 2>&-)
echo changed 2>&- >/etc/log && echo writable
[ "$(readlink /proc/self/ns/uts)" = "$UTS" ] || echo unshared
"""
LAVISH = {"ENROOT_ROOTFS_WRITABLE": "y", "ENROOT_REMAP_ROOT": "y", "ENROOT_MOUNT_HOME": "y",
          "PYXIS_CONTAINER_ENTRYPOINT": "1"}


@needs_root
@pytest.mark.parametrize("command", ["sbatch", "srun", "salloc"])
def test_each_option_changes_the_container(site, command):
    enroot = Runtime(site, "enroot").up()
    (enroot.home / "file").write_text("home\n")
    (site.work / "file").write_text("mounted\n")
    site.env |= {"UTS": os.readlink("/proc/self/ns/uts"), "CUDA_HOME": "/of/host"}

    def look(*options, env=None):
        words = {"sbatch": ["-W", "-o", "out", "--wrap", LOOK], "srun": ["sh", "-c", LOOK],
                 "salloc": ["env", "-u", "PYXIS_CONTAINER_ENTRYPOINT", "srun", "sh", "-c", LOOK]}[command]
        done = site.run(command, "-Q", *options, *words, user=NOBODY, env=env)
        return set(((site.work / "out").read_text() if command == "sbatch" else done.stdout + done.stderr).split())

    plain = {str(NOBODY), "/var", "/of/image", "unentered", "inside"}
    assert look(enroot.image, "--container-readonly", "--no-container-remap-root", "--no-container-mount-home",
                "--no-container-entrypoint", env=LAVISH) == plain
    unshare = [] if enroot.is_enroot_3() else ["--container-unshare=uts"]
    assert look(enroot.image, f"--container-mounts={site.work}:/data", "--container-workdir=/data",
                "--container-env=CUDA_HOME", "--container-entrypoint", "--container-entrypoint-log",
                "--container-mount-home", "--container-remap-root", "--container-writable", "--container-name=kept",
                "--container-save=./saved.sqsh", *unshare) >= {
        "0", "/data", "/of/host", "yes", "entering", "mounted", "home", "writable", *["unshared"][:len(unshare)]}
    site.wait_idle()
    assert "changed" in look("--container-name=kept")
    assert look("--container-image=./saved.sqsh") == plain | {"changed"}
