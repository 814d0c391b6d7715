"""Finding GPUs, through stand-ins for the vendors' libraries and for sysfs."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import PROJECT, needs_root, wait_for
from standins import A100, LOST, UNKNOWN, gpus, opens, put, site_conf, wait_gpus

SEES = "echo ${CUDA_VISIBLE_DEVICES-unset} ${ROCR_VISIBLE_DEVICES-unset} ${HIP_VISIBLE_DEVICES-unset}"


def test_a_gpu_machine_needs_no_config(machine):
    cluster = machine.nvidia(links=lambda index: [index ^ 1] * 4).up()
    third = gpus(cluster)[2]
    assert (third["type"], third["model"], third["memory_mb"]) == ("a100", A100, 81920)
    assert (third["uuid"], third["pci"], third["file"]) == ("GPU-00000002-aaaa", "0000:1c:00.0",
                                                            str(machine.cards[2].file))
    assert (third["links"], third["clock_mhz"], third["emulated"]) == ([0, 0, 0, 4], 1095, False)
    cluster.stay("--gpus=1")
    pair = cluster.share(cluster.stay("--gpus=a100:2"))
    assert pair.gpus in ([0, 1], [2, 3]) and pair.cpus == list(range(8 * pair.gpus[0], 8 * pair.gpus[0] + 16))


@pytest.mark.parametrize("switch", ["switch", "hidden"])
def test_cards_that_meet_at_a_switch_are_all_linked(machine, switch):
    cluster = machine.nvidia(3, links=lambda index: [switch] * (6 if index == 2 else 12)).up()
    assert gpus(cluster, "links") == [[0, 12, 6], [12, 0, 6], [6, 6, 0]]


def test_amd_cards_are_found_with_their_links_and_cores(machine):
    cluster = machine.amd().up(site_conf("gpu:mi250x:4"), gres="AutoDetect=rsmi\n")
    assert gpus(cluster, "links")[2] == [0, 0, 0, 4]
    assert gpus(cluster, "uuid") == [f"GPU-0000000000000ab{index}" for index in range(4)]
    assert set(gpus(cluster, "model")) == {"AMD Instinct MI250X"} and set(gpus(cluster, "memory_mb")) == {65536}
    for pair in (cluster.share(cluster.stay("--gpus=2", "-c4")) for _ in range(2)):
        assert pair.gpus in ([0, 1], [2, 3]) and {cpu // 16 for cpu in pair.cpus} == {pair.gpus[0] // 2}


def test_amd_cards_work_when_the_library_refuses(machine):
    put(machine.amd().root / "rsmi", fail=8)
    assert gpus(machine.up(), "state") == ["free"] * 4


def test_the_drivers_files_serve_where_its_library_does_not(machine):
    machine.device("nvidia3")
    put(machine.root / "proc/driver/nvidia/gpus/0000:3b:00.0",
        information="Model: \t\t Tesla T4\nGPU UUID: \t GPU-1234\nDevice Minor: \t 3\n")
    cluster = machine.up()
    [gpu] = gpus(cluster)
    assert (gpu["type"], gpu["uuid"], gpu["state"], gpu["clock_mhz"]) == ("t4", "GPU-1234", "free", None)
    assert "without libnvidia-ml.so.1" in cluster.warnings


def test_one_build_starts_with_and_without_a_driver_and_shows_both_names(machine):
    cluster = machine.up(site_conf("gpu:ampere:4"), gres="AutoDetect=nvml\n")
    assert "nvml cannot be used" in cluster.warnings
    assert gpus(cluster, "state") == ["missing"] * 4
    assert cluster.out("srun", "echo", "ran") == "ran"
    job = cluster.submit("--gres=gpu:ampere:4")

    machine.nvidia()
    cluster.wait_state(job, "COMPLETED")
    assert f"the configured type is ampere and the detected model is {A100}" in cluster.run("berth", "gpus").stderr


def test_a_driver_that_refuses_is_named_and_tried_again(machine):
    put(machine.nvidia().root / "nvml", fail=UNKNOWN)
    cluster = machine.up()
    assert "nvml cannot be used: the driver says: Unknown Error" in cluster.warnings
    put(machine.root / "nvml", fail=None)
    wait_gpus(cluster, "state", ["free"] * 4)


def test_the_gpus_that_are_there_work_when_the_config_claims_more(machine):
    cluster = machine.nvidia(3).up(site_conf())
    assert "a has 3 GPU(s)" in cluster.warnings and "write Gres=gpu:a100:3" in cluster.warnings
    assert gpus(cluster, "state") == ["free", "free", "free", "missing"]
    assert cluster.share(cluster.stay("--gpus=3")).gpus == [0, 1, 2]


def test_detection_can_be_turned_off(machine):
    cluster = machine.nvidia().up(site_conf("gpu:2"),
                                  gres=f"AutoDetect=off\nName=gpu File={machine.root}/dev/nvidia[0-1]\n")
    assert gpus(cluster, "uuid") == [None, None] and gpus(cluster, "state") == ["free", "free"]


def test_missing_device_files_are_named_and_their_gpus_return_by_themselves(machine):
    cluster = machine.up(site_conf(), gres=f"Name=gpu Type=a100 File={machine.root}/dev/nvidia[0-3]\n")
    for index in range(4):
        assert f"GPU {index}: {machine.root}/dev/nvidia{index} is missing" in cluster.warnings
    assert "nvidia3 is missing" in cluster.out("scontrol", "show", "node")
    job = cluster.submit("--gpus=4")
    assert cluster.field(job, "%r") == "ReqNodeNotAvail, UnavailableGPUs:a:0-3"
    for index in range(4):
        machine.device(f"nvidia{index}")
    cluster.wait_state(job, "COMPLETED")
    assert "missing" not in cluster.out("scontrol", "show", "node")


def test_other_devices_work_through_file_and_flags(machine):
    for minor in (128, 129):
        machine.device(f"dri/renderD{minor}")
    cluster = machine.up(site_conf("gpu:2"), cgroup="ConstrainDevices=no\n",
                         gres=f"Name=gpu File={machine.root}/dev/dri/renderD[128-129] Flags=intel_gpu_env\n")
    cluster.stay("--gpus=1")
    assert cluster.out("srun", "--gpus=1", "sh", "-c", f"echo $ZE_AFFINITY_MASK; {SEES}") == "1\nunset unset unset"


@pytest.mark.parametrize("fenced, told", [pytest.param("yes", "0", marks=needs_root), ("no", "2")])
def test_a_job_uses_its_own_card_where_minors_are_out_of_pci_order(machine, fenced, told):
    cluster = machine.nvidia(minors=[1, 2, 0, 3]).up(site_conf(), cgroup=f"ConstrainDevices={fenced}\n")
    cluster.run("berth", "drain", "a:1-3", "--reason=test")
    job = cluster.submit("--gpus=1", "-o", "out", "--wait",
                         wrap="echo $CUDA_VISIBLE_DEVICES $CUDA_DEVICE_ORDER $SLURM_JOB_GPUS")
    assert cluster.wait_file("out") == f"{told} PCI_BUS_ID 0"
    assert (f"Gpu=a:0 GpuFile={machine.root}/dev/nvidia0 GpuPci=0000:1c:00.0 GpuUuid=GPU-00000002-aaaa"
            in cluster.out("scontrol", "-d", "show", "job", job))
    assert ("can then use GPUs that it was not given" in cluster.warnings) == (fenced == "no")


@pytest.mark.parametrize("vendor, given, none", [("nvidia", "2,3 unset unset", "unset unset"),
                                                 ("amd", "unset 2,3 unset", "unset")])
def test_the_variables_together_select_exactly_the_jobs_gpus(machine, vendor, given, none):
    cluster = getattr(machine, vendor)().up(site_conf("gpu:4"), cgroup="ConstrainDevices=no\n")
    cluster.run("berth", "drain", "a:0,1", "--reason=test")
    stale = dict.fromkeys(["CUDA_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES"], "1")
    assert cluster.out("srun", "--gpus=2", "sh", "-c", SEES, env=stale) == given
    assert cluster.out("srun", "sh", "-c", SEES, env=stale) == none


def test_new_mig_slices_are_offered(machine):
    machine.nvidia(2).slice(1, "3g.40gb", None, "3g.40gb")
    cluster = machine.up()
    assert gpus(cluster, "type") == ["a100", "a100_3g.40gb", "a100_3g.40gb"]
    assert cluster.out("srun", "--gpus=a100_3g.40gb:1", "printenv", "CUDA_VISIBLE_DEVICES") == gpus(cluster, "uuid")[1]
    whole = cluster.stay("--gpus=a100:1")

    machine.slice(1, "1g.10gb", "2g.20gb", "1g.10gb")
    wait_gpus(cluster, "type", ["a100", "a100_1g.10gb", "a100_2g.20gb", "a100_1g.10gb"])
    assert cluster.out("srun", "--gpus=a100_2g.20gb:1", "printenv", "CUDA_VISIBLE_DEVICES") == gpus(cluster, "uuid")[2]
    assert gpus(cluster, "jobs") == [[whole], [], [], []]


def test_a_config_that_names_old_slices_is_given_the_line_to_write(machine):
    machine.nvidia(1).slice(0, "3g.40gb", "3g.40gb")
    cluster = machine.up(site_conf("gpu:3g.40gb:2"), gres="AutoDetect=nvml\n")
    assert gpus(cluster, "state") == ["free", "free"]
    machine.slice(0, "7g.80gb")
    wait_for(lambda: "write Gres=gpu:a100_7g.80gb:1" in cluster.run("berth", "gpus").stderr)
    assert gpus(cluster, "state") == ["missing", "missing"]


@needs_root
def test_a_job_on_a_slice_can_open_its_card_and_no_other_slice(machine):
    first, second = machine.nvidia(2).slice(1, "3g.40gb", "3g.40gb")
    files = [card.file for card in machine.cards] + first + second
    assert machine.up().out("srun", "--gpus=a100_3g.40gb:1", "sh", "-c", opens(*files)) == "cooocc"


def test_jobs_can_queue_for_detected_gpus_while_their_node_is_away(machine):
    cluster = machine.nvidia().up()
    cluster.kill(gpus(cluster, "node")[0])
    job = cluster.submit("--gpus=a100:4")
    assert gpus(cluster, "state") == ["down"] * 4
    cluster.kill("controller")
    cluster.run("berth", "up")
    cluster.wait_state(job, "COMPLETED")


def find_nvml_header():
    places = [PROJECT / "build-nvml", os.environ.get("CONDA_PREFIX", "/usr"), "/usr/local/cuda"]
    return next((path for place in places for pattern in ("include/nvml.h", "targets/*/include/nvml.h")
                 for path in Path(place).glob(pattern)), None)


def list_declarations():
    """Every constant, type and member in Berth's own header."""
    text = re.sub(r"/\*.*?\*/", "", (PROJECT / "src/lib/gpu/nvml_types.h").read_text(), flags=re.S)
    lines = [f"VALUE({name})" for name in re.findall(r"(\w+) = (?:\d|sizeof)", text)]
    lines += [f"VALUE(sizeof({name}))" for name in re.findall(r"(nvml\w+_t);", text)]
    for body, name in re.findall(r"typedef struct \{(.*?)\n\} (\w+);", text, flags=re.S):
        members = re.findall(r"(\w+)(?:\[\d+\])?[,;]", re.sub(r"union \{.*?\}", "", body, flags=re.S))
        lines += [f"FIELD({name}, {member})" for member in members]
    return lines


@pytest.mark.skipif(not find_nvml_header(), reason="needs NVIDIA's nvml.h")
def test_the_nvml_declarations_match_the_vendors_header(tmp_path):
    def layout(*options):
        subprocess.run(["cc", f"-I{PROJECT}/src", "-DEVERYTHING=" + " ".join(list_declarations()), *options,
                        "-o", tmp_path / "layout", PROJECT / "tests/vendors/nvml_layout.c"], check=True)
        return subprocess.check_output([tmp_path / "layout"], text=True).splitlines()

    ours = layout()
    assert "nvmlProcessInfo_t.usedGpuMemory 8 8" in ours and "NVML_ERROR_GPU_IS_LOST 15" in ours
    assert ours == layout(f'-DVENDOR_HEADER="{find_nvml_header()}"')


def test_turning_detection_off_harms_no_job_and_strands_nothing(machine):
    cluster = machine.nvidia(2).up(site_conf("gpu:2"))
    job = cluster.stay("--gpus=1", "--gpu-freq=low")
    put(cluster.conf, **{"gres.conf": f"AutoDetect=off\nName=gpu File={machine.root}/dev/nvidia[0-1]\n"})
    cluster.run("scontrol", "reconfigure")
    assert gpus(cluster, "state") == ["allocated", "free"] and cluster.field(job, "%T") == "RUNNING"
    cluster.end(job)
    wait_gpus(cluster, "uuid", [None, None])
    assert gpus(cluster, "state") == ["free", "free"] and machine.cards[0]["locked_core"] is None


def test_gpus_are_withheld_and_not_just_counted_while_their_driver_fails(machine):
    put(machine.nvidia().root / "nvml", fail=UNKNOWN)
    assert gpus(machine.up(site_conf()), "state") == ["unresponsive"] * 4


def test_a_card_that_is_lost_from_the_start_confuses_no_number(machine):
    machine.nvidia().cards[0].fail(LOST)
    cluster = machine.up(site_conf())
    job = cluster.submit("--gpus=3", "-o", "out", wrap="echo $CUDA_VISIBLE_DEVICES; sleep 1000")
    assert cluster.wait_file("out") == ",".join(card["uuid"] for card in machine.cards[1:])
    machine.cards[0].fail(None)
    wait_gpus(cluster, "jobs", [[], [job], [job], [job]])
    assert cluster.share(job).gpus == [1, 2, 3]


def test_each_flag_sets_its_variable_and_files_of_other_resources_get_a_warning(site):
    cluster = site.up(site_conf("gpu:1,fpga:1"), gres="Name=gpu File=/dev/nvidia0 Flags=nvidia_gpu_env,opencl_env\n"
                                                      "Name=fpga File=/dev/fpga0\n")
    assert cluster.out("srun", "--gpus=1", "printenv", "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL") == "0\n0"
    assert "fpga is only counted" in cluster.warnings
