"""The two ways to get a model: fit one, or load one."""

import os
from dataclasses import fields
from pathlib import Path
from typing import Any

from rulegen.errors import RulegenError, did_you_mean
from rulegen.learn.options import Options, parse_options
from rulegen.model import Model


def fit(data: Any, target: str | None = None, **options: Any) -> Model:
    """Learns a model that predicts the column `target`, by default the last.

    `data` is a path, a pandas, Polars or Arrow table, or a list of dicts. The options are those of `rulegen fit`,
    with underscores for dashes:

        rulegen.fit("datasets/penguins.csv", target="species", algo="cart", max_depth=3, ignore=["year"])
    """
    from rulegen.data import DataOptions, prepare, read_table
    from rulegen.learn import learn
    from rulegen.learn.options import CLASSIFIERS

    reading_names, learning_names = ([field.name for field in fields(kind)] for kind in (DataOptions, Options))
    for name in options.keys() - {*reading_names, *learning_names}:
        raise RulegenError(f"There is no option {name!r}.{did_you_mean(name, reading_names + learning_names)}")
    reading = DataOptions(target=target, **{name: options.pop(name) for name in reading_names if name in options})
    learning = parse_options(**options)
    dataset = prepare(read_table(data, reading), reading, classify=learning.algo in CLASSIFIERS, jobs=learning.jobs)
    return Model(learn(dataset, learning))


def load(path: str | os.PathLike[str]) -> Model:
    """Reads a model file, as `Model.save` or `rulegen fit -o` wrote it or as edited since, and checks it."""
    from rulegen.rules.document import loads

    try:
        return Model(loads(Path(path).read_bytes()))
    except OSError as error:
        raise RulegenError(f"Cannot read {path}: {error.strerror}.") from error
    except RulegenError as error:
        raise RulegenError(f"{path}: {error}") from error
