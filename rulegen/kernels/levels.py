"""The categories present at a node: listing them, sorting them and tabulating groups of them."""

from rulegen.kernels.bits import at
from rulegen.kernels.impurity import class_term, mass_of, purity_from
from rulegen.kernels.jit import inline_step, step
from rulegen.kernels.records import INDEX_BITS, Array, Cells, Record, Search, Settings, class_in, rank_in


@inline_step
def list_levels(settings: Settings, search: Search, cells: Cells, mean: float) -> tuple[int, float]:
    """Fills `search.levels`. Returns their number and their summed purity, which no grouping of them can exceed."""
    words, table, criterion = cells.words, search.xlogx, settings.criterion
    found = start = 0
    purities = count = weight = value = terms = 0.0
    for i in range(len(words)):
        word, following = words[at(i)], words[at(i + 1)] if i + 1 < len(words) else -1
        word_count, word_weight, word_value = mass_of(cells, word, settings.width)
        count += word_count
        weight += word_weight
        value += word_value
        if word >> INDEX_BITS == following >> INDEX_BITS:
            continue
        terms += class_term(criterion, table, value - mean * weight)
        value = 0.0
        if rank_in(word) == rank_in(following):
            continue
        level = search.levels[at(found)]
        level["rank"], level["start"], level["stop"] = rank_in(word), start, i + 1
        level["count"], level["weight"], level["branch"] = count, weight, found
        purities += purity_from(criterion, table, terms, weight)
        found, start = found + 1, i + 1
        count = weight = terms = 0.0
    return found, purities


@step
def sort_by_key(order: Array, keys: Array) -> None:
    """Fills `order` with positions by ascending key. Shell sort: an insertion sort on the usual short lists."""
    size = len(order)
    for i in range(size):
        order[i] = i
    gap = 1
    while gap * 12 < size:
        gap = gap * 9 // 4 + 2
    while gap:
        for i in range(gap, size):
            moving, j = order[at(i)], i
            while j >= gap and keys[at(order[at(j - gap)])] > keys[at(moving)]:
                order[at(j)] = order[at(j - gap)]
                j -= gap
            order[at(j)] = moving
        gap = (gap - 2) * 4 // 9 + 1 if gap > 4 else int(gap > 1)


@step
def tabulate(settings: Settings, present: Array, levels: Array, cells: Cells, blocks: Array) -> None:
    """Sums the levels into the block that each names as its branch; those with no such block are left out."""
    for block in blocks:
        for label in present:
            block[label] = 0.0
        block[-2] = block[-1] = 0.0
    for level in levels:
        if level["branch"] < len(blocks):
            block = blocks[level["branch"]]
            block[-2] += level["count"]
            block[-1] += level["weight"]
            for word in cells.words[level["start"] : level["stop"]]:
                block[at(class_in(word))] += mass_of(cells, word, settings.width)[2]


@inline_step
def add_block(present: Array, block: Array, other: Array, sign: float) -> None:
    for label in present:
        block[at(label)] += sign * other[at(label)]
    block[-2] += sign * other[-2]
    block[-1] += sign * other[-1]


@inline_step
def propose_routes(routes: Array, levels: Array, candidate: Record) -> None:
    """Records each level's branch as the candidate's."""
    for i in range(len(levels)):
        routes[i] = levels[i]["rank"] << 32 | levels[i]["branch"]
    candidate["routes"] = len(levels)
    candidate["gap_branch"] = levels[0]["branch"] if levels[0]["rank"] == 0 else -1
