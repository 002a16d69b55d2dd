"""The result of a fit: the model, and its score on training and on held-out rows."""

from dataclasses import dataclass, replace
from typing import Any

from rulegen.notes import Note
from rulegen.report.explain.importance import training_importance
from rulegen.report.scores.alerts import AlertFigures
from rulegen.report.scores.cross_validation import Validation, favours_rare_classes
from rulegen.report.scores.evaluation import Evaluation
from rulegen.report.scores.metrics import Score
from rulegen.report.scores.rule_stats import positive_of, rules_of
from rulegen.rules.paths import count_conditions, count_rules
from rulegen.rules.rule_model import RuleModel

_SURROGATE = Note(
    "mimic", "This model mimics another, so its training figures are about that model's answers, not the true outcomes."
)


@dataclass(frozen=True, eq=False)
class Fitting:
    model: RuleModel
    training: Score | None
    validation: Validation | None
    test: Evaluation | None = None
    """The results, rule by rule too, on other rows that the user gave."""
    alerts: AlertFigures | None = None
    """What each rule of an alert set catches on the training rows."""

    @property
    def favours_rare_classes(self) -> bool:
        return favours_rare_classes(self.model.options)

    def as_surrogate(self) -> "Fitting":
        """The result of `--mimic`, whose model says, wherever it is shown later, what its figures are about."""
        return replace(self, model=replace(self.model, notes=(*self.model.notes, _SURROGATE)))

    def to_dict(self) -> dict[str, Any]:
        model, schema, positive = self.model, self.model.schema, positive_of(self.model)
        return {
            "target": schema.target.name,
            "task": "classification" if schema.classes else "regression",
            "algo": model.algo,
            "rows": model.support.rows,
            "positive": None if positive is None else schema.classes[positive],
            "n_rules": count_rules(model),
            "n_conditions": count_conditions(model),
            "columns": {feature.name: feature.kind for feature in schema.features},
            "set_aside": dict(schema.set_aside),
            "training": self.training.to_dict() if self.training else None,
            "held_out": self.validation.to_dict() if self.validation else None,
            "importance": training_importance(model),
            "rules": [] if model.is_ensemble else list(map(dict, rules_of(model))),
            "notes": list(model.notes),
        }
