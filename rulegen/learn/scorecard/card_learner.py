"""`--algo scorecard`: a base and rules that each add whole points, as many as the evidence supports."""

import math
from dataclasses import replace

import numpy as np

from rulegen.arrays import Array
from rulegen.data.dataset import Dataset
from rulegen.kernels.rule_list import tuning
from rulegen.learn.folds import design_effect
from rulegen.learn.options import Options, Progress
from rulegen.learn.positive import positive_class
from rulegen.learn.rule_list.binned_data import Binning, bin_columns
from rulegen.learn.rule_list.clauses import ReachingRows, Rule, among_bins, between_bins
from rulegen.learn.rule_list.distillation import Teacher, needs_teacher, useful_columns
from rulegen.learn.rule_list.evidence import is_truth_table, nats_saved, outcomes
from rulegen.learn.rule_list.examples import Examples, Target, counted_rows, real_examples, sample, weights_of
from rulegen.learn.rule_list.rounding import Rounder
from rulegen.learn.rule_list.tidying import handful
from rulegen.learn.scorecard import constants
from rulegen.learn.scorecard.binned_rules import BinnedRows, BinnedRule, passing
from rulegen.learn.scorecard.losses import LogLoss
from rulegen.learn.scorecard.selection import Problem, Selection
from rulegen.learn.scorecard.whole_points import check_scaling, scorecard_model
from rulegen.learn.steering.requirements import directions
from rulegen.rules.rule_model import RuleModel
from rulegen.runtime.leaf_counts import with_leaf_counts

_TINY_CELLS = 150
"""A table this small is a worked example. It gets no teacher, and its classes are taken at their word."""
_SEARCHED_ROWS, _SEARCHED_SCORES = 30_000, 2_000_000
_MOST_CONDITIONS = 3
_RULES_ON_WEAK_EVIDENCE, _SMALL_TABLE = 3, 2000
"""On a table of more rows than this, an effect that is only weakly evident is too small to be worth a rule."""
_MANY_CATEGORIES, _ROWS_TO_NAME = 30, 5
_SUREST = 0.002
_OCTILES = np.arange(1, 8) / 8


def learn_scorecard(dataset: Dataset, options: Options, progress: Progress) -> RuleModel:
    rows, positive, classes = counted_rows(dataset), positive_class(dataset, options), len(dataset.schema.classes)
    check_scaling(dataset, options)
    Target.of(rows, options)  # Refuses wrong costs before the long work.
    rules, coefficients, error = list[Rule](), np.zeros((0, classes if classes > 2 else 1)), 1.0
    if rows.columns and rows.y.min() < rows.y.max():
        progress("Searching for rules", 0.0)
        rules, coefficients, error = _Finder(rows, options, progress).found()
    elif not classes:
        error = abs(float(rows.y.mean())) * 1e-9 or 1.0
    model = scorecard_model(rules, coefficients, error, rows, positive, options)
    return with_leaf_counts(model, dataset.columns, len(dataset), options.jobs)


def _without_rare(binning: Binning, values: Array) -> Binning:
    """In a column of many categories, rules may not name those with few rows, since any set of them fits noise."""
    if not binning.nominal or len(binning.lows) <= _MANY_CATEGORIES:
        return binning
    named = binning.lows[1:]
    codes = np.append(-1, named[np.bincount(values[values >= 0])[named] >= _ROWS_TO_NAME])
    return replace(binning, lows=codes, highs=codes)


class _Finder:
    """Finds the rules of one table. Costs play no part in that: they only move the cutoff."""

    def __init__(self, whole: Dataset, options: Options, progress: Progress) -> None:
        self.whole, self.options, self.progress = whole, options, progress
        self.target, self.classes = Target.of(whole, Options()), len(whole.schema.classes)
        self.tiny = len(whole) * (len(whole.columns) + 1) <= _TINY_CELLS
        useful, self.screening_sigmas = useful_columns(whole, options)
        self.dataset = sample(useful, min(_SEARCHED_ROWS, _SEARCHED_SCORES // max(self.classes, 1)))
        ways = directions(self.dataset.schema, options)
        self.directions = -ways if positive_class(whole, options) == 0 else ways  # The search scores the second class.
        self.binnings = list(map(_without_rare, bin_columns(self.dataset, options.jobs, ways), self.dataset.columns))
        self.real = real_examples(self.dataset, self.target)

    def found(self) -> tuple[list[Rule], Array, float]:
        """The rules, their coefficients as rules by outputs, and the usual error of a predicted number."""
        selection, examples, penalty = self._selected()
        rules = [self._rounded(rule, selection, examples, penalty) for rule in selection.rules[1:]]
        columns = [self.whole.schema.positions[feature.name] for feature in self.dataset.schema.features]
        rules = [tuple(replace(clause, column=columns[clause.column]) for clause in rule) for rule in rules]
        if self.classes:
            return rules, selection.coefficients[1:], 1.0
        zero, one = self.target.scaling.restored(np.array([0, self.target.scaling.spread]))
        errors = (selection.scores - selection.problem.targets)[0, : len(self.dataset)]
        return rules, selection.coefficients[1:] * (one - zero), max(np.median(np.abs(errors)), 0.01) * (one - zero)

    def _selected(self) -> tuple[Selection, Examples, float]:
        """Distils a teacher that clearly beats chance. Without one, each condition must pay for its own description."""
        dataset, most = self.dataset, self.options.max_rules
        if self.classes and self.tiny:
            return self._searched(self.real, constants.TINY_PENALTY, constants.RIDGE, most)
        if self.classes and is_truth_table(dataset):
            return self._searched(self.real, self._distilled_penalty, constants.CLEAN_RIDGE, most)
        teacher, sigmas = None, 0.0
        if not self.tiny and needs_teacher(dataset):
            teacher = Teacher(dataset, self.binnings, self.target, self.options)
            sigmas = min(teacher.sigmas, self.screening_sigmas)
        if teacher and sigmas > tuning.STRONG_SIGMAS:
            return self._outdoing(teacher) or self._distilled(teacher, most)
        choices = sum(len(binning.lows) for binning in self.binnings) * len(self.whole.columns) / len(dataset.columns)
        penalty = max(math.log(2 * choices + 1), constants.BREVITY * len(dataset))
        plain = self._searched(self.real, penalty, constants.PLAIN_RIDGE, most)
        if plain[0].rules[1:] and (self.classes or self.tiny or self._holds_for_ranks(plain[0], penalty)):
            return plain
        if teacher and sigmas > tuning.WEAK_SIGMAS and len(dataset) <= _SMALL_TABLE:
            return self._distilled(teacher, min(most or _RULES_ON_WEAK_EVIDENCE, _RULES_ON_WEAK_EVIDENCE))
        return Selection(plain[0].problem), self.real, penalty

    @property
    def _distilled_penalty(self) -> float:
        growth = max(len(self.dataset) / constants.PENALTY_ROWS, 0.5) ** constants.PENALTY_POWER
        factor = {0: constants.REGRESSION_PENALTY, 2: 1.0}.get(self.classes, constants.CLASSES_PENALTY)
        return float(constants.PENALTY * growth * factor)

    def _outdoing(self, teacher: Teacher) -> tuple[Selection, Examples, float] | None:
        """A search on the real rows alone, if by a cautious estimate it beats a teacher of trees, as on pure logic."""
        if self.classes != 2 or teacher.additive_share:
            return None
        found = self._searched(self.real, constants.LOGIC_PENALTY, constants.CLEAN_RIDGE, self.options.max_rules)
        selection = found[0]
        own = LogLoss(self.dataset.y, weights_of(self.dataset), 0.0)
        chances = teacher.held_out[:, 1].clip(_SUREST, 1 - _SUREST)
        flattery = constants.FLATTERY * sum(map(selection.table.size, selection.rules))
        lead = own.by_row(np.log(chances / (1 - chances))).sum() - own.by_row(selection.scores[0]).sum()
        return found if lead > flattery else None

    def _distilled(self, teacher: Teacher, most_rules: int | None) -> tuple[Selection, Examples, float]:
        """Searches on the real rows and some of the teacher's synthetic ones, which together weigh as the real did."""
        examples, real = teacher.examples(), len(self.dataset)
        kept = slice(real + max(constants.SYNTHETIC_ROWS // (1 + (self.classes > constants.MANY_CLASSES)), real))
        share = float(np.interp(teacher.additive_share, (0, 1), (constants.TREE_SHARE, constants.ADDITIVE_SHARE)))
        share = share if self.classes else constants.REGRESSION_SHARE
        stats = examples.stats[kept].copy()
        for part, wanted in ((stats[:real], 1 - share), (stats[real:], share)):
            part *= wanted * real / (part if self.classes else part[:, 0]).sum()
        examples = Examples(tuple(column[kept] for column in examples.columns), examples.kinds[kept], stats, real)
        noise = 0.0 if self.classes else float(np.average(teacher.record.losses, weights=weights_of(self.dataset)))
        truth = outcomes(teacher.binned)
        left = ((truth - teacher.held_out) ** 2).mean(axis=0).sum() / truth.var(axis=0).sum()
        ridge = max(constants.NOISY_RIDGE * round(float(left), 2), constants.CLEAN_RIDGE)
        return self._searched(examples, self._distilled_penalty, ridge, most_rules, noise)

    def _searched(
        self, examples: Examples, penalty: float, ridge: float, most_rules: int | None, noise: float = 0.0
    ) -> tuple[Selection, Examples, float]:
        dataset, options = self.dataset, self.options
        sums = np.zeros((self.classes or 2, len(examples)))
        for kinds, stats in zip(examples.kinds.T, examples.stats.T, strict=True):
            sums[kinds, np.arange(len(examples))] += stats
        weights = sums.sum(axis=0) if self.classes else sums[0]
        targets = (sums if self.classes > 2 else sums[1:]) / np.where(weights > 0, weights, 1)
        usual = 1 if self.tiny else max(handful(dataset), 2 if self.classes else 5)
        problem = Problem(
            BinnedRows(dataset.schema.features, self.binnings, examples.columns, examples.real),
            targets,
            weights / self._weight_of_a_row,
            None if self.classes else noise,
            ridge,
            self.directions,
            options.max_conditions or _MOST_CONDITIONS,
            options.min_leaf or usual,
        )
        selection, penalty = Selection(problem), penalty * (options.simplicity or 1)
        selection.search(penalty, most_rules, lambda done: self.progress("Searching for rules", done))
        return selection, examples, penalty

    @property
    def _weight_of_a_row(self) -> float:
        """The weight that holds the evidence of one independent row, by Kish's formula less the heaviest rows."""
        weights = weights_of(self.dataset)
        weights = np.minimum(weights, np.quantile(weights, 0.99, method="lower"))
        return float(weights @ weights / weights.sum()) * design_effect(self.dataset)

    def _holds_for_ranks(self, selection: Selection, penalty: float) -> bool:
        """Whether the scores also tell the ranks of a number, as they do not if the rules only set outliers apart."""
        scores = selection.scores[0]
        groups = np.searchsorted(np.quantile(scores, _OCTILES), scores) if len(np.unique(scores)) > 8 else scores
        return nats_saved(self.dataset, np.unique(groups, return_inverse=True)[1], True) > penalty

    def _rounded(self, rule: BinnedRule, selection: Selection, examples: Examples, penalty: float) -> Rule:
        """The rule in real values, with the roundest thresholds that lose little."""
        features = self.dataset.schema.features
        clauses = tuple(
            (among_bins if features[column].kind == "category" else between_bins)(
                column, passing(bins), features[column], self.binnings[column]
            )
            for column, bins in rule
        )
        clauses = tuple(clause for clause in clauses if not clause.always_holds)
        if all(features[column].kind == "category" for column, _ in rule):
            return clauses
        # To the rounder this is a list of one rule, under which each row loses what meeting the rule costs it.
        costs = selection.costs_of_meeting(rule)[:, None]
        rows = Examples(examples.columns, np.zeros(costs.shape, np.uint16), costs, examples.real)
        rounder = Rounder(features, self.binnings, rows, np.array([[1.0], [0.0]]), penalty * constants.SLACK)
        (rounded,) = rounder.rounded([clauses])
        taken = np.count_nonzero(ReachingRows(self.dataset.columns).meeting(rounded))
        return rounded if min(taken, examples.real - taken) >= selection.problem.fewest_rows else clauses
