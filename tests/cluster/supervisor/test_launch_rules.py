"""--cpu-freq, --mem-bind, and the keys that say how a job's processes start."""

import ctypes
import os
import signal
from pathlib import Path

import pytest
from harness import CONF, IS_SANITIZED, NOBODY, UNTIL_GO, is_alive, needs_root, wait_for
from parts import skip_without
from standins import put, site_conf
from wire import dial, kind_of

# As Documentation/admin-guide/pm/cpufreq.rst in Linux has them, for a driver with a table and for one without.
ACPI = {"scaling_driver": "acpi-cpufreq", "scaling_available_frequencies": "3000000 2400000 1800000 1200000 \n",
        "scaling_available_governors": "conservative ondemand userspace powersave performance schedutil \n",
        "scaling_governor": "schedutil\n"}
PSTATE = {"scaling_driver": "intel_pstate", "scaling_available_governors": "performance powersave\n",
          "scaling_governor": "powersave\n"}
LIMITS = {"cpuinfo_min_freq": "1200000\n", "cpuinfo_max_freq": "3000000\n", "scaling_min_freq": "1200000\n",
          "scaling_max_freq": "2400000\n", "scaling_setspeed": "<unsupported>\n"}
SETTINGS = ["scaling_governor", "scaling_min_freq", "scaling_max_freq"]
AT_FIRST = "schedutil 1200000 2400000"


class Clocks:
    def __init__(self, machine, driver=ACPI, cpus_each=1, more=""):
        self.top = machine.root / "sys/devices/system/cpu"
        for cpu in range(4):
            first = cpu - cpu % cpus_each
            cpus = range(first, first + cpus_each)
            put(self.top / f"cpufreq/policy{first}", affected_cpus=cpus, related_cpus=cpus, **driver, **LIMITS)
            (self.top / f"cpu{cpu}").mkdir()
            (self.top / f"cpu{cpu}/cpufreq").symlink_to(f"../cpufreq/policy{first}")
        self.cluster = machine.nvidia(2).up(site_conf("gpu:a100:2", more))

    def __getitem__(self, cpu):
        return " ".join((self.top / f"cpu{cpu}/cpufreq" / name).read_text().strip() for name in SETTINGS)

    def show(self, cpu=0, names=SETTINGS):
        """A shell's command that prints the same."""
        return "echo " + " ".join(f"$(cat {self.top}/cpu{cpu}/cpufreq/{name})" for name in names)

    def during(self, *options, **which):
        return self.cluster.out("srun", *options, "sh", "-c", self.show(**which))


def test_a_step_has_its_clocks_and_leaves_them_as_they_were(machine):
    clocks = Clocks(machine)
    for asked, expected in {
        "low": "userspace 1200000 1200000", "medium": "userspace 1800000 1800000", "high": "userspace 3000000 3000000",
        "highm1": "userspace 2400000 2400000", "1900000": "userspace 1800000 1800000", "1": "userspace 1200000 1200000",
        "performance": "performance 1200000 2400000", "medium-high:ondemand": "ondemand 1800000 3000000",
    }.items():
        assert clocks.during(f"--cpu-freq={asked}") == expected
        assert clocks[0] == AT_FIRST
    assert clocks.during("--cpu-freq=high", names=["scaling_setspeed"]) == "3000000"
    assert clocks.during("--cpu-freq=high", cpu=1) == clocks.during() == AT_FIRST


def test_a_driver_without_a_table_is_held_by_its_limits(machine):
    clocks = Clocks(machine, PSTATE)
    assert clocks.during("--cpu-freq=medium") == "powersave 2100000 2100000"
    assert clocks.during("--cpu-freq=9000000") == "powersave 3000000 3000000"
    assert "no governor ondemand" in clocks.cluster.run("srun", "--cpu-freq=ondemand", "true").stderr
    assert clocks[0] == "powersave 1200000 2400000"


def test_a_clock_that_another_job_shares_is_left_alone(machine):
    clocks = Clocks(machine, cpus_each=2)
    done = clocks.cluster.run("srun", "--cpu-freq=low", "sh", "-c", clocks.show())
    assert done.stdout.strip() == AT_FIRST and "shares a clock with CPU 1" in done.stderr
    assert clocks.during("-c2", "--cpu-freq=low") == "userspace 1200000 1200000"
    assert clocks[0] == AT_FIRST


def test_the_sites_default_and_its_list_of_governors(machine):
    clocks = Clocks(machine, more="CpuFreqDef=Performance\nCpuFreqGovernors=Performance,PowerSave\n")
    cluster = clocks.cluster
    assert clocks.during() == "performance 1200000 2400000"
    assert clocks.during("--cpu-freq=low-medium") == "performance 1200000 1800000"
    assert "not allowed" in cluster.refusal("srun", "--cpu-freq=low", "true", status=255)
    with dial(cluster) as line:
        assert kind_of(line.ask(submit={"spec": {"kind": "SALLOC", "cpu_freq": "ondemand"}})) == "failure"

    script = f"{clocks.show()}; srun sh -c '{clocks.show()}'"
    cluster.submit("-W", "-o", "out", "--cpu-freq=powersave", wrap=script)
    assert cluster.wait_file("out").splitlines() == [AT_FIRST, "powersave 1200000 2400000"]
    interactive = ["salloc", "--cpu-freq=performance", "srun", "--interactive", "sh", "-c", clocks.show()]
    assert cluster.out(*interactive) == AT_FIRST
    cluster.configure(site_conf("gpu:a100:2", "LaunchParameters=batch_step_set_cpu_freq,interactive_step_set_cpu_freq"))
    cluster.run("scontrol", "reconfigure")
    assert cluster.out(*interactive) == "performance 1200000 2400000"
    cluster.submit("-W", "-o", "out", "--cpu-freq=ondemand", wrap=clocks.show())
    assert cluster.wait_file("out") == "ondemand 1200000 2400000" and clocks[0] == AT_FIRST


def test_of_steps_that_overlap_the_latest_counts_and_the_last_restores(machine):
    clocks = Clocks(machine)
    cluster = clocks.cluster
    inside = [f"--jobid={cluster.stay()}", "--overlap"]
    first = cluster.start("srun", *inside, "--cpu-freq=low", "sh", "-c", UNTIL_GO)
    wait_for(lambda: clocks[0], "userspace 1200000 1200000")
    assert clocks.during(*inside, "--cpu-freq=performance") == "performance 1200000 2400000"
    assert clocks[0] == "userspace 1200000 1200000"
    second = cluster.start("srun", *inside, "--cpu-freq=high", "sleep", "infinity")
    wait_for(lambda: clocks[0], "userspace 3000000 3000000")
    cluster.go()
    assert first.wait() == 0 and clocks[0] == "userspace 3000000 3000000"
    second.kill()
    wait_for(lambda: clocks[0], AT_FIRST)


def test_a_suspended_job_does_not_slow_the_job_that_has_its_cpus(machine):
    clocks = Clocks(machine)
    cluster = clocks.cluster
    job = cluster.submit(wrap="srun --cpu-freq=low sh -c 'echo >ready; exec sleep infinity'")
    cluster.wait_file("ready")
    cluster.run("scontrol", "suspend", job)
    wait_for(lambda: clocks[0], AT_FIRST)
    assert clocks.during("--cpu-freq=high") == "userspace 3000000 3000000"
    assert clocks[0] == AT_FIRST
    cluster.run("scontrol", "resume", job)
    wait_for(lambda: clocks[0], "userspace 1200000 1200000")
    cluster.end(job)
    assert clocks[0] == AT_FIRST


@pytest.mark.parametrize("with_agent", [False, True])
def test_clocks_are_put_back_after_a_supervisor_is_killed(machine, with_agent):
    clocks = Clocks(machine)
    cluster = clocks.cluster
    job = cluster.submit("--no-requeue", wrap="srun --cpu-freq=low sh -c 'echo $PPID >parent; exec sleep infinity'")
    supervisor = int(cluster.wait_file("parent"))
    assert clocks[0] != AT_FIRST
    if with_agent:
        cluster.kill("a")
    os.kill(supervisor, signal.SIGKILL)
    wait_for(lambda: is_alive(supervisor), False)
    cluster.run("berth", "up", "--conf", cluster.conf)
    cluster.wait_state(job, "NODE_FAIL")
    assert clocks[0] == AT_FIRST and not (cluster.state / "nodes/a/cpu.ledger").exists()


def test_nothing_is_set_where_tasks_are_not_bound(machine):
    assert Clocks(machine, more="TaskPlugin=task/none\nCpuFreqDef=Performance").during("--cpu-freq=low") == AT_FIRST


def test_the_doctor_checks_the_governor_and_the_temporary_disk(machine):
    cluster = machine.cluster
    cluster.configure(site_conf("gpu:2 TmpDisk=100", f"CpuFreqDef=OnDemand\nTmpFS={cluster.folder}/none"))
    found = cluster.out("berth", "doctor", "--conf", cluster.conf, status=None)
    assert "cpu-governor-missing" in found and "tmp-disk-too-large" in found


@pytest.mark.skipif(not Path("/proc/self/numa_maps").exists(), reason="needs a kernel with NUMA")
def test_mem_bind_sets_each_tasks_policy(machine):
    """Node 0 is real, and no machine has the other."""
    put(machine.root / "sys/devices/system/node", **{"has_memory": "0,1000", "node0/cpulist": "0-4095",
                                                     "node1000/cpulist": ""})
    cluster = machine.nvidia(2).up(site_conf("gpu:a100:2"))
    show = ["awk", "NR == 1 { print $2 }", "/proc/self/numa_maps"]
    for method, expected in {
        "none": ["default"] * 2, "local": ["bind:0"] * 2, "prefer,local": ["prefer:0"] * 2,
        "mask_mem:1": ["bind:0"] * 2, "rank": ["bind:0", "default"], "map_mem:1000,0": ["default", "bind:0"],
    }.items():
        done = cluster.run("srun", "-ln2", f"--mem-bind={method}", *show)
        assert [line.split()[1] for line in sorted(done.stdout.splitlines())] == expected, method
        assert ("cannot be bound to the NUMA nodes 0x1000" in done.stderr) == (len(set(expected)) == 2)
    assert cluster.run("srun", "--mem-bind=v,local", "true").stderr.endswith(": mask 0x1 set\n")
    assert cluster.out("salloc", "--mem-bind=local", "srun", *show) == "bind:0"
    assert "2048 entries" in cluster.refusal("srun", "--mem-bind=map_mem:0*4000000000", "true", status=255)


def test_cpu_bind_comes_from_the_nodes_the_partition_or_the_site(site):
    site.up("TaskPluginParam=Threads\nNodeName=DEFAULT Sockets=2 CoresPerSocket=2 ThreadsPerCore=2 RealMemory=100\n"
            "NodeName=a CpuBind=socket\nNodeName=b\n"
            "PartitionName=plain Nodes=ALL Default=YES\nPartitionName=cores Nodes=ALL CpuBind=core\n")

    def width(job, *options):
        masks = site.out("salloc", "--exclusive", *job.split(), "srun", *options, "printenv", "SLURM_CPU_BIND_LIST")
        return bin(int(masks.split()[0], 16)).count("1")
    assert [width("-wb"), width("-wb -pcores"), width("-wa -pcores"), width("-N2 -pcores")] == [1, 2, 4, 2]
    assert [width("-wa", "--cpu-bind=threads"), width("-wa", "--cpu-bind=quiet")] == [1, 4]
    assert "CpuBind=sockets" in site.out("scontrol", "show", "node", "a")
    assert site.out("scontrol", "show", "partition").count("CpuBind=") == 1


@needs_root
@pytest.mark.parametrize("rule, expected", [(0, [0, 0, 0, 0]), (1, [5, 5, 0, -2]), (2, [5, 5, 1, 1])])
def test_propagate_prio_process(site, rule, expected):
    site.up(f"{CONF}PropagatePrioProcess={rule}\n")
    as_nobody = ["setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    site.run("nice", "-n5", "sbatch", "-W", "-o", "out", "--wrap", "nice")
    seen = [site.wait_file("out"), site.out("nice", "-n5", "srun", "nice"),
            site.out("nice", "-n-2", *as_nobody, "srun", "nice"), site.out("nice", "-n-2", "srun", "nice")]
    assert [int(value) - os.nice(0) for value in seen] == expected


@pytest.mark.skipif(IS_SANITIZED, reason="the sanitizers need terabytes of address space")
def test_vsize_factor_limits_the_address_space_for_good(site):
    site.up(f"{CONF}VSizeFactor=200\n")
    site.submit("-W", "-o", "out", "--mem=100", wrap="ulimit -v; ulimit -Hv; srun --mem=50 sh -c 'ulimit -Hv'")
    assert site.wait_file("out").split() == ["204800", "204800", "102400"]


@needs_root
def test_use_pam_gives_a_job_a_session_and_its_limits(machine):
    skip_without("pam")
    if not hasattr(ctypes.CDLL("libpam.so.0"), "pam_start_confdir"):
        pytest.skip("this PAM reads only the machine's own files")
    cluster = machine.nvidia(2).up(site_conf("gpu:a100:2", "UsePAM=1\nPropagateResourceLimitsExcept=NOFILE"))
    (machine.root / "etc/pam.d").mkdir(parents=True)
    assert "pam-service-missing" in cluster.out("berth", "doctor", "--conf", cluster.conf, status=None)
    note = cluster.write_hook("note", "echo $PAM_TYPE $PAM_USER >>sessions")
    put(machine.root, **{
        "limits": "nobody soft nofile 300\nnobody hard nofile 400\nnobody - priority 19\n",
        "etc/pam.d/slurm": "auth required pam_permit.so\nsession requisite pam_succeed_if.so quiet user = nobody\n"
                           f"session required pam_limits.so conf={machine.root}/limits\n"
                           f"session required pam_exec.so {note}\n"})
    both = "open_session nobody\nclose_session nobody"
    assert cluster.out("srun", "sh", "-c", "ulimit -n; ulimit -Hn; nice", user=NOBODY).split() == ["300", "400", "19"]
    wait_for(lambda: cluster.wait_file("sessions"), both)

    cluster.submit("--no-requeue", wrap="echo $PPID >parent; exec sleep infinity", user=NOBODY)
    supervisor = int(cluster.wait_file("parent"))
    assert cluster.wait_file("sessions") == f"{both}\nopen_session nobody"
    os.kill(supervisor, signal.SIGKILL)
    wait_for(lambda: cluster.wait_file("sessions"), f"{both}\n{both}")

    job = cluster.submit()
    cluster.wait_state(job, "FAILED")
    assert "refused root a session" in cluster.out("berth", "why", job)
