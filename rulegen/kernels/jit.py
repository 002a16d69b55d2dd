"""Runs one body of code in two ways: as plain Python on tiny inputs, and compiled by numba on the rest.

Importing numba and loading cached code takes about a second, so nothing here imports it until a kernel is asked for
its compiled form. A `kernel` is called from Python; a `step` is called from kernels and other steps.

Compiled code has numba's runtime switched off. It cannot allocate, so callers pass in all work space, and in return
it counts no references, which would otherwise cost two atomic operations per array on each call of a step.
"""

import hashlib
import re
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

TINY = 20_000
"""Up to this many inner-loop steps, plain Python finishes sooner than numba loads."""

_PLAIN_BUDGET = 50 * TINY
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_IMPORT = re.compile(r"^from rulegen\.kernels\.(\w+) import", re.MULTILINE)

_lock = threading.RLock()
_unregistered: list[Callable[[], None]] = []
_plain_work = 0
_announced = False


def step(function: F) -> F:
    """Marks a function that compiled code may call."""
    return _register(function, forceinline=False)


def inline_step(function: F) -> F:
    """A step for inner loops, which is compiled into its callers."""
    return _register(function, forceinline=True)


def section(function: F) -> F:
    """A step with one caller, into whose body numba pastes it before compiling.

    Numba optimises each function together with all that it calls, so every level of calls repeats that work. Marking
    the upper levels with this shortens the first compile. The attributes are those by which numba knows its own
    `inline="always"` functions.
    """

    vars(function).update(targetoptions={"inline": "always"}, py_func=function)
    return inline_step(function)


def native(build: Callable[[], Callable[..., Any]]) -> Callable[[F], F]:
    """Marks a step whose compiled form is the function that `build` returns, such as one machine instruction."""

    def mark(function: F) -> F:
        def register() -> None:
            from numba.extending import overload

            compiled = build()
            overload(function, jit_options=_OPTIONS | {"forceinline": True}, strict=False)(lambda *_: compiled)

        _unregistered.append(register)
        return function

    return mark


class Kernel(Generic[P, R]):
    """A function that Python calls as `function.sized(work)(...)`. Compiled, it releases the GIL."""

    def __init__(self, function: Callable[P, R]) -> None:
        self.plain = function
        self._compiled: Callable[P, R] | None = None

    def sized(self, work: float) -> Callable[P, R]:
        """The form that suits a job of about `work` inner-loop steps. Many tiny jobs add up to a large one."""
        global _plain_work
        if self._compiled is None and work <= TINY and _plain_work <= _PLAIN_BUDGET:
            _plain_work += int(work)
            return self.plain
        return self.compiled

    @property
    def compiled(self) -> Callable[P, R]:
        with _lock:
            if self._compiled is None:
                while _unregistered:
                    _unregistered.pop()()
                self._compiled = _dispatcher(self.plain)
            return self._compiled


kernel = Kernel


def _register(function: F, forceinline: bool) -> F:
    def register() -> None:
        from numba.extending import register_jitable

        register_jitable(**_OPTIONS, forceinline=forceinline)(function)

    _unregistered.append(register)
    return function


def _dispatcher(function: Callable[P, R]) -> Callable[P, R]:
    import numba
    from platformdirs import user_cache_path

    dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    # Numba notices edits to the kernel's own file only, so the folder is named after all the source it reaches.
    chosen = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(Path(chosen or user_cache_path("rulegen")) / _fingerprint(function))
    try:
        dispatcher.enable_caching()
    except RuntimeError:
        pass  # No folder can be written, so each process compiles for itself.
    finally:
        numba.config.CACHE_DIR = chosen
    _announce_compiles()
    compiled: Callable[P, R] = dispatcher
    return compiled


def _fingerprint(function: Callable[..., Any]) -> str:
    """A hash of the function's file and of the kernel modules that it imports, directly or not."""
    files, digest = [Path(function.__code__.co_filename)], hashlib.sha256()
    for file in files:
        source = file.read_text(encoding="utf-8")
        digest.update(source.encode())
        imported = (Path(__file__).with_name(f"{name}.py") for name in _IMPORT.findall(source))
        files.extend(path for path in imported if path not in files)
    return digest.hexdigest()[:16]


def _announce_compiles() -> None:
    """Says on stderr, once, that a kernel was not in the cache."""
    from numba.core import event

    class Notice(event.Listener):  # type: ignore[misc]
        said = False

        def on_start(self, started: Any) -> None:
            if not self.said and started.data["dispatcher"].py_func.__module__.startswith(__package__):
                self.said = True
                print("rulegen: compiling its kernels; later runs reuse them.", file=sys.stderr)

        def on_end(self, ended: Any) -> None:
            """Numba requires both methods."""

    global _announced
    if not _announced:
        _announced = True
        event.register("numba:compile", Notice())
