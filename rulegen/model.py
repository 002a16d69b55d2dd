"""The public face of a fitted model."""

import os
import warnings
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from rulegen.errors import RulegenError
from rulegen.rules import paths
from rulegen.rules.flat import Array
from rulegen.rules.model import RuleModel

if TYPE_CHECKING:
    import pandas as pd

    from rulegen.runtime import Predictions, Predictor


class Model:
    """What `rulegen.fit` and `rulegen.load` return."""

    def __init__(self, ast: RuleModel) -> None:
        self.ast = ast

    def __reduce__(self) -> tuple[type["Model"], tuple[RuleModel]]:
        return type(self), (self.ast,)  # leaves the caches behind

    @cached_property
    def n_rules(self) -> int:
        return paths.count_rules(self.ast)

    @cached_property
    def n_conditions(self) -> int:
        return paths.count_conditions(self.ast)

    @cached_property
    def classes(self) -> Array:
        labels = self.ast.schema.classes
        return np.array(labels, None if labels and isinstance(labels[0], int) else object)

    def predict(self, data: Any) -> Array:
        values = self._run(data).values
        return self.classes.take(values) if len(self.classes) else values

    def predict_proba(self, data: Any) -> "pd.DataFrame":
        import pandas as pd

        if not len(self.classes):
            raise RulegenError("A regression model has no probabilities.")
        return pd.DataFrame(self._run(data, proba=True).probabilities, columns=self.classes)

    def export(self, target: str, **options: Any) -> str:
        from rulegen.export import export

        return export(self.ast, target, **options)

    def save(self, path: str | os.PathLike[str]) -> None:
        from rulegen.files import write_text
        from rulegen.rules.document import dumps

        write_text(path, dumps(self.ast))

    @cached_property
    def _predictor(self) -> "Predictor":
        from rulegen.runtime import Predictor

        return Predictor(self.ast)

    def _run(self, data: Any, proba: bool = False) -> "Predictions":
        from rulegen.data import DataOptions, encode, read_table

        encoded = encode(read_table(data, DataOptions(), self.ast.schema), self.ast.schema, self.ast.used)
        for note in encoded.notes:
            warnings.warn(note, stacklevel=3)
        return self._predictor.predict(encoded.columns, encoded.rows, proba=proba)
