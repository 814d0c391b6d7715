"""Text that is not what it looks like: invalid UTF-8, blanks that are not spaces, and quotes."""

import json
import os

import pytest
from harness import CONF
from parts import needs_part
from web import Web

# A Latin-1 letter, a character that is cut short, an overlong slash and a surrogate; then two that are valid.
BAD = os.fsdecode(b"a\xe9b\xe2\x82c\xc0\xafd\xed\xa0\x80\xc3\xa9\xf0\x9f\x99\x82")
SHOWN = "a?b??c??d???é🙂"


def test_invalid_utf8_reaches_no_listing(cluster):
    """The harness reads all output strictly, so a raw byte anywhere fails."""
    texts = [f"--{option}={BAD}" for option in ("job-name", "comment", "account", "qos", "wckey", "mail-user")]
    job = cluster.submit(*texts, "--gpus=1", "-o", f"{BAD}.out", wrap=f"srun -J {BAD} sleep infinity")
    cluster.submit("-H", *texts, f"--gres=gpu:{BAD}:0")
    cluster.wait_state(job, "RUNNING")
    assert cluster.field(job, "%j|%k|%.4j") == f"{SHOWN}|{SHOWN}|a?b?"
    assert cluster.history("JobName", "-X", "-j", job) == [SHOWN]
    assert SHOWN in cluster.out("berth", "usage", "--by=name,account,qos", "--csv")
    for words in (["squeue", "-o", "%all"], ["squeue", "-s"], ["sacct", "-o", "ALL"], ["sprio", "-l"], ["sshare", "-a"],
                  ["scontrol", "-d", "show", "job"], ["scontrol", "show", "step"], ["berth", "why", job], ["seff", job],
                  ["berth", "gpus"], ["sreport", "user", "top", "start=today", "end=now+1hour"]):
        cluster.run(*words)
    assert SHOWN in Web(cluster).ask()[1]
    assert SHOWN in Web(cluster).ask("metrics")[1]


@pytest.mark.parametrize("line", ["\u00a0", " \u00a0\t", "\u200b", "\ufeff", "\u3000", "\f", "\u00a0# a note"])
def test_a_line_that_looks_blank_does_not_end_the_directives(cluster, line):
    job = cluster.out("sbatch", "--parsable", "-H", stdin=f"#!/bin/sh\n{line}\n#SBATCH -J late\ntrue\n#SBATCH -J no\n")
    assert cluster.field(job, "%j") == "late"


@needs_part("sim")
def test_sim_reads_sacct_with_every_field_quoted(site):
    rows = [["JobID", "JobName", "User", "Submit", "Elapsed", "NCPUS"], ["1", 'a|""b', "ana", "100", "00:01:00", "2"],
            ["1.0", "step", "", "100", "00:01:00", "2"], ["2", "c", "bo", "130", "00:00:10", "1"]]
    site.configure(CONF)
    (site.work / "trace").write_text("".join("|".join(f'"{cell}"' for cell in row) + "\n" for row in rows))
    report = site.out("berth", "sim", "--conf", site.conf, "--trace", "trace", "--json", "--jobs-out", "out.csv")
    assert json.loads(report)["trace"]["jobs"] == 2
    assert (site.work / "out.csv").read_text().splitlines()[1:] == ["1,100,100,160,1,,n1", "2,130,130,140,1,,n1"]
