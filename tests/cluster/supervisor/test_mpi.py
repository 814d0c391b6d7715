"""Debian's Open MPI and MPICH. Wrongly wired, either runs happily as many worlds of one."""

import subprocess
from pathlib import Path

import pytest
from harness import NOBODY
from hosts import CONF, needs_hosts

# The hosts share a few cores. MPICH 4.0 often hangs in MPI_Finalize over UCX's TCP, under its own launcher too.
SHARING = {"OMPI_MCA_mpi_yield_when_idle": "1", "UCX_TLS": "sysv,self", "UCX_LOG_LEVEL": "error"}
THREE_BY_TWO = [f"{rank} of 6 sum 15 on n{rank // 2 + 1} with 2" for rank in range(6)]
NODES = "SlurmctldHost=head\nNodeName=n[1-3] CPUs=2 RealMemory=4000\n"


@pytest.fixture(scope="session", params=["openmpi", "mpich"])
def program(request, programs):
    path = programs / f"allreduce.{request.param}"
    subprocess.run([f"mpicc.{request.param}", "-o", path, Path(__file__).with_name("allreduce.c")], check=True)
    return path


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
    own, other = ("pmix", "pmi2") if program.suffix == ".openmpi" else ("pmi2", "pmix")
    assert [line.split()[2] for line in ranks(cluster, "srun", "-N1", "-n3", f"--mpi={own}", program)] == ["3"] * 3
    offered = ["sh", "-c", "echo ${PMI_RANK+pmi} ${PMIX_RANK+pmix}"]
    assert [cluster.out("srun", *option, *offered) for option in ([], ["--mpi=pmix_v4"], ["--mpi=pmi2"], ["--mpi=none"])
            ] == ["pmi pmix", "pmix", "pmi", ""]
    assert other in cluster.run("srun", "--mpi=list").stdout + cluster.run("srun", "--mpi=list").stderr
    assert "pmix" in cluster.refusal("srun", "--mpi=lam", "true", status=255)


@pytest.mark.parametrize("how, status", [("abort", 7), ("crash", 9)])
def test_one_rank_failing_ends_the_step(cluster, program, how, status):
    done = cluster.run("srun", "-N1", "-n3", program, how, env=SHARING, status=None)
    assert done.returncode in (status, 137) and "of 3" not in done.stdout
    cluster.wait_idle()
