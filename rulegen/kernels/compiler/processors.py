"""Names the portable target: machine code that nearly every processor of one architecture can run."""

import platform

Target = tuple[str, str, str]
"""LLVM's names for the system, the processor, and the features that it has or lacks, as in `+avx2,-sha`."""

_X86_LEVEL = "x86-64-v3"
_X86_FEATURES = "avx avx2 bmi bmi2 cx16 f16c fma lzcnt movbe popcnt sahf sse3 sse4.1 sse4.2 ssse3 xsave"
"""What that level of the x86-64 psABI asks for. Intel has had these since Haswell, and AMD since Excavator."""

_IS_X86 = platform.machine().lower() in ("x86_64", "amd64")
_PORTABLE = _X86_LEVEL if _IS_X86 else "generic"

PORTABLE_ENVIRONMENT = {"NUMBA_CPU_NAME": _PORTABLE, "NUMBA_CPU_FEATURES": ""}
"""The variables that make numba compile for the portable target."""


def suitable_targets(system: str, processor: str, features: str) -> list[Target]:
    """The targets whose machine code runs on this processor: its own, and then the portable one if it can."""
    lacking = _IS_X86 and {f"+{name}" for name in _X86_FEATURES.split()}.difference(features.split(","))
    return [(system, processor, features)] + ([] if lacking else [(system, _PORTABLE, "")])
