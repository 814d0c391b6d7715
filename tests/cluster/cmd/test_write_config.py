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


def test_the_file_keeps_what_nodes_reserve_and_what_partitions_lift(site):
    site.up("""SuspendProgram=/nowhere\nResumeProgram=/nowhere\nSuspendTime=600\nOverTimeLimit=5\nMaxMemPerNode=100
NodeName=DEFAULT RealMemory=9000
NodeName=a Boards=2 SocketsPerBoard=1 CoresPerSocket=4 CoreSpecCount=1 MemSpecLimit=100 Features=x,y
NodeName=b CPUs=4 CpuSpecList=0 CpuBind=core SuspendTime=900
NodeName=c State=CLOUD
PartitionName=p Nodes=a OverTimeLimit=UNLIMITED MaxMemPerNode=0 SuspendTime=INFINITE
PartitionName=q Nodes=c PowerDownOnIdle=YES ResumeTimeout=77 SuspendTimeout=33
""")
    site.run("scontrol", "update", "node=a", "ActiveFeatures=x")
    text = Path(site.out("scontrol", "write", "config", site.work / "saved").split()[-1]).read_text()
    lines = {line.split()[0].partition("=")[2]: set(line.split()) for line in text.splitlines() if " " in line}
    for name, keys in {
        "a": "Boards=2 CoreSpecCount=1 MemSpecLimit=100 Features=x,y", "c": "State=CLOUD",
        "b": "CpuSpecList=0 CpuBind=cores SuspendTime=900",
        "p": "OverTimeLimit=UNLIMITED MaxMemPerNode=0 SuspendTime=INFINITE",
        "q": "PowerDownOnIdle=YES ResumeTimeout=77 SuspendTimeout=33",
    }.items():
        assert set(keys.split()) <= lines[name]
    site.run("scontrol", "reconfigure")
    before = shown(site)
    site.configure(text)
    site.run("scontrol", "reconfigure")
    assert shown(site) == before
