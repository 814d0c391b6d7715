import os
import shutil
import tempfile
from pathlib import Path

import pytest
from harness import PROJECT, Cluster
from standins import Machine

BUILT = Path(os.environ.get("BERTH_BIN", PROJECT / "build/bin"))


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
def site(programs):
    """A cluster that has not been started."""
    with open_scratch() as name:
        cluster = Cluster(Path(name), programs)
        yield cluster
        cluster.close()


@pytest.fixture
def cluster(site):
    return site.up()


@pytest.fixture(scope="session")
def libraries():
    with open_scratch() as name:
        for library in ("libcuda.so.1", "libnvidia-ml.so.1", "librocm_smi64.so.1"):
            shutil.copy(BUILT.parent / "tests/vendors" / library, name)
        yield Path(name)


@pytest.fixture
def machine(site, libraries):
    """This machine, with stand-ins for its GPUs. Its cluster is a real one, and has not been started."""
    return Machine(site, libraries)
