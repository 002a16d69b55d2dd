"""Encodes each column once, inside the engine, as the ranks that the queries count."""

from dataclasses import dataclass

import numpy as np

from rulegen.arrays import Array, offsets
from rulegen.export.inputs import category_texts
from rulegen.learn.decimals import thresholds
from rulegen.learn.quantiles import quantile_bins
from rulegen.learn.tree.ranking import Bounds
from rulegen.rules.schema import Feature
from rulegen.warehouse.engines.relation import Source
from rulegen.warehouse.training.survey import Survey

BINS = 256
UNKNOWN = -1
"""The rank given to a category that the survey has not listed."""


@dataclass(frozen=True, eq=False)
class Ranking:
    query: str
    """A query for the rows with a target: `r0`, `r1`... are the ranks, 0 for a missing value; `y` is the class's rank
    or the target; and, where they are needed, `w` is the weight and `row_hash` the row hash."""
    levels: Array
    bounds: Bounds
    binned: tuple[str, ...]
    """The columns that are cut only at quantiles."""


def rank_source(survey: Survey, hashes: bool) -> Ranking:
    source, schema, engine = survey.source, survey.schema, survey.source.engine
    binned = {
        name: quantile_bins(np.sort(values[~np.isnan(values)]), BINS)
        for name, values in survey.seen.items()
        if name not in survey.few_values
    }
    bins = binned | {name: (values, values) for name, values in survey.few_values.items()}

    read, ranked, ends = [], [], []
    for place, feature in enumerate(schema.features):
        read.append(f"{_value(source, feature)} AS v{place}")
        if feature.kind == "category":
            lows = highs = np.arange(len(feature.values), dtype=np.float64)
            rank = _category_rank(source, feature, f"v{place}")
        else:
            lows, highs = bins[feature.name]
            # The edges are the thresholds that the model would have, so it splits the rows just as the ranks do.
            edges = thresholds(highs[:-1], lows[1:], np.array(feature.whole or feature.kind == "date")).tolist()
            rank = f"CASE WHEN v{place} IS NOT NULL THEN {engine.bucket(f'v{place}', edges)} ELSE 0 END"
        ranked.append(f"{engine.narrowed(rank, len(lows))} AS r{place}")
        ends.append(np.column_stack([[-np.inf, *lows], [-np.inf, *highs]]))

    read.append(f"{_value(source, schema.target)} AS target")
    label = _category_rank(source, schema.target, "target") if schema.classes else ""
    ranked.append(f"{engine.narrowed(label, len(schema.classes)) if label else 'target'} AS y")
    if survey.weight is not None:
        read.append(f"{source.read(Feature(survey.weight, 'number', missing=survey.reading.na))} AS w")
        ranked.append("w")
    if hashes:
        read.append(f"CAST({survey.sample.hashes.column} AS INTEGER) AS row_hash")
        ranked.append("row_hash")
    relation = survey.sample.hashes.relation if hashes else source.relation
    query = (
        f"SELECT {', '.join(ranked)} FROM (SELECT {', '.join(read)} FROM {relation} AS t) AS t "
        f"WHERE {f'{label} <> 0' if label else 'target IS NOT NULL'}"
    )
    levels = np.array([len(pairs) - 1 for pairs in ends], np.int64)
    lows, highs = np.concatenate([np.zeros((0, 2)), *ends]).T
    first = offsets(levels + 1).astype(np.int64)
    return Ranking(query, levels, Bounds(first, lows, highs), tuple(name for name in source.types if name in binned))


def _value(source: Source, feature: Feature) -> str:
    read = source.read(feature)
    return f"CAST({source.engine.days(read)} AS {source.engine.double})" if feature.kind == "date" else read


def _category_rank(source: Source, feature: Feature, text: str) -> str:
    texts, markers = category_texts(feature)
    ranks = dict.fromkeys(markers, 0) | {form: rank for rank, forms in enumerate(texts, 1) for form in forms}
    found = source.engine.lookup(f"COALESCE({text}, '')", ranks)
    return f"COALESCE({found}, {UNKNOWN})"
