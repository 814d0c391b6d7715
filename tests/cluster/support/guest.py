"""A small virtual machine whose kernel has only version 2 of cgroups."""

import re
import shutil
import subprocess

from harness import PATIENCE, PROJECT

KERNEL = PROJECT / "build-guest/vmlinuz"
QEMU = "qemu-system-x86_64"

INIT = """\
#!/bin/busybox sh
/bin/busybox --install -s /bin
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
mount -t cgroup2 cgroup2 /sys/fs/cgroup
cd /work
echo; echo BEGIN
PATH=/berth:/bin sh script
echo END
poweroff -f
"""


def is_available():
    return KERNEL.exists() and all(map(shutil.which, [QEMU, "busybox", "cpio"]))


def fill(root, programs, script):
    for name in ("bin", "proc", "sys", "dev", "tmp", "work"):
        (root / name).mkdir(parents=True)
    shutil.copytree(programs, root / "berth", symlinks=True)
    shutil.copy(shutil.which("busybox"), root / "bin")
    shutil.copy(script, root / "work/script")
    needs = subprocess.run(["ldd", *programs.glob("berth*"), root / "bin/busybox"], capture_output=True,
                           text=True).stdout
    for library in set(re.findall(r"(/\S+) \(0x", needs)):
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])
    (root / "init").write_text(INIT)
    (root / "init").chmod(0o755)


def boot(options, kernel_words):
    """What is printed there between the lines BEGIN and END."""
    console = subprocess.run(
        [QEMU, "-accel", "tcg", "-m", "1280", "-smp", "2", "-nographic", "-nic", "none", "-no-reboot", "-kernel",
         KERNEL, *options, "-append", f"console=ttyS0 quiet loglevel=0 cgroup_no_v1=all panic=-1 {kernel_words}"],
        stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", timeout=4 * PATIENCE).stdout
    found = re.search(r"^BEGIN\n(.*)^END", console, re.S | re.M)
    assert found, console
    return found[1]


def run(folder, programs, script):
    """What the script prints there, as root."""
    fill(folder / "root", programs, script)
    subprocess.run("find . | cpio --quiet -o -H newc -R 0:0 >../initrd", shell=True, cwd=folder / "root", check=True)
    return boot(["-initrd", folder / "initrd"], "")
