import ctypes
import os
import shutil
import signal
import tempfile
import uuid
from pathlib import Path

import pytest
from harness import BUILD, IS_SANITIZED, PROJECT, Cluster
from hosts import Lab
from postgres import Postgres, make_template, needs_postgres
from standins import Machine

BUILT = Path(os.environ.get("BERTH_BIN", PROJECT / "build/bin"))
ALL_ON_POSTGRES = bool(os.environ.get("BERTH_POSTGRES"))

# A shell starts background commands with these ignored, and the commands under test would keep that.
# A worker of xdist's inherits this, and may load the file in a thread that cannot set handlers.
if "PYTEST_XDIST_WORKER" not in os.environ:
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGQUIT, signal.SIG_DFL)


def pytest_generate_tests(metafunc):
    if metafunc.definition.get_closest_marker("both_stores") and not ALL_ON_POSTGRES:
        metafunc.parametrize("store_kind", ["sqlite", pytest.param("postgres", marks=needs_postgres)])


@pytest.fixture
def store_kind(request):
    wanted = ALL_ON_POSTGRES and not request.node.get_closest_marker("own_store")
    return "postgres" if wanted else "sqlite"


def open_scratch():
    """A folder that other users can enter, unlike pytest's own."""
    scratch = tempfile.TemporaryDirectory(prefix="berth-test-")
    os.chmod(scratch.name, 0o755)
    return scratch


@pytest.fixture(scope="session")
def programs():
    with open_scratch() as name:
        for path in BUILT.iterdir():
            if not path.is_dir():
                shutil.copy(path, name, follow_symlinks=False)
        yield Path(name)


@pytest.fixture
def site(programs, store_kind, request):
    """A cluster that has not been started."""
    with open_scratch() as name:
        cluster = Cluster(Path(name), programs)
        if store_kind == "postgres":
            cluster.env["BERTH_STORE"] = request.getfixturevalue("postgres").new_url()
        yield cluster
        cluster.close()


@pytest.fixture
def cluster(site):
    return site.up()


@pytest.fixture(scope="session")
def libraries():
    with open_scratch() as name:
        for library in ("libcuda.so.1", "libnvidia-ml.so.1", "librocm_smi64.so.1", "libdmem.so", "gpu-alloc"):
            shutil.copy(BUILT.parent / "tests/vendors" / library, name)
        yield Path(name)


@pytest.fixture
def machine(site, libraries):
    """This machine, with stand-ins for its GPUs. Its cluster is a real one, and has not been started."""
    return Machine(site, libraries)


@pytest.fixture
def lab(programs):
    """Machines, made as they are named. Nothing runs on them yet."""
    with open_scratch() as name:
        made = Lab(Path(name), programs)
        yield made
        made.close()


@pytest.fixture(scope="session")
def postgres_template():
    with open_scratch() as name:
        yield make_template(Path(name))


@pytest.fixture(scope="session")
def postgres(postgres_template):
    with open_scratch() as name:
        server = Postgres(Path(name), postgres_template)
        yield server
        server.stop()


@pytest.fixture
def database(lab, postgres_template):
    """A PostgreSQL server on the lab's machine "db"."""
    (lab.folder / "postgres").mkdir()
    server = Postgres(lab.folder / "postgres", postgres_template, lab["db"])
    yield server
    lab.close()
    server.stop()


@pytest.fixture
def faults(site):
    """A folder, in which a file makes some call fail: see tests/vendors/node_faults.c."""
    folder = site.folder / "faults"
    folder.mkdir()
    library = shutil.copy(BUILD / "tests/vendors/libnode_faults.so", site.folder)
    site.env |= {"LD_PRELOAD": str(library), "BERTH_FAULTS": str(folder)}
    yield folder
    shutil.rmtree(folder)


@pytest.fixture(scope="session")
def faketime_shared():
    """The semaphore and memory that libfaketime's processes share. Left to itself it names them after a pid and leaks
    them, and a later process with that pid exits at once. The count is high, so a killed holder blocks nobody."""
    libc, name = ctypes.CDLL(None), f"berth-test-{uuid.uuid4().hex}"
    libc.sem_open(f"/{name}".encode(), os.O_CREAT | os.O_EXCL, 0o600, 1 << 20)
    semaphore, memory = Path("/dev/shm", f"sem.{name}"), Path("/dev/shm", name)
    memory.write_bytes(bytes(4096))
    for path in (semaphore, memory):
        path.chmod(0o666)
    yield f"/{name} /{name}"
    semaphore.unlink()
    memory.unlink()


@pytest.fixture
def set_clock(faketime_shared, site):
    """A function that moves the cluster's time by an offset from the true one, such as "+30d"."""
    if IS_SANITIZED:
        pytest.skip("libfaketime and the sanitizers each want to be loaded first")
    path = site.folder / "clock"
    [library] = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
    site.env |= {"LD_PRELOAD": str(library), "FAKETIME_TIMESTAMP_FILE": str(path), "FAKETIME_NO_CACHE": "1",
                 "FAKETIME_DONT_FAKE_MONOTONIC": "1", "FAKETIME_SHARED": faketime_shared}

    def move(offset):
        path.with_suffix(".new").write_text(offset)
        path.with_suffix(".new").replace(path)
    move("+0")
    return move
