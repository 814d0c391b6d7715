"""The seeded simulation catches a bug against each invariant, planted in a copy of the source."""

import re
import shutil
import subprocess

import pytest
from harness import PROJECT

TARGET = "tests/faults/seeded/seeded"

BLOCK, MOST_SEEDS = 250, 20_000
BUGS = {
    "answers before the commit": ("daemon/controller/controller.c", "    controller->committing = true;\n", """
        VEC_EACH (peer, &controller->sealed_peers)
            controller->io->send(controller->io->context, (*peer)->connection, &(*peer)->sealed);
        controller->sealed_peers.count = 0;
        controller->committing = true;""", "an id is reused|a job is lost"),
    "forgets a repeated submission": ("daemon/controller/jobs/dedup.c", "call->message->submit->repeated || ", "",
                                      "a job is doubled"),
    "launches again after a reboot": ("daemon/controller/nodes/agents.c", "rebooted || has_moved);", "has_moved);",
                                      "an attempt starts twice"),
    "frees a GPU while its processes die": ("daemon/agent/agent.c", "same_boot && !io->clear_session(io->context, ready))",
                                            "same_boot && !io->clear_session(io->context, ready) && false)",
                                            "a GPU has two holders"),
    "does not repeat a stop": ("daemon/controller/nodes/agents.c", "share_send(controller, job, share, false);", "",
                               "a job never ends"),
    "purges a spec that another job has": ("lib/store/changes.c", '"DELETE FROM specs WHERE id = ?3 AND " IS_UNUSED',
                                           '"DELETE FROM specs WHERE id = ?3"', "has no spec|cannot start"),
    "takes a failed look-up for no name": ("daemon/controller/rpc/user_cache.c", """    if (entry->outcome == LOOKUP_FAILED)
        directory->failures++;
""", "", "a job has the wrong owner"),
    "fails a job for its node's full disk": ("daemon/controller/nodes/agents.c",
                                             "        if (*report->node_fault)\n            node_fail",
                                             "        if (false)\n            node_fail", "a job is lost"),
    "sets a clock before noting it": ("daemon/probe/tuning.c", "return ledger_save(probe, err);", "return probe && err;",
                                      "a clock is wrong"),
}


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    copy = tmp_path_factory.mktemp("planted") / "berth"
    shutil.copytree(PROJECT, copy, ignore=shutil.ignore_patterns("build", "build-*", ".git"))
    subprocess.run(["meson", "setup", "build", "-Dtests=enabled", "-Doptimization=1"], cwd=copy, check=True)
    return copy


@pytest.mark.parametrize("bug", BUGS)
def test_it_is_caught(tree, bug):
    name, right, wrong, complaints = BUGS[bug]
    path = tree / "src" / name
    source = path.read_text()
    assert source.count(right) == 1
    try:
        path.write_text(source.replace(right, wrong))
        subprocess.run(["ninja", "-C", tree / "build", TARGET], check=True, stdout=subprocess.DEVNULL)
    finally:
        path.write_text(source)
    for first in range(1, MOST_SEEDS, BLOCK):
        said = subprocess.run([tree / "build" / TARGET, str(first), str(BLOCK)], capture_output=True, text=True).stdout
        if " fails" in said:
            break
    print(f"\n{bug}: {re.search(r'seed .* fails|$', said)[0]}")
    assert any(complaint in said for complaint in complaints.split("|")), said
