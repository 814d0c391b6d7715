"""What `berth doctor` and `berth up` say of the machine, which is a stand-in below BERTH_SYSROOT."""

import json
import os
import shutil
import subprocess

import pytest
from harness import BUILD, PROJECT, needs_root
from standins import put

NODE = "NodeName=a NodeAddr=localhost CPUs=1 RealMemory=100"
DRIVER = "550.54.14"
OPEN_LINE = f"NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  {DRIVER}  Release Build  (dvs-builder@U16)\n"
CLOSED_LINE = f"NVRM version: NVIDIA UNIX x86_64 Kernel Module  {DRIVER}  Thu Feb 22 01:44:30 UTC 2024\n"
ON, OFF = "[Login]\nRemoveIPC=yes\n", "[Login]\nRemoveIPC=no\n"
ETC, VENDOR = "etc/systemd/logind.conf", "usr/lib/systemd/logind.conf"
JOBS_UNIT = "usr/lib/systemd/system/berth-jobs.service"
# As needrestart's own does, it sets the overrides afresh and then reads conf.d.
NEEDRESTART = """\
$nrconf{override_rc} = {qr(^dbus) => 0};
for my $path (sort glob('/etc/needrestart/conf.d/*.conf')) { do $path }
"""
needs_perl = pytest.mark.skipif(not os.path.exists("/usr/bin/perl"), reason="needs perl")


class Host:
    def __init__(self, machine, programs):
        self.site, self.root = machine.cluster, machine.root
        self.env = {"PATH": str(programs), "LD_LIBRARY_PATH": str(self.root / "lib")}
        self.configure()

    def configure(self, node=NODE, more=""):
        self.site.configure(f"GresTypes=gpu,mps\n{more}{node}\nPartitionName=p Nodes=ALL Default=YES\n")

    def has(self, files):
        put(self.root, **files)
        return self

    def has_programs(self, *names, folder="usr/bin", text=""):
        for name in names:
            self.has({f"{folder}/{name}": f"#!/bin/sh\n{text}\n"})
            (self.root / folder / name).chmod(0o755)
        return self

    def has_systemd(self):
        return self.has({"run/systemd/system/.keep": ""})

    def has_driver(self, line=OPEN_LINE, nvml=DRIVER, cuda=DRIVER):
        self.has({"proc/driver/nvidia/version": line + "GCC version:  gcc version 12.3.0\n", "proc/1/comm": "systemd\n",
                  "proc/driver/nvidia-nvswitch/devices/.keep": "", "lib/.keep": ""})
        for name, version in {"libnvidia-ml.so": nvml, "libcuda.so": cuda}.items():
            shutil.copy(BUILD / f"tests/vendors/{name}.1", self.root / f"lib/{name}.{version}")
            (self.root / f"lib/{name}.1").symlink_to(f"{name}.{version}")
        return self

    def install(self, prefix="/usr"):
        subprocess.run([PROJECT / "system/install-settings", "/lib/systemd/system"], check=True,
                       env=os.environ | {"DESTDIR": str(self.root), "MESON_INSTALL_PREFIX": prefix})
        return self

    def findings(self, name, *options):
        said = self.site.run("berth", "doctor", "--json", "--conf", self.site.conf, *options, env=self.env, status=None)
        return [finding for finding in json.loads(said.stdout)["findings"] if finding["id"] == name]

    def finding(self, name):
        [finding] = self.findings(name)
        return finding

    def follow(self, finding):
        """Runs the commands that a finding gives, on the stand-in."""
        script = "sudo() { \"$@\"; }; systemctl() { :; }\n" + finding["fix"].replace("/etc/", f"{self.root}/etc/")
        subprocess.run(["sh", "-ec", script], check=True, stdout=subprocess.DEVNULL)


@pytest.fixture
def host(machine, programs):
    return Host(machine, programs)


@pytest.mark.parametrize("files, culprit", [
    ({ETC: "[Login]\n#RemoveIPC=yes\n"}, (ETC, 0)),
    ({ETC: "\ufeff[Login]\r\n  RemoveIPC = Off \r\n"}, None),
    ({ETC: "[Login]\nRemoveIPC=\\\n# why\n  f\nRemoveIPC=perhaps\n"}, None),
    ({ETC: "RemoveIPC=no\n[login]\nRemoveIPC=no\n[Login]\nremoveipc=no\nRemoveIPC=no # not a comment\n"}, (ETC, 0)),
    ({ETC: "", VENDOR: OFF}, (ETC, 0)),
    ({ETC: OFF, f"{VENDOR}.d/10-a.conf": ON}, (f"{VENDOR}.d/10-a.conf", 2)),
    ({f"{ETC}.d/10-a.conf": ON, f"{VENDOR}.d/20-b.conf": OFF, f"{ETC}.d/30-c.conf.bak": ON}, None),
    ({f"{ETC}.d/10-a.conf": OFF, "run/systemd/logind.conf.d/zzz.conf": "\r\n[Login]\r\nRemoveIPC=1"},
     ("run/systemd/logind.conf.d/zzz.conf", 3)),
    ({"etc/os-release": 'ID="rocky"\nPLATFORM_ID="platform:el9"\n'}, None),
    ({"etc/systemd/system/systemd-logind.service": ""}, None),
])
def test_remove_ipc_is_read_as_logind_reads_it(host, files, culprit):
    found = host.has_systemd().has(files).findings("remove-ipc")
    assert [(each["file"], each["line"]) for each in found] == ([(f"{host.root}/{culprit[0]}", culprit[1])] if culprit
                                                                else [])
    if found:
        host.follow(found[0])
        assert not host.findings("remove-ipc")


@pytest.mark.parametrize("prefix", ["/usr", "/opt/berth"])
def test_the_install_turns_remove_ipc_off_unless_its_file_is_masked(host, prefix):
    assert not host.has_systemd().install(prefix).findings("remove-ipc")
    (host.root / f"{ETC}.d").mkdir(parents=True)
    (host.root / f"{ETC}.d/50-berth.conf").symlink_to("/dev/null")
    assert host.findings("remove-ipc")


def test_a_logind_that_has_not_read_its_new_setting_is_found(host):
    host.has_systemd().install().has_programs("busctl", text="echo b true")
    assert host.finding("remove-ipc")["fix"].endswith("HUP systemd-logind")


def test_up_warns_of_remove_ipc_only_for_a_real_cluster(host):
    assert "RemoveIPC" not in host.has_systemd().site.up().warnings
    host.site.run("berth", "down")
    shutil.rmtree(host.site.state)
    assert "RemoveIPC is on by default" in host.site.run("berth", "up").stderr
    assert "RemoveIPC" not in host.install().site.run("berth", "up").stderr


@needs_root
def test_up_says_if_systemd_refuses_a_scope_and_runs_jobs_all_the_same(host):
    host.has_systemd().has_programs("busctl", text="echo Failed to connect to bus >&2; exit 1")
    assert host.site.run("berth", "up").stderr.count("may undo jobs' limits: Failed to connect to bus") == 1
    assert host.site.out("srun", "echo", "ran") == "ran"


@needs_root
@pytest.mark.parametrize("first, asked", [("systemd", 1), ("tini", 0)], ids=["silent", "foreign"])
def test_up_asks_no_more_of_a_systemd_that_is_silent_or_is_not_this_machines(host, first, asked):
    """Each question may take ten seconds. And to a container's host, this process's id is some other's."""
    calls = host.root / "calls"
    host.has_systemd().has({"proc/1/comm": f"{first}\n", "calls": ""})
    host.has_programs("busctl", text=f'echo "$@" >>{calls}; exit 1').site.run("berth", "up")
    assert calls.read_text().count("systemd1.Manager") == asked


def test_other_machines_files_are_checked_without_this_machine(host):
    assert not host.findings("remove-ipc") and host.has_systemd().findings("remove-ipc")
    (host.site.work / "topo").write_text("")
    assert not host.findings("remove-ipc", "--hardware", "topo")
    host.configure("NodeName=far CPUs=1")
    assert not host.findings("remove-ipc") and not host.findings("container-runtime-missing")


def test_with_no_config_the_machine_is_checked(host):
    if any(os.path.exists(f"/etc/{name}/slurm.conf") for name in ("berth", "slurm", "slurm-llnl")):
        pytest.skip("this machine has a config of its own")
    said = host.has_systemd().site.run("berth", "doctor", env=host.env, status=1).stdout
    assert "warning [remove-ipc]" in said and "Run:    sudo mkdir" in said
    host.install().site.run("berth", "doctor", env=host.env)


@needs_perl
def test_needrestart_is_asked_whether_it_would_restart_the_jobs(host):
    host.has_systemd().has({"etc/needrestart/needrestart.conf": NEEDRESTART, "etc/needrestart/conf.d/README": "",
                            JOBS_UNIT: "[Service]\nDelegate=yes\n"})
    assert not host.findings("needrestart")
    assert host.has_programs("needrestart", folder="usr/sbin").finding("needrestart")["severity"] == "warning"
    assert not host.install().findings("needrestart")
    assert not host.has({"etc/needrestart/conf.d/site.conf": "$nrconf{override_rc} = {};"}).findings("needrestart")
    host.has({"etc/needrestart/conf.d/site.conf": "$nrconf{override_rc} = {}; $nrconf{blacklist_rc} = [];"})
    host.follow(host.finding("needrestart"))
    assert not host.findings("needrestart")
    host.has({"etc/needrestart/needrestart.conf": "$nrconf{restart} = 'l';"})
    assert not host.findings("needrestart")


def test_a_unit_that_is_not_delegated_is_found(host):
    units = {f"usr/lib/systemd/system/{name}.service": (PROJECT / f"system/{name}.service.in").read_text()
             for name in ("berth", "berth-jobs")}
    assert not host.has_systemd().has(units).findings("cgroup-not-delegated")
    host.has({"etc/systemd/system/berth-jobs.service.d/override.conf": "[Service]\nDelegate=no\n"})
    host.follow(host.finding("cgroup-not-delegated"))
    assert not host.findings("cgroup-not-delegated")
    assert "berth.0badcafe.7.0" in host.has({"sys/fs/cgroup/berth.0badcafe.7.0/cgroup.procs": "1"}).finding(
        "cgroup-not-delegated")["message"]


def test_a_controller_that_the_config_needs_and_the_kernel_lacks_is_found(host):
    host.has({"sys/fs/cgroup/cgroup.controllers": "cpuset cpu io pids"})
    assert not host.findings("cgroup-controller-missing")
    put(host.site.conf, **{"cgroup.conf": "ConstrainCores=yes\nConstrainRAMSpace=yes\n"})
    assert "No memory controller" in host.finding("cgroup-controller-missing")["message"]
    assert not host.has({"sys/fs/cgroup/memory/tasks": ""}).findings("cgroup-controller-missing")


@pytest.mark.parametrize("line", [OPEN_LINE, CLOSED_LINE])
@pytest.mark.parametrize("versions", [{}, {"nvml": "550.54.15"}, {"cuda": "550.54"}])
def test_the_driver_is_compared_with_the_libraries_that_would_be_loaded(host, line, versions):
    found = host.has_driver(line, **versions).findings("driver-mismatch")
    assert [each["file"].rpartition(".so.")[2] for each in found] == list(versions.values())
    assert all(f"kernel is {DRIVER}" in each["message"] for each in found)


@pytest.mark.parametrize("version, count", [("570.124.06", 0), ("535.230.02", 1)])
def test_a_forward_compatible_cuda_may_be_newer_than_the_driver(host, version, count):
    compat = host.has_driver().root / "usr/local/cuda-12.8/compat"
    compat.mkdir(parents=True)
    (compat / "libcuda.so.1").symlink_to(shutil.copy(host.root / "lib/libcuda.so.1", compat / f"libcuda.so.{version}"))
    host.env["LD_LIBRARY_PATH"] = f"{compat}:{host.root}/lib"
    assert len(host.findings("driver-mismatch")) == count


def test_a_library_that_cannot_be_loaded_is_found(host):
    host.has_driver().has({f"lib/libnvidia-ml.so.{DRIVER}": "cut off"})
    assert "libnvidia-ml.so.1" in host.finding("driver-library-missing")["message"]


@pytest.mark.parametrize("switch", [{"proc/driver/nvidia-nvswitch/devices/0000:c4:00.0/information": ""},
                                    {"sys/class/infiniband/mlx5_4/device/vpd": "\0VA\0MLX:SMDL=SW_MNG\0"}])
def test_switches_need_fabric_manager(host, switch):
    host.has_driver().has({"sys/class/infiniband/mlx5_0/device/vpd": "\0VA\0MLX:MN=MLNX\0"})
    assert not host.findings("fabric-manager-stopped")
    assert DRIVER in host.has(switch).finding("fabric-manager-stopped")["message"]
    assert not host.has({"proc/977/comm": "nv-fabricmanage\n"}).findings("fabric-manager-stopped")


def test_mps_needs_its_control_program(host):
    assert not host.findings("mps-control-missing")
    host.configure(f"{NODE} Gres=gpu:1,mps:100")
    assert host.finding("mps-control-missing")["line"] == 2
    assert not host.has_programs("nvidia-cuda-mps-control").findings("mps-control-missing")


def test_imex_needs_the_drivers_channels(host):
    host.has_driver().has({"proc/devices": "Character devices:\n195 nvidia\n238 nvidia-caps\n"})
    assert not host.findings("imex-channels-missing")
    host.configure(more="SwitchType=switch/nvidia_imex\n")
    assert host.finding("imex-channels-missing")["line"] == 2
    assert not host.has({"proc/devices": "237 nvidia-caps-imex-channels\n"}).findings("imex-channels-missing")


def test_it_says_what_keeps_a_driver_from_limiting_a_part(host):
    host.has_driver().has_systemd().has({"sys/fs/cgroup/cgroup.controllers": "cpu memory misc dmem\n"})
    assert not host.findings("gpu-limit-missing") and not host.findings("gpu-limit-not-delegated")
    host.configure(f"{NODE} Gres=gpu:1,mps:100")
    assert DRIVER in host.finding("gpu-limit-missing")["message"]

    host.has({"sys/module/nvidia/version": "615.71.09\n"})
    assert not host.findings("gpu-limit-missing") and "+dmem" in host.finding("gpu-limit-not-delegated")["fix"]
    host.has({"sys/fs/cgroup/system.slice/cgroup.subtree_control": "memory dmem\n"})
    assert not host.findings("gpu-limit-not-delegated")

    put(host.site.conf, **{"gres.conf": "Name=gpu File=/dev/nvidia0 DmemRegion=nvidia/0000:01:00/vidmem\n"})
    assert host.finding("dmem-region-missing")["line"] == 1
    assert not host.has({"sys/fs/cgroup/dmem.capacity": "nvidia/0000:01:00/vidmem 4096\n"}).findings(
        "dmem-region-missing")


def test_enroot_needs_its_tools(host):
    assert host.finding("container-runtime-missing")["severity"] == "note"
    host.has_programs("enroot", "apt-get", "unsquashfs", "mksquashfs", "curl", "jq", "parallel", "zstd")
    assert not host.findings("container-runtime-missing")
    assert not host.findings("container-tool-missing")
    finding = host.has_driver().finding("container-tool-missing")
    assert finding["severity"] == "warning"
    assert finding["fix"] == "sudo apt-get install libnvidia-container-tools"
    host.has_programs("nvidia-container-cli")
    assert not host.findings("container-tool-missing")


def test_podman_needs_id_ranges_and_a_description_of_the_gpus(host):
    assert "newuidmap" in host.has_programs("podman").finding("container-tool-missing")["message"]
    assert host.findings("subuid-missing") and not host.findings("cdi-missing")
    assert host.has_driver().has({"etc/cdi/nvidia.yaml.old": "kind: nvidia.com/gpu\n"}).findings("cdi-missing")
    line = f"{os.geteuid()}:100000:65536\n"
    host.has({"var/run/cdi/nvidia.yaml": "kind: nvidia.com/gpu\n", "etc/subuid": line, "etc/subgid": line})
    assert not host.findings("subuid-missing") and not host.findings("cdi-missing")


def test_a_runtime_needs_user_namespaces(host):
    host.has_programs("apptainer").has_programs("mksquashfs", folder="usr/libexec/apptainer/bin")
    assert host.finding("container-tool-missing")["severity"] == "note"
    host.has_programs("squashfuse_ll", folder="usr/libexec/apptainer/bin")
    assert not host.findings("container-tool-missing") and not host.findings("user-namespaces-restricted")
    host.has({"proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1\n", "etc/apparmor.d/other": "  userns,",
              "proc/sys/user/max_user_namespaces": "0\n"})
    host.follow(host.finding("user-namespaces-restricted"))
    assert not host.findings("user-namespaces-restricted") and host.findings("user-namespaces-off")
    assert not host.has_programs("starter-suid", folder="usr/libexec/apptainer/bin").findings("user-namespaces-off")
