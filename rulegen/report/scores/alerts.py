"""What each rule of an alert set catches on its own, and what it adds to the rules above it."""

from dataclasses import dataclass, replace

import numpy as np

from rulegen.arrays import Array
from rulegen.data import Dataset
from rulegen.report.scores.metrics import share
from rulegen.rules.ast import Decision
from rulegen.rules.convert import to_tree
from rulegen.rules.rule_model import RuleModel
from rulegen.runtime import Predictor


@dataclass(frozen=True)
class Catch:
    """Some flagged rows. The counts are plain, and the shares are weighted if the rows are."""

    rows: int
    events: int
    precision: float | None
    recall: float | None


@dataclass(frozen=True)
class AlertFigures:
    own: tuple[Catch, ...]
    """For each rule but the last, all the rows that meet it."""
    added: tuple[Catch, ...]
    """Those of them that no earlier rule flags."""
    together: Catch
    flagged_share: float | None


def learned_as_alerts(model: RuleModel) -> bool:
    return "min_precision" in model.options or "budget" in model.options


def is_alert_set(model: RuleModel) -> bool:
    """Whether the model was learned as an alert set, and still is one: all rules but the last give the event."""
    if not learned_as_alerts(model) or model.is_ensemble:
        return False
    alerts = model.members[0].leaves.labels == model.positive
    return bool(len(alerts) and alerts[:-1].all() and not alerts[-1])


def alert_figures(model: RuleModel, dataset: Dataset) -> AlertFigures | None:
    """The figures on these labelled rows. None unless the model is an alert set that flags something."""
    if not is_alert_set(model) or not isinstance(root := model.root(), Decision):
        return None
    weights = np.ones(len(dataset)) if dataset.weights is None else dataset.weights
    events = dataset.y == model.positive

    def catch(flagged: Array) -> Catch:
        caught = float(weights @ (flagged & events))
        precision, recall = (share(caught, float(weights @ rows)) for rows in (flagged, events))
        return Catch(int(flagged.sum()), int((flagged & events).sum()), precision, recall)

    own, added, flagged = [], [], np.zeros(len(dataset), bool)
    for branch in root.branches:
        alone = replace(model, members=(to_tree(Decision((branch,), root.otherwise), model.schema),))
        meets = Predictor(alone).leaves(dataset.columns, len(dataset)) == 0
        own.append(catch(meets))
        added.append(catch(meets & ~flagged))
        flagged |= meets
    return AlertFigures(tuple(own), tuple(added), catch(flagged), share(float(weights @ flagged), float(weights.sum())))
