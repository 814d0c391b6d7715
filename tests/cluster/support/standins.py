"""A machine with GPUs that are not there: files for the stand-in libraries, and a stand-in /sys, /proc and /dev."""

import json
import os
import shutil
import stat
from pathlib import Path

from harness import wait_for

# Set aside for local use, so no driver answers: an open that is allowed fails with ENXIO.
MAJOR = 60
NOT_SUPPORTED, NO_PERMISSION, LOST, DEPRECATED, UNKNOWN = 3, 4, 15, 26, 999
TOPOLOGY = "pack:2 numa:1 core:16 pu:1"
SITE = "GresTypes=gpu,shard\nKillWait=2\nJobAcctGatherFrequency=1\nDefMemPerCPU=500\n"
NODE = "NodeName=a NodeAddr=localhost Sockets=2 CoresPerSocket=16 RealMemory=256000"
A100 = "NVIDIA A100-SXM4-80GB"
# Where version 2 of cgroups is mounted, or None.
UNIFIED = next((Path(line.split()[1]) for line in Path("/proc/mounts").read_text().splitlines()
                if line.split()[2] == "cgroup2"), None)


def site_conf(gres="gpu:a100:4", more=""):
    return f"{SITE}{more}\n{NODE} Gres={gres}\nPartitionName=main Nodes=ALL Default=YES\n"


def put(folder, **facts):
    """Each file appears whole. None removes one."""
    for name, value in facts.items():
        path = folder / name
        if value is None:
            path.unlink(missing_ok=True)
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        draft = path.with_name(".draft")
        draft.write_text(" ".join(map(str, value)) if isinstance(value, (list, range)) else str(value))
        draft.rename(path)


class Card:
    def __init__(self, folder, file):
        self.folder = folder
        self.file = file

    def __getitem__(self, name):
        try:
            text = (self.folder / name).read_text()
        except FileNotFoundError:
            return None
        return int(text) if text.isdigit() else text

    def set(self, **facts):
        put(self.folder, **facts)

    def fail(self, how, *functions):
        """`how` is an error code, "hang", "crash" or None. With no function named, it is for all."""
        self.set(**{name: how for name in [f"fail.{function}" for function in functions] or ["fail"]})


class Machine:
    def __init__(self, cluster, libraries):
        self.cluster = cluster
        self.root = cluster.folder / "root"
        self.root.mkdir()
        self.libraries = libraries
        self.cards = []
        self.devices = 0
        cluster.env.update(BERTH_SYSROOT=str(self.root), LD_LIBRARY_PATH=str(libraries), HWLOC_SYNTHETIC=TOPOLOGY)

    def device(self, name):
        path = self.root / "dev" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        self.devices += 1
        if os.geteuid() == 0:
            os.mknod(path, stat.S_IFCHR, os.makedev(MAJOR, self.devices))
            path.chmod(0o666)
        else:
            path.touch()
        return path

    def nvidia(self, count=4, minors=None, links=lambda index: [], **facts):
        """In PCI order, half on each socket. `links` gives a card's peers: an index, or "switch" or "hidden"."""
        buses = {"switch": 0xc5, "hidden": 0}
        for index in range(count):
            minor, socket = minors[index] if minors else index, 2 * index // count
            card = Card(self.root / f"nvml/{index}", self.device(f"nvidia{minor}"))
            card.set(**{"uuid": f"GPU-0000000{index}-aaaa", "name": A100, "minor": minor, "bus": 0x1a + index,
                        "memory_mb": 81920, "cpus": range(16 * socket, 16 * socket + 16), "percent": 0,
                        "links": [buses[peer] if peer in buses else 0x1a + peer for peer in links(index)],
                        "application_core": 1095, "application_memory": 1215, "memory_levels": [1215],
                        "default_core": 1095, "default_memory": 1215,
                        "core_levels.1215": range(1410, 209, -15), "power_mw": 60000, "energy_mj": 5000000,
                        "limit_mw": 300000, "least_mw": 100000, "most_mw": 400000} | facts)
            (card.folder / "processes").mkdir()
            for folder in (card.folder, card.folder / "processes"):  # any user's job may take memory
                folder.chmod(0o777)
            self.cards.append(card)
        return self

    def limits(self, back_end=None, kernel=None):
        """The driver's back end, "dmem" or "misc"; and the controllers that the kernel is to seem to have."""
        put(self.root, **{"nvml/back_end": back_end, "cgroups/kernel": kernel})
        if kernel is not None:
            self.cluster.env["LD_PRELOAD"] = str(self.libraries / "libdmem.so")
        return self

    def slice(self, index, *profiles):
        """Replaces the card's MIG slices in one step, and returns the files of each. None leaves a hole."""
        card, made, minors = self.cards[index], [], self.root / "proc/driver/nvidia-caps/mig-minors"
        for place, profile in enumerate(profiles):
            if profile:
                number = 100 + self.devices
                made.append([self.device(f"nvidia-caps/nvidia-cap{number + i}") for i in (0, 1)])
                put(card.folder / f"next/{place}", uuid=f"MIG-{number}", name=f"{A100} MIG {profile}",
                    gpu_instance=number, compute_instance=0, memory_mb=int(profile.split(".")[1][:-2]) * 1000)
                lead = f"gpu{card['minor']}/gi{number}"
                put(minors.parent, **{minors.name: (minors.read_text() if minors.exists() else "") +
                                      f"{lead}/access {number}\n{lead}/ci0/access {number + 1}\n"})
        (card.folder / "next").rename(card.folder / f"mig{self.devices}")
        (card.folder / "link").symlink_to(f"mig{self.devices}")
        (card.folder / "link").rename(card.folder / "mig")
        return made

    def amd(self, count=4, partitioned=False):
        """Linked in pairs, or else partitions of one card. The library lists them backwards."""
        nodes = self.root / "sys/class/kfd/kfd/topology/nodes"
        put(nodes / "0", gpu_id=0, properties="cpu_cores_count 32\n")
        for index in range(count):
            bus, minor, socket = 0x1a + index * (not partitioned), 128 + index, 2 * index // count
            place = f"location_id {bus << 8 | index * partitioned}\ndomain 0\n"
            put(nodes / str(index + 1), **{
                "gpu_id": 1000 + index, "mem_banks/0/properties": f"heap_type 1\nsize_in_bytes {64 << 30}\n",
                "properties": f"{place}drm_render_minor {minor}\nunique_id {0xab0 + bus - 0x1a}\n",
                "io_links/0/properties": "type 2\nnode_to 0\nweight 20\n",
                "io_links/1/properties": f"type 11\nnode_to {(index ^ 1) + 1}\nweight 15\nmax_bandwidth 200000\n"})
            card = Card(self.root / f"sys/bus/pci/devices/0000:{bus:02x}:00.0", self.device(f"dri/renderD{minor}"))
            card.set(**{"local_cpulist": f"{16 * socket}-{16 * socket + 15}\n", "numa_node": socket,
                        "gpu_busy_percent": 0, "mem_info_vram_used": 0, "ras/umc_err_count": "ue: 0\nce: 0\n",
                        "power_dpm_force_performance_level": "auto", "pp_dpm_mclk": "0: 400Mhz\n1: 1600Mhz *\n",
                        "pp_dpm_sclk": "S: 19Mhz\n0: 500Mhz\n1: 800Mhz *\n2: 1700Mhz\n",
                        "hwmon/hwmon3/freq1_input": 800000000, "hwmon/hwmon3/power1_cap": 500000000,
                        "hwmon/hwmon3/power1_cap_min": 0})
            put(self.root / f"rsmi/{count - 1 - index}", minor=minor, name="AMD Instinct MI250X", energy_count=0)
            self.cards.append(card)
        return self

    def unplug_amd(self, index):
        shutil.rmtree(self.root / f"sys/class/kfd/kfd/topology/nodes/{index + 1}")
        shutil.rmtree(self.cards[index].folder)

    def up(self, text=None, gres=None, cgroup=None):
        """With no slurm.conf, as a new user would start it."""
        cluster = self.cluster
        for name, content in {"slurm.conf": text, "gres.conf": gres, "cgroup.conf": cgroup}.items():
            put(cluster.conf, **{name: content})
        cluster.warnings = cluster.run("berth", "up", *(["--conf", cluster.conf] if text else [])).stderr
        return cluster


def gpus(cluster, key=None):
    listed = json.loads(cluster.out("berth", "gpus", "--json"))["gpus"]
    return [gpu[key] for gpu in listed] if key else listed


def wait_gpus(cluster, key, expected):
    wait_for(lambda: gpus(cluster, key), expected)


def opens(*files):
    """A script that prints a letter for each device file: o if it may open it, and c if that is closed to it."""
    return (f"for f in {' '.join(map(str, files))}; do case $(cat $f 2>&1) in *'not permitted'*) printf c;; "
            "*'No such device'*) printf o;; *) printf '?';; esac; done; echo")
