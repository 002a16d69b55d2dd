"""`--algo rules`: one short first-match list, searched for as a whole."""

from dataclasses import replace

import numpy as np

from rulegen.data.dataset import Dataset
from rulegen.learn.options import Options, Progress
from rulegen.learn.rule_clauses import Rule, read_rule
from rulegen.learn.rule_examples import Target, counted_rows, real_examples, sample
from rulegen.learn.rule_leaves import rule_model
from rulegen.learn.rule_pool import bin_columns, build_pool
from rulegen.learn.rule_search import search, slots_of
from rulegen.learn.rule_teacher import taught_examples, useful_columns
from rulegen.learn.support import with_leaf_support
from rulegen.rules.model import RuleModel

_TINY_CELLS = 150
TAUGHT = 8000
SEARCHED = 60_000
BINS = 255


def learn_rule_list(dataset: Dataset, options: Options, progress: Progress) -> RuleModel:
    rows = counted_rows(useful_columns(dataset, options))
    target = Target.of(rows, options)
    rules = _find_rules(rows, target, options, progress) if rows.columns and np.ptp(rows.y) else []
    return with_leaf_support(rule_model(rules, rows, target, dataset.schema, options), dataset, options.jobs)


def _find_rules(dataset: Dataset, target: Target, options: Options, progress: Progress) -> list[Rule]:
    schema, tiny = dataset.schema, len(dataset) * (len(dataset.columns) + 1) <= _TINY_CELLS
    if tiny or len(dataset) > TAUGHT:
        examples = real_examples(sample(dataset, SEARCHED), target)
    else:
        examples = taught_examples(dataset, target, options)
    binnings = bin_columns(schema, examples, BINS)
    pool = build_pool(schema, binnings, examples, target.regression)
    options = replace(options, min_leaf=-(-(options.min_leaf or 1) * pool.real // len(dataset)))
    book = search(pool, len(schema.classes) or 2, target.regression, options, progress, tiny)
    return [read_rule(book, slot, schema.features, binnings) for slot in slots_of(book)[:-1]]
