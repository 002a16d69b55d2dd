"""The functions of the Python API: `fit`, `trace` and `load`."""

from collections.abc import Sized
from dataclasses import fields
from numbers import Integral
from os import PathLike
from typing import TYPE_CHECKING, Any, Unpack

from rulegen.data import DataOptions
from rulegen.errors import RulegenError
from rulegen.files import FilePath
from rulegen.keywords import FitKeywords, check_names, listed_keywords
from rulegen.learn.options import Options, parse_options
from rulegen.model import Model
from rulegen.notes import Note
from rulegen.report.python_results import warn
from rulegen.sources import take_place

if TYPE_CHECKING:
    from rulegen.learn.tree.trace import Trace
    from rulegen.report.scores.fit_result import Fitting


@listed_keywords
def fit(data: Any = None, target: Any = None, *, cv: int | None = None, **options: Unpack[FitKeywords]) -> Model:
    """Learns a model that predicts `target`: a column's name (by default the last column), or each row's value.

    `data` is a path, a pandas, Polars or Arrow table, an array, or a list of dicts. A DuckDB relation, a Spark
    DataFrame, or `db` with `table` or `query`, is counted where it lives. The options are those of `rulegen fit`,
    with underscores for dashes, and `weight` too may be a column's name or values:

        rulegen.fit("datasets/penguins.csv", target="species", algo="cart", max_depth=3, ignore=["year"])
        rulegen.fit(X, y, max_rules=8)

    Given `cv`, `split_by`, `time`, `test` or `mimic`, it also scores on held-out rows, as `Model.held_out`.
    """
    if cv is not None and (isinstance(cv, bool) or not isinstance(cv, Integral)):
        raise RulegenError(f"cv must be a number of folds, not {cv!r}.")
    fitting, _ = _fit(data, target, dict(options), cv)
    return Model(fitting.model, fitting.validation)


@listed_keywords
def trace(data: Any, target: Any = None, *, depth: int | None = None, **options: Unpack[FitKeywords]) -> "Working":
    """Learns a tree as `fit` does, by default with c45, and returns the working at each node down to `depth`."""
    if depth is not None and (not isinstance(depth, int) or depth < 0):
        raise RulegenError(f"depth must be a whole number from 0 up, not {depth!r}.")
    fitting, steps = _fit(
        data, target, {**options, "algo": options.get("algo") or "c45"}, traced=True, trace_depth=depth
    )
    assert steps is not None
    return Working(steps, Model(fitting.model, fitting.validation))


def load(path: FilePath) -> Model:
    """Reads a model file, as `Model.save` or `rulegen fit -o` wrote it or as edited since, and checks it."""
    from rulegen.rules.file import document

    return Model(document.load(path))


class Working:
    """How a tree was learned: each node's candidate splits in `steps`, what pruning removed, and the `model`."""

    def __init__(self, trace: "Trace", model: Model) -> None:
        self._trace, self.model, self.steps, self.pruned = trace, model, trace.steps, trace.pruned

    def __repr__(self) -> str:
        from rulegen.report.render.layout import Page
        from rulegen.report.render.trace_text import trace_lines

        return "\n".join(trace_lines(self._trace, Page())).strip()

    def _repr_html_(self) -> str:
        from rulegen.report.render.trace_text import trace_html

        return trace_html(self._trace)

    def to_dict(self) -> dict[str, Any]:
        """The working as `rulegen fit --trace --json` prints it."""
        from rulegen.report.render.trace_text import trace_record

        return trace_record(self._trace)


def _fit(
    data: Any, target: Any, options: dict[str, Any], cv: int | None = None, **tracing: Any
) -> "tuple[Fitting, Trace | None]":
    from rulegen.fit_path import FitRequest, run_fit

    check_names(options, FitKeywords.__annotations__)
    if not isinstance(teacher := options.get("mimic"), Model | str | PathLike | None):
        raise RulegenError(f"mimic takes a rulegen model, not a {type(teacher).__name__}; see rulegen.from_model.")
    if isinstance(options.get("start_from"), Model):
        raise RulegenError("start_from takes a file's path. Save the model first.")
    learning = parse_options(**{field.name: options.pop(field.name, None) for field in fields(Options)})
    place, apart = take_place(options), {}
    options["target"] = target
    test, mimic = options.pop("test", None), options.pop("mimic", None)
    if cv is None and all(given is None for given in (test, mimic, options.get("split_by"), options.get("time"))):
        cv = 0
    for option, name in (("target", "y"), ("weight", "weights")):
        if isinstance(options.get(option), Sized) and not isinstance(options[option], str):
            apart[name] = options.pop(option)
    named = getattr(apart.get("y"), "name", None)
    if isinstance(named, str) and named in getattr(data, "columns", ()):
        raise RulegenError(f"The target {named!r} is also a column of the data. Drop it, or pass target={named!r}.")
    notes: list[Note] = []
    request = FitRequest(data, DataOptions(**options), learning, place, apart, cv=cv, test=test, **tracing)
    if mimic is not None:
        from rulegen.mimic import mimicking

        request = mimicking(request, (mimic if isinstance(mimic, Model) else load(mimic)).ast, notes.extend)
    fitting, working = run_fit(request, notes.extend)
    warn(note for note in notes if note.kind == "unlabelled")
    return fitting if mimic is None else fitting.as_surrogate(), working
