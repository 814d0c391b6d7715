"""Each option and key that docs/slurm-table.md calls supported changes what Berth does.

The .txt files here have a row for each. A row is run with its last word and without, and must print something else:

    == sbatch, srun | COMMAND     the commands or the kind of key, and the COMMAND of rows that have none
    with CONFIG                   lines of config for the rows from here to the next heading
    --nodes=2                     an option, which COMMAND gets as $X
    NodeName=x CPUs=2 | COMMAND   a key, at the end of its config
    --label | COMMAND => PATTERN  what it prints must match with the option, and not without
    !--clusters=x                 it must succeed without the option, and fail with it

In a config, "; " parts the lines, and "FILE: " puts one in another file than the key's. $WITH is 1 in the run that has
the option or key, so that a command can wait for what will not happen in the other. functions.sh has what the commands
use. elsewhere.txt names the test of each option or key that needs a set-up of its own.

BERTH_ROWS=PATTERN runs only the rows that match, and with -s shows what they printed.
"""

import os
import re
import shutil
import signal
import subprocess
from collections import defaultdict, namedtuple
from pathlib import Path

import pytest
from harness import BUILD, PATIENCE, PROJECT, needs_root

HERE = Path(__file__).parent
CHOSEN = os.environ.get("BERTH_ROWS", "")
Row = namedtuple("Row", "owner config last command pattern refuses")

CONF = """\
ClusterName=test
GresTypes=gpu
Licenses=solver:2
PriorityWeightPartition=100
PriorityWeightQOS=100
AllowSpecResourcesUsage=yes
AccountingStoreFlags=job_script,job_env
ScronParameters=enable,explicit_scancel
MpiParams=ports=22000-22009
RebootProgram=/nowhere/reboot
DefMemPerCPU=100
KillWait=1
NodeName=a[1-4] Sockets=2 CoresPerSocket=4 ThreadsPerCore=2 RealMemory=16000 Gres=gpu:a100:4 Features=old
NodeName=b1 Sockets=4 CoresPerSocket=8 RealMemory=64000 TmpDisk=1000 Features=new Weight=9
NodeName=later State=FUTURE
PartitionName=main Nodes=a[1-4],b1,later Default=YES
PartitionName=other Nodes=b1 OverSubscribe=YES
PartitionName=secret Nodes=b1 Hidden=YES
"""
GRES = "NodeName=a[1-4] Name=gpu Type=a100 File=/dev/nvidia[0-3] Cores=4-7\n"
BARE_CONF = """\
NodeName=a[1-2] Sockets=2 CoresPerSocket=2 ThreadsPerCore=2 RealMemory=8000 Gres=gpu:2
PartitionName=main Nodes=a[1-2] Default=YES
"""
WIDE_CONF = "NodeName=n[1-8] CPUs=1\nPartitionName=main Nodes=ALL Default=YES\n"
FILES = {"in gres.conf": "gres.conf", "for topology/tree": "topology.conf", "for topology/block": "topology.conf"}
GATE = "until [ -e open ]; do sleep 0.02; done"
MIDNIGHT = "2030-01-01 00:00:00"


def read_lines(name):
    """Each line under a heading, once for each that the heading names, with the heading's command and config."""
    owners, command, config = [], "", ""
    for line in (HERE / name).read_text().splitlines():
        if line.startswith("== "):
            heading, _, command = line[3:].partition(" | ")
            owners, config = heading.split(", "), ""
        elif line.startswith("with "):
            config += line[5:] + "; "
        elif line and not line.startswith("#"):
            yield from ((owner, line, command, config) for owner in owners)


def read_row(owner, line, usual_command, usual_config):
    line, _, pattern = line.partition(" => ")
    text, _, command = line.partition(" | ")
    config, _, last = f"{usual_config} {text.lstrip('!')}".rpartition(" ")
    return Row(owner, config, last, command or usual_command, pattern, text.startswith("!"))


ROWS = {name: [read_row(*line) for line in read_lines(f"{name}.txt")]
        for name in ("jobs", "queries", "keys", "topology", "times")}
ELSEWHERE = [(owner, name, line.split(" -> ")[1]) for owner, line, _, _ in read_lines("elsewhere.txt")
             for name in line.split(" -> ")[0].split()]


def name_of(word):
    return word.split("=")[0].lstrip("-")


def ask(*words):
    text = subprocess.run(words, env=os.environ | {"BERTH_HELP": "table"}, capture_output=True, text=True).stdout
    return [line.split("\t") for line in text.splitlines()]


def test_the_rows_are_those_of_the_table():
    supported = {(row[1], row[2]) for row in ask(BUILD / "bin/berth-doctor", "keys") if row[3] == "supported"}
    for verb in (row[1] for row in ask(BUILD / "bin/berth", "--help") if row[0] == "verb"):
        rows = ask(BUILD / "bin/berth", verb, "--help")
        if rows and rows[0][1] == verb:  # it is in this build, and is one of Slurm's
            supported |= {(verb, row[1].split(",")[0]) for row in rows if row[0] == "option" and row[4] == "supported"}
    tried = {(row.owner, name_of(row.last)) for rows in ROWS.values() for row in rows}
    tried |= {(owner, name_of(word)) for owner, word, _ in ELSEWHERE}
    assert supported == tried, f"with no row: {sorted(supported - tried)}; not supported: {sorted(tried - supported)}"


def test_a_test_that_is_named_is_there_and_has_the_option_or_key():
    def has_it(word, place):
        path, _, test = place.partition("::")
        text = (PROJECT / "tests" / path).read_text()
        return (f"def {test}(" in text or f"TEST({test})" in text) and word in text

    assert [(word, place) for _, word, place in ELSEWHERE if not has_it(word, place)] == []


def shell(cluster, command, **variables):
    """A command that hangs is ended, with all that it has started."""
    done = cluster.run("timeout", "-sKILL", PATIENCE - 1, "bash", "-c", f"source {HERE}/functions.sh; {command}",
                       env=variables, status=None)
    assert done.returncode != -signal.SIGKILL, f"{variables} {command} hangs, after {done.stdout}{done.stderr}"
    return done.returncode, done.stdout + done.stderr


def run_command(cluster, row, has_it):
    is_option = row.last.startswith("--")
    return shell(cluster, row.command, C=row.owner if is_option else "srun", X=row.last if is_option and has_it else "",
                 WITH="1" if has_it else "")


def write_config(cluster, row, has_it, base):
    """Returns whether any file has changed."""
    files = defaultdict(str, {"slurm.conf": base, "gres.conf": "", "topology.conf": ""})
    last = row.last if has_it and not row.last.startswith("--") else ""
    for line in f"{row.config} {last}".split("; "):
        name, text = re.fullmatch(r"(?:([\w.]+): )?(.*)", line.strip()).groups()
        files[name or FILES.get(row.owner, "slurm.conf")] += text + "\n"
    changed = {cluster.conf / name: text for name, text in files.items()
               if not (cluster.conf / name).exists() or (cluster.conf / name).read_text() != text}
    for path, text in changed.items():
        path.write_text(text)
    return bool(changed)


def find_fault(row, without, changed):
    status, text = changed
    if row.refuses and (without[0] or not status):
        return "should succeed, and then fail"
    if status and not row.refuses:
        return "fails"
    if row.pattern and (re.search(row.pattern, without[1], re.M) or not re.search(row.pattern, text, re.M)):
        return f"only the second should match {row.pattern}"
    return "is the same" if changed == without else None


def check(rows, run):
    """`run` takes a row and whether to use its last word. Where only a difference is looked for, the run without is
    made twice, since noise would pass for an effect."""
    faults, plain = [], {}
    for row in (row for row in rows if re.search(CHOSEN, f"{row.owner} {row.last}")):
        usual = row.owner, row.config, row.command
        runs = plain.setdefault(usual, [])
        while len(runs) < (1 if row.pattern or row.refuses else 2):
            runs.append(run(row, False))
        changed = run(row, True)
        fault = "varies" if runs[-1] != runs[0] and not row.pattern else find_fault(row, runs[0], changed)
        told = f"{row.owner} {row.last}: {fault or 'passes'}\n    without: {set(runs)}\n    with: {changed}"
        if CHOSEN:
            print(told)
        if fault:
            faults.append(told)
    if faults:
        pytest.fail("\n".join(faults), pytrace=False)


def check_with_new_configs(cluster, rows, base):
    def run(row, has_it):
        if write_config(cluster, row, has_it, base):
            cluster.run("scontrol", "reconfigure")
        return run_command(cluster, row, has_it)

    check(rows, run)


@needs_root
@pytest.mark.parametrize("command", dict.fromkeys(row.owner for row in ROWS["jobs"]))
def test_an_option_for_a_job_has_an_effect(site, command):
    site.up(CONF, GRES)
    assert shell(site, "add_accounts") == (0, "")
    check([row for row in ROWS["jobs"] if row.owner == command], lambda *how: run_command(site, *how))


@needs_root
def test_an_option_of_a_query_has_an_effect(site):
    site.up(CONF, GRES)
    assert shell(site, "add_accounts && fill_queue") == (0, "")
    check(ROWS["queries"], lambda *how: run_command(site, *how))


@needs_root
@pytest.mark.parametrize("of_partitions", [False, True], ids=["others", "partitions"])
def test_a_key_has_an_effect(site, of_partitions):
    site.up(BARE_CONF)
    site.write_hook("hook", "echo >>hook.ran")
    site.write_hook("gate", GATE)
    assert shell(site, "add_accounts") == (0, "")
    rows = [row for row in ROWS["keys"] if (row.owner == "on a PartitionName line") == of_partitions]
    check_with_new_configs(site, rows, BARE_CONF)


def test_a_key_or_option_of_the_topology_has_an_effect(site):
    check_with_new_configs(site.up(WIDE_CONF), ROWS["topology"], WIDE_CONF)


@needs_root
@pytest.mark.parametrize("part", range(2))
def test_a_key_or_option_has_an_effect_in_time(site, set_clock, part):
    """Each run has a new cluster, whose clock stands still until the command moves it."""
    def run(row, has_it):
        site.run("berth", "down", "--force")
        shutil.rmtree(site.state, ignore_errors=True)
        for path in site.work.iterdir():
            path.unlink()
        set_clock(MIDNIGHT)
        write_config(site, row, has_it, BARE_CONF)
        site.run("berth", "up", "--emulate", "--conf", site.conf)
        return run_command(site, row, has_it)

    site.env["TZ"] = "UTC"
    site.write_hook("note", 'echo "$SLURMD_NODENAME$*" >>noted')
    site.write_hook("nothing", "")
    site.write_hook("gate", GATE)
    rows = ROWS["times"]
    check(rows[len(rows) // 2:] if part else rows[:len(rows) // 2], run)
