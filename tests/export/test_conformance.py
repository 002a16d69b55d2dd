"""One model, one answer: the interpreter, the batch runtime and every export, really executed."""

import math
from dataclasses import replace
from functools import cache
from itertools import product

import pytest

import rulegen
from rulegen.data import plain_rows, read_table
from rulegen.errors import RulegenError
from rulegen.learn.registry import LEARNERS
from rulegen.rules.ast import Column, Decision, In, Linear, Range, Weight
from rulegen.rules.paths import count_rules
from rulegen.rules.schema import Feature
from rulegen.verify.probes import make_probes
from tests.commands import DATASETS
from tests.export import shapes
from tests.export.conformance import ENGINES, EVERY_PLACE, LANGUAGES, assert_agreement, case_of, running, with_limits
from tests.random_models import AWKWARD_VALUES, SHAPES, random_model, random_models, random_rows

pytestmark = pytest.mark.filterwarnings("ignore:Left out")

SLOW = ("spark@spark", "excel")
"""These targets take about a second a model, so they are given fewer models."""


@cache
def random_cases():
    return [(model, random_rows(model, 40) + make_probes(model, 120).rows) for model in random_models()]


@cache
def fitted_cases():
    cases, path = [], DATASETS / "penguins.csv"
    for algo, learner in LEARNERS.items():
        for target in ("species",) if not LEARNERS[algo].regression else ("species", "body_mass_g"):
            small = {"trees": 3, "max_depth": 3} if "trees" in learner.options else {"max_rules": 12}
            model = rulegen.fit(path, target=target, algo=algo, **small).ast
            rows = plain_rows(read_table(path), model.schema, model.used)
            cases.append((model, rows[::4], make_probes(model, 100).rows))
    return cases


@pytest.mark.parametrize("place", EVERY_PLACE)
def test_random_models(request, place):
    chosen = random_cases()[: len(SHAPES)] if place in SLOW else random_cases()
    with running(request, place) as (target, runner):
        assert_agreement(runner, [case_of(*case, target, runner, at) for at, case in enumerate(chosen)])


@pytest.mark.parametrize("place", LANGUAGES)
def test_random_models_as_tables(request, place):
    with running(request, place) as (target, runner):
        tabled = with_limits(target, function=-1)
        cases = [case_of(*case, tabled, runner, at) for at, case in enumerate(random_cases())]
        assert all("walk" in case.code.lower() for case in cases if case.model.is_ensemble)
        assert_agreement(runner, cases)


@pytest.mark.parametrize("place", ["python", "javascript", "c", "rust", *ENGINES, "excel"])
def test_rows_of_text_as_a_csv_reader_gives_them(request, place):
    models = random_models(4 if place in SLOW else len(SHAPES))
    with running(request, place) as (target, runner):
        cases = [case_of(m, random_rows(m, 100, text=True), target, runner, at) for at, m in enumerate(models)]
        assert_agreement(runner, cases)


def table_for(model, place):
    """Portable SQL reads a category named like one of DuckDB's functions only if it is qualified."""
    names = [feature.name for feature in model.used_features if feature.kind == "category"]
    return "t" if place.startswith("portable") and {"user", "current_date"} & set(names) else None


@pytest.mark.parametrize("place", ENGINES)
def test_bare_expressions(request, place):
    chosen = random_cases()[5:10] if place in SLOW else random_cases()[: len(SHAPES)]
    with running(request, place) as (target, runner):
        bare = {"form": "expression", "proba": False, "rule": False}
        cases = [case_of(*case, target, runner, table=table_for(case[0], place), **bare) for case in chosen]
        assert_agreement(runner, cases)


@pytest.mark.parametrize("place", EVERY_PLACE)
def test_models_of_every_algorithm(request, place):
    with running(request, place) as (target, runner):
        parts = [(model, rows + probes) for model, rows, probes in fitted_cases()]
        assert_agreement(runner, [case_of(*part, target, runner, at) for at, part in enumerate(parts)])


def awkward_values():
    values = tuple(sorted(AWKWARD_VALUES))
    branches = tuple((In("c", (value,)), shapes.vote(at, len(values))) for at, value in enumerate(values))
    model = shapes.model_of(
        [Feature("c", "category", values)], [Decision(branches, shapes.vote(0, len(values)))], values
    )
    return model, [{"c": value} for value in (*values, "kiosk", "", None)]


def long_integers():
    values = (-(2**53) - 1, 2**31, 2**53, 2**53 + 1)
    branches = tuple((In("id", (value,)), shapes.vote(at, 4)) for at, value in enumerate(values))
    model = shapes.model_of([Feature("id", "category", values)], [Decision(branches, shapes.vote(0, 4))], values)
    return model, [{"id": value} for value in (*values, 2**53 + 2, None)]


def unfused_sum():
    """0.1 * 10 - 1 is 0 when the product is rounded first, and above 0 when it is not."""
    test = Range(Linear((Weight("x", 0.1),), -1.0), high=0.0)
    return shapes.model_of([shapes.X], [Decision(((test, shapes.vote(1)),), shapes.vote(0))]), [
        {"x": 10.0},
        {"x": 11.0},
    ]


def strict_bounds():
    """Builds a list of tests such as `x = 0.5`, `x < 0.1` and `x >= 0`, with and without missing values."""
    ends = [math.nextafter(number, -math.inf) for number in (-3.0, 0.0, 0.1, 0.5, 1e20)]
    x = Column("x")
    tests = Range(x, high=ends[0]), Range(x, ends[4]), Range(x, ends[2], ends[3]), Range(x, ends[1], or_missing=True)
    tests = Range(x, ends[3], 0.5), *tests
    root = Decision(tuple((test, shapes.vote(at % 2)) for at, test in enumerate(tests)), shapes.vote(0))
    model = shapes.model_of([shapes.X], [root])
    return model, make_probes(model).rows


def negated_equality():
    """Builds a tree so deep under `w = 0.5` and `z = 0.5 (or missing)` that exports negate those tests."""
    below, root = math.nextafter(0.5, 0), shapes.balanced(4).root()
    for test in Range(Column("w"), below, 0.5), Range(Column("z"), below, 0.5, or_missing=True):
        root = Decision(((test, root),), shapes.vote(1))
    model = shapes.model_of([shapes.X, Feature("w", "number"), Feature("z", "number")], [root])
    return model, [{"x": 0.5, "w": w, "z": z} for w, z in product((0.25, 0.5, 1.0, None), repeat=2)]


def long_forest():
    """Builds a forest large enough for a target to lay it out, or represent its categories, another way."""
    model = random_model(1, "forest")
    return replace(model, members=model.members * 5), random_rows(model, 100)


@cache
def hard_cases():
    beside = [{"x": x} for x in (math.nextafter(0.15, 0), 0.15, math.nextafter(0.15, 1), None, math.nan)]
    plan = Feature("plan", "category", ("free", "paid"))
    not_free = Decision(((In("plan", ("free",), negated=True), shapes.vote(1)),), shapes.vote(0))
    return {
        "threshold": (shapes.model_of([shapes.X], [shapes.cut(0.15, shapes.vote(0), shapes.vote(1))]), beside),
        "strict": strict_bounds(),
        "negated equality": negated_equality(),
        "negated": (shapes.model_of([plan], [not_free]), [{"plan": p} for p in ("free", "paid", "kiosk", "", None)]),
        "one class": (shapes.model_of([plan], [shapes.leaf(2)], ("ok",)), [{"plan": "free"}]),
        "average": (shapes.soft_forest(0.6, 0.6, 0.1), beside),
        "tie": (shapes.tied_forest(), beside),
        "values": awkward_values(),
        "long integers": long_integers(),
        "unfused": unfused_sum(),
        "long forest": long_forest(),
        "many classes": (shapes.stumps(30, 21), [{"x": x / 4} for x in range(16)]),
        "chain": (shapes.chain(150), [{"x": float(x)} for x in range(0, 153, 3)]),
        "stumps": (shapes.stumps(1200), [{"x": x * 7.3} for x in range(22)]),
        "set": (shapes.large_set(1500), [{"c": f"v{at:05}"} for at in range(0, 3100, 7)]),
    }


@pytest.mark.parametrize("place", EVERY_PLACE)
def test_hard_cases(request, place):
    refused = {"excel": ("set", "long integers")}.get(place, ())
    with running(request, place) as (target, runner):
        for name in refused:
            with pytest.raises(RulegenError, match="limit is"):
                case_of(*hard_cases()[name], target, runner)
        chosen = [case for name, case in hard_cases().items() if name not in refused]
        assert_agreement(runner, [case_of(*case, target, runner, at) for at, case in enumerate(chosen)])


@pytest.mark.parametrize("place", ["python", "c"])
def test_large_trees_read_each_column_where_it_is_needed(request, place):
    models = shapes.large_trees()
    with running(request, place) as (target, runner):
        cases = [
            case_of(m, random_rows(m) + make_probes(m, 400).rows, target, runner, at) for at, m in enumerate(models)
        ]
        assert all(count_rules(model) > 40 for model in models) and "walk" not in "".join(c.code for c in cases)
        assert_agreement(runner, cases)


@pytest.mark.parametrize("place", ["portable@sqlite", "duckdb@duckdb", "mysql@mysql"])
def test_large_trees_in_sql(request, place):
    path = DATASETS / "penguins.csv"
    models = *shapes.large_trees(), rulegen.fit(path, target="body_mass_g", algo="cart", prune="none").ast
    with running(request, place) as (target, runner):
        assert all(count_rules(model) > 40 for model in models)
        assert_agreement(runner, [case_of(m, make_probes(m, 400).rows, target, runner) for m in models])


@pytest.mark.parametrize("place", ["portable@sqlite", "sqlite@sqlite", "duckdb@duckdb"])
def test_trees_that_nest_deeper_than_the_engine_allows(request, place):
    with running(request, place) as (target, runner):
        cases = [
            case_of(*case, with_limits(target, nesting=at % 2 + 1), runner) for at, case in enumerate(random_cases())
        ]
        rows = [{"x": x + 0.5} for x in range(0, 4096, 5)]
        forest = replace(shapes.balanced(12), members=shapes.balanced(12).members * 2)
        assert_agreement(runner, [*cases, case_of(forest, rows, target, runner, form="view")])


def test_the_comparison_can_fail(request):
    model, other = random_model(0, "tree"), random_model(2, "tree")
    with running(request, "python") as (target, runner):
        case = case_of(model, random_rows(model), target, runner)
        with pytest.raises(AssertionError):
            assert_agreement(runner, [replace(case, code=case_of(other, [], target, runner).code)])
