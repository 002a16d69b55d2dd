"""Has numba write less LLVM code for what kernels do most, since compiling takes time in proportion to that code.

Numba copies an array's descriptor to the stack each time it is indexed, and LLVM then optimises the copy away. The
machine code is the same without it.
"""

import operator
from collections import Counter
from functools import partial
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.compiler_machinery import register_pass
from numba.core.ir import Assign
from numba.core.lowering import Lower
from numba.core.typed_passes import NativeLowering
from numba.np.arrayobj import load_item, store_item

from rulegen.kernels.compiler.bits import unsigned
from rulegen.kernels.compiler.references import Reference, describe_pointer


class _ShortLower(Lower):  # type: ignore[misc]
    def init(self) -> None:
        super().init()
        self.context: Any = self.context.subtarget(get_function=partial(_implementation, self.context))

    def pre_lower(self) -> None:
        super().pre_lower()
        kinds, flat = self.fndesc.argtypes, self.call_conv.get_arguments(self.function)
        for kind, argument in zip(kinds, self.context.get_arg_packer(kinds)._unflattener.unflatten(flat), strict=True):
            if isinstance(kind, Reference):
                describe_pointer(self.context, argument)

    def _find_singly_assigned_variable(self) -> None:
        """Adds to the variables that need no place on the stack: those that only the function's first block sets."""
        super()._find_singly_assigned_variable()
        assigned = Counter(line.target.name for block in self.blocks.values() for line in block.find_insts(Assign))
        first = [line.target.name for line in self.blocks[self.firstblk].find_insts(Assign)]
        self._singly_assigned_vars.update(name for name in first if assigned[name] == 1)


class ShortLowering(NativeLowering):  # type: ignore[misc]
    """The pass that turns numba's typed code into LLVM code."""

    _name = "rulegen_lowering"
    lowering_class = _ShortLower


register_pass(mutates_CFG=True, analysis_only=False)(ShortLowering)


def _implementation(context: Any, function: Any, signature: Any) -> Any:
    """The writer of LLVM code for a call: ours for `len`, for casts and for indexing, or else numba's."""
    operation, kinds = getattr(function, "typing_key", function), signature.args
    if operation is len and isinstance(kinds[0], types.Array):
        return lambda builder, values, location=None: _length(context, builder, kinds[0], values[0], 0)
    if operation in (int, unsigned) and isinstance(kinds[0], types.Number | types.Boolean):
        return lambda builder, values, location=None: context.cast(builder, values[0], kinds[0], signature.return_type)
    if operation is operator.getitem and _is_element(*kinds) and not context.enable_boundscheck:
        return partial(_read_element, context, kinds)
    if operation is operator.getitem and _is_range(*kinds):
        return partial(_read_range, context, signature)
    if operation is operator.setitem and _is_element(*kinds[:2]) and not context.enable_boundscheck:
        return partial(_write_element, context, kinds)
    return context.get_function(function, signature)


def _is_element(array: Any, index: Any) -> bool:
    """Whether these are the types of a C-contiguous array and of an integer for each of its axes."""
    indices = list(index) if isinstance(index, types.BaseTuple) else [index]
    whole = isinstance(array, types.Array) and array.layout == "C" and array.ndim == len(indices) > 0
    return whole and all(isinstance(kind, types.Integer) for kind in indices)


def _is_range(array: Any, index: Any) -> bool:
    """Whether these are the types of `vector[start:stop]`, on a contiguous vector."""
    return isinstance(array, types.Array) and (array.layout, array.ndim, index) == ("C", 1, types.slice2_type)


def _read_range(context: Any, signature: Any, builder: Any, values: Any) -> Any:
    """A view of part of a vector. As in Python, a negative end counts from the back, and both are clipped."""
    (kind, slice_kind), (array, ends), models = signature.args, values, context.data_model_manager
    length = _length(context, builder, kind, array, 0)
    given = (_wrapped(builder, models[slice_kind].get(builder, ends, end), length) for end in ("start", "stop"))
    start = _clipped(builder, next(given), length.type(0), length)
    size = builder.sub(_clipped(builder, next(given), start, length), start, flags=["nsw", "nuw"])
    array = models[kind].set(builder, array, builder.gep(models[kind].get(builder, array, "data"), [start]), "data")
    array = models[kind].set(builder, array, size, "nitems")
    return builder.insert_value(array, size, [models[kind].get_field_position("shape"), 0])


def _wrapped(builder: Any, index: Any, length: Any) -> Any:
    """Counts a negative index from the end."""
    return builder.select(cgutils.is_neg_int(builder, index), builder.add(index, length), index)


def _clipped(builder: Any, value: Any, low: Any, high: Any) -> Any:
    value = builder.select(builder.icmp_signed("<", value, low), low, value)
    return builder.select(builder.icmp_signed(">", value, high), high, value)


def _read_element(context: Any, kinds: Any, builder: Any, values: Any) -> Any:
    return load_item(context, builder, kinds[0], _address(context, builder, kinds, values))


def _write_element(context: Any, kinds: Any, builder: Any, values: Any) -> None:
    value = context.cast(builder, values[2], kinds[2], kinds[0].dtype)
    store_item(context, builder, kinds[0], value, _address(context, builder, kinds, values))


def _address(context: Any, builder: Any, kinds: Any, values: Any) -> Any:
    """The address of `values[0][values[1]]`."""
    several = isinstance(kinds[1], types.BaseTuple)
    indices = (
        zip(kinds[1], cgutils.unpack_tuple(builder, values[1]), strict=True) if several else [(kinds[1], values[1])]
    )
    offset = None
    for axis, (kind, index) in enumerate(indices):
        length = _length(context, builder, kinds[0], values[0], axis)
        index = context.cast(builder, index, kind, types.intp if kind.signed else types.uintp)
        if kind.signed:
            index = _wrapped(builder, index, length)
        offset = builder.add(builder.mul(offset, length), index) if axis else index
    return builder.gep(context.data_model_manager[kinds[0]].get(builder, values[0], "data"), [offset])


def _length(context: Any, builder: Any, kind: Any, array: Any, axis: int) -> Any:
    return builder.extract_value(array, [context.data_model_manager[kind].get_field_position("shape"), axis])
