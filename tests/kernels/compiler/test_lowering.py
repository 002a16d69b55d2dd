"""Compiled indexing, casts and named tuples, against the same functions run by Python."""

from itertools import product
from typing import NamedTuple

import numba
import numpy as np
import pytest

from rulegen.kernels.compiler.bits import unsigned
from rulegen.kernels.compiler.jit import kernel, step


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))


@kernel
def slices(values, start, stop):
    part, head, tail = values[start:stop], values[:stop], values[start:]
    total = 0
    for value in part:
        total += value
    return len(part), part.size, total, len(head), len(tail), tail[-1] if len(tail) else 0, len(values[start:stop:2])


def test_slices_wrap_and_clip():
    values = 10 ** np.arange(4)
    for start, stop in product([*range(-6, 7), 2**63 - 1, -(2**63)], repeat=2):
        assert slices.compiled(values, start, stop) == slices.plain(values, start, stop)


@kernel
def move(cube, i, j, k, small):
    cube[i, j, k] = cube[unsigned(small[0]), small[1], -1] + 100
    return int(cube[i, j][k] / 2), int(i < j)


@pytest.mark.parametrize("order", "CF")
def test_elements_by_signed_and_unsigned_indices(order):
    small = np.array([1, 200], np.uint8)
    for place in product([-2, 1], [-201, 0, 7], [-1, 2]):
        ours, theirs = (np.arange(2 * 201 * 3).reshape(2, 201, 3).copy(order) for _ in range(2))
        assert move.compiled(ours, *place, small) == move.plain(theirs, *place, small)
        assert (ours == theirs).all()


class Inner(NamedTuple):
    values: np.ndarray
    again: np.ndarray


class Outer(NamedTuple):
    flag: bool
    inner: Inner
    factor: float


@step
def scale(outer, inner):
    for i in range(1, len(inner.values)):
        inner.values[i] = outer.inner.again[i - 1] * outer.factor if outer.flag else 0.0


@kernel
def scale_twice(outer, inner):
    scale(outer, inner)
    scale(outer, Inner(inner.values[1:], inner.again))


def test_named_tuples_whose_arrays_overlap():
    ours, theirs = np.ones(40), np.ones(40)
    for run, values in (scale_twice.compiled, ours), (scale_twice.plain, theirs):
        inner = Inner(values, values)
        run(Outer(True, inner, 1.5), inner)
    assert ours.tolist() == theirs.tolist() and len(set(ours)) > 2
