"""Makes probes, the test rows that reach each leaf, both sides of each test, missing values and ties."""

import math
import random
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import date
from itertools import islice
from typing import Any

import numpy as np

from rulegen.arrays import Array
from rulegen.export.forks import Check, Forks
from rulegen.rules.ast import Linear
from rulegen.rules.display.wording import round_number_above
from rulegen.rules.flat import Tree
from rulegen.rules.interpret import value_of
from rulegen.rules.rule_model import RuleModel
from rulegen.rules.schema import Feature
from rulegen.verify.answers import Reference
from rulegen.verify.domains import Cells, Constraints, Domain, Search, above

MOST_PROBES = 50_000

_MOST_CELLS = 2_000_000
_MOST_WALKS = 1_000_000
"""The limit on probes times trees. A forest gets fewer probes, since each goes down every tree."""

_PROBES_PER_TEST = 6
_ATTEMPTS = 4
_ODD_SOURCES, _MOST_ODD = 200, 24
_TIE_ROWS, _TIE_ROUNDS = 40, 30


@dataclass(frozen=True)
class Probes:
    rows: list[Cells]
    leaves: int
    reached: int
    """The number of leaves for which a probe was found."""
    sampled: bool
    """Whether the model has too many leaves to try them all."""
    odd: list[tuple[Cells, Cells]]
    """Rows with a cell such as $40, each with the row that it means. An export may stop on one, but not misread it."""


def has_infinity(row: Cells) -> bool:
    return any(isinstance(cell, float) and math.isinf(cell) for cell in row.values())


def make_probes(model: RuleModel, most: int | None = None) -> Probes:
    """Makes about `most` probes at most, deterministically. Leaves come first; tests are sampled to fill the rest."""
    most = most or min(MOST_PROBES, _MOST_CELLS // (len(model.used) + 1), _MOST_WALKS // len(model.members) + 1000)
    search, leaves = Search(model, random.Random(0)), sum(tree.n_leaves for tree in model.members)
    leaf_share = min(1.0, 0.8 * most / leaves)
    test_share = (most - leaf_share * leaves) / (leaves * _PROBES_PER_TEST)
    at_leaves: list[Cells] = []
    at_tests: list[Cells] = []
    for tree in model.members:
        for required, checks in _visits(tree, search, leaf_share, test_share):
            attempts = (search.row(required) for _ in range(_ATTEMPTS if required.linear else 1))
            row = next((row for row in attempts if row is not None), None)
            if row is not None and checks:
                at_tests += ({**row, name: cell} for check in checks for name, cell in _edge_cases(check, row, search))
            elif row is not None:
                at_leaves.append(row)
    room = max(most - len(at_leaves), 0)
    at_tests = search.rng.sample(at_tests, room) if len(at_tests) > room else at_tests
    all_missing = {domain.feature.name: None for domain in search.domains.values()}
    rows = [*at_leaves, *at_tests, all_missing, *_ties(model, search)]
    odd = list(islice(_odd_rows(model, search.rng.sample(rows, min(len(rows), _ODD_SOURCES))), _MOST_ODD))
    return Probes(rows, leaves, len(at_leaves), leaf_share < 1, odd)


def _odd_rows(model: RuleModel, rows: list[Cells]) -> Iterator[tuple[Cells, Cells]]:
    """Respells each column's cell in a row where it matters: a missing or unseen one would get another answer."""
    judge = Reference(model)
    for feature in model.used_features:
        usable = [row for row in rows if _odd_texts(feature, row[feature.name])]
        unread = [{**row, feature.name: "\0" if feature.kind == "category" else None} for row in usable]
        answers = zip(usable, judge.answers(usable), judge.answers(unread), strict=True)
        if row := next((row for row, meant, other in answers if not judge.agrees(meant, other)), None):
            yield from (({**row, feature.name: text}, row) for text in _odd_texts(feature, row[feature.name]))


def _odd_texts(feature: Feature, cell: Any) -> list[str]:
    """Lists spellings of a cell that the library reads, and that are not plain."""
    if feature.kind == "number" and isinstance(cell, float) and math.isfinite(cell) and feature.style != "comma":
        return [f"${cell!r}"]
    if feature.kind == "date" and isinstance(cell, date):
        return [cell.isoformat().replace("-", "/")]
    if isinstance(cell, str) and cell in feature.codes and cell == cell.strip():
        texts = [f"{cell}\t", f"\xa0{cell}"]
        return [text for text in texts if text not in feature.codes]
    return []


def _visits(
    tree: Tree, search: Search, leaf_share: float, test_share: float
) -> Iterator[tuple[Constraints, tuple[Check, ...]]]:
    """Yields the constraints for reaching each sampled leaf and fork, with the fork's checks (none for a leaf)."""
    forks, rng = Forks(tree), search.rng
    chosen = {~leaf for leaf in range(tree.n_leaves) if rng.random() < leaf_share}
    chosen |= {fork for fork in forks.nodes if rng.random() < test_share}
    needed = set(chosen)
    needed.update(fork for fork in reversed(forks.nodes) if forks.yes[fork] in needed or forks.no[fork] in needed)
    stack: list[tuple[int, Constraints | None]] = [(forks.root, Constraints({}))]
    while stack:
        at, required = stack.pop()
        if required is None or at not in needed:
            continue
        if at < 0:
            yield required, ()
            continue
        checks = forks.checks(at)
        met: Constraints | None = required
        for check in checks:
            met = met and search.narrowed(met, check, True)
        if at in chosen:
            yield met or required, checks
        if len(checks) == 1:
            stack.append((forks.no[at], search.narrowed(required, checks[0], False)))
        else:
            stack.append((forks.no[at], required._replace(must_fail=(*required.must_fail, checks))))
        stack.append((forks.yes[at], met))


def _edge_cases(check: Check, row: Cells, search: Search) -> Iterator[tuple[str, Any]]:
    """Yields (column, cell) pairs that put a row on each side of a check, or make its value missing."""
    ends = [end for end in (check.low, check.high) if math.isfinite(end)]
    if isinstance(check.subject, Linear):
        yield from _oblique_cells(check.subject, ends, row, search.rng)
        return
    domain = search.domains[check.subject]
    feature = domain.feature
    cells: list[Any] = [None]
    if feature.kind == "category":
        cells += _category_cells(check, domain, search.rng)
    elif feature.kind == "date":
        cells += [domain.cell(end + step) for end in ends for step in (0, 1)]
    else:
        cells += [side for end in ends for side in (-above(-end), end, above(end)) if math.isfinite(side)]
        # A spreadsheet rounds all three of those up to the 0.5 of `x < 0.5`.
        cells += [end - abs(end) * 1e-9 - 1e-200 for end in ends if round_number_above(end) is not None]
        cells += [math.nan, search.rng.choice([math.inf, -math.inf, *feature.missing_numbers])]
    yield from ((feature.name, cell) for cell in cells)


def _category_cells(check: Check, domain: Domain, rng: random.Random) -> list[Any]:
    feature = domain.feature
    listed = [feature.values[code] for code in check.codes]
    cells = [*listed, domain.cells[-1], rng.choice(domain.cells)]
    if all(isinstance(value, str) for value in listed) and isinstance(domain.cells[-1], str):
        near = str(rng.choice(listed or [""]))  # A careless collation takes its look-alikes for it.
        cells += [text for text, code in feature.spellings if code in check.codes]
        cells += ["", *feature.missing, near.swapcase(), f" {near}  "]
    return cells


def _oblique_cells(term: Linear, ends: list[float], row: Cells, rng: random.Random) -> Iterator[tuple[str, Any]]:
    """Solves for the value of one column at which the sum meets the threshold, and yields the floats around it."""
    weight, value = rng.choice(term.weights), value_of(term, row)
    yield from ((weight.column, cell) for cell in (None, 1e200))
    if value is None or row[weight.column] is None or not weight.factor:
        return
    for end in ends:
        place = row[weight.column] + (end - value) / weight.factor
        near = place, above(place), -above(-place), place * (1 + 1e-9) + 1e-9, place * (1 - 1e-9) - 1e-9
        yield from ((weight.column, cell) for cell in near if math.isfinite(cell))


def _ties(model: RuleModel, search: Search) -> list[Cells]:
    """Finds rows on which an ensemble's two best classes tie, or nearly, by hill climbing one cell at a time."""
    if not (model.is_ensemble and len(model.schema.classes) > 1 and search.domains):
        return []
    judge, rng, domains = Reference(model), search.rng, list(search.domains.values())

    def margins(rows: list[Cells]) -> Array:
        best = np.sort(judge.predictions(rows).probabilities, axis=1)  # type: ignore[arg-type]
        return np.asarray(best[:, -1] - best[:, -2])

    rows = [{domain.feature.name: rng.choice(domain.cells) for domain in domains} for _ in range(_TIE_ROWS)]
    margin = margins(rows)
    for _ in range(_TIE_ROUNDS):
        changes = rng.choices(domains, k=len(rows))
        tried = [
            {**row, domain.feature.name: rng.choice(domain.cells)} for row, domain in zip(rows, changes, strict=True)
        ]
        new_margin = margins(tried)
        rows = [tried[at] if better else rows[at] for at, better in enumerate(new_margin <= margin)]
        margin = np.minimum(margin, new_margin)
    return rows
