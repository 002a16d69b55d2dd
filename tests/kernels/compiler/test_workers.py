import os
import subprocess
import sys
import time

import pytest

from rulegen.kernels.compiler import workers
from tests.commands import DATASETS

SCRIPT = """
import sys
print("script ran", flush=True)
from rulegen.kernels.compiler import workers
with workers.worker([], {}) as process:
    print(process.pid, flush=True)
    sys.stdin.read()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_worker_compiles_without_the_users_files_and_ends_when_its_parent_is_killed(tmp_path):
    script, folder = tmp_path / "script.py", tmp_path / "elsewhere"
    script.write_text(SCRIPT)
    folder.mkdir()
    (folder / "numpy.py").write_text("raise SystemExit")
    environment, pipe = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}, subprocess.PIPE
    with subprocess.Popen([sys.executable, script], stdin=pipe, stdout=pipe, cwd=folder, env=environment) as parent:
        _, worker = parent.stdout.readline(), int(parent.stdout.readline())
        while not list(tmp_path.glob("cache/*/grow.*.lock")):
            assert is_running(worker)
            time.sleep(0.05)
        parent.kill()
        assert parent.stdout.read() == b""
    while is_running(worker):
        time.sleep(0.05)
    assert [file.suffix for file in tmp_path.glob("cache/*/*")] == [".lock"]


def is_running(pid):
    try:
        with open(f"/proc/{pid}/stat") as status:
            return ") Z " not in status.read()
    except OSError:
        return False


@pytest.fixture
def started(monkeypatch):
    processes, popen = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: processes.append(popen(*a, **k)) or processes[-1])
    return processes


def test_fits_at_once_share_their_workers_and_an_interrupt_ends_them(started):
    with pytest.raises(KeyboardInterrupt), workers.compiling_ahead("c45", 2), workers.compiling_ahead("cart", 2):
        for after, expected in (1, 0), (0, 1), (0, 1), (1, 2), (1, 2):
            workers.start_worker(after)
            assert len(started) == expected
        raise KeyboardInterrupt
    workers.start_worker(0)
    assert [process.returncode is not None for process in started] == [True, True]


@pytest.mark.parametrize(("threads", "executable"), [(1, sys.executable), (2, "/usr/bin/true"), (2, "/none/python")])
def test_no_worker_on_one_thread_or_without_a_python(started, threads, executable, monkeypatch):
    monkeypatch.setattr(sys, "executable", executable)
    with workers.compiling_ahead("c45", threads):
        workers.start_worker(0)
    assert not started


@pytest.mark.parametrize(("jobs", "expected"), [(1, []), (2, ["c45"])])
def test_a_fit_that_finds_a_kernel_missing_starts_a_worker(jobs, expected, tmp_path):
    """The first kernel's compile is cut short here, since only what comes before it matters."""
    code = f"""
import contextlib, sys, rulegen
from rulegen.kernels.compiler import dispatch, workers
workers.worker = lambda arguments, variables: print(*arguments) or contextlib.nullcontext()
dispatch.KernelDispatcher._compile_and_save = lambda *_: sys.exit()
rulegen.fit(sys.argv[1], target="species", algo="c45", jobs={jobs})
"""
    environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    out = subprocess.check_output([sys.executable, "-c", code, DATASETS / "penguins.csv"], env=environment, text=True)
    assert out.split() == expected
