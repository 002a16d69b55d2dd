"""The model file: JSON that a person can read, diff and edit, checked in full when it is loaded."""

import codecs
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict, replace
from typing import Any, BinaryIO, get_args

import numpy as np

from rulegen.errors import RulegenError
from rulegen.files import FilePath
from rulegen.notes import Note, NoteKind
from rulegen.rules.ast import Support
from rulegen.rules.file.column_records import feature_named, position_of, read_schema, write_feature, write_value
from rulegen.rules.file.fields import Fields, shown
from rulegen.rules.file.member_arrays import read_member, with_labels, write_member
from rulegen.rules.file.migration import from_format_1
from rulegen.rules.file.node_lines import SUPPORT_KEYS, is_leaf, read_nodes, read_support, write_nodes, write_support
from rulegen.rules.file.strict_json import NOT_A_MODEL, parse
from rulegen.rules.file.training_records import (
    FIXED,
    checksum,
    read_provenance,
    read_weighting,
    write_provenance,
    write_weighting,
)
from rulegen.rules.privacy import shareable
from rulegen.rules.rule_model import Link, Points, RuleModel
from rulegen.rules.schema import Schema
from rulegen.rules.staleness import contradicts_counts, marked_stale
from rulegen.rules.validate import validate

FORMAT = 2

_KEYS = "format algo options table header set_aside notes target features support importance link base nodes members"
_KEYS += " points rule_list positive weighting provenance stale checksum profile"
_DEEPEST_INDENT = 20

_to_json = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode


def dumps(model: RuleModel) -> str:
    return "".join(_json_chunks(model))


def dump(model: RuleModel, stream: BinaryIO) -> None:
    """Writes the model's JSON to a stream, holding only one member's text in memory at a time."""
    try:
        stream.writelines(map(str.encode, _json_chunks(model)))
    except UnicodeEncodeError as error:
        text = error.object[max(error.start - 10, 0) : error.end]
        raise RulegenError(
            f"Cannot save the model: {text!r} is not valid Unicode. Check the data's encoding."
        ) from None


def loads(text: str | bytes, name: str = "the model") -> RuleModel:
    try:
        document = parse(text)
        model = _read_model(document)
        validate(model)
        if not model.is_ensemble and _was_edited(model, document):
            model = marked_stale(model)
    except RulegenError as error:
        raise RulegenError(f"Cannot load {name}: {error}") from None
    return model


def load(path: FilePath) -> RuleModel:
    name = os.fspath(path)
    try:
        with open(path, "rb") as stream:
            start = stream.read(4_096)
            # A large file of another kind is refused by its first character, unread.
            is_object = start.removeprefix(codecs.BOM_UTF8).lstrip(b" \t\r\n\0\xfe\xff")[:1] in (b"{", b"")
            text = start + stream.read() if is_object and start.strip(b"\0") else start
    except OSError as error:
        raise RulegenError(f"Cannot load {name}: {error.strerror or error}.") from None
    return loads(text, name)


def _json_chunks(model: RuleModel) -> Iterator[str]:
    model = shareable(model)
    schema = model.schema
    names = (feature.name for feature in schema.features)
    about = {
        "algo": model.algo,
        "options": dict(model.options),
        "table": schema.table,
        "header": schema.header,
        "set_aside": dict(schema.set_aside),
        "notes": [{"kind": note.kind, "text": note} for note in model.notes],
        "rule_list": model.rule_list,
        "support": model.support != Support() and write_support(model.support, schema),
        "weighting": model.weighting and write_weighting(model.weighting),
        "provenance": write_provenance(model.provenance),
        "stale": model.stale,
        "importance": dict(zip(names, map(float, model.importance), strict=False)),
        "profile": dict(model.profile),
        "link": model.link,
        "points": model.points and asdict(model.points),
        "base": [int(score) if schema.classes else float(score) for score in model.base],
        "target": write_feature(schema.target),
    }
    yield f'{{\n  "format": {FORMAT}'
    yield from (f',\n  "{key}": {_to_json(value)}' for key, value in about.items() if value or value == "")
    if model.positive is not None:
        yield f',\n  "positive": {_to_json(write_value(schema.classes[model.positive]))}'
    yield from _listing("features", (_to_json(write_feature(feature)) for feature in schema.features))
    if model.is_ensemble:
        yield from _listing("members", map(write_member, model.members))
    else:
        nodes = list(write_nodes(model.members[0], schema))
        if model.members[0].leaves.rows.any():
            yield f',\n  "checksum": "{checksum(nodes)}"'
        yield from _listing("nodes", ("  " * min(node["depth"], _DEEPEST_INDENT) + _to_json(node) for node in nodes))
    yield "\n}\n"


def _listing(key: str, lines: Iterable[str]) -> Iterator[str]:
    yield f',\n  "{key}": ['
    yield from (f"{',' if number else ''}\n    {line}" for number, line in enumerate(lines))
    yield "\n  ]"


def _read_model(given: dict[str, Any]) -> RuleModel:
    version = given.get("format")
    if type(version) is not int or version < 1:
        raise RulegenError(NOT_A_MODEL)
    if version > FORMAT:
        raise RulegenError(f"it has format {shown(version)}, and this rulegen reads up to {FORMAT}. Upgrade rulegen.")
    fields = Fields(from_format_1(given) if version == 1 else given, "the model", _KEYS.split())
    schema, link = read_schema(fields), fields.choice("link", get_args(Link))
    if ("nodes" in fields) == ("members" in fields) or ("nodes" in fields and "base" in fields):
        raise fields.fault('there must be either "nodes", or "members" and perhaps a "base"')
    if "nodes" in fields:
        members = [read_nodes(fields.get("nodes", list), schema, link)]
    else:
        listed = enumerate(fields.get("members", list), 1)
        members = [read_member(member, f"member {number}", schema) for number, member in listed]
        if len(members) == 1 and members[0].only_class is None and not fields.raw("base", None):
            members = [with_labels(members[0], schema)]
    base = fields.integers("base", np.int64, default=[]) if schema.classes else fields.numbers("base", default=[])
    options = _read_plain(fields, "options")
    if "algo" not in fields and "nodes" in fields:  # Nothing learned this model, so a person chose every answer.
        options = {FIXED: list(range(1, members[0].n_leaves + 1))} | options
    model = RuleModel(
        schema,
        tuple(members),
        link,
        base=tuple(base.tolist()),
        algo=fields.get("algo", str, "manual"),
        options=options,
        profile=_read_plain(fields, "profile"),
        support=read_support(Fields(fields.raw("support", {}), '"support"', SUPPORT_KEYS), schema),
        importance=_read_importance(fields, schema),
        notes=tuple(map(_read_note, fields.get("notes", list, []))),
        rule_list=fields.get("rule_list", bool, False),
        positive=position_of(fields, schema.target, fields.raw("positive")) if "positive" in fields else None,
        provenance=read_provenance(fields.raw("provenance", {})),
        stale=fields.get("stale", bool, False),
        points=_read_points(fields.raw("points")) if "points" in fields else None,
    )
    return replace(model, weighting=read_weighting(fields.raw("weighting"), schema)) if "weighting" in fields else model


def _was_edited(model: RuleModel, document: dict[str, Any]) -> bool:
    """Whether the counts of a single tree no longer belong to its rules."""
    tree, weighting = model.members[0], model.weighting
    if model.stale or (weighting and len(weighting.leaves) != tree.n_leaves):
        return True
    if "checksum" in document:
        return bool(document["checksum"] != checksum(write_nodes(tree, model.schema)))
    counted = {"rows" in node or "counts" in node for node in document.get("nodes", ()) if is_leaf(node)}
    return (len(counted) == 2 and bool(model.support.rows)) or contradicts_counts(model)


def _read_points(given: Any) -> Points:
    fields = Fields(given, '"points"', ("unit", "head_starts"))
    unit, head_starts = fields.number("unit"), fields.integers("head_starts", np.int32, default=[])
    return Points(unit, tuple(head_starts.tolist()))


def _read_note(given: Any) -> Note:
    fields = Fields(given, "a note", ("kind", "text"))
    return Note(fields.choice("kind", get_args(NoteKind)), fields.get("text", str))


def _read_plain(document: Fields, key: str) -> dict[str, Any]:
    options: dict[str, Any] = document.get(key, dict, {})
    level: list[Any] = [options]
    for _ in range(4):
        nests = (item for item in level if isinstance(item, dict | list))
        level = [part for item in nests for part in (item.values() if isinstance(item, dict) else item)]
        if any(isinstance(item, np.ndarray) or item in (np.inf, -np.inf) for item in level):
            break
    if level:
        raise document.fault(f'"{key}" must hold plain values, nested at most 3 deep')
    return options


def _read_importance(document: Fields, schema: Schema) -> tuple[float, ...]:
    shares = Fields(document.raw("importance", {}), '"importance"')
    for name in shares.given:
        feature_named(shares, schema, name)
    return tuple(shares.number(feature.name, 0.0) for feature in schema.features) if shares.given else ()
