"""Work on many jobs at once: what it does to the loop, and that all of it is done."""

import re

from harness import CONF
from web import Web
from wire import dial

WIDE = CONF + "MaxArraySize=50001\nMaxJobCount=200000\n"


def holds(cluster):
    return dict(re.findall(r"^\tLongest hold ?(.*): (.*)$", cluster.out("sdiag"), re.M))


def test_the_longest_hold_is_told_with_its_cause_until_a_reset(site):
    cluster = site.up(WIDE)
    cluster.submit("-H", "--array=1-1000")
    before = holds(cluster)
    assert 0 < int(before["on CPU"]) <= int(before[""]) and "none" not in before.values()
    for name, key in ("seconds", ""), ("cpu_seconds", "on CPU"):
        [seconds] = re.findall(rf'^berth_loop_longest_hold_{name}{{cause=".+"}} (.*)$', Web(cluster).ask("metrics")[1],
                               re.M)
        assert round(float(seconds) * 1e6) >= int(before[key])
    with dial(cluster) as line:
        cleared = line.ask(diagnose=True).statistics
        assert (cleared.longest_hold.us, cleared.longest_hold_on_cpu.us, cleared.longest_hold.cause) == (0, 0, "")
