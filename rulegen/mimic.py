"""Turns a request to fit a table into one to imitate another model on it, which makes a global surrogate model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rulegen.data import DataOptions, Levels, Table, encode, read_table
from rulegen.errors import RulegenError
from rulegen.fit_path import FitRequest, check_test, for_test
from rulegen.notes import Note
from rulegen.report.render.layout import percent
from rulegen.report.scores.cross_validation import Validation
from rulegen.report.scores.metrics import Confusion
from rulegen.rules.display.wording import amount_words
from rulegen.rules.rule_model import RuleModel
from rulegen.runtime import Predictor
from rulegen.sources import is_remote

Tell = Callable[[Sequence[Note]], None]


def mimicking(request: FitRequest, teacher: RuleModel, tell: Tell) -> FitRequest:
    """The request with the teacher's answers as the target, in its test rows too. Its scores are then agreement."""
    reading, target = request.reading, teacher.schema.target.name
    if is_remote(request.data, request.place) or (request.test is not None and is_remote(request.test, {})):
        raise RulegenError("--mimic needs the rows in memory, so the data must be one table of modest size.")
    if "y" in request.apart or reading.task or reading.target not in (None, target):
        raise RulegenError(f"With --mimic, the target is that model's answer for {target!r}. Give no target or task.")
    check_test(request.test, reading, request.cv)
    data = _answered(request.data, reading, teacher, tell)
    test = None if request.test is None else _answered(request.test, for_test(reading), teacher, tell)
    task = "classification" if teacher.schema.classes else "regression"
    return replace(request, data=data, test=test, reading=replace(reading, target=target, task=task))


def agreement_words(validation: Validation) -> str:
    """The held-out score of a surrogate, as a sentence that says what it measures."""
    score = validation.score
    if isinstance(score, Confusion):
        agreement = f"It agrees with the model that it mimics on {percent(score.accuracy)} of held-out rows."
    else:
        agreement = f"On held-out rows it differs from the model that it mimics by {amount_words(score.rmse)} (RMSE)."
    return f"{agreement} Every figure above is about that model's answers, not the true outcomes."


def _answered(data: Any, reading: DataOptions, teacher: RuleModel, tell: Tell) -> Table:
    """The table with the teacher's answers in place of any true target.

    The columns that the teacher does not read are set aside, since one may hold the true outcome under another name.
    """
    schema = teacher.schema
    table = read_table(data, reading, schema)
    if table.is_data is not None:
        table = replace(table.take(np.flatnonzero(table.is_data)), is_data=None)
    if not len(table):
        raise RulegenError("The table has no rows.")
    encoded = encode(table, schema, teacher.used)
    tell(encoded.notes)
    values = Predictor(teacher).predict(encoded.columns, encoded.rows).values
    read = {table.find(feature.name): feature for feature in teacher.used_features}
    truth = table.find(schema.target.name)
    names = [name for name in table.names if name != truth or name in read]
    splitting = {table.find(name) for name in (reading.split_by, reading.time) if name}
    declared = {name: "unread" for name in names if name not in read and name not in splitting}
    declared |= {name: "categorical" for name in names if name in read and read[name].kind == "category"}
    declared |= {name: role for name, role in table.declared.items() if name in names and role in ("ordered", "weight")}
    columns = [*map(table.column, names), Levels(list(schema.classes), values) if schema.classes else values]
    return replace(table, names=(*names, schema.target.name), columns=columns, target=None, declared=declared)
