"""Debian's Open MPI and MPICH, and release 5 of each. Wrongly wired, any runs happily as many worlds of one."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from harness import CONF as TWO_NODES
from harness import DAEMON, NOBODY, PROJECT, UNTIL_GO, needs_root, wait_for
from hosts import CONF, needs_hosts
from parts import skip_without

# The hosts share a few cores. MPICH 4.0 often hangs in MPI_Finalize over UCX's TCP, under its own launcher too.
SHARING = {"OMPI_MCA_mpi_yield_when_idle": "1", "UCX_TLS": "sysv,self", "UCX_LOG_LEVEL": "error"}
THREE_BY_TWO = [f"{rank} of 6 sum 15 on n{rank // 2 + 1} with 2" for rank in range(6)]
NODES = "SlurmctldHost=head\nNodeName=n[1-3] CPUs=2 RealMemory=4000\n"
SOURCE = Path(__file__).with_name("allreduce.c")
OFFERED = ["sh", "-c", "echo ${PMI_RANK+pmi} ${PMIX_RANK+pmix}"]
AS_ROOT = {"OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}


@pytest.fixture(scope="session", params=["openmpi", "mpich"])
def program(request, programs):
    if request.param == "openmpi":
        skip_without("pmix")
    path = programs / f"allreduce.{request.param}"
    subprocess.run([f"mpicc.{request.param}", "-o", path, SOURCE], check=True)
    return path


def build_with_release_5(name, folder):
    """Returns the program, and the launcher."""
    prefix, path = PROJECT / f"build-clients/{name}", folder / f"allreduce.{name}5"
    if not (prefix / "conda-meta").exists():
        pytest.skip("needs release 5 of MPICH and Open MPI")
    subprocess.run(["cc", f"-I{prefix}/include", "-o", path, SOURCE, f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib",
                    "-Wl,--allow-shlib-undefined", "-lmpi"], check=True)
    return path, prefix / "bin/mpiexec"


def worlds(text):
    """Emulated nodes have one host name, so that is left out."""
    return sorted(line.partition(" on ")[0] for line in text.splitlines())


def world_of(size):
    return [f"{rank} of {size} sum {sum(range(size))}" for rank in range(size)]


def ranks(host, *words, env=None, **how):
    return sorted(host.out(*words, env=SHARING | (env or {}), **how).splitlines())


@needs_hosts
@pytest.mark.parametrize("more", ["", "TreeWidth=2\n"], ids=["direct", "fanned"])
def test_plain_srun_wires_three_machines(lab, program, more):
    login = lab.up(CONF + NODES + more)["login"]
    assert ranks(login, "srun", "-N3", "-n6", program, user=NOBODY) == THREE_BY_TWO
    lazily = {"OMPI_MCA_pmix_base_async_modex": "1", "OMPI_MCA_pmix_base_collect_data": "0"}
    assert ranks(login, "srun", "-N3", "-n5", "-m", "cyclic", program, user=NOBODY, env=lazily) == [
        f"{rank} of 5 sum 10 on n{rank % 3 + 1} with {1 if rank == 2 else 2}" for rank in range(5)]


@needs_hosts
def test_its_own_launcher_works_in_a_job(lab, program):
    login = lab.up(CONF + NODES)["login"]
    launcher = {".openmpi": "mpirun.openmpi", ".mpich": "mpiexec.mpich"}[program.suffix]
    job = login.submit("-N3", "-n6", "-o", "out", wrap=f"{launcher} {program}", user=NOBODY, env=SHARING)
    login.wait_idle()
    assert sorted(login.wait_file("out").splitlines()) == THREE_BY_TWO
    assert login.field(job, "%T") == "COMPLETED"
    assert ranks(login, "salloc", "-Q", "-N3", "-n6", launcher, program, user=NOBODY) == THREE_BY_TWO


def test_mpi_selects_what_is_offered(cluster, program):
    skip_without("pmix")
    own, other = ("pmix", "pmi2") if program.suffix == ".openmpi" else ("pmi2", "pmix")
    assert [line.split()[2] for line in ranks(cluster, "srun", "-N1", "-n3", f"--mpi={own}", program)] == ["3"] * 3
    assert [cluster.out("srun", *option, *OFFERED) for option in ([], ["--mpi=pmix_v4"], ["--mpi=pmi2"], ["--mpi=none"])
            ] == ["pmi pmix", "pmix", "pmi", ""]
    assert other in cluster.run("srun", "--mpi=list").stdout + cluster.run("srun", "--mpi=list").stderr
    assert "pmix" in cluster.refusal("srun", "--mpi=lam", "true", status=255)


@pytest.mark.parametrize("how, status", [("abort", 7), ("crash", 9)])
def test_one_rank_failing_ends_the_step(cluster, program, how, status):
    done = cluster.run("srun", "-N1", "-n3", program, how, env=SHARING, status=None)
    assert done.returncode in (status, 137) and "of 3" not in done.stdout
    cluster.wait_idle()


@pytest.mark.parametrize("job, step", [
    ([], ["-wn2", "-n2", ":", "-wn1", "-n1"]),
    ([], ["-wn1", "-n2", ":", "-wn1", "-n1"]),
    (["salloc", "-Q", "-N2", "--exclusive"], ["-N1", "-n2", ":", "-N1", "-n1"]),
], ids=["components", "components-on-one-node", "parts-of-one-job"])
def test_the_parts_of_a_step_are_one_world(cluster, program, job, step):
    assert worlds(cluster.out(*job, "srun", *step, program, env=SHARING)) == world_of(3)


def test_a_rank_that_dies_in_one_component_ends_the_others(cluster, program):
    done = cluster.run("srun", "-wn1", ":", "-wn2", program, "crash", env=SHARING, status=None)
    noticed_first = "task 0 aborted the MPI program" in done.stderr  # MPICH's other rank can outrun the report
    assert done.returncode in ((15,) if noticed_first else (9, 137)) and "of 2" not in done.stdout
    cluster.wait_idle()


@needs_hosts
def test_a_script_wires_components_on_three_machines(lab, program):
    login = lab.up(CONF + NODES)["login"]
    login.submit("-o", "out", "-wn1", "-n2", ":", "-wn[2-3]", "-n4", wrap=f"srun : {program}", user=NOBODY, env=SHARING)
    login.wait_idle()
    assert sorted(login.wait_file("out").splitlines()) == THREE_BY_TWO


@pytest.mark.parametrize("name", ["openmpi", "mpich"])
def test_release_5_runs_under_srun_and_its_own_launcher(cluster, programs, name):
    if name == "openmpi":
        skip_without("pmix")
    program, launcher = build_with_release_5(name, programs)
    cluster.env |= SHARING | AS_ROOT
    for nodes in ("-N1", "-N2"):
        assert worlds(cluster.out("srun", nodes, "-n2", program)) == world_of(2)
    assert worlds(cluster.out("srun", "-wn1", ":", "-wn1", ":", "-wn2", program)) == world_of(3)
    assert worlds(cluster.out("salloc", "-Q", "-N1", "-n2", launcher, program)) == world_of(2)
    cluster.run("sbatch", "-W", "-N2", "-n2", "-o", "out", "--wrap", f"{launcher} {program}")
    assert worlds(cluster.wait_file("out")) == world_of(2)


PMI_2_TASK = """
import os, socket
line = socket.socket(fileno=int(os.environ["PMI_FD"])).makefile("rw")
def ask(text):
    print(f"{len(text):<6}{text}", end="", file=line, flush=True)
    return line.read(int(line.read(6)))
print("cmd=init pmi_version=2 pmi_subversion=0", file=line, flush=True)
assert "pmi_version=2" in line.readline()
rank = os.environ["PMI_RANK"]
assert f";rank={rank};size=3;" in ask("cmd=fullinit;")
if rank == "0":
    found = ask("cmd=info-getnodeattr;thrid=7;key=shm;wait=TRUE;")
    assert found == "cmd=info-getnodeattr-response;thrid=7;rc=0;found=TRUE;value=x;"
if rank == "1":
    ask("cmd=info-putnodeattr;key=shm;value=x;")
ask(f"cmd=kvs-put;key=k{rank};value=a;;{rank};")
ask("cmd=kvs-fence;")
assert ask("cmd=kvs-get;key=k2;").endswith("found=TRUE;value=a;;2;")
assert ("found=FALSE" in ask("cmd=info-getnodeattr;key=shm;wait=FALSE;")) == (rank == "2")
assert "rc=-1" in ask("cmd=name-publish;name=x;port=y;")
assert "rc=-1" in ask(f"cmd=kvs-put;key=k;value={'x' * 2000};")
ask("cmd=finalize;")
print("no frame", file=line, flush=True)
assert line.read() == ""
"""


def test_pmi_2_shares_values_with_all_tasks_and_a_nodes_facts_only_with_its_own(cluster):
    cluster.run("srun", "-wn1", "-n2", ":", "-wn2", sys.executable, "-c", PMI_2_TASK)


def test_mpich_5s_launcher_works_where_pmix_is_the_default(site, programs):
    program, launcher = build_with_release_5("mpich", programs)
    site.up(TWO_NODES + "MpiDefault=pmix\n")
    assert worlds(site.out("salloc", "-Q", "-N2", "-n2", launcher, program, env=SHARING)) == world_of(2)


def test_the_users_choice_of_mpichs_pmi_stands(cluster):
    show = ["srun", "sh", "-c", "echo $MPIR_CVAR_PMI_VERSION"]
    assert cluster.out(*show, env={"MPIR_CVAR_PMI_VERSION": "x"}) == "x"
    assert cluster.out(*show, env={"MPICH_PMI_VERSION": "x"}) == ""


def test_a_step_that_a_task_starts_does_not_inherit_the_choice_made_for_that_task(cluster):
    skip_without("pmix")
    nested = ["srun", "srun", "--overlap", "--mpi=pmix", "sh", "-c", "echo $MPIR_CVAR_PMI_VERSION"]
    assert cluster.out(*nested) == ""
    assert cluster.out(*nested, env={"MPIR_CVAR_PMI_VERSION": "x"}) == "x"


def test_mpi_default_narrows_the_offer(cluster):
    skip_without("pmix")
    for default, offered in {"none": "", "pmi2": "pmi", "pmix": "pmix", "PMIx_v5": "pmix", "mpi/pmix_v3": "pmix",
                             "cray_shasta": "pmi pmix"}.items():
        cluster.configure(TWO_NODES + f"MpiDefault={default}\n")
        cluster.run("scontrol", "reconfigure")
        assert cluster.out("srun", *OFFERED) == offered, default
        assert cluster.out("srun", "--mpi=pmi2", *OFFERED) == "pmi"


def test_a_build_without_pmix_says_so_and_offers_pmi(site, programs):
    skip_without("pmix")
    lesser = shutil.copytree(programs, site.folder / "bin", symlinks=True, copy_function=os.link,
                             ignore=shutil.ignore_patterns("berth-pmix"))
    site.env["PATH"] = f"{lesser}:/usr/bin:/bin"
    site.up(TWO_NODES + "MpiDefault=pmix\n")
    plain, listed = site.run("srun", *OFFERED), site.run("srun", "--mpi=list")
    assert (plain.stdout, plain.stderr) == ("pmi\n", "")
    assert listed.stdout.split()[-2:] == ["none", "pmi2"] and "built without PMIx" in listed.stderr
    assert "built without PMIx" in site.refusal("srun", "--mpi=pmix", "true")
    from_elsewhere = site.run(programs / "srun", "-w", "n1", *OFFERED)
    assert from_elsewhere.stdout == "\n" and "n1 was built without PMIx" in from_elsewhere.stderr


@needs_root
@pytest.mark.parametrize("program", ["openmpi"], indirect=True)
@pytest.mark.parametrize("env", [{}, {"PMIX_MCA_psec": "none"}], ids=["plain", "as-for-pyxis"])
def test_pmix_serves_a_task_that_is_remapped_to_root(cluster, program, env):
    if cluster.run("unshare", "-r", "true", user=NOBODY, status=None).returncode:
        pytest.skip("makes user namespaces")
    said = cluster.out("srun", "-N1", "-n2", "unshare", "-r", program, user=NOBODY, env=SHARING | env)
    assert worlds(said) == world_of(2)


# A task's first message, as OpenPMIx's ptl_base_fns.c makes it. It prints the status that answers it.
GREETS = r"""
import socket, struct, sys
port, namespace, uid = int(sys.argv[1]), sys.argv[2].encode(), int(sys.argv[3])
body = (b"native\0" + struct.pack("!I", 8) + struct.pack("II", uid, uid) + b"\0" + namespace + b"\0" + bytes(4)
        + b"3.2.3\0v3\0\1hash\0")
with socket.create_connection(("127.0.0.1", port)) as line:
    try:
        line.sendall(struct.pack("iIII", -1, 0xffffffff, len(body), 0) + body)
        print(line.recv(4).hex() or "closed")
    except ConnectionError:
        print("closed")
"""


@needs_root
def test_pmix_serves_no_other_user_whoever_they_say_they_are(cluster):
    skip_without("pmix")
    cluster.start("srun", "sh", "-c", f"echo ${{PMIX_SERVER_URI3##*:}} $PMIX_NAMESPACE > up; {UNTIL_GO}", user=NOBODY)
    port, namespace = cluster.wait_file("up").split()

    def greet(port, user):
        return cluster.out(sys.executable, "-Sc", GREETS, port, namespace, NOBODY, user=user)

    assert greet(port, DAEMON) == "closed"
    [server] = re.findall(r'"berth-pmix",pid=(\d+)', cluster.out("ss", "-Hltnp", f"sport = :{port}"))
    ports = re.findall(rf":(\d+) .*pid={server},", cluster.out("ss", "-Hltnp"))
    assert len(ports) == 2  # the library has one of its own
    for each in ports:
        assert (greet(each, DAEMON), greet(each, NOBODY)) == ("closed", "00000000")
    cluster.go()
    wait_for(lambda: Path(f"/proc/{server}").exists(), False)
