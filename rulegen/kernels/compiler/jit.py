"""Runs one body of code in two ways: as plain Python on tiny inputs, and compiled by numba on the rest.

Importing numba and loading cached code takes about a second, so nothing here imports it until a kernel is asked for
its compiled form. A `kernel` is called from Python; a `step` is called from kernels and other steps.

Compiled code has numba's runtime switched off. It cannot allocate, so callers pass in all work space, and in return
it counts no references, which would otherwise cost two atomic operations per array on each call of a step.
"""

import sys
import threading
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeVar, cast

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])

TINY = 20_000
"""Up to this many inner-loop steps, plain Python finishes sooner than numba loads."""

_PLAIN_BUDGET = 50 * TINY
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

_lock = threading.RLock()
_unregistered: list[Callable[[], None]] = []
_plain_work = 0
_precompiling: "Callable[[Kernel[..., Any]], bool] | None" = None


def step(function: F) -> F:
    """Marks a function that compiled code may call."""
    return _register(function, forceinline=False)


def inline_step(function: F) -> F:
    """Marks a step that is inlined into its callers: one for inner loops, or with a single caller."""
    return _register(function, forceinline=True)


def native(build: Callable[[], Callable[..., Any]]) -> Callable[[F], F]:
    """Marks a step whose compiled form is the function that `build` returns, such as one machine instruction."""

    def mark(function: F) -> F:
        def register() -> None:
            from numba.extending import overload

            compiled = build()
            overload(function, jit_options=_step_options(forceinline=True), strict=False)(lambda *_: compiled)

        _unregistered.append(register)
        return function

    return mark


class Kernel(Generic[P, R]):
    """A function that Python calls as `function.sized(work)(...)`. Compiled, it releases the GIL."""

    def __init__(self, function: Callable[P, R]) -> None:
        self.plain = function
        self._spent = 0
        self._compiled: Callable[P, R] | None = None

    def sized(self, work: float) -> Callable[P, R]:
        """The plain or compiled function, whichever suits a job of about `work` steps. Many tiny jobs add up."""
        global _plain_work
        if _precompiling:
            return self._precompile_and_run_plain if _precompiling(self) else self.plain
        # Once numba is there, a kernel loads from the cache in milliseconds.
        allowance = TINY // 4 - self._spent if "numba" in sys.modules else min(TINY, _PLAIN_BUDGET - _plain_work)
        if self._compiled is None and work <= allowance:
            _plain_work, self._spent = _plain_work + int(work), self._spent + int(work)
            return self.plain
        return self.compiled

    def expect(self, work: float) -> None:
        """Announces many small jobs, so that none of them is run as plain Python if together they are large."""
        if work > TINY:
            self._load()

    @property
    def compiled(self) -> Callable[P, R]:
        return self._compiled or self._load()

    def _precompile_and_run_plain(self, *arguments: P.args, **keywords: P.kwargs) -> R:
        cast(Any, self.compiled).precompile(arguments)
        return self.plain(*arguments, **keywords)

    def _load(self) -> Callable[P, R]:
        with _lock:
            if self._compiled is None:
                while _unregistered:
                    _unregistered.pop()()
                self._compiled = _dispatcher(self.plain)
            return self._compiled


kernel = Kernel


def precompile_when_called(wanted: Callable[[Kernel[..., Any]], bool]) -> None:
    """From now on every kernel runs as plain Python, and a `wanted` one first puts its machine code in the cache."""
    global _precompiling
    _precompiling = wanted


def can_do_without_numba(work: float) -> bool:
    """Whether to spend about `work` steps of plain Python so that numba need not load. Many such jobs add up."""
    global _plain_work
    if _precompiling or "numba" in sys.modules or work > min(_PLAIN_BUDGET / 4, _PLAIN_BUDGET - _plain_work):
        return False
    _plain_work += int(work)
    return True


def _register(function: F, forceinline: bool) -> F:
    def register() -> None:
        from numba.extending import register_jitable

        register_jitable(**_step_options(forceinline))(function)

    _unregistered.append(register)
    return function


def _step_options(forceinline: bool) -> dict[str, Any]:
    from rulegen.kernels.compiler.linking import StepCompiler

    return _OPTIONS | {"forceinline": forceinline, "pipeline_class": StepCompiler}


def _dispatcher(function: Callable[..., Any]) -> Any:
    from numba import config

    from rulegen.kernels.compiler.dispatch import KernelDispatcher

    return function if config.DISABLE_JIT else KernelDispatcher(function, _OPTIONS)
