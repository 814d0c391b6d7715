"""Configs and hardware files for the machines that the tests share."""

HEAD = "GresTypes=gpu,shard,mps,fpga\nKillWait=2\n"
PARTITION = "PartitionName=main Nodes=ALL Default=YES\n"

# Four GPUs, two near each socket.
NODE_A = "Sockets=2 CoresPerSocket=16 RealMemory=256000 Gres=gpu:a100:4"
GRES_A = "Name=gpu Type=a100 File=/dev/nvidia[0-1] Cores=0-15\nName=gpu Type=a100 File=/dev/nvidia[2-3] Cores=16-31\n"

# Eight GPUs in linked pairs, four near each socket.
NODE_PAIRS = "Sockets=2 CoresPerSocket=24 RealMemory=480000 Gres=gpu:8"
NEAR_PAIRS = ["0-23"] * 4 + ["24-47"] * 4


def in_pairs(a, b):
    return 4 if a ^ b == 1 else 0


def unlinked(a, b):
    return 0


def conf(*lines):
    return HEAD + "\n".join(lines) + "\n" + PARTITION


def gres_lines(near, links, node=""):
    prefix = f"NodeName={node} " if node else ""
    rows = (",".join("-1" if a == b else str(links(a, b)) for b in range(len(near))) for a in range(len(near)))
    return "".join(f"{prefix}Name=gpu File=/dev/nvidia{a} Cores={near[a]} Links={row}\n" for a, row in enumerate(rows))


def topo_matrix(near, links, numa=None):
    """What `nvidia-smi topo -m` prints. `near` has each GPU's list of the operating system's CPU numbers."""
    def cell(a, b):
        return " X " if a == b else f"NV{links(a, b)}" if links(a, b) else "NODE" if near[a] == near[b] else "SYS"

    gpus = range(len(near))
    numa = numa or [list(dict.fromkeys(near)).index(cpus) for cpus in near]
    rows = [["", *(f"GPU{a}" for a in gpus), "CPU Affinity", "NUMA Affinity"]]
    rows += [[f"GPU{a}", *(cell(a, b) for b in gpus), near[a], str(numa[a])] for a in gpus]
    return "".join("\t".join(row) + "\n" for row in rows)
