"""The program of a worker process, which compiles kernels into the cache by running small sample jobs.

The jobs show which kernels there are and the types of their arguments, so no list of signatures has to be kept. Workers
share the work: each passes over a kernel that another process is compiling.

    python -m rulegen.precompile [ALGO]

With an algorithm, it compiles what a fit by that algorithm usually needs. Without one, it compiles everything.
"""

import os
import sys
import threading
from typing import Any

import numpy as np

from rulegen.api import fit
from rulegen.errors import RulegenError
from rulegen.files import remove_partial_files
from rulegen.kernels.compiler.jit import precompile_when_called
from rulegen.kernels.split.engine_counts import Grid
from rulegen.kernels.tree.grow import grow
from rulegen.kernels.tree.tree_state import COLUMN, Settings
from rulegen.learn.registry import DEFAULT_ALGO, LEARNERS
from rulegen.model import Model

_FEW_ROWS, _MANY_ROWS = 30, 300
"""So few that a rule list needs no teacher; and so many that a column is sorted rather than counted."""


def compile_for(algo: str) -> None:
    """Starts with the grower, which takes the longest, and which the rule learners need for their teacher."""
    precompile_when_called(lambda kernel: kernel is grow)
    _fit("forest", _FEW_ROWS)
    precompile_when_called(lambda kernel: True)
    _fit("forest", _FEW_ROWS)
    _fit(algo, _FEW_ROWS)
    if algo in ("rules", "scorecard"):
        _fit("boost", _FEW_ROWS)  # Their teacher, where the target is a number.


def compile_all() -> None:
    compile_for(DEFAULT_ALGO)
    for algo in LEARNERS:
        _fit(algo, _FEW_ROWS)
    _fit("boost", _MANY_ROWS, max_depth=1)
    _fit("cart", _MANY_ROWS, max_depth=1, prune="cost-complexity")
    _fit("oblique", _MANY_ROWS, max_depth=1).contributions(_table(_FEW_ROWS))
    _fit("cart", _FEW_ROWS).contributions(_table(_FEW_ROWS))
    _grow_as_in_a_database()


def _table(rows: int) -> dict[str, Any]:
    """Two numbers whose sum decides the class, and a category. Some of each column is missing."""
    a, b = np.random.default_rng(0).random((2, rows))
    gaps = np.arange(rows) % 20
    return {
        "a": np.where(gaps == 0, np.nan, a),
        "b": np.where(gaps == 1, np.nan, b),
        "kind": [None if gap == 2 else "pq"[gap % 2] for gap in gaps],
        "y": np.where(a + b > 1, "yes", "no"),
    }


def _fit(algo: str, rows: int, **options: Any) -> Model:
    options |= {"trees": 2} if "trees" in LEARNERS[algo].options else {}
    return fit(_table(rows), algo=algo, jobs=1, **options)


def _grow_as_in_a_database() -> None:
    """Grows one level from counts such as a database returns, since none may be installed."""
    from rulegen.warehouse.training.bin_counts import Counts, Layout
    from rulegen.warehouse.training.level_wise import GrowingContext, new_grower

    layout, columns = Layout(levels=np.array([2]), classes=2), np.zeros(1, COLUMN)
    columns["levels"] = 2
    # The column's first value has ten rows of the first class, and its second ten of the second. Then come the totals.
    counts = Counts(layout, keys=np.array([2, 5, 6, 7]), stats=np.full((4, 1), 10.0))
    grower = new_grower(GrowingContext(Settings(classes=2), columns, layout, Grid(), seed=0), layout.span)
    grower.feed(counts, held_out=counts)


def _exit_with_parent() -> None:
    os.read(0, 1)
    remove_partial_files()
    os._exit(1)


if __name__ == "__main__":
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    sys.modules["scipy"] = None  # type: ignore[assignment]  # Numba would import its BLAS, which no kernel uses.
    try:
        compile_for(sys.argv[1]) if sys.argv[1:] else compile_all()
    except RulegenError as error:
        sys.exit(str(error))
    os._exit(0)  # Freeing what the compiler made would take a second.
