"""`berth doctor` and `berth detect`, which need no cluster."""

import json
import re
import shutil
import subprocess

import pytest
from harness import CORPUS
from machines import GRES_A, NEAR_PAIRS, NODE_A, gres_lines, in_pairs, topo_matrix

needs_corpus = pytest.mark.skipif(not CORPUS.is_dir(), reason="needs the corpus")
SITES = sorted(path.parent.name for path in CORPUS.glob("sites/*/slurm.conf"))
WIRINGS = sorted(str(path.relative_to(CORPUS)) for kind in ("nvidia", "amd", "hwloc")
                 for path in CORPUS.glob(f"topologies/{kind}/*"))

HEAD = """\
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
TaskPlugin=task/cgroup,task/affinity
GresTypes=gpu
"""
DEFAULT = "DefMemPerCPU=1000\n"
MAIN = "PartitionName=main Nodes=ALL Default=YES\n"
NEAR_A = ["0-15"] * 2 + ["16-31"] * 2
SMT = "NodeName=r14i6n0 Sockets=2 CoresPerSocket=20 ThreadsPerCore=2 RealMemory=385000 Gres=gpu:4\n"
SMT_TOPO = topo_matrix(["0-19,40-59"] * 2 + ["20-39,60-79"] * 2, lambda a, b: 2)
PAIRS = "NodeName=p Sockets=2 CoresPerSocket=24 RealMemory=480000 Gres=gpu:8\n"
DGX = "NodeName=dgx Sockets=2 CoresPerSocket=64 ThreadsPerCore=2 RealMemory=1000000 Gres=gpu:8\n"


class Doctor:
    def __init__(self, site):
        self.site = site
        self.options = []

    def given(self, nodes=f"NodeName=a {NODE_A}\n", gres=GRES_A, head=HEAD + DEFAULT, tail=MAIN,
              cgroup="ConstrainDevices=yes\n", hardware=None):
        self.site.configure(head + nodes + tail)
        (self.site.conf / "gres.conf").write_text(gres)
        (self.site.conf / "cgroup.conf").write_text(cgroup)
        if hardware is not None:
            path = self.site.work / "pasted"
            path.write_bytes(hardware if isinstance(hardware, bytes) else hardware.encode())
            self.options = ["--hardware", path]
        return self

    def run(self, *options, status=None):
        return self.site.run("berth", "doctor", "--conf", self.site.conf, *self.options, *options, status=status)

    def findings(self, name=None):
        done = self.run("--json")
        found = json.loads(done.stdout)["findings"]
        assert done.returncode == any(finding["severity"] != "note" for finding in found)
        return [finding for finding in found if name in (None, finding["id"])]

    def serious(self):
        return {finding["id"] for finding in self.findings() if finding["severity"] != "note"}

    def fixes(self, name):
        return "\n".join(finding["fix"] for finding in self.findings(name)).splitlines()

    def files(self):
        return {path: path.read_bytes() for path in self.site.conf.rglob("*") if path.is_file()}

    def patch(self):
        before = self.files()
        patch = subprocess.run(["berth", "doctor", "--conf", self.site.conf, "--fix", *self.options],
                               env=self.site.env, capture_output=True).stdout
        assert self.files() == before
        if patch:
            subprocess.run(["patch", "-s", "-p1", "--binary", "--fuzz=0"], input=patch, cwd=self.site.conf, check=True)

    def cure(self, name):
        assert self.findings(name)
        self.patch()
        assert not self.findings(name) and not self.serious()

    def text(self, name):
        return (self.site.conf / name).read_text()


@pytest.fixture
def doctor(site):
    return Doctor(site)


def fragment(name):
    return (CORPUS / "sites/_gres-only" / f"{name}.gres.conf").read_text()


def test_a_right_config_gets_no_warning(doctor):
    doctor.given(PAIRS, gres_lines(NEAR_PAIRS, in_pairs), hardware=topo_matrix(NEAR_PAIRS, in_pairs))
    assert doctor.findings() == []
    assert doctor.run("--fix", status=0).stdout == ""


def test_case_1_default_clocks(doctor):
    [finding] = doctor.given(head=HEAD + DEFAULT + "GpuFreqDef=high,memory=high\n").findings("gpu-freq-not-applied")
    assert finding["line"] == 6 and "Slurm sets them only for srun steps" in finding["message"]
    assert doctor.given(head=HEAD + DEFAULT + "GpuFreqDef=high\n", gres="AutoDetect=off\n" + GRES_A).serious() == {
        "gpu-freq-needs-detection"}


def test_case_2_missing_cores(doctor):
    line = "NodeName=r14i6n0 Name=gpu File=/dev/nvidia"
    [unaided] = doctor.given(SMT, f"{line}[0-3]\n").findings("cores-missing")
    assert unaided["fix"] == "" and "berth detect" in unaided["message"]
    doctor.given(SMT, f"{line}[0-3]\n", hardware=SMT_TOPO)
    assert doctor.fixes("cores-missing") == [f"{line}[0-1] Cores=0-19", f"{line}[2-3] Cores=20-39"]
    doctor.cure("cores-missing")


@needs_corpus
@pytest.mark.parametrize("hardware", [None, SMT_TOPO], ids=["alone", "with-hardware"])
def test_case_2_thread_numbers(doctor, hardware):
    doctor.given(SMT, fragment("even-core-list"), hardware=hardware)
    assert [fix.split()[-1] for fix in doctor.fixes("cores-are-threads")] == ["Cores=0-19", "Cores=20-39"]
    doctor.cure("cores-are-threads")


def test_cores_of_the_other_socket(doctor):
    doctor.given(gres=GRES_A.replace("16-31", "0-15"), hardware=topo_matrix(NEAR_A, lambda a, b: 0))
    assert doctor.fixes("cores-wrong") == [GRES_A.splitlines()[1]]
    doctor.cure("cores-wrong")


def test_case_3_links(doctor):
    right = gres_lines(NEAR_PAIRS, in_pairs)
    doctor.given(PAIRS, "Name=gpu File=/dev/nvidia[0-7]\n", hardware=topo_matrix(NEAR_PAIRS, in_pairs))
    assert doctor.serious() == {"links-missing", "cores-missing"}
    doctor.cure("links-missing")
    assert doctor.text("gres.conf") == right
    doctor.given(PAIRS, gres_lines(NEAR_PAIRS, lambda a, b: 4 * (a ^ b == 2)),
                 hardware=topo_matrix(NEAR_PAIRS, in_pairs)).cure("links-wrong")
    assert doctor.text("gres.conf") == right


@needs_corpus
def test_case_4(doctor):
    names = sorted(set(re.findall(r"(?:quad|gpu)\d+t", fragment("suffix-hosts-14.11"))) - {"gpu015t"})
    nodes = "NodeName={} Sockets=1 CoresPerSocket=4 RealMemory=16000 Gres=gpu:{}\n"
    doctor.given(nodes.format(",".join(names), 2) + nodes.format("gpu015t", 1), fragment("suffix-hosts-14.11"), HEAD,
                 MAIN + "PartitionName=gpu Nodes=ALL Priority=10\n")
    assert doctor.serious() == {"no-default-memory", "priority-is-tier"}
    assert doctor.fixes("no-default-memory") == ["DefMemPerCPU=4000"]
    assert doctor.fixes("priority-is-tier") == ["PartitionName=gpu Nodes=ALL PriorityJobFactor=10"]
    assert "gpu[008-011,013-014,016,025-030]t,quad[06-07]t" in "".join(doctor.fixes("hostlist-can-fold"))
    doctor.patch()
    assert not {finding["id"] for finding in doctor.findings()} - {"slurm-only", "cores-split-socket"}


@needs_corpus
def test_case_5_one_socket(doctor):
    node = "NodeName=ten Sockets=2 CoresPerSocket=16 RealMemory=380000 Gres=gpu:quadro_rtx_8000:10\n"
    [finding] = doctor.given(node, fragment("ten-gpus-one-socket")).findings("gpus-on-one-socket")
    assert "All 10 GPUs of ten are near socket 0" in finding["message"]
    doctor.cure("gpus-on-one-socket")
    doctor.given(node, fragment("ten-gpus-one-socket"),
                 HEAD.replace("Memory", "Memory,ENFORCE_BINDING_GRES") + DEFAULT)
    assert doctor.serious() == {"gpus-on-one-socket"}
    doctor.cure("gpus-on-one-socket")


@needs_corpus
def test_case_16(doctor):
    doctor.given(DGX, fragment("dgx-a100-thread-ids"))
    assert "thread ids" in doctor.findings("cores-are-threads")[0]["message"]
    assert doctor.fixes("cores-are-threads")[::2] == [
        f"Name=gpu File=/dev/nvidia{gpu} Cores={cores}"
        for gpu, cores in [(0, "48-63"), (2, "16-31"), (4, "112-127"), (6, "80-95")]]
    doctor.cure("cores-are-threads")
    [finding] = doctor.given(DGX, fragment("dgx-a100-links")).findings("links-wrong")
    assert (finding["line"], finding["fix"].split()[-1]) == (3, "Links=0,0,-1,0,0,0,0,0")
    doctor.cure("links-wrong")


@pytest.mark.parametrize("name, change, fix", [
    ("gpu-count-mismatch", {"nodes": f"NodeName=a {NODE_A[:-1]}3\n"}, "Gres=gpu:a100:4"),
    ("gpu-count-mismatch", {"gres": GRES_A.replace("[2-3]", "2"), "hardware": topo_matrix(NEAR_A, lambda a, b: 0)},
     "File=/dev/nvidia3"),
    ("gpu-type-mismatch", {"gres": GRES_A.replace("a100", "v100")}, "100"),
    ("defaults-strand-gpus", {"head": HEAD + "DefMemPerNode=100000\n"}, "DefMemPerNode=64000"),
    ("defaults-strand-gpus", {"head": HEAD + DEFAULT + "DefCpuPerGPU=12\n"}, "DefCpuPerGPU=8"),
    ("defaults-strand-gpus", {"tail": MAIN.replace("\n", " DefMemPerGPU=100000\n")}, "DefMemPerGPU=64000"),
    ("devices-not-fenced", {"cgroup": "ConstrainDevices=no\n"}, "ConstrainDevices=yes"),
    ("unknown-key", {"head": HEAD + "DefMemPerCUP=100\n"}, "DefMemPerCPU=100"),
    ("gres-types-missing", {"head": HEAD.replace("GresTypes=gpu\n", "") + DEFAULT}, "GresTypes=gpu"),
    ("cpu-count-mismatch", {"hardware": subprocess.run(
        ["lstopo-no-graphics", "--input", "package:2 core:32 pu:1", "--of", "xml"], capture_output=True).stdout},
     "CoresPerSocket=32"),
])
def test_a_fault_is_named_and_its_patch_removes_it(doctor, name, change, fix):
    assert fix in "".join(doctor.given(**change).fixes(name))
    doctor.cure(name)


def test_what_berth_does_not_act_on_is_told_apart_from_plumbing(doctor):
    doctor.given(head=HEAD + DEFAULT + "NodeFeaturesPlugins=helpers\nSlurmctldDebug=info\n")
    assert [finding["line"] for finding in doctor.findings("not-supported")] == [6]
    assert "SlurmctldDebug" in doctor.findings("slurm-only")[0]["message"]


def test_a_patch_keeps_comments_continuations_and_line_ends(doctor):
    doctor.given(gres="")
    text = "\ufeff" + HEAD + f"NodeName=a {NODE_A}\n# ours\n" + MAIN + "PartitionName=b \\\n  Priority=5 Nodes=a #x\n"
    (doctor.site.conf / "slurm.conf").write_bytes(text.replace("\n", "\r\n").encode())
    doctor.patch()
    assert (doctor.site.conf / "slurm.conf").read_bytes().decode() == text.replace(
        "Priority", "PriorityJobFactor").replace("Memory\n", "Memory\nDefMemPerCPU=8000\n").replace("\n", "\r\n")


@pytest.mark.parametrize("content, cause", [
    (b"", "empty"),
    (b"\x7fELF\x02\x01\x01\0\0\0", "not text"),
    (b"NodeName=a CPUs=4\n", "not the output of"),
    (topo_matrix(NEAR_A, in_pairs)[:-45].encode(), "cut off"),
    (b'<?xml version="1.0"?>\n<topology version="2.0">\n<object type="Machine"', "cut off"),
    (b"<html><body>Not found</body></html>", "not the output of"),
    (b"Machine (8GB total)\n  Package L#0\n    NUMANode L#0 (4GB)\n    Core L#0 + PU L#0\n", "cut off"),
    (b"Machine (8GB total)\n  Package L#0\n    Core L#0\n      PU L#0 (P", "cut off"),
])
def test_a_bad_hardware_file_is_named_with_its_cause(doctor, content, cause):
    [finding] = doctor.given(hardware=content).findings("hardware-unreadable")
    assert cause in finding["message"] and finding["file"].endswith("pasted") and finding["severity"] == "error"
    assert cause in doctor.site.refusal("berth", "detect", *doctor.options)


def test_no_config_and_no_such_node(doctor):
    assert "slurm.conf: No such file" in doctor.run(status=2).stderr
    assert "has no such node" in doctor.given().run("--node", "b", status=1).stdout


def test_the_hardware_folder_is_used_and_node_narrows_it(doctor):
    doctor.given(SMT + PAIRS, "")
    (doctor.site.conf / "hardware").mkdir()
    (doctor.site.conf / "hardware/r14i6n0.txt").write_text(SMT_TOPO)
    (doctor.site.conf / "hardware/default.txt").write_text(topo_matrix(NEAR_PAIRS, in_pairs))
    assert "links-missing" in doctor.serious()
    doctor.options = ["--node", "r14i6n0"]
    assert doctor.serious() == {"cores-missing"}
    doctor.options = []
    doctor.cure("cores-missing")


def test_text_from_a_config_cannot_steer_a_terminal(doctor):
    shown = doctor.given(head=HEAD + DEFAULT + "Bad\x1b[2JKey=1\n").run(status=1).stdout
    assert "Key" in shown and "\x1b" not in shown


@pytest.mark.parametrize("name", SITES)
def test_every_site_is_read_and_its_patch_does_what_it_says(doctor, name):
    shutil.copytree(CORPUS / "sites" / name, doctor.site.conf, dirs_exist_ok=True, copy_function=shutil.copyfile)
    unfixable = {finding["id"] for finding in doctor.findings() if not finding["fix"]}
    doctor.patch()
    assert not [finding for finding in doctor.findings() if finding["fix"]]
    assert doctor.serious() <= unfixable


def adopt_detected(doctor, *options):
    slurm, _, gres = doctor.site.out("berth", "detect", "--node", "n", *options).partition("# gres.conf")
    doctor.given(slurm + "\n", gres + "\n", "TaskPlugin=task/cgroup\nSelectTypeParameters=CR_Core\n")
    return slurm, gres


@pytest.mark.parametrize("name", WIRINGS)
def test_what_detect_prints_is_what_doctor_wants(doctor, name):
    doctor.options = ["--hardware", CORPUS / name]
    adopt_detected(doctor, *doctor.options)
    assert doctor.serious() <= {"hardware-doubtful"}


@pytest.mark.parametrize("name", [name for name in WIRINGS if re.search("dgx2|g4dn|pascal|power8|turin", name)])
def test_lstopo_text_says_what_its_xml_says(site, name):
    text = subprocess.run(["lstopo-no-graphics", "-l", "--input", CORPUS / name], capture_output=True)
    if text.returncode:
        pytest.skip("this hwloc is older than the file")
    (site.work / "text").write_bytes(text.stdout)

    def facts(path):
        lines = site.out("berth", "detect", "--hardware", path)
        return re.findall(r"Sockets=.*Core=\d+", lines), list(dict.fromkeys(re.findall(r" Cores=\S+", lines)))

    assert facts("text") == facts(CORPUS / name)


def test_this_machine(machine, doctor):
    machine.nvidia(2)
    slurm, gres = adopt_detected(doctor)
    assert re.search(r"RealMemory=\d+ Gres=gpu:\w+:2", slurm) and "nvidia" in gres
    doctor.site.configure(doctor.text("slurm.conf").replace("NodeName=n", "NodeName=n NodeAddr=127.0.0.1"))
    assert not doctor.serious()
    shutil.rmtree(machine.cards[1].folder)
    assert "gpu-count-mismatch" in doctor.serious()
    doctor.site.configure(re.sub(r"RealMemory=\d+", "RealMemory=999000000", doctor.text("slurm.conf")))
    assert "memory-too-large" in doctor.serious()


def test_naming_gres_conf_checks_its_folder(doctor):
    doctor.given().run("--conf", doctor.site.conf / "gres.conf", status=0)
    (doctor.site.conf / "slurm.conf").unlink()
    assert doctor.run("--conf", doctor.site.conf / "gres.conf", "--fix", status=2).stdout == ""


@needs_corpus
def test_a_file_from_inside_a_job_takes_no_gpu_away(doctor):
    inside = (CORPUS / "topologies/nvidia/pcie-8gpu-nvlink-pairs-inside-job.txt").read_text()
    doctor.given(PAIRS, "AutoDetect=nvml\n", hardware=inside).patch()
    assert "hardware-doubtful" in doctor.serious() and "Gres=gpu:8" in doctor.text("slurm.conf")


def test_gpus_that_only_one_file_has(doctor):
    doctor.given("NodeName=n CPUs=8 RealMemory=8000\n", "NodeName=n Name=gpu File=/dev/nvidia[0-3]\n")
    doctor.cure("gpu-count-mismatch")
    assert not doctor.findings("gpu-files-missing") and doctor.given(gres="").findings("gpu-files-missing")


def test_a_small_node_does_not_set_the_default_memory_of_large_ones(doctor):
    doctor.given(f"NodeName=a {NODE_A}\nNodeName=io CPUs=8 RealMemory=2000\n", "", HEAD,
                 "PartitionName=gpu Nodes=a\nPartitionName=io Nodes=io\n")
    assert [fix.split()[-1] for fix in doctor.fixes("no-default-memory")] == ["DefMemPerCPU=8000", "DefMemPerCPU=250"]
