"""Finds the machine code for a call of a kernel: in memory, in the cache, from another process, or by compiling."""

import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from rulegen.errors import RulegenError
from rulegen.kernels.compiler import workers
from rulegen.kernels.compiler.cache import CacheEntry, cache_root
from rulegen.kernels.compiler.linking import KernelCompiler

_PATIENCE = 120.0
"""The seconds to wait for another process to compile a kernel. It may have been suspended."""


class KernelDispatcher(CPUDispatcher):  # type: ignore[misc]
    announced = False

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        options = options | {"nopython": True, "nogil": True}
        super().__init__(function, targetoptions=options, pipeline_class=KernelCompiler)

    def compile(self, signature: Any) -> Any:
        """Numba calls this on meeting new types of arguments."""
        with global_compiler_lock:
            if signature not in self.overloads:  # Another thread may have been first.
                entry = CacheEntry(self.py_func, signature, self.targetctx)
                self.add_overload(entry.load() or self._make(signature, entry))
            return self.overloads[signature].entry_point

    def precompile(self, arguments: tuple[Any, ...]) -> None:
        """Puts the machine code for such arguments in the cache, unless it is there or another process is making it."""
        signature = tuple(map(self.typeof_pyval, arguments))
        entry = CacheEntry(self.py_func, signature, self.targetctx)
        if entry.read():
            return
        if not entry.make_folder():
            raise RulegenError(f"Cannot write to {cache_root()}. Set NUMBA_CACHE_DIR to another folder.")
        with global_compiler_lock, entry.claimed(patience=0) as ours:
            if ours and not entry.read():
                entry.save(self._compiler.compile(signature, None))

    def _make(self, signature: Any, entry: CacheEntry) -> Any:
        writable = entry.make_folder()
        self._announce(writable)
        if writable:
            # Of several processes, only one that gets a kernel to compile starts a worker. If it later has to wait for
            # that worker, a second one uses the core that it leaves idle.
            with entry.claimed(patience=0) as free:
                workers.start_worker(after=0 if free else 1)
        workers.waiting.set()
        try:
            with entry.claimed(_PATIENCE):
                return entry.load() or self._compile_and_save(signature, entry)
        finally:
            workers.waiting.clear()

    def _compile_and_save(self, signature: Any, entry: CacheEntry) -> Any:
        compiled = self._compiler.compile(signature, None)
        with suppress(RulegenError):  # With nowhere to write, each process compiles for itself.
            entry.save(compiled)
        return compiled

    @classmethod
    def _announce(cls, writable: bool) -> None:
        if cls.announced or sys.stderr is None:
            return
        cls.announced = True
        remedy = f"they cannot be kept in {cache_root()}, so set NUMBA_CACHE_DIR to another folder"
        outlook = "later runs reuse them" if writable else remedy
        with suppress(OSError):
            print(f"rulegen: compiling its kernels; {outlook}.", file=sys.stderr)
