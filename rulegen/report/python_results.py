"""Hands results to a Python caller: figures as pandas objects, and notes as warnings."""

import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from rulegen.arrays import Array
from rulegen.errors import DataWarning

if TYPE_CHECKING:
    import pandas as pd


def warn(notes: Iterable[str], depth: int = 4) -> None:
    """Issues each note as a warning. `depth` counts the frames from this one to the user's own line."""
    for note in notes:
        warnings.warn(note, DataWarning, stacklevel=depth)


def importance_series(values: dict[str, float]) -> "pd.Series[float]":
    import pandas as pd

    return pd.Series(values, dtype=float, name="importance")


def frame_like(values: Array | None, columns: "list[str] | pd.Index[Any]", source: Any) -> "pd.DataFrame":
    """A DataFrame of the values. It has the index of `source`, if that is a frame, so that the two line up."""
    import pandas as pd

    return pd.DataFrame(values, source.index if isinstance(source, pd.DataFrame) else None, columns, copy=False)
