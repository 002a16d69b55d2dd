"""Reads and writes what a model file says of its training rows: their weights, and how to know and split them."""

import hashlib
import json
from collections.abc import Iterable
from typing import Any

import numpy as np

from rulegen.rules.file.fields import Fields
from rulegen.rules.rule_model import Provenance, Weighting
from rulegen.rules.schema import Schema

FIXED = "fixed_rules"
"""The key in a model's options that lists the ids of the rules whose answers a person chose."""


def checksum(nodes: Iterable[dict[str, Any]]) -> str:
    """A hash of the rules and their counts as `write_nodes` gives them, with categories by name and not by code.

    It leaves out the scores, so that probabilities which a person has written in stay theirs.
    """
    digest = hashlib.sha256()
    for node in nodes:
        tests = [{key: _unordered(value) for key, value in test.items()} for test in node.get("if", ())]
        digest.update(json.dumps(node | {"if": tests, "scores": None}, sort_keys=True).encode())
    return digest.hexdigest()[:12]


def _unordered(value: Any) -> Any:
    return sorted(map(str, value)) if isinstance(value, list) else value


def write_weighting(weighting: Weighting) -> dict[str, Any]:
    arrays = {name: getattr(weighting, name).ravel().tolist() for name in ("units", "total", "leaves")}
    return {"column": weighting.column, "counts": weighting.counts, **arrays}


def read_weighting(given: Any, schema: Schema) -> Weighting:
    fields, classes = (
        Fields(given, '"weighting"', ("column", "counts", "units", "total", "leaves")),
        len(schema.classes),
    )
    width = classes or 3
    units, total, leaves = (
        fields.numbers("units", classes or 1),
        fields.numbers("total", width),
        fields.numbers("leaves"),
    )
    if len(leaves) % width:
        raise fields.fault(f'"leaves" needs {width} numbers for each leaf')
    sums = np.vstack([total, leaves.reshape(-1, width)])
    sizes = sums if classes else sums[:, ::2]
    if not (np.isfinite([*units, *sums.flat]).all() and (units > 0).all() and (sizes >= 0).all() and sizes[0].any()):
        raise fields.fault("a weight or deviation is impossible")
    return Weighting(fields.get("column", str, ""), fields.get("counts", bool, False), units, total, sums[1:])


def write_provenance(provenance: Provenance) -> dict[str, Any]:
    return {name: value for name, value in vars(provenance).items() if value != getattr(Provenance, name)}


def read_provenance(given: Any) -> Provenance:
    fields = Fields(given, '"provenance"', vars(Provenance()))
    if (design_effect := fields.number("design_effect", 1.0)) < 1:
        raise fields.fault('"design_effect" must be at least 1')
    split_by, time, digests = (fields.get(name, str, "") for name in ("split_by", "time", "digests"))
    return Provenance(split_by, time, digests, design_effect)
