"""Learns, scores and predicts where the rows live: in DuckDB, PostgreSQL or Spark."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from rulegen.warehouse.fitting import Fitted, fit
    from rulegen.warehouse.frames import predict
    from rulegen.warehouse.outcomes import Outcomes
    from rulegen.warehouse.scoring import evaluate
    from rulegen.warehouse.sources import open_source

__all__ = ["Fitted", "Outcomes", "evaluate", "fit", "open_source", "predict"]

_MODULES = dict(zip(__all__, ("fitting", "outcomes", "scoring", "fitting", "sources", "frames"), strict=True))


def __getattr__(name: str) -> Any:
    """Every fit asks `sources.in_engine` about its data, which must not cost the import of all the rest."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
