"""The one way from data to a model, under `rulegen fit`, `rulegen.fit` and `rulegen.trace`."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

from rulegen.data import DataOptions, Dataset, prepare, read_table
from rulegen.data.copies import expanded
from rulegen.errors import RulegenError
from rulegen.kernels.compiler.workers import compiling_ahead
from rulegen.keywords import FileKeywords
from rulegen.learn import Learned, learn, learn_with_record
from rulegen.learn.folds import check_folds, plan_folds
from rulegen.learn.learning import with_figures
from rulegen.learn.options import Options, Progress, no_progress
from rulegen.notes import Note
from rulegen.policy.profile import with_profile
from rulegen.report.scores.alerts import alert_figures
from rulegen.report.scores.cross_validation import Validation, held_out_score, method_of_test
from rulegen.report.scores.evaluation import evaluate
from rulegen.report.scores.fit_result import Fitting
from rulegen.report.scores.scored_rows import scored_rows
from rulegen.sources import is_remote
from rulegen.threads import thread_count

if TYPE_CHECKING:
    from rulegen.learn.tree.trace import Trace

_TRACED_IN_FULL, _TRACE_DEPTH = 1000, 2
"""On a table of more rows than this, the whole working is thousands of lines, so by default it stops at this depth."""


@dataclass(frozen=True, eq=False)
class FitRequest:
    data: Any
    reading: DataOptions
    learning: Options
    place: dict[str, Any] = field(default_factory=dict)
    """Those of `db`, `table` and `query` that were given."""
    apart: dict[str, Any] = field(default_factory=dict)
    """`y` and `weights`, if they were given as values and not as columns."""
    scored: bool = False
    """Whether to score the model on training rows and, as `cv` says, on held-out ones."""
    cv: int | None = 0
    test: Any = None
    """Other rows on which to score the model, instead of on folds."""
    traced: bool = False
    trace_depth: int | None = None


def run_fit(
    request: FitRequest, tell: Callable[[Sequence[Note]], None], progress: Progress = no_progress
) -> "tuple[Fitting, Trace | None]":
    """Fits in memory or in an engine. `tell` gets the notes on the data as soon as they are known."""
    check_folds(request.cv)
    with compiling_ahead(request.learning.algo, thread_count(request.learning.jobs)):
        if request.test is None:
            return _fit(request, tell, progress)
        check_test(request.test, request.reading, request.cv)
        fitting, working = _fit(replace(request, cv=0), tell, progress)
    progress("Scoring", 0.0)
    return _tested(fitting, request, tell), working


def check_test(test: Any, reading: DataOptions, cv: int | None) -> None:
    """Refuses, before any long work, test rows that cannot be used."""
    if test is not None and (reading.time is not None or cv is not None):
        raise RulegenError(f"Give either --test or {'--time' if cv is None else '--cv'}, not both.")
    if name_of_test(test) and not is_remote(test, {}) and not os.path.exists(os.path.expanduser(test)):
        raise RulegenError(f"There is no file {os.fspath(test)!r} for --test.")


def for_test(reading: DataOptions) -> DataOptions:
    """The options for reading the test rows: those that describe the file, and none that gives a column a role."""
    return DataOptions(**{name: getattr(reading, name) for name in FileKeywords.__annotations__})


def name_of_test(test: Any) -> str:
    return os.path.basename(test) if isinstance(test, str | os.PathLike) and test != "-" else ""


def _tested(fitting: Fitting, request: FitRequest, tell: Callable[[Sequence[Note]], None]) -> Fitting:
    model, reading = fitting.model, for_test(request.reading)
    if is_remote(request.test, {}):
        from rulegen import remote

        evaluation = remote.evaluate(model, request.test, {}, reading)
    else:
        table = read_table(request.test, reading, model.schema)
        evaluation = evaluate(model, scored_rows(table, model), table=table)
    tell([Note(note.kind, f"In the test rows: {note}") for note in evaluation.notes])
    if evaluation.on_training_rows:
        raise RulegenError("--test has the training rows themselves, which give no held-out score. Leave it out.")
    method = method_of_test(evaluation.rows, name_of_test(request.test))
    validation = Validation(method, evaluation.score, balanced=fitting.favours_rare_classes)
    return replace(fitting, validation=validation, test=evaluation)


def _fit(
    request: FitRequest, tell: Callable[[Sequence[Note]], None], progress: Progress
) -> "tuple[Fitting, Trace | None]":
    reading, options, cv = request.reading, request.learning, request.cv
    if is_remote(request.data, request.place):
        if request.traced or request.apart:
            what = "--trace" if request.traced else "A target or weights given as values"
            raise RulegenError(f"{what} needs the rows in memory, so the data must be one table of modest size.")
        from rulegen import remote

        fitting, notes = remote.fit(request.data, request.place, reading, options, cv, progress)
        tell(notes)
        return fitting, None
    # No name holds the raw table, which takes more memory than the encoded one.
    classify = not options.learner.regression
    dataset = prepare(
        read_table(request.data, reading), reading, classify, options.jobs, flags=options.learner.flags, **request.apart
    )
    if cv:
        plan_folds(cv, expanded(dataset))  # Refuses too many folds before the long work.
    tell(dataset.notes)
    progress("Learning", 0.0)
    working = _traced(expanded(dataset), options, request.trace_depth, tell) if request.traced else None
    if working:
        working = replace(working, model=with_figures(working.model, dataset, options))
    if working or cv is not None:
        learned = Learned(working.model if working else learn(dataset, options, progress))
    else:
        learned = learn_with_record(dataset, options, progress)
    training = evaluate(learned.model, dataset).score if request.scored else None
    validation = None if cv == 0 else held_out_score(dataset, learned, options, cv, progress)
    alerts = alert_figures(learned.model, dataset) if request.scored else None
    return Fitting(with_profile(learned.model, dataset, options.jobs), training, validation, alerts=alerts), working


def _traced(dataset: Dataset, options: Options, depth: int | None, tell: Callable[[Sequence[Note]], None]) -> "Trace":
    from rulegen.learn.tree.trace import trace

    if depth is not None or len(dataset) <= _TRACED_IN_FULL:
        return trace(dataset, options, depth)
    working = trace(dataset, options, _TRACE_DEPTH)
    if any(step.depth == _TRACE_DEPTH and not step.stop for step in working.steps):
        tell([Note("model", f"The working stops at depth {_TRACE_DEPTH}; --trace-depth N goes further.")])
    return working
