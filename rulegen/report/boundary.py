"""A model's answers over two columns, with the data on top."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import numpy as np

from rulegen.data.dataset import Dataset
from rulegen.errors import RulegenError, did_you_mean
from rulegen.report.model_text import training_importance
from rulegen.report.plots import PALETTE, new_figure, rendered, short_label
from rulegen.rules.flat import Array
from rulegen.rules.model import RuleModel
from rulegen.rules.schema import EPOCH, Feature
from rulegen.runtime import Predictor

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_CELLS = 400
_MOST_LEVELS = 25
_MOST_POINTS = 3000
_MOST_LEGEND = 20


@dataclass(frozen=True, eq=False)
class Scale:
    """How one column lies along an axis."""

    feature: Feature
    edges: Array
    inputs: Array
    """The encoded value for which each cell between the edges is predicted."""
    places: Array
    """Where each row is drawn; NaN if it is not."""


def boundary_columns(model: RuleModel, names: Sequence[str] = ()) -> tuple[int, int]:
    """The positions of the columns named, made up to two with the most important."""
    positions = model.schema.positions
    for name in names:
        if name not in positions:
            raise RulegenError(f"The model has no input column {name!r}.{did_you_mean(name, positions)}")
    if len(set(names)) < len(names) or len(names) > 2:
        raise RulegenError("A boundary needs two different columns.")
    ranked = sorted(training_importance(model), key=lambda name: positions[name] not in model.used)
    chosen = list(dict.fromkeys([*names, *ranked]))
    if len(chosen) < 2:
        raise RulegenError("A boundary needs two columns, and the model has fewer.")
    return positions[chosen[0]], positions[chosen[1]]


def boundary_picture(model: RuleModel, dataset: Dataset, across: int, up: int, form: str) -> bytes:
    """Other columns that the model uses are held at their median or commonest value."""
    schema, rng = model.schema, np.random.default_rng(0)
    x, y = (_scale(schema.features[position], dataset.columns[position], rng) for position in (across, up))
    answers = _grid_answers(model, dataset, {across: x.inputs[None, :], up: y.inputs[:, None]})
    drawable = np.flatnonzero(np.isfinite(x.places) & np.isfinite(y.places))
    points = rng.permutation(drawable)[:_MOST_POINTS]
    remarks = [f"Shading: the prediction. Dots: {len(points):,} of {len(dataset):,} rows, by actual value."]
    if set(model.used) - {across, up}:
        remarks.append("Other columns are held at their median or commonest value.")
    with new_figure(8, 5.6) as figure:
        axes = figure.subplots()
        colours = _colours(len(schema.classes), np.append(dataset.y, answers))
        axes.pcolormesh(x.edges, y.edges, answers, alpha=0.25 if schema.classes else 0.6, rasterized=True, **colours)
        size = 30 if len(points) < 500 else 10
        places = x.places[points], y.places[points]
        dots = axes.scatter(*places, size, dataset.y[points], edgecolors="white", linewidths=size / 50, **colours)
        _label(axes, x, y)
        axes.set_title(f"Predicted {short_label(schema.target.name)}")
        figure.supxlabel("\n".join(remarks), fontsize=8.5, color="#59636e")
        if schema.classes:
            _legend(axes, model, dataset, colours["cmap"])
        else:
            figure.colorbar(dots, label=short_label(schema.target.name))
        return rendered(figure, form)


def _scale(feature: Feature, column: Array, rng: np.random.Generator) -> Scale:
    if feature.kind == "category":
        known = (column >= 0) & (column < len(feature.values))
        counts = np.bincount(column[known], minlength=len(feature.values))
        levels = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEVELS])
        slots = np.full(len(feature.values) + 2, np.nan)  # the extra two take unseen and missing
        slots[levels] = np.arange(len(levels))
        jitter = rng.uniform(-0.36, 0.36, len(column))
        return Scale(feature, np.arange(len(levels) + 1) - 0.5, levels, slots[column] + jitter)
    drawable = np.abs(column) < 1e300
    if not drawable.any():
        raise RulegenError(f"The column {feature.name!r} has no values to plot.")
    low, high = column[drawable].min(), column[drawable].max()
    margin = 0.04 * (high - low) or 0.04 * abs(low) or 0.5
    edges = np.linspace(low - margin, high + margin, _CELLS + 1)
    centres = (edges[:-1] + edges[1:]) / 2
    # Between whole values the nearest one decides, so that a dot on a threshold lies inside its own region.
    inputs = np.round(centres) if feature.whole or feature.kind == "date" else centres
    return Scale(feature, edges, inputs, np.where(drawable, column, np.nan))


def _grid_answers(model: RuleModel, dataset: Dataset, varied: dict[int, Array]) -> Array:
    shape = np.broadcast_shapes(*(inputs.shape for inputs in varied.values()))
    count, columns = int(np.prod(shape)), list(dataset.columns)
    for position in model.used:
        columns[position] = np.broadcast_to(_typical(columns[position]), count)
    for position, inputs in varied.items():
        columns[position] = np.broadcast_to(inputs, shape).ravel()
    return Predictor(model).predict(columns, count).values.reshape(shape)


def _typical(column: Array) -> Any:
    if column.dtype.kind != "f":
        return np.bincount(column.astype(np.int64) + 1).argmax() - 1
    finite = column[np.isfinite(column)]
    return np.quantile(finite, 0.5, method="lower") if len(finite) else np.nan


def _colours(classes: int, values: Array) -> dict[str, Any]:
    from matplotlib import colormaps
    from matplotlib.colors import ListedColormap

    if not classes:
        return {"cmap": "viridis", "vmin": values.min(), "vmax": values.max()}
    shades = PALETTE[:classes] if classes <= len(PALETTE) else colormaps["turbo"](np.linspace(0, 1, classes))
    return {"cmap": ListedColormap(shades).with_extremes(over="black"), "vmin": -0.5, "vmax": classes - 0.5}


def _label(axes: "Axes", x: Scale, y: Scale) -> None:
    for axis, scale in ((axes.xaxis, x), (axes.yaxis, y)):
        feature = scale.feature
        axis.set_label_text(short_label(feature.name))
        if feature.kind == "category":
            labels = [short_label(feature.values[code]) for code in scale.inputs]
            slanted = scale is x and len(labels) * max(map(len, labels), default=0) > 60
            axis.set_ticks(range(len(labels)), labels)
            if slanted:
                axis.set_ticklabels(labels, rotation=40, ha="right", rotation_mode="anchor")
        elif feature.kind == "date":
            days = np.unique(np.linspace(np.nanmin(scale.places), np.nanmax(scale.places), 5).round())
            axis.set_ticks(days, [str(EPOCH + timedelta(day)) for day in days])
    axes.set(xlim=x.edges[[0, -1]], ylim=y.edges[[0, -1]])


def _legend(axes: "Axes", model: RuleModel, dataset: Dataset, shade: Any) -> None:
    from matplotlib.lines import Line2D

    classes = model.schema.classes
    counts = np.bincount(dataset.y, minlength=len(classes))[: len(classes)]
    listed = np.sort(np.argsort(-counts, kind="stable")[:_MOST_LEGEND]).tolist()
    marks = [Line2D([], [], marker="o", linestyle="", color=shade(position)) for position in listed]
    labels = [short_label(classes[position]) for position in listed]
    axes.legend(marks, labels, loc="upper left", bbox_to_anchor=(1, 1), frameon=False, handletextpad=0.1)
