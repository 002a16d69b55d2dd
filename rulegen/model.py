"""The public face of a fitted model. Making one costs nothing: each part is imported and built when first used."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np

from rulegen import warehouse
from rulegen.arrays import Array
from rulegen.data import DataOptions, Dataset, Encoded, Table, encode, read_table
from rulegen.errors import RulegenError
from rulegen.files import FilePath, write_atomically
from rulegen.keywords import ExportKeywords, FileKeywords, SourceKeywords, listed_keywords
from rulegen.report.python_results import frame_like, importance_series, warn
from rulegen.rules.paths import count_conditions, count_rules
from rulegen.rules.rule_model import RuleModel
from rulegen.rules.staleness import require_counts
from rulegen.runtime import Predictions, Predictor
from rulegen.runtime.one_row import RowWalker
from rulegen.sources import data_options, is_remote, take_place
from rulegen.warehouse.engines.opening import is_lazy_frame

if TYPE_CHECKING:
    import pandas as pd

    from rulegen.policy.differences import Diff
    from rulegen.policy.monitoring import Check
    from rulegen.report.explain.explanation import Explainer, Explanation
    from rulegen.report.render.picture import Picture, PlotKind
    from rulegen.report.render.rule_table import RuleTable
    from rulegen.report.scores.cross_validation import Validation
    from rulegen.report.scores.evaluation import Evaluation

_PLAIN = DataOptions()


class Model:
    """What `rulegen.fit` and `rulegen.load` return.

    `data` is whatever `fit` takes, or one row as a dict. Its columns are matched by name, and those that the model
    does not use may be absent. `reading` takes the options that settle an ambiguous file, such as `decimal="comma"`.
    """

    def __init__(self, ast: RuleModel, held_out: "Validation | None" = None) -> None:
        self.ast, self.held_out = ast, held_out
        """The score on held-out rows, if `fit` was asked for one. A model file does not keep it."""

    def __reduce__(self) -> tuple[type["Model"], tuple[RuleModel, "Validation | None"]]:
        return type(self), (self.ast, self.held_out)  # leaves the caches behind

    def __repr__(self) -> str:
        if self.held_out is None:
            return repr(self.rules)
        from rulegen.report.render.fit_text import fit_summary

        return fit_summary(self.ast, self.held_out)

    def _repr_html_(self) -> str:
        return self.rules._repr_html_()

    @property
    def algo(self) -> str:
        return self.ast.algo

    @property
    def target(self) -> str:
        return self.ast.schema.target.name

    @property
    def task(self) -> str:
        return "classification" if self.ast.schema.classes else "regression"

    @property
    def notes(self) -> tuple[str, ...]:
        """What was decided about the columns, and anything else that a reader of the model should know."""
        return self.ast.notes

    @property
    def positive(self) -> Any:
        """Of two classes, the label that rates, lift and gains are about; otherwise None."""
        from rulegen.report.scores.rule_stats import positive_of

        return None if (position := positive_of(self.ast)) is None else self.ast.schema.classes[position]

    @property
    def stale(self) -> bool:
        """Whether the rules were edited after they were counted, so that they have no figures or probabilities."""
        return self.ast.stale

    @cached_property
    def classes(self) -> Array:
        """The labels, in the order of `predict_proba`'s columns; empty for regression."""
        labels = self.ast.schema.classes
        whole = bool(labels) and all(isinstance(label, int) and abs(label) < 2**63 for label in labels)
        return np.array(labels, None if whole else object)

    @cached_property
    def rules(self) -> "RuleTable":
        """A sequence of rules, each with its words and training figures; `.to_frame()` makes it a DataFrame."""
        from rulegen.report.render.rule_table import RuleTable

        return RuleTable(self.ast)

    @cached_property
    def n_rules(self) -> int:
        """The leaves of all trees, a list's default rule included."""
        return count_rules(self.ast)

    @cached_property
    def n_conditions(self) -> int:
        return count_conditions(self.ast)

    @property
    def feature_importances(self) -> "pd.Series[float]":
        """Each column's share of the impurity that training removed, highest first."""
        from rulegen.report.explain.importance import training_importance

        require_counts(self.ast, "importances")
        return importance_series(training_importance(self.ast))

    @listed_keywords
    def predict(self, data: Any, *, jobs: int | None = None, **reading: Unpack[FileKeywords]) -> Any:
        """An array of each row's label, in its own type, or its number.

        A Spark DataFrame or DuckDB relation stays one, and gains a column `prediction`.
        """
        if is_lazy_frame(data):
            return self._in_engine(data, reading)
        values = self._answers(data, jobs, reading).values
        return self.classes.take(values) if len(self.classes) else values

    @listed_keywords
    def predict_proba(self, data: Any, *, jobs: int | None = None, **reading: Unpack[FileKeywords]) -> Any:
        """A DataFrame of each row's probability of each class. A lazy frame gains them as columns."""
        if not len(self.classes):
            raise RulegenError(f"The model predicts the number {self.target!r}, so it has no probabilities.")
        require_counts(self.ast, "probabilities")
        if is_lazy_frame(data):
            return self._in_engine(data, reading, proba=True)
        return frame_like(self._answers(data, jobs, reading, proba=True).probabilities, self._class_index.view(), data)

    @listed_keywords
    def predict_rule(self, data: Any, *, jobs: int | None = None, **reading: Unpack[FileKeywords]) -> Array:
        """The id of the rule that decides each row."""
        rules = self._answers(data, jobs, reading).rules
        if rules is None:
            raise RulegenError("No one rule decides in an ensemble; `explain` gives its reasons.")
        return rules

    @listed_keywords
    def explain(self, row: Any, **reading: Unpack[FileKeywords]) -> "Explanation":
        """Why one row, such as a dict or a row of a frame, gets its answer."""
        table, encoded = self._read(row, reading)
        if len(table) != 1:
            raise RulegenError(f"`explain` takes one row, not {len(table):,}; `explain_rows` takes many.")
        return self._explanations(table, encoded)[0]

    @listed_keywords
    def explain_rows(self, data: Any, **reading: Unpack[FileKeywords]) -> list["Explanation"]:
        return self._explanations(*self._read(data, reading))

    @listed_keywords
    def contributions(self, data: Any, label: Any = None, **reading: Unpack[FileKeywords]) -> "pd.DataFrame":
        """Each row's exact SHAP value for each column, towards the class `label` (by default the last).

        With the last column, `(base)`, a row adds up to the probability, the log-odds (boosting) or the number.
        """
        require_counts(self.ast, "contributions")
        classes = self.ast.schema.classes
        if label is not None and label not in classes:
            raise RulegenError(f"The model has no class {label!r}.")
        output = max(len(classes) - 1, 0) if label is None else classes.index(label)
        _, encoded = self._read(data, reading)
        parts = self._explainer.shap.values(encoded.columns, np.full(encoded.rows, output))
        base = np.full(encoded.rows, self._explainer.shap.base[output])
        return frame_like(np.column_stack([parts, base]), [*self.ast.schema.positions, "(base)"], data)

    @listed_keywords
    def evaluate(self, data: Any = None, *, weight: Any = None, **reading: Unpack[SourceKeywords]) -> "Evaluation":
        """The score on rows whose target is known, as a whole and rule by rule. `db` and the rest are as in `fit`.

        `weight` is a column's name or each row's weight. By default it is training's column, if the data has it.
        """
        from rulegen.report.render.score_text import PrintableEvaluation
        from rulegen.report.scores.evaluation import evaluate

        options = dict(reading)
        if is_remote(data, place := take_place(options)):
            from rulegen import remote

            evaluation = remote.evaluate(self.ast, data, place, data_options(options), weight)
            warn(evaluation.notes, depth=3)
            return PrintableEvaluation.of(evaluation)
        table = self._table(data, options)
        return PrintableEvaluation.of(evaluate(self.ast, self._labelled(table, weight), self.predictor, table))

    @listed_keywords
    def refit(self, data: Any, *, weight: Any = None, **reading: Unpack[FileKeywords]) -> "Model":
        """A new model with the same conditions, whose counts, probabilities and learned answers come from `data`."""
        from rulegen.policy.refitting import refit

        refitted = refit(self.ast, self._table(data, reading), weight)
        warn(refitted.notes, depth=3)
        return Model(refitted.model)

    @listed_keywords
    def check(self, data: Any = None, *, weight: Any = None, **reading: Unpack[SourceKeywords]) -> "Check":
        """Whether these rows, which need no labels, are like the training rows. `.shifted` is the verdict."""
        from rulegen.policy.monitoring import Monitor

        options = dict(reading)
        if is_remote(data, place := take_place(options)):
            from rulegen import remote

            check = remote.check(self.ast, data, place, data_options(options), weight)
        else:
            check = Monitor(self.ast).check(self._table(data, options), weight)
        warn(check.notes, depth=3)
        return check

    @listed_keywords
    def diff(self, new: "Model", data: Any = None, *, weight: Any = None, **reading: Unpack[FileKeywords]) -> "Diff":
        """How `new` differs in its rules; with `data`, in its answers; and with labels, whether it is better."""
        from rulegen.policy.differences import diff

        if not isinstance(new, Model):
            raise RulegenError(f"diff compares two models, not a model and a {type(new).__name__}; see rulegen.load.")
        found = diff(self.ast, new.ast, None if data is None else self._table(data, reading), weight)
        warn(found.notes, depth=3)
        return found

    def rule_text(self) -> str:
        """The rules, one a line, as `rulegen show -o FILE.rules` writes them."""
        from rulegen.rules.file.rule_text import rule_text

        return rule_text(self.ast)

    @staticmethod
    def from_rule_text(text: str, data: Any, *, positive: Any = None, **options: Any) -> "Model":
        """Makes a model of rule text, counted on `data`. `options` are those of `fit` for files and columns."""
        from rulegen.policy.refitting import model_of_text
        from rulegen.rules.file.rule_syntax import parse_rules

        if not isinstance(text, str):
            raise RulegenError(f"Give the rule text itself, as path.read_text() does, not a {type(text).__name__}.")
        policy, reading = parse_rules(text), data_options(options)
        refitted = model_of_text(policy, read_table(data, reading), reading, positive)
        warn(refitted.notes, depth=3)
        return Model(refitted.model)

    @listed_keywords
    def permutation_importance(
        self, data: Any, repeats: int = 5, seed: int = 0, *, weight: Any = None, **reading: Unpack[FileKeywords]
    ) -> "pd.Series[float]":
        """How far accuracy, or R², on these rows falls when each column is shuffled, highest first."""
        from rulegen.report.explain.importance import permutation_importance

        rows = self._labelled(self._table(data, reading), weight)
        return importance_series(permutation_importance(self.ast, rows, repeats, seed))

    @listed_keywords
    def report(self, data: Any = None, *, weight: Any = None, **reading: Unpack[FileKeywords]) -> str:
        """The HTML report, as `rulegen report` writes it."""
        from rulegen.report.render.html.saved_report import report_on

        table = None if data is None else self._table(data, reading)
        return report_on(self.ast, table, warn, weight=weight, held_out=self.held_out)

    @listed_keywords
    def plot(
        self,
        kind: "PlotKind" = "tree",
        data: Any = None,
        *,
        columns: Sequence[str] | None = None,
        depth: int | None = None,
        tree: int | None = None,
        weight: Any = None,
        **reading: Unpack[FileKeywords],
    ) -> "Picture":
        """A picture that a notebook displays and `.save(path)` writes. The options are those of `rulegen plot`."""
        from rulegen.report.render.picture import picture_of

        table = None if data is None else self._table(data, reading)
        return picture_of(self.ast, kind, table, warn, weight, columns, depth, tree)

    @listed_keywords
    def export(self, target: str, **options: Unpack[ExportKeywords]) -> str:
        """Standalone code that gives the same answers. The targets and options are those of `rulegen export`."""
        from rulegen.export import export

        return export(self.ast, target, **options)

    def save(self, path: FilePath) -> None:
        """Writes the model as JSON, which `rulegen.load` reads."""
        from rulegen.rules.file.document import dump

        with write_atomically(path) as file:
            dump(self.ast, file)

    @cached_property
    def predictor(self) -> Predictor:
        """The batch runtime, which takes columns that are encoded already."""
        return Predictor(self.ast)

    @cached_property
    def _class_index(self) -> "pd.Index[Any]":
        """The classes as a pandas index. It is cached because making it takes longer than predicting a row."""
        import pandas as pd

        index: pd.Index[Any] = pd.Index(list(self.classes))
        return index

    @cached_property
    def _walker(self) -> RowWalker:
        return RowWalker(self.ast)

    @cached_property
    def _explainer(self) -> "Explainer":
        from rulegen.report.explain.explanation import Explainer

        return Explainer(self.ast)

    def _table(self, data: Any, reading: Mapping[str, Any]) -> Table:
        return read_table(data, data_options(reading) if reading else _PLAIN, self.ast.schema)

    def _answers(self, data: Any, jobs: int | None, reading: Mapping[str, Any], proba: bool = False) -> Predictions:
        if type(data) is dict and not reading and (answers := self._walker.predict(data, proba)):
            return answers
        _, encoded = self._read(data, reading, depth=5)
        return self.predictor.predict(encoded.columns, encoded.rows, jobs, proba)

    def _in_engine(self, frame: Any, reading: Mapping[str, Any], proba: bool = False) -> Any:
        if reading:
            raise RulegenError(f"A lazy frame is predicted as it stands, so it takes no option {min(reading)!r}.")
        return warehouse.predict(self.ast, frame, proba)

    def _read(self, data: Any, reading: Mapping[str, Any], depth: int = 4) -> tuple[Table, Encoded]:
        table = self._table(data, reading)
        encoded = encode(table, self.ast.schema, self.ast.used)
        warn((*table.notes, *encoded.notes), depth)
        return table, encoded

    def _labelled(self, table: Table, weight: Any) -> Dataset:
        from rulegen.report.scores.scored_rows import scored_rows

        dataset = scored_rows(table, self.ast, weight=weight)
        warn(dataset.notes)
        return dataset

    def _explanations(self, table: Table, encoded: Encoded) -> list["Explanation"]:
        answers = self.predictor.predict(encoded.columns, encoded.rows, proba=bool(len(self.classes)))
        return self._explainer.explanations(table, encoded.columns, answers)
