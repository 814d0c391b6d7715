"""What srun can ask for its tasks: waiting for their children, ports, and a copy of their program."""

import signal
import subprocess

import pytest
from harness import CONF, NOBODY, PATIENCE, UNTIL_GO, needs_root

WAITING = ["srun", "--wait-for-children"]
# The child goes on once the task's first process has been reaped.
LEAVES_A_CHILD = "setsid sh -c 'while kill -0 $0; do :; done 2>/dev/null; {}' $$ & exit {}"


def test_a_task_can_last_as_long_as_its_children(cluster):
    done = cluster.run(*WAITING, "-n2", "sh", "-c", LEAVES_A_CHILD.format("echo late", 3), status=3)
    assert done.stdout == "late\nlate\n"
    assert cluster.out(*WAITING, "sh", "-c", "echo $((SLURM_TASK_PID - $$))") == "0"
    assert "Terminated" in cluster.refusal(*WAITING, "sh", "-c", "kill $$", status=143)


def test_a_failure_under_kill_on_bad_exit_does_not_wait_for_children(cluster):
    cluster.run(*WAITING, "-K", "sh", "-c", "sleep infinity & exit 3", status=3)
    assert cluster.out(*WAITING, "-K", "sh", "-c", LEAVES_A_CHILD.format("echo late", 0)) == "late"


@pytest.mark.parametrize("wrapping", ["{}", LEAVES_A_CHILD.format("{}", 0)], ids=["task", "orphan"])
def test_a_signal_reaches_a_task_that_is_waited_for_or_what_it_has_left(cluster, wrapping):
    script = wrapping.format(f'trap "echo got" USR1; echo up; {UNTIL_GO}')
    srun = cluster.start(*WAITING, "sh", "-c", script)
    assert srun.stdout.readline() == "up\n"
    srun.send_signal(signal.SIGUSR1)
    assert srun.stdout.readline() == "got\n"
    cluster.go()
    assert srun.communicate(timeout=PATIENCE)[0] == "" and srun.returncode == 0


def test_cancelling_ends_the_children_that_are_waited_for(cluster):
    srun = cluster.start(*WAITING, "sh", "-c", LEAVES_A_CHILD.format("echo up; exec sleep infinity", 0))
    assert srun.stdout.readline() == "up\n"
    cluster.run("scancel", 1)
    srun.communicate(timeout=PATIENCE)
    cluster.wait_idle()


def test_ports_stay_taken_over_a_restart(site):
    site.up(CONF + "MpiParams=ports=22000-22002\n")
    show = ["sh", "-c", "echo $SLURM_STEP_RESV_PORTS"]
    holder = site.start("srun", "-wn1", "--resv-ports=3", "sh", "-c", f"{show[-1]}; {UNTIL_GO}")
    assert holder.stdout.readline() == "22000-22002\n"
    site.kill("controller")
    site.run("berth", "up", "--emulate", "--conf", site.conf)
    assert "ports are busy" in site.refusal("srun", "-wn1", "--resv-ports=1", "true")
    assert site.out("srun", "-wn1", *show) == ""
    assert site.out("srun", "-wn2", "--resv-ports=3", *show) == "22000-22002"
    site.go()
    site.wait_idle()
    assert site.out("srun", "-wn1", "--resv-ports=3", *show) == "22000-22002"


def test_a_bad_range_of_ports_is_refused(site):
    site.configure(CONF + "MpiParams=ports=9-3\n")
    assert "not a range" in site.refusal("berth", "up", "--emulate", "--conf", site.conf)


def test_a_program_runs_with_the_libraries_that_were_sent_with_it(site):
    site.up(CONF + f"BcastParameters=send_libs\nBcastExclude=/lib,/usr,/lib64,{site.work}/common/\n")
    for folder, name in (("own", "one"), ("common", "two")):
        (site.work / folder).mkdir()
        subprocess.run(["cc", "-shared", "-xc", "-", "-o", site.work / folder / f"lib{name}.so"], check=True, text=True,
                       input=f"int {name}(void) {{ return 3; }}")
    subprocess.run(["cc", "-xc", "-", "-o", "program", "-Lown", "-lone", "-Lcommon", "-ltwo"], check=True, text=True,
                   input="int one(void), two(void); int main(void) { return one() + two(); }", cwd=site.work)
    site.env["LD_LIBRARY_PATH"] = f"{site.work}/own:{site.work}/common"
    site.run("srun", f"--export=LD_LIBRARY_PATH={site.work}/common", "--bcast=copy", "./program", status=6)
    assert [path.name for path in (site.work / "copy_libs").iterdir()] == ["libone.so"]
    assert "not an absolute path" in site.refusal("srun", "--bcast", "--bcast-exclude=lib", "./program")


@needs_root
def test_libraries_are_not_put_in_a_folder_that_another_user_can_write_to(cluster):
    (cluster.work / "copy_libs").mkdir()
    assert "only you can write to" in cluster.refusal("srun", "--bcast=copy", "--send-libs", "true", user=NOBODY)
