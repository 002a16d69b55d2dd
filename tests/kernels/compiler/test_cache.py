import os
import re
import sqlite3
import subprocess
import sys

import pytest

from rulegen.kernels.compiler import cache, processors

CALL = "import numpy as np; from rulegen.kernels.tree.ranks import transpose as t; t.compiled(np.eye(2), np.eye(2))"
COUNT_COMPILES = """
from rulegen.kernels.compiler.linking import KernelCompiler
compile_extra = KernelCompiler.compile_extra
KernelCompiler.compile_extra = lambda *given: print("compiled") or compile_extra(*given)
"""


def start(folder, **options):
    """A new process that calls a small kernel, with its cache in this folder."""
    environment, pipe = os.environ | {"NUMBA_CACHE_DIR": str(folder)}, subprocess.PIPE
    command = [sys.executable, "-Bc", COUNT_COMPILES + CALL]
    return subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True, env=environment, **options)


def compiles(process):
    out, err = process.communicate()
    assert process.returncode == 0, err
    return out == "compiled\n"


def kernel_files(folder):
    return [file for file in folder.glob("*/*") if file.suffix != ".lock"]


def test_a_compile_is_announced_and_cached_and_a_damaged_file_is_replaced(tmp_path):
    assert start(tmp_path).communicate() == ("compiled\n", "rulegen: compiling its kernels; later runs reuse them.\n")
    (file,) = kernel_files(tmp_path)
    file.write_bytes(file.read_bytes()[:-100])
    assert compiles(start(tmp_path))
    assert start(tmp_path).communicate() == ("", "")


def test_processes_wait_for_the_lock_and_only_one_of_them_compiles(tmp_path):
    assert compiles(start(tmp_path))
    (file,) = kernel_files(tmp_path)
    file.unlink()
    lock = sqlite3.connect(f"{file}.lock")
    lock.execute("BEGIN IMMEDIATE")
    processes = [start(tmp_path) for _ in range(3)]
    assert all("compiling" in process.stderr.readline() for process in processes)
    lock.close()
    assert sum(map(compiles, processes)) == 1


def test_kernels_run_with_a_full_cache(tmp_path):
    resource = pytest.importorskip("resource")
    assert compiles(start(tmp_path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))))
    assert not kernel_files(tmp_path)


def test_kernels_run_with_nowhere_to_write_and_name_the_remedy(tmp_path):
    (tmp_path / "file").touch()
    process = start(tmp_path / "file" / "cache")
    out, err = process.communicate()
    assert (process.returncode, out) == (0, "compiled\n") and "set NUMBA_CACHE_DIR" in err


@pytest.mark.skipif(not processors._IS_X86, reason="other architectures have no levels")
def test_portable_code_is_not_used_on_a_processor_that_cannot_run_it():
    features = ",".join(f"+{name}" for name in processors._X86_FEATURES.split())
    assert len(processors.suitable_targets("linux", "haswell", features)) == 2
    assert len(processors.suitable_targets("linux", "ivybridge", features.replace("+avx2", "-avx2"))) == 1


def test_an_edit_or_a_move_changes_the_cache_folder_of_the_kernels_that_import_it(tmp_path):
    sources = {"tree": "from rulegen.kernels.split.a import b", "split": "import rulegen.kernels.bits.a", "bits": ""}
    for folder, source in (sources | {"search": ""}).items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "a.py").write_text(source)

    def fingerprints():
        return [cache.fingerprint.__wrapped__(tmp_path, folder) for folder in ("tree", "search")]

    first = fingerprints()
    (tmp_path / "bits" / "a.py").write_text("LIMIT = 2")
    edited = fingerprints()
    (tmp_path / "bits" / "a.py").rename(tmp_path / "bits" / "b.py")
    tree, search = map(set, zip(first, edited, fingerprints(), strict=True))
    assert (len(tree), len(search)) == (3, 1)


def test_kernels_import_nothing_that_the_hash_does_not_cover():
    plumbing = {"cache.py", "dispatch.py"}
    text = "".join(file.read_text() for file in cache._KERNELS.rglob("*.py") if file.name not in plumbing)
    imported = re.findall(r"^\s*(?:from|import) (rulegen\S*|\.\S*)", text, re.MULTILINE)
    # Kernels take only a type alias from `arrays`.
    assert {name for name in imported if not re.match(r"rulegen\.kernels\.\w", name)} == {"rulegen.arrays"}
    assert [file.name for file in cache._KERNELS.glob("*.py")] == ["__init__.py"]
