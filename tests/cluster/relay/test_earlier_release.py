"""Machines of release 0.1.0 beside this release's, as during an upgrade that takes one machine at a time."""

import shutil

import pytest
from harness import NOBODY, PROJECT, UNTIL_GO, wait_for
from hosts import CONF, needs_hosts

RELEASE = PROJECT / "build-released/0.1.0"
pytestmark = [needs_hosts, pytest.mark.own_store,
              pytest.mark.skipif(not RELEASE.exists(), reason="needs the release 0.1.0 that scripts/test builds")]


def use(host, programs):
    host.env["PATH"] = f"{programs}:/usr/bin:/bin"


def test_steps_run_between_old_and_new_relays_at_every_stage(lab, programs):
    old = shutil.copytree(RELEASE, lab.folder / "old", symlinks=True)
    for name in ("head", "n1", "n2", "n3", "n4", "login"):
        use(lab[name], old)
    login = lab.up(CONF + "TreeWidth=2\n", nodes=3)["login"]
    srun = login.start("srun", "-N3", "sh", "-c", f"echo ready; {UNTIL_GO}; hostname", user=NOBODY)
    assert [srun.stdout.readline() for _ in range(3)] == ["ready\n"] * 3

    # n1 passes each step on to n2, so each release comes to call each, directly and through the tree.
    for name in ("head", "n1", "login", "n2", "n3"):
        use(lab[name], programs)
        lab[name].run("berth", "down", "--keep-jobs")
        lab[name].run("berth", "up")
        wait_for(lambda: login.out("srun", "--jobid=1", "--overlap", "-N3", "id", "-u", user=NOBODY,
                                   status=None).split(), [str(NOBODY)] * 3)
    login.go()
    assert sorted(srun.communicate()[0].split()) == ["n1", "n2", "n3"] and srun.returncode == 0

    lab["n4"].join(lab["head"].token())
    assert sorted(login.out("srun", "-w", "n3,n4", "hostname", user=NOBODY).split()) == ["n3", "n4"]
    use(lab["n4"], programs)  # which can stop it without a question
