"""Passes the named tuples that a kernel is called with to its steps by reference.

Numba passes a tuple by value, as seven or more numbers for each array in it, and every call of a step would unpack and
repack hundreds of them. A `Reference` is one pointer to the tuple. Compiled code can read its fields by name, and
nothing else. Tuples that compiled code makes for itself are still passed by value.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import NativeValue, infer_getattr, lower_getattr_generic, models, register_model, unbox


class Reference(types.Type):  # type: ignore[misc]
    """The numba type of a pointer to a named tuple, whose type is `target`."""

    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"&{target}")

    @property
    def key(self) -> Any:
        return self.target

    @property
    def mangling_args(self) -> tuple[str, tuple[int]]:
        """Keeps the names of symbols short: they would otherwise spell out the type of every field."""
        return self.target.instance_class.__name__, (self._code,)


def by_reference(kind: Any) -> Any:
    """The type that compiled code sees for a kernel's argument of this type."""
    return Reference(kind) if isinstance(kind, types.BaseNamedTuple) else kind


def describe_pointer(context: Any, argument: Any) -> None:
    """Tells LLVM that this `Reference` is valid and that no array overlaps it, so a loop may read a field just once."""
    argument.add_attribute("noalias")
    argument.attributes.align = context.get_abi_alignment(argument.type.pointee)
    argument.attributes.dereferenceable = context.get_abi_sizeof(argument.type.pointee)


class _Pointer(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, kind: Reference) -> None:
        super().__init__(manager, kind, manager.lookup(kind.target).get_value_type().as_pointer())


class _FieldTypes(AttributeTemplate):  # type: ignore[misc]
    key = Reference

    def generic_resolve(self, kind: Reference, name: str) -> Any:
        return dict(zip(kind.target.fields, kind.target, strict=True)).get(name)


def _read_field(context: Any, builder: Any, kind: Reference, pointer: Any, name: str) -> Any:
    return builder.load(cgutils.gep_inbounds(builder, pointer, 0, kind.target.fields.index(name)))


def _copy_to_stack(kind: Reference, value: Any, unboxer: Any) -> Any:
    """Converts the Python tuple as numba would, and keeps it on the stack until the kernel returns."""
    native = unboxer.unbox(kind.target, value)
    return NativeValue(cgutils.alloca_once_value(unboxer.builder, native.value), native.is_error, native.cleanup)


register_model(Reference)(_Pointer)
infer_getattr(_FieldTypes)
lower_getattr_generic(Reference)(_read_field)
unbox(Reference)(_copy_to_stack)
