"""A model as the SQL export writes it, in parts that other queries can be built from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from rulegen.database import ColumnKind
from rulegen.export.inputs import inputs_of
from rulegen.export.sql.case_builder import CaseBuilder
from rulegen.export.sql.dialects import BREAK, Dialect
from rulegen.export.sql.expression import Named
from rulegen.export.sql.live_table import find_columns
from rulegen.rules.rule_model import RuleModel

__all__ = ["ModelSql", "find_columns", "model_sql"]


@dataclass(frozen=True)
class ModelSql:
    layers: list[list[Named]]
    """Intermediate values, each layer computed from the table's columns and the layers before it."""
    outputs: list[Named]
    """The prediction, then any probabilities, then any rule id."""


def model_sql(
    model: RuleModel,
    dialect: Dialect,
    columns: Mapping[str, str],
    taken: Sequence[str],
    proba: bool,
    rule: bool,
    kinds: Mapping[str, ColumnKind] | None = None,
) -> ModelSql:
    """Writes a model as SQL over `columns`, which maps each used feature to its column, avoiding the names `taken`.

    Given the columns' `kinds`, it stops at an unreadable cell as an export does. Otherwise that cell is missing.
    """
    others = tuple((name, "") for name in taken)
    model = replace(model, schema=replace(model.schema, set_aside=others))
    query = CaseBuilder(model, dialect.target, inputs_of(model, dialect.target, columns), layered=True)
    query.read("", kinds or {}, strict=kinds is not None)
    outputs = query.outputs(proba, rule).named(model, dialect.target, taken)

    def finished(values: list[Named]) -> list[Named]:
        return [value._replace(expression=value.expression.replace(BREAK, "\n")) for value in values]

    return ModelSql(list(map(finished, query.layers)), finished(outputs))
