"""What the report says first about a rare event: its rate, and how well the model ranks rows by their risk of it."""

from dataclasses import dataclass

import numpy as np

from rulegen.report.scores.alerts import is_alert_set
from rulegen.report.scores.fit_result import Fitting
from rulegen.report.scores.gains import Gains
from rulegen.report.scores.rule_stats import LeafFigures, is_risk, positive_of
from rulegen.rules.display.wording import value_words
from rulegen.rules.rule_model import RuleModel

_CHART_POINTS = 101


@dataclass(frozen=True)
class Event:
    """The class of two that the report is about, with its share of the training rows."""

    position: int
    label: str
    rate: float


@dataclass(frozen=True)
class GainsChart:
    """The share of all events that is found against the share of rows that is taken, riskiest first."""

    gains: Gains
    rows: str
    """Which rows the curve comes from, in words."""

    def found(self, share: float) -> float:
        """The share of events in this share of rows. Rows of equal risk are taken in random order."""
        return float(np.interp(share, *self.gains.curve))

    @property
    def quoted(self) -> float:
        """The share of rows to quote in words: a fifth, or less where the event is very rare."""
        return 0.2 if self.gains.rate > 0.1 else 0.1 if self.gains.rate > 0.01 else 0.01

    @property
    def points(self) -> list[tuple[float, float]]:
        """The curve at even steps, so that its size does not grow with the rows."""
        return [(share, self.found(share)) for share in np.linspace(0, 1, _CHART_POINTS).tolist()]


def event_of(model: RuleModel) -> Event | None:
    """The event, if one of two classes is rare or was named. A model without counts has none."""
    positive = positive_of(model)
    totals = np.asarray(model.weighting.total if model.weighting else model.support.counts)
    if positive is None or model.stale or not totals.any():
        return None
    if not (is_risk(model, totals, positive) or is_alert_set(model)):
        return None
    return Event(positive, value_words(model.schema.classes[positive]), float(totals[positive] / totals.sum()))


def gains_chart(fitting: Fitting, event: Event) -> GainsChart | None:
    """The gains on held-out rows if they are known, else on the given rows, else from the rules' training counts."""
    folds = [fold.gains for fold in fitting.validation.folds if fold.gains] if fitting.validation else []
    figures = LeafFigures(fitting.model)
    if folds:
        risks, rows, *weights = np.hstack([[f.risks, f.rows, f.negatives, f.positives] for f in folds])
        source = "held-out rows"
    elif fitting.test and fitting.test.gains:
        return GainsChart(fitting.test.gains, "the given rows")
    elif figures.known and not figures.leaves.formulas:
        scores = figures.leaves.scores
        risks, rows, weights = scores[:, 1] / scores.sum(axis=1), figures.leaves.rows, list(figures.stats.T)
        source = "the training rows"
    else:
        return None
    chances, ranks = np.unique(risks, return_inverse=True)
    by_class = np.array([np.bincount(ranks, part) for part in weights])
    gains = Gains.of(chances, np.bincount(ranks, rows), by_class, event.position)
    return GainsChart(gains, source) if gains else None
