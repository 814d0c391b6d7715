"""scontrol write config."""

from pathlib import Path

from harness import CONF


def shown(cluster):
    """Without the lines that tell of times."""
    text = "".join(cluster.out("scontrol", *words) for words in (["show", "config"], ["show", "partitions"]))
    lines = [line for line in text.splitlines() if not line.startswith(("Configuration data", "BOOT_TIME"))]
    return lines, cluster.out("sinfo", "-N", "-o", "%N %c %z %m %w %f %G")


def test_the_file_gives_the_cluster_as_it_was_changed(site):
    site.up(CONF + 'InteractiveStepOptions="--pty sh -c \\#"\nJobCompPass=secret\nMinJobAge=7\n')
    site.run("scontrol", "update", "partition=main", "MaxTime=90", "DefMemPerCPU=20", "DefMemPerGPU=30")
    site.run("scontrol", "update", "node=n1", "Weight=9", "Features=new,fast")
    before = shown(site)
    text = Path(site.out("scontrol", "write", "config", site.work / "saved").split()[-1]).read_text()
    assert "secret" not in text
    site.configure(text)
    site.run("scontrol", "reconfigure")
    assert shown(site) == before
