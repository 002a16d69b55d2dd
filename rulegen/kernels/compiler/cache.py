"""Keeps compiled kernels on disk, a file for each kernel, signature and kind of processor.

It stands in for numba's own cache, which misses edits to the files that a kernel imports, fails for good on a damaged
file or a full disk, and imports the whole compiler (and SciPy, if present) just to load machine code.
"""

import hashlib
import os
import pickle
import re
import sys
import time
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from platformdirs import user_cache_path

from rulegen import kernels
from rulegen.files import write_atomically
from rulegen.kernels.compiler.processors import suitable_targets

_KERNELS = Path(kernels.__file__).parent
_POLL_SECONDS = 0.02


def cache_root() -> Path:
    return Path(numba.config.CACHE_DIR or user_cache_path("rulegen"))


class CacheEntry:
    """The place in the cache of one kernel with one signature."""

    def __init__(self, function: Callable[..., Any], signature: Any, context: Any) -> None:
        path = function.__module__.removeprefix("rulegen.kernels.").split(".")
        self.context, self.folder = context, cache_root() / fingerprint(_KERNELS, path[0])
        self.files: list[Path] = []
        """The files that this machine could run. The first is the one that it would write."""
        for target in suitable_targets(*context.codegen().magic_tuple()):
            key = target, sys.implementation.cache_tag, numba.__version__, [str(kind) for kind in signature]
            digest = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
            self.files.append(self.folder / f"{path[-1]}.{function.__name__}-{digest}")

    def read(self) -> bytes | None:
        for file in self.files:
            with suppress(OSError, zlib.error):
                return zlib.decompress(file.read_bytes())  # Decompressing also checks the file's checksum.
        return None

    def load(self) -> Any:
        """The compiled kernel, or None if the cache has no sound file of it."""
        payload = self.read()
        return payload and CompileResult._rebuild(self.context, *pickle.loads(payload))

    def save(self, compiled: Any) -> None:
        with write_atomically(self.files[0]) as stream:
            stream.write(zlib.compress(dumps(compiled._reduce()), 1))

    def make_folder(self) -> bool:
        """Returns whether the entry can be written."""
        with suppress(OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
        return os.access(self.folder, os.W_OK) and self.folder.is_dir()

    @contextmanager
    def claimed(self, patience: float) -> Iterator[bool]:
        """Takes the entry's lock, so that only one process compiles it. Yields False if another outlasts `patience`."""
        deadline = time.monotonic() + patience
        with ExitStack() as held:
            while not (taken := _try_lock(f"{self.files[0]}.lock", held)) and time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
            yield taken


def _try_lock(path: str, held: ExitStack) -> bool:
    """Takes a lock until `held` closes. Returns False if another process has it, and True where no lock can be had.

    The lock is a transaction on an empty SQLite file, which works on every system and ends with its process.
    """
    try:
        import sqlite3
    except ImportError:  # Python can be built without it.
        return True
    try:
        lock = held.enter_context(closing(sqlite3.connect(path, timeout=0)))
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN IMMEDIATE")
    except sqlite3.Error as error:
        held.close()
        return error.sqlite_errorcode != sqlite3.SQLITE_BUSY
    return True


@cache
def fingerprint(package: Path, subject: str) -> str:
    """A hash of the source in the package's folder `subject`, and in every folder that it imports, directly or not.

    So no edit or move can leave stale machine code in use.
    """
    digest, folders = hashlib.sha256(), [subject]
    for folder in folders:
        for file in sorted((package / folder).rglob("*.py")):
            source = file.read_bytes()
            digest.update(file.relative_to(package).as_posix().encode() + b"\0" + source + b"\0")
            imported = {name.decode() for name in re.findall(rb"rulegen\.kernels\.(\w+)", source)}
            folders += sorted(imported.difference(folders))
    return digest.hexdigest()[:16]
