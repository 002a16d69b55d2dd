"""Has numba compile a kernel and all its steps as one program.

By itself numba optimises each function and makes machine code of it, and does so again inside every caller. Here a step
stops at LLVM's intermediate form, and the kernel takes in its steps as private functions. Each is then compiled once,
and LLVM may inline it or drop the arguments that it does not use.

The hooks are numba's `pipeline_class` option and the methods of its `CodeLibrary`.
"""

import copy
import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from types import SimpleNamespace
from typing import Any, ClassVar

from llvmlite import binding as llvm
from numba import types
from numba.core import typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_machinery import PassManager

from rulegen.kernels.compiler.lowering import ShortLowering
from rulegen.kernels.compiler.references import by_reference


class _StepLibrary(JITCodeLibrary):  # type: ignore[misc]
    """Holds a step's LLVM modules until a kernel links them in. Nothing in it can be called from Python."""

    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self.modules: list[Any] = []
        self.callees: list[Any] = []

    def add_llvm_module(self, module: Any) -> None:
        self.modules.append(module)

    def add_linking_library(self, library: Any) -> None:
        self.callees.append(library)

    def finalize(self) -> None:
        """Does nothing: the kernel that links the step in makes the machine code."""

    def get_pointer_to_function(self, name: str) -> int:
        return 0

    @property
    def codegen(self) -> Any:
        """Numba would store the step's Python environment in machine code that does not exist. No step uses one."""
        return SimpleNamespace(set_env=lambda name, environment: None)


class _KernelLibrary(JITCodeLibrary):  # type: ignore[misc]
    def __init__(self, codegen: Any, name: str) -> None:
        super().__init__(codegen, name)
        self.steps: list[_StepLibrary] = []

    def add_linking_library(self, library: Any) -> None:
        if not isinstance(library, _StepLibrary):
            super().add_linking_library(library)
        elif library not in self.steps:
            self.steps.append(library)
            for callee in library.callees:
                self.add_linking_library(callee)

    def finalize(self) -> None:
        public = {function.name for function in self.get_defined_functions()}
        for library in self.steps:
            for module in library.modules:
                self.add_llvm_module(module.clone())
        for function in self.get_defined_functions():
            if function.name not in public:
                function.linkage = "internal"
        super().finalize()

    def _optimize_functions(self, module: Any) -> None:
        """Skips the passes over single functions, since those over the whole program do the same work."""

    def _optimize_final_module(self) -> None:
        """Optimises once instead of twice, without unrolling: most loops are short, and it would double the code."""
        _, processor, features = self.codegen.magic_tuple()
        machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(processor, features)
        tuning = llvm.create_pipeline_tuning_options(speed_level=3)
        tuning.loop_vectorization, tuning.loop_unrolling, tuning.loop_interleaving = True, False, False
        builder = llvm.create_pass_builder(machine, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


_NEEDED_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.GenericRewrites,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    typed_passes.AnnotateTypes,
    ShortLowering,
    typed_passes.NoPythonBackend,
)
"""Numba's other passes serve closures, array expressions, `with`, `raise` and freeing memory, which kernels lack."""


class _PlainCompiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        self.state.typingctx = _remembering(self.state.typingctx)
        pipeline = PassManager("rulegen")
        for needed in _NEEDED_PASSES:
            pipeline.add_pass(needed)
        pipeline.finalize()
        return [pipeline]


@cache
def _remembering(context: Any) -> Any:
    """A copy of numba's typing context that works out the type of a call, such as `int64 + int64`, only once."""
    remembered = cache(lambda function, *kinds: context.resolve_function_type(function, kinds, {}))

    def resolve(function: Any, kinds: Any, keywords: Any) -> Any:
        if keywords or not all(isinstance(kind, types.Type) for kind in kinds):
            return context.resolve_function_type(function, kinds, keywords)
        return remembered(function, *kinds)

    faster = copy.copy(context)
    faster.resolve_function_type = resolve
    return faster


class StepCompiler(_PlainCompiler):
    results: ClassVar[dict[Any, Any]] = {}
    """The steps compiled so far. Numba would compile a step again for each kind of caller."""

    def compile_extra(self, function: Any) -> Any:
        key = function, self.state.args
        if key not in self.results:
            self.state.library = _StepLibrary(self.state.targetctx.codegen(), function.__qualname__)
            self.results[key] = super().compile_extra(function)
        return self.results[key]._replace(metadata={})  # Each use records its own timings there.


class KernelCompiler(_PlainCompiler):
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _KernelLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        given = self.state.args
        self.state.args = tuple(map(by_reference, given))
        with _without_garbage_collection():
            result = super().compile_extra(function)
        return result._replace(signature=result.signature.replace(args=given))  # Calls are matched by these types.


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Compiling makes millions of objects that stay alive, and scanning them takes seconds."""
    collecting = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if not gc.get_freeze_count():  # This moves them to the oldest generation, which is seldom scanned.
            gc.freeze()
            gc.unfreeze()
        if collecting:
            gc.enable()
