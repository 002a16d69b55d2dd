"""The exports of a model whose rules were edited give labels and rule ids, and no probabilities."""

import pytest

from rulegen.rules.staleness import marked_stale
from tests.export.conformance import LANGUAGES, assert_agreement, case_of, running, with_limits
from tests.random_models import SHAPES, random_models, random_rows


@pytest.mark.parametrize("place", [*LANGUAGES, "pmml"])
def test_an_edited_model_runs_without_probabilities(request, place):
    trees = [model for model in random_models(2 * len(SHAPES)) if model.schema.classes and not model.is_ensemble]
    models = {bool(model.members[0].leaves.formulas): marked_stale(model) for model in reversed(trees)}.values()
    with running(request, place) as (target, runner):
        targets = [target] if place == "pmml" else [target, with_limits(target, function=0)]
        pairs = [(model, each) for model in models for each in targets]
        cases = [case_of(model, random_rows(model, 30), each, runner, at) for at, (model, each) in enumerate(pairs)]
        assert_agreement(runner, cases)
