"""Scores PMML documents with pypmml, an engine that runs in Java and shares no code with rulegen."""

import json
import math
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date
from typing import Any

from rulegen.errors import RulegenError
from rulegen.export.pmml import needs_a_field
from rulegen.rules.interpret import Answer, Row
from rulegen.rules.rule_model import RuleModel
from rulegen.rules.schema import is_null, text_of
from rulegen.verify.answers import Case, NotChecked, answer_of, plain_columns


@contextmanager
def pmml_engine() -> Iterator["Pmml"]:
    """Starts one Java process, for any number of documents, and ends it afterwards."""
    try:
        import pypmml
    except ImportError:
        raise NotChecked("pypmml is not installed: pip install 'rulegen[pmml]'") from None
    if not (java := shutil.which("java")):
        raise NotChecked("java is not installed")
    pypmml.PMMLContext.getOrCreate(java_path=java, java_opts=["-XX:TieredStopAtLevel=1"])
    try:
        yield Pmml()
    finally:
        pypmml.PMMLContext.shutdown()


class Pmml:
    """Loads each document in the running engine and scores rows with it."""

    def adapt(self, model: RuleModel, rows: Sequence[Row]) -> Sequence[Row]:
        """Makes the cells plain. A row of nothing but nulls becomes empty texts if the document asks for that."""
        plain = plain_columns(model, rows)
        if not needs_a_field(model):
            return plain
        return [dict.fromkeys(row, "") if all(map(is_null, row.values())) else row for row in plain]

    def run(self, cases: Sequence[Case]) -> list[list[Answer]]:
        return [list(_answers(case)) for case in cases]


def _answers(case: Case) -> Iterator[Answer]:
    import pypmml
    from py4j.protocol import Py4JJavaError  # type: ignore[import-untyped]

    try:
        document = pypmml.Model.fromString(case.code)
    except pypmml.PMMLError as error:
        raise RulegenError(
            f"pypmml cannot load it: {' '.join(': '.join(map(str, error.args)).split())[:300]}"
        ) from None
    outputs, features = document.outputNames, case.model.used_features
    labels = {text_of(label): label for label in case.model.schema.classes}
    for row in case.rows:
        record = {case.column(feature): _json_cell(row[feature.name]) for feature in features}
        try:
            (found,) = json.loads(document.predict(json.dumps([record])))
        except Py4JJavaError as error:
            yield Answer(f"stopped: {error.java_exception.getMessage()}")
            continue
        prediction, *rest = (found[name] for name in outputs)
        label = None if prediction is None else labels.get(text_of(prediction), prediction)
        yield answer_of(case.model, [label, *rest])


def _json_cell(cell: Any) -> Any:
    """Converts a cell to a value that JSON has, which has no dates, NaN or infinity."""
    if is_null(cell):
        return None
    if isinstance(cell, float) and math.isinf(cell):
        return json.dumps(cell)
    return text_of(cell) if isinstance(cell, date) else cell
