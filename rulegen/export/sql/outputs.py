"""Writes a model's outputs for expression languages (SQL and spreadsheets): voting, argmax and probabilities."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest

import numpy as np

from rulegen.arrays import Array
from rulegen.errors import RulegenError
from rulegen.export.inputs import Input
from rulegen.export.scoring import scoring_of
from rulegen.export.sql.expression import PAIRWISE, ExpressionBuilder, Named, groups_of
from rulegen.export.targets import Target
from rulegen.rules.display.card_lines import possible_reasons
from rulegen.rules.flat import Tree
from rulegen.rules.rule_model import RuleModel
from rulegen.rules.schema import text_of

_MOST_PACKED_COLUMNS = 200
"""Past this many trees, several share a column, since engines limit the columns of a query."""

_LEAST_EXPONENT = -700
"""exp() of anything lower is written as 0, since PostgreSQL raises an error on underflow."""


@dataclass(frozen=True)
class Outputs:
    prediction: str
    probabilities: list[str]
    rule: str | None
    points: str | None = None
    reasons: tuple[str, ...] = ()

    def named(self, model: RuleModel, target: Target, taken: Sequence[str], first: str | None = None) -> list[Named]:
        """Names the outputs as `rulegen predict` does, avoiding those `taken`. The user may name the `first`."""
        wanted = [] if first else [("prediction", self.prediction)]
        for number, (label, share) in enumerate(zip(model.schema.classes, self.probabilities, strict=False), 1):
            name = f"probability_{text_of(label)}"
            wanted.append((name if target.literals.is_plain_name(name) else f"probability_{number}", share))
        wanted += [("rule", self.rule)] if self.rule else []
        wanted += [("points", self.points)] if self.points else []
        wanted += [(f"reason_{number}", reason) for number, reason in enumerate(self.reasons, 1)]
        kinds = {"points": "integer"} | {name: "text" for name, _ in wanted if name.startswith("reason_")}
        outputs = [Named(first, self.prediction)] if first else []
        used = {name.casefold() for name in (*taken, first or "")}
        for name, expression in wanted:
            choices = (name if number == 1 else f"{name}_{number}" for number in range(1, len(used) + 2))
            free = next(choice for choice in choices if choice.casefold() not in used)
            used.add(free.casefold())
            outputs.append(Named(free, expression, kinds.get(name, "number")))
        return outputs


class OutputBuilder(ExpressionBuilder):
    """Builds the expressions for a model's prediction, probabilities, rule id, points and reasons."""

    def __init__(self, model: RuleModel, target: Target, inputs: Mapping[int, Input], layered: bool) -> None:
        super().__init__(model, target, inputs, layered)
        self.scoring = scoring_of(model)
        self._fired = ""
        self.reason_texts: list[str] = []
        self.reason_ranks: list[str] = []
        """The literals that the outputs of reasons can give, and each output as a place among them, from 1."""
        self.by_rule: list[list[str]] = []
        """Where every output follows from the rule id, each output's literal for each rule. The ids are the last."""

    def check_outputs(self, proba: bool, rule: bool) -> None:
        model, scoring = self.model, self.scoring
        if proba and not scoring.classes:
            raise RulegenError(
                f"--proba is for classes, and the model predicts the number {model.schema.target.name!r}."
            )
        if rule and scoring.ensemble:
            what = "a scorecard" if scoring.scorecard else "an ensemble"
            raise RulegenError(f"--rule is for a single tree or rule list: no one rule decides in {what}.")

    def outputs(self, proba: bool, rule: bool, points: bool = False, reasons: int = 0) -> Outputs:
        self.check_outputs(proba, rule)
        scoring = self.scoring
        if reasons and not (scoring.scorecard and scoring.width <= 2):
            raise RulegenError("In SQL, --reasons is for a scorecard of two classes or of a number.")
        found = self._from_points(proba, points) if points or scoring.scored is not None else self._answers(proba, rule)
        return replace(found, reasons=self._reasons(reasons)) if reasons else found

    def total_points(self) -> str:
        """Writes the total of a two-class scorecard."""
        if self.scoring.scored is None:
            raise RulegenError("--points is for a scorecard of two classes.")
        return self._totals()[self.scoring.scored]

    def _from_points(self, proba: bool, points: bool) -> Outputs:
        """Writes the outputs of a two-class scorecard, which all follow from one total."""
        scoring, own = self.scoring, self.scoring.scored or 0
        labels = [self.literals.value(label) for label in scoring.classes]
        (total,) = self.layer("points", [self.total_points()]) if proba or points else [self.total_points()]
        prediction = self.choice([(f"{total} >= {scoring.cutoff}", labels[own])], labels[1 - own])
        even = int(scoring.base[1 - own])
        lead = f"({total} {'+' if even < 0 else '-'} {abs(even)})" if even else total
        return Outputs(prediction, self._logistic(lead, own) if proba else [], None, total if points else None)

    def _logistic(self, lead: str, own: int) -> list[str]:
        """Writes the probabilities of two classes, given by how much the total of class `own` leads the other's."""
        scoring, double = self.scoring, self.literals.double
        logit = f"{self.patterns['real'].format(lead)} / {double(scoring.unit)}"
        spreads = (np.ptp(own, axis=1) if own.shape[1] == 2 else np.abs(own) for own in scoring.scores)
        reach = abs(scoring.base[1] - scoring.base[0]) + sum(int(spread.max()) for spread in spreads)
        if reach / scoring.unit > -_LEAST_EXPONENT:
            ends = (
                (f"{logit} < {_LEAST_EXPONENT}", _LEAST_EXPONENT),
                (f"{logit} > {-_LEAST_EXPONENT}", -_LEAST_EXPONENT),
            )
            logit = self.choice([(test, double(end)) for test, end in ends], logit)
        return [f"1 / (1 + EXP({'-' * (at == own)}{logit}))" for at in range(2)]

    def _from_one_sum(self, labels: Sequence[str], proba: bool) -> Outputs | None:
        """Writes the outputs of an ensemble of two classes, if they all follow from one sum."""
        scoring = self.scoring
        if not proba or scoring.link == "softmax":
            (margin,) = self.layer("margin", [self._margin()]) if proba else [self._margin()]
            shares = self._logistic(margin, 1) if proba else []
            return Outputs(self.choice([(f"{margin} > 0", labels[1])], labels[0]), shares, None)
        sums = [np.unique(own.sum(axis=1)) for own in scoring.scores]
        if any(len(own) > 1 for own in sums) or any(tree.only_class is not None for tree in self.model.members):
            return None
        whole = int(sum(scoring.base) + sum(own[0] for own in sums))  # Every row shares out as many votes.
        trees = map(self._integer_tree, self.model.members, (own[:, 1] for own in scoring.scores))
        (votes,) = self.layer("votes", [self._integer_sum(scoring.base[1], list(trees))])
        shares = [f"{self.patterns['real'].format(part)} / {whole}" for part in (f"({whole} - {votes})", votes)]
        return Outputs(self.choice([(f"{votes} > {whole // 2}", labels[1])], labels[0]), shares, None)

    def _reasons(self, count: int) -> tuple[str, ...]:
        """Writes a scorecard's main reasons. Each member gives its line's rank, and the highest ranks are named."""
        model = self.model
        texts, places = possible_reasons(model, self.scoring.scored if model.positive is None else model.positive)
        self.reason_texts = [self.literals.text(text) for text in texts]
        ranks = self.layer("rank", list(map(self._integer_tree, model.members, places)))
        reasons, left = [], ranks
        for _ in range(min(count, len(ranks)) if texts else 0):
            top = self._greatest(left)
            self.reason_ranks.append(top)
            arms = [(f"{top} = {place}", text) for place, text in enumerate(self.reason_texts, 1)]
            reasons.append(self.choice(arms[::-1], "NULL"))
            left = [f"CASE WHEN {rank} < {top} THEN {rank} ELSE 0 END" for rank in ranks]
            left = left if self.patterns["greatest"] or len(reasons) == count else self.layer("rank", left)
        self.reason_ranks += ["0"] * (count - len(reasons))
        return (*reasons, *[self.choice([("1 = 0", "''")], "NULL")] * (count - len(reasons)))

    def _answers(self, proba: bool, rule: bool) -> Outputs:
        scoring, first = self.scoring, self.model.members[0]
        if not scoring.ensemble and not first.leaves.formulas and self.layered and (proba or rule):
            return self._from_rule(proba, rule)
        rules = self.rule_id() if rule else None
        if rules and self.layered:
            (self._fired,) = (rules,) = self.layer("rule", [rules])
        if not scoring.classes:
            return Outputs(self._value(), [], rules)
        labels = [self.literals.value(label) for label in scoring.classes]
        if scoring.labelled:
            prediction, *shares = (self.tree(first, results) for results in self._leaf_outputs(proba))
            return Outputs(prediction, shares, rules)
        if len(labels) == 2 and scoring.outcome == "label" and (found := self._from_one_sum(labels, proba)):
            return found
        if scoring.outcome == "logits" and not scoring.ensemble and self.layered and not self._fired:
            (self._fired,) = self.layer("rule", [self.rule_id()])
        totals = self.layer("total", self._totals())
        softmax = proba and scoring.link == "softmax"
        pairwise = len(totals) <= (PAIRWISE if self.layered else 2)
        starts = zip_longest(totals, scoring.head_starts)
        ranked = [f"({total} + {start})" if start else total for total, start in starts]
        top = self._greatest(ranked) if softmax or not pairwise else ""
        prediction = self._first_highest(ranked, labels) if pairwise else self.first_equal(top, ranked, labels)
        return Outputs(
            prediction, self._shares(self._exponentials(totals, top) if softmax else totals) if proba else [], rules
        )

    def rule_id(self) -> str:
        tree = self.model.members[0]
        return self.tree(tree, [str(leaf + 1) for leaf in range(tree.n_leaves)])

    def _from_rule(self, proba: bool, rule: bool) -> Outputs:
        """Writes the rules once, to find the rule's id, and looks every other output up by that."""
        (fired,) = self.layer("rule", [self.rule_id()])
        columns = self._leaf_outputs(proba)
        self.by_rule = [*columns, [str(leaf + 1) for leaf in range(len(columns[0]))]]
        prediction, *shares = (self._looked_up(fired, results) for results in columns)
        real = self.patterns["leaf_numbers"].format
        return Outputs(
            prediction if self.scoring.classes else real(prediction), [*map(real, shares)], fired if rule else None
        )

    def _leaf_outputs(self, proba: bool) -> list[list[str]]:
        """Returns literals for each leaf of a single tree: its predictions, then its probabilities of each class."""
        scores, literals = self.scoring.scores[0].astype(float), self.literals
        if not self.scoring.classes:
            return [list(map(literals.number, scores[:, 0].tolist()))]
        labels = [literals.value(label) for label in self.scoring.classes]
        predictions = [labels[label] for label in self.model.members[0].leaves.labels.tolist()]
        if not proba:
            return [predictions]
        if self.scoring.link == "softmax":
            scores = np.exp((scores - scores.max(axis=1, keepdims=True)) / self.scoring.unit)
        shares = (scores / scores.sum(axis=1, keepdims=True)).T.tolist()
        return [predictions, *([literals.number(float(f"{share:.12g}")) for share in column] for column in shares)]

    def _value(self) -> str:
        first = self.model.members[0]
        if not self.scoring.ensemble and not first.leaves.formulas:
            return str(self.patterns["leaf_numbers"].format(self.tree(first, self._leaf_outputs(False)[0])))
        parts = [self._float_tree(member, 0) for member in range(len(self.model.members))]
        start, unit = self.scoring.base[0], self.scoring.unit
        total = self._sum([self.literals.double(start), *parts] if start else parts)
        return total if unit == 1 else f"({total}) / {unit}"

    def _float_tree(self, member: int, output: int) -> str:
        tree = self.model.members[member]
        results = [self.writer.linear(formula.terms[output]) for formula in tree.leaves.formulas]
        results = results or list(map(self.literals.double, tree.leaves.scores[:, output].tolist()))
        chosen = self._looked_up(self._fired, results) if self._fired else self.tree(tree, results)
        return str(self.patterns["doubles"].format(chosen))

    def _margin(self) -> str:
        """Writes the second class's total minus the first's, so that each leaf of a binary model needs one number."""
        parts = []
        for tree, scores in zip(self.model.members, self.scoring.scores, strict=True):
            signs = np.array([-1, 1] if tree.only_class is None else [2 * tree.only_class - 1], np.int64)
            parts.append(self._integer_tree(tree, scores @ signs))
        return self._integer_sum(self.scoring.base[1] - self.scoring.base[0], parts)

    def _integer_tree(self, tree: Tree, scores: Array) -> str:
        return self.tree(tree, list(map(str, scores.tolist())))

    def _totals(self) -> list[str]:
        members, scoring = self.model.members, self.scoring
        parts: list[list[str]] = [[] for _ in scoring.classes]
        packed = []
        for member, (tree, scores) in enumerate(zip(members, scoring.scores, strict=True)):
            if self.layered and tree.only_class is None and not (tree.leaves.formulas or scoring.scorecard):
                packed.append(member)
                continue
            for output, part in enumerate(parts if tree.only_class is None else [parts[tree.only_class]]):
                if scoring.scorecard and not scores[:, output].any():
                    continue
                real = bool(tree.leaves.formulas)
                part.append(self._float_tree(member, output) if real else self._integer_tree(tree, scores[:, output]))
        for position, score in self._unpacked(packed):
            parts[position].append(score)
        starts = zip(scoring.base, parts, strict=True)
        if scoring.outcome == "label":
            return [self._integer_sum(start, part) for start, part in starts]
        return [
            self._sum([self.literals.double(start), *part] if start or not part else part) for start, part in starts
        ]

    def _unpacked(self, members: list[int]) -> Iterator[tuple[int, str]]:
        """Yields (class, score expression). A leaf packs its scores in fixed-width text, so a tree is walked once."""
        if not members:
            return
        scores, classes = self.scoring.scores, len(self.scoring.classes)
        width = max(len(str(end)) for member in members for end in (scores[member].min(), scores[member].max()))
        leaf = self.literals.text(" ".join([f"%0{width}d"] * classes))
        trees = [self.tree(self.model.members[m], [leaf % tuple(row) for row in scores[m].tolist()]) for m in members]
        groups = groups_of(trees, math.ceil(len(trees) / _MOST_PACKED_COLUMNS))
        columns = self.layer("scores", [self._listed("concat", group) for group in groups], "text")
        for column, group in zip(columns, groups, strict=True):
            for place, position in np.ndindex(len(group), classes):
                start = (place * classes + position) * (width + 1) - place + 1
                yield position, self.patterns["unpack"].format(x=column, start=start, width=width)

    def _integer_sum(self, start: float, parts: list[str]) -> str:
        first = self.patterns["wide"] if self._may_overflow else "{}"
        return self._sum([str(int(start)), *parts] if start or not parts else parts, first)

    @cached_property
    def _may_overflow(self) -> bool:
        """Whether a total, or the difference or sum of several, could pass the range of a 32-bit integer."""
        largest = sum(int(np.abs(scores, dtype=np.int64).sum(axis=1).max()) for scores in self.scoring.scores)
        return largest + sum(map(abs, self.scoring.base)) >= 2**31

    def _exponentials(self, totals: list[str], top: str) -> list[str]:
        unit = self.literals.double(self.scoring.unit)
        exponents = [f"({total} - {top}) / {unit}" for total in totals]
        zero = self.literals.double(0)
        return self.layer("power", [self.choice([(f"{x} > {_LEAST_EXPONENT}", f"EXP({x})")], zero) for x in exponents])

    def _shares(self, parts: list[str]) -> list[str]:
        (whole,) = self.layer("whole", [self.patterns["real"].format(self._sum(parts))])
        return [f"{part} / {whole}" for part in parts]
