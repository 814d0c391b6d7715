"""The seeded simulation catches a bug against each invariant, planted in a copy of the source."""

import re
import shutil
import subprocess

import pytest
from harness import PROJECT

TARGET = "tests/faults/seeded/seeded"

BLOCK, MOST_SEEDS = 250, 20_000
# For each: the file, its text, what takes that text's place, and the simulation's complaints.
BUGS = {
    "answers before the commit": ("daemon/controller/controller.c", "    site_programs_seal(controller);\n",
                                  "    outboxes_send_sealed(controller);\n    site_programs_seal(controller);\n",
                                  "an id is reused|a job is lost"),
    "launches as soon as the script is read": ("daemon/controller/core/outbox.c",
                                               "!commit_has_stored(controller, batch_number)", "false",
                                               "an attempt starts twice|a job is lost|a job starts too soon"),
    "drops the orders behind a launch": ("daemon/controller/jobs/orders.c",
                                         "frame_put(&parked->followers, MESSAGE(ORDER, order, order));", "{}",
                                         "a job never ends"),
    "forgets a repeated submission": ("daemon/controller/requests/dedup.c", "call->message->submit->repeated || dedup",
                                      "dedup", "a job is doubled"),
    "launches again after a reboot": ("daemon/controller/agents/enrol.c", "rebooted || has_moved);", "has_moved);",
                                      "an attempt starts twice"),
    "frees a GPU while its processes die": ("daemon/agent/agent.c",
                                            "same_boot && !io->clear_session(io->context, ready))",
                                            "same_boot && !io->clear_session(io->context, ready) && false)",
                                            "a GPU is overbooked"),
    "forgets a part of a GPU at a restart": ("daemon/controller/jobs/allocs.c",
                                             "= gpu_billionths(node_alloc, gpu);", "= 1;", "a GPU is overbooked"),
    "does not repeat a stop": ("daemon/controller/agents/enrol.c", "order_control(controller, job, node_index);", "",
                               "a job never ends"),
    "purges a spec that another job has": ("lib/store/specs.c", '"DELETE FROM specs WHERE id = :id AND " IS_UNUSED',
                                           '"DELETE FROM specs WHERE id = :id"', "FOREIGN KEY constraint failed"),
    "takes a failed look-up for no name": ("daemon/controller/core/user_cache.c",
                                           "cache->inquiry->has_failed = true;", "", "a job has the wrong owner"),
    "does not wait for a look-up": ("daemon/controller/core/user_cache.c", "inquiry->awaited = entry->ticket;", "",
                                    "a job has the wrong owner"),
    "fails a job for its node's full disk": ("daemon/controller/jobs/reports.c",
                                             "gpu_fault = true;\n    if (*report->node_fault)",
                                             "gpu_fault = true;\n    if (false)", "a job is lost"),
    "answers before the last stint": ("daemon/controller/requests/change_jobs.c",
                                      "if (changer->stage == ANSWERING && (has_waited ||", "if ((has_waited ||",
                                      "a change is lost"),
    "gives out a channel that is taken": ("daemon/controller/jobs/channels.c", "!bits_has(taken, channel)", "true",
                                          "a channel has two holders|Aborted"),
    "sets a clock before noting it": ("daemon/probe/tuning.c", "return ledger_save(ledger, err);",
                                      "return ledger && err;", "a clock is wrong"),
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
