"""`--algo rules`: one short first-match list, searched for as a whole, and as long as the evidence supports."""

import math
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from rulegen.data.dataset import Dataset
from rulegen.errors import RulegenError
from rulegen.kernels.rule_list import tuning
from rulegen.learn.folds import assign_folds
from rulegen.learn.options import Options, Progress, no_progress
from rulegen.learn.positive import positive_class
from rulegen.learn.rule_list.binned_data import bin_columns, build_binned_data
from rulegen.learn.rule_list.clauses import Rule, first_match, read_rule
from rulegen.learn.rule_list.distillation import (
    Teacher,
    answers_of,
    is_short_and_nearly_exact,
    needs_teacher,
    useful_columns,
)
from rulegen.learn.rule_list.evidence import held_out_sigmas, is_truth_table, nats_saved
from rulegen.learn.rule_list.examples import Examples, Target, counted_rows, real_examples, sample
from rulegen.learn.rule_list.falling import order_costs_more_than_noise
from rulegen.learn.rule_list.real_support import supported_by_real_rows
from rulegen.learn.rule_list.rounding import Rounder
from rulegen.learn.rule_list.rule_answers import rule_model
from rulegen.learn.rule_list.search import Found, Search
from rulegen.learn.rule_list.tidying import handful, tidied
from rulegen.learn.steering.requirements import directions
from rulegen.learn.support import with_leaf_support
from rulegen.learn.tree.settings import leaf_rows
from rulegen.rules.rule_model import RuleModel
from rulegen.threads import thread_map

_TINY_CELLS = 150
"""A table this small is a worked example. It gets no teacher, and its search ends before numba could load."""
_SEARCHED_ROWS = 60_000
_CHEAP_TEACHER_ROWS = 1000
"""On fewer rows a teacher costs so little that no trial search is run first to see whether it is needed."""
_RULES_ON_WEAK_EVIDENCE = 4
_MDL_MARGIN = 3.0
"""In nats. By chance, a list shortens the description of the table by this much at most once in 20 times."""


def learn_rule_list(dataset: Dataset, options: Options, progress: Progress) -> RuleModel:
    rows, positive = counted_rows(dataset), _falling_kind(dataset, options)
    target, rules = Target.of(rows, options), list[Rule]()
    if rows.columns and rows.y.min() < rows.y.max() and options.max_rules != 1:
        progress("Searching for rules", 0.0)
        finder = _Finder(rows, target, options, progress)
        rows, rules = finder.dataset, finder.rules(positive)
    required = positive if options.monotone or options.order == "risk" else None
    return with_leaf_support(rule_model(rules, rows, target, dataset.schema, required), dataset, options.jobs)


def _falling_kind(dataset: Dataset, options: Options) -> int | None:
    """The statistic whose mean should fall down the list: the positive class's weight, or the weighted target."""
    if len(dataset.schema.classes) > 2 and options.order == "risk":
        raise RulegenError("--order risk is for a target of two classes, or a number.")
    if len(dataset.schema.classes) > 2 or options.order == "none":
        return None
    return positive_class(dataset, options) if dataset.schema.classes else 1


class _Finder:
    """Finds the rules of one table. They speak of the columns of `dataset`, which may be only some of the table's."""

    def __init__(self, whole: Dataset, target: Target, options: Options, progress: Progress) -> None:
        self.whole, self.target, self.progress = whole, target, progress
        self.tiny = len(whole) * (len(whole.columns) + 1) <= _TINY_CELLS
        usual = max(handful(whole), 2, int(leaf_rows(len(whole), tuning.HANDFUL)) if target.regression else 0)
        self.min_leaf = options.min_leaf or (1 if self.tiny else usual)
        self.dataset, self.screening_sigmas = useful_columns(whole, options)
        self.suits_teacher = not self.tiny and needs_teacher(self.dataset)
        searched = sample(self.dataset, _SEARCHED_ROWS)
        self.options = replace(options, min_leaf=math.ceil(self.min_leaf * len(searched) / len(whole)))
        self.ways = directions(self.dataset.schema, options)
        self.binnings, self.real = bin_columns(searched, options.jobs, self.ways), real_examples(self.dataset, target)
        data = build_binned_data(self.dataset.schema, self.binnings, real_examples(searched, target))
        self.naming_cost = math.log(2 * data.first_bin[-1] * len(whole.columns) / len(self.dataset.columns))
        """The nats that it takes to name one of all the conditions on the whole table."""
        self.luck = self.naming_cost if len(self.dataset.columns) < len(whole.columns) else 0.0
        self.plain = Search(data, len(whole.schema.classes), self.options, self.tiny, luck=self.luck)
        """The search on the real rows alone."""

    def rules(self, positive: int | None) -> list[Rule]:
        """Distils a teacher that clearly beats chance. Without one, a list must prove itself."""
        teacher = self._teacher()
        sigmas = min(teacher.sigmas, self.screening_sigmas) if teacher else 0.0
        if teacher and sigmas > tuning.STRONG_SIGMAS:
            if teacher.is_outdone(self._trial):
                return self._searched(self.plain, self.real, positive, self._trial)
            return self._distilled(teacher, self.options, positive)
        rules = self._searched(self.plain, self.real, positive, self._trial if self.suits_teacher else None)
        if rules and (self._shortens_description(rules) or self._holds_on_new_rows()):
            return rules
        if teacher and sigmas > tuning.WEAK_SIGMAS:
            most = min(self.options.max_rules or _RULES_ON_WEAK_EVIDENCE, _RULES_ON_WEAK_EVIDENCE)
            return self._distilled(teacher, replace(self.options, max_rules=most), positive)
        return []

    def _teacher(self) -> Teacher | None:
        if not self.suits_teacher:
            return None
        if len(self.dataset) >= _CHEAP_TEACHER_ROWS and is_short_and_nearly_exact(self._trial, self.dataset):
            return None
        return Teacher(self.dataset, self.binnings, self.target, self.options)

    @cached_property
    def _trial(self) -> Found:
        """A short search on the real rows, with a free order."""
        return self.plain.best_list(tuning.TRIAL_ROUNDS)

    def _distilled(self, teacher: Teacher, options: Options, positive: int | None) -> list[Rule]:
        examples, schema = teacher.examples(), self.dataset.schema
        data = build_binned_data(schema, self.binnings, examples)
        search = Search(data, len(schema.classes), options, teacher=teacher.record, luck=self.luck)
        return self._searched(search, examples, positive)

    def _searched(
        self, search: Search, examples: Examples, positive: int | None, trial: Found | None = None
    ) -> list[Rule]:
        """Unless --order decides, two short searches show whether the list can fall, and the winner's goes on.

        A monotone list always falls: a row that moves a column's way can then only meet an earlier rule.
        `trial` is the short search with a free order, if that has been run already.
        """
        start, features = trial.rules if trial and positive is None else None, self.dataset.schema.features
        if positive is not None and self.options.order is None and not self.options.monotone:
            jobs = 1 if self.tiny else self.options.jobs
            kinds = [positive] if trial else [positive, None]
            falling, *others = thread_map(partial(search.best_list, tuning.TRIAL_ROUNDS), kinds, jobs)
            free = trial or others[0]
            costly = order_costs_more_than_noise(search.data, falling, free)
            start, positive = (free.rules, None) if costly else (falling.rules, positive)
        found, objective = search.best_list(
            tuning.ROUNDS, positive, start, lambda done: self.progress("Searching for rules", done)
        )
        slots, slack = found.in_order(), objective.penalty * tuning.SLACK
        if examples is not self.real:
            slots = supported_by_real_rows(found, objective, self.real, slack)
        rules = [read_rule(found, slot, features, self.binnings) for slot in slots[:-1]]
        rules = Rounder(features, self.binnings, examples, found.answers[slots], slack).rounded(rules)
        y = self.target.scaled(self.dataset.y)
        risks = None if positive is None else y if self.target.regression else y == positive
        return tidied(rules, self.dataset, self.min_leaf, search.shape[2], risks, self.ways)

    def _shortens_description(self, rules: list[Rule]) -> bool:
        """The minimum description length test. The labels of a worked example or a truth table need none."""
        dataset = self.dataset
        if (self.tiny and dataset.schema.classes) or is_truth_table(dataset):
            return True
        cost = sum(clause.size for rule in rules for clause in rule) * self.naming_cost
        owner = first_match(rules, dataset)
        return nats_saved(replace(dataset, y=self.target.scaled(dataset.y)), owner, not self.tiny) > cost + _MDL_MARGIN

    def _holds_on_new_rows(self) -> bool:
        """Whether a list searched for on two thirds of the rows beats chance on the others, as a long parity does."""
        if self.tiny:
            return False
        held = assign_folds(self.whole, 3, self.options.seed) == 0
        training, test = (self.whole.take(np.flatnonzero(rows)) for rows in (~held, held))
        if not len(training) or training.y.min() == training.y.max():
            return False
        trial = _Finder(training, self.target, self.options, no_progress)
        model = rule_model(trial._searched(trial.plain, trial.real, None), trial.dataset, self.target, test.schema)
        return held_out_sigmas(test, answers_of(model, test.columns, 1)) > tuning.TRIAL_SIGMAS
