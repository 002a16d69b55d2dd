"""Puts rules into a first-match list and takes them out, keeping each rule's rows, answer and loss exact."""

import math

from rulegen.kernels.bits import at, lowest_bit
from rulegen.kernels.jit import inline_step, step
from rulegen.kernels.records import Array
from rulegen.kernels.rule_records import ONE, Bench, Goal, Pool, RuleList, assign, intersect, variable

_LEAST_SHARE, _LEAST_ROWS = 0.01, 0.1
"""A class that a rule has not met is given the smaller of these, so that its log loss is finite."""


@step
def loss_of(goal: Goal, totals: Array) -> float:
    """What rows with these totals lose under the best answer for them."""
    if goal.regression:
        return -totals[1] * totals[1] / totals[0] if totals[0] > 0 else 0.0
    weight = most = entropy = 0.0
    for kind in range(len(totals) - 1):
        weight += totals[kind]
        most = max(most, totals[kind])
    if goal.ranking and most < weight:
        for kind in range(len(totals) - 1):
            if totals[kind] > 0:
                entropy += totals[kind] * math.log(weight / totals[kind])
    return weight - most + goal.ranking * entropy


@step
def write_answer(goal: Goal, totals: Array, answer: Array) -> None:
    if goal.regression:
        mean = totals[1] / totals[0] if totals[0] > 0 else 0.0
        answer[0], answer[1] = mean * mean, -2 * mean
        return
    weight, label = 0.0, 0
    for kind in range(len(answer)):
        weight += totals[kind]
        answer[kind] = 1.0
        if totals[kind] > totals[label]:
            label = kind
    answer[label] = 0.0
    if goal.ranking and weight > 0:
        spare = min(_LEAST_SHARE * weight, _LEAST_ROWS)
        for kind in range(len(answer)):
            answer[kind] -= goal.ranking * math.log((totals[kind] + spare) / (weight + spare))


@inline_step
def _add_row(pool: Pool, totals: Array, slot: int, row: int) -> None:
    for entry in range(pool.kinds.shape[1]):
        totals[at(slot), at(pool.kinds[at(row), entry])] += pool.masses[at(row), entry]
    totals[at(slot), at(totals.shape[1] - 1)] += row < pool.real


@step
def find_reaching(pool: Pool, book: RuleList, position: int, reaching: Array) -> None:
    """The rows that no rule before this position takes."""
    assign(reaching, pool.everyone)
    for earlier in range(position):
        cover = book.covers[book.order[earlier]]
        for i in range(len(reaching)):
            reaching[i] &= ~cover[i]
    book.tally[0]["work"] += position * len(reaching) // 4


@step
def settle(goal: Goal, book: RuleList) -> float:
    """Renumbers the positions and updates the rules whose rows changed. Returns the change in their loss."""
    change = 0.0
    for position in range(book.tally[0]["rules"] + 1):
        slot = book.order[position]
        rule = book.rules[slot]
        rule["position"] = position
        if rule["touched"]:
            loss = loss_of(goal, book.totals[slot])
            change += loss - rule["loss"]
            rule["loss"], rule["touched"] = loss, False
            write_answer(goal, book.totals[slot], book.answers[slot])
            book.tally[0]["work"] += 4 * book.totals.shape[1]
    return change


@step
def withdraw(pool: Pool, goal: Goal, book: RuleList, bench: Bench, position: int) -> float:
    """Takes a rule out, though its slot keeps its conditions. Returns the change in the goal."""
    tally, slot, orphans = book.tally[0], book.order[position], bench.chosen
    find_reaching(pool, book, position, orphans)
    intersect(orphans, book.covers[slot])
    for later in range(position, tally["rules"]):
        book.order[later] = book.order[later + 1]
    tally["rules"] -= 1
    for i in range(len(orphans)):
        left, later = orphans[i], position
        while left:
            heir = book.order[at(later)]
            word = left & book.covers[at(heir), i]
            left, later = left ^ word, later + 1
            while word:
                row = i * 64 + lowest_bit(word)
                word &= word - ONE
                book.owner[at(row)], book.rules[at(heir)]["touched"] = heir, True
                _add_row(pool, book.totals, heir, row)
                tally["work"] += 12
        tally["work"] += 2 * (later - position)
    rule = book.rules[slot]
    rule["position"] = -1
    return float(settle(goal, book) - rule["loss"] - goal.price * rule["size"])


@step
def _claim(pool: Pool, book: RuleList, bench: Bench, rows: Array, slot: int) -> None:
    """Adds up these rows in `bench.taken` by the rule that has them. They pass to `slot`, unless it is negative."""
    for i in range(len(rows)):
        word = rows[i]
        while word:
            row = i * 64 + lowest_bit(word)
            word &= word - ONE
            owner = book.owner[at(row)]
            book.rules[at(owner)]["touched"] = True
            _add_row(pool, bench.taken, owner, row)
            if slot >= 0:
                book.owner[at(row)] = slot
            book.tally[0]["work"] += 12


@step
def insert(pool: Pool, goal: Goal, book: RuleList, bench: Bench, slot: int, position: int) -> None:
    """Puts a rule in, and frees the slots of the rules that it leaves without rows."""
    tally, totals, order = book.tally[0], book.totals, book.order
    find_reaching(pool, book, position, bench.chosen)
    intersect(bench.chosen, book.covers[slot])
    _claim(pool, book, bench, bench.chosen, slot)
    for kind in range(totals.shape[1]):
        totals[slot, kind] = 0.0
    kept, carried = position, slot
    for later in range(position, tally["rules"] + 1):
        other = order[later]
        if book.rules[other]["touched"]:
            for kind in range(totals.shape[1]):
                totals[slot, kind] += bench.taken[other, kind]
                totals[other, kind] -= bench.taken[other, kind]
                bench.taken[other, kind] = 0.0
            if other and _is_empty(totals[other]):
                book.rules[other]["position"], book.rules[other]["touched"] = -1, False
                continue
        order[kept], kept, carried = carried, kept + 1, other
    order[kept], tally["rules"], book.rules[slot]["touched"] = carried, kept, True
    settle(goal, book)


@step
def _is_empty(totals: Array) -> bool:
    mass = 0.0
    for total in totals:
        mass += abs(total)
    return mass == 0


@step
def best_position(pool: Pool, goal: Goal, book: RuleList, bench: Bench, slot: int) -> tuple[int, float]:
    """Where a rule that is not in the list would do the most good, and the change in the goal.

    Moving it up from the end, it takes rows from one more rule at each step. Every answer is fitted anew.
    """
    _claim(pool, book, bench, book.covers[slot], variable(-1))
    own, rest = bench.sums[0], bench.sums[1]
    for kind in range(len(own)):
        own[kind] = 0.0
    best, least, others = -1, math.inf, goal.price * book.rules[slot]["size"]
    for position in range(book.tally[0]["rules"], -1, -1):
        other = book.order[position]
        rule = book.rules[other]
        if not rule["touched"]:
            continue
        rule["touched"] = False
        for kind in range(len(own)):
            own[kind] += bench.taken[other, kind]
            rest[kind] = book.totals[other, kind] - bench.taken[other, kind]
            bench.taken[other, kind] = 0.0
        others += loss_of(goal, rest) - rule["loss"]
        if other and _is_empty(rest):
            others -= goal.price * rule["size"]
        elif rest[-1] < goal.min_leaf and (goal.min_leaf > 1 or not other):
            # A rule left with only a teacher's rows may wait for a later move to delete it; the default cannot.
            others = math.inf
        change = others + loss_of(goal, own)
        if change < least and own[-1] >= goal.min_leaf:
            best, least = position, change
        book.tally[0]["work"] += 8 * len(own)
    return best, least
