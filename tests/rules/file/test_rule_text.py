import random
from dataclasses import replace
from datetime import date

import pytest

from rulegen.errors import RulegenError
from rulegen.rules.ast import All, Column, Decision, In, Leaf, Missing, Range, Scores
from rulegen.rules.convert import to_tree
from rulegen.rules.file.document import dumps, loads
from rulegen.rules.file.rule_binding import bind, load_rules
from rulegen.rules.file.rule_syntax import parse_rules
from rulegen.rules.file.rule_text import rule_text
from rulegen.rules.interpret import Interpreter
from rulegen.rules.rule_model import RuleModel
from rulegen.rules.schema import Feature, Schema
from tests.random_models import random_model, random_rows

SCHEMA = Schema(
    (
        Feature("Age", "number", whole=True),
        Feature("debt ratio", "number"),
        Feature("Job", "category", ("0<=X<200", "fixed", "none", "temporary")),
        Feature("size", "category", ("S", "M", "L"), ordered=True),
        Feature("since", "date"),
    ),
    Feature("risk", "category", ("<=50K", "bad", "good")),
    (("id", "an id"),),
)
PIECES = [
    *"\"'\\#{},*()?<>=! \t\n",
    *[
        "if",
        "and",
        "or",
        "then",
        "in",
        "is",
        "not",
        "missing",
        "otherwise",
        "predict",
        "(or",
        "(number)",
        "1e999",
        "a",
        "3",
    ],
]


def bound(text, schema=SCHEMA):
    return bind(parse_rules(text, "p.rules"), schema)


def as_model(rules):
    classes = rules.schema.classes
    outputs = [
        Scores((1,) * len(classes), 0 if a is None else classes.index(a)) if classes else a for a in rules.answers
    ]
    *leaves, last = (Leaf(0, output) for output in outputs)
    root = Decision(tuple(zip(rules.tests, leaves, strict=True)), last) if leaves else last
    return RuleModel(rules.schema, (to_tree(root, rules.schema),), "share" if classes else "sum", rule_list=True)


@pytest.mark.parametrize("seed", range(40))
def test_a_list_comes_back_as_the_same_ast(seed):
    model = replace(random_model(seed, "rule-list"), rule_list=True)
    rules, root = bound(rule_text(model), model.schema), model.root()
    assert rules.tests == tuple(test for test, _ in root.branches) and rules.schema == model.schema
    leaves = [*(leaf for _, leaf in root.branches), root.otherwise]
    assert rules.answers == tuple(model.schema.classes[leaf.output.label] for leaf in leaves)


@pytest.mark.parametrize("shape", ["tree", "regression", "constant"])
def test_a_tree_comes_back_as_a_list_with_the_same_answers(shape):
    for seed in range(30):
        model = random_model(seed, shape)
        first, second = Interpreter(model), Interpreter(as_model(bound(rule_text(model), model.schema)))
        for row in random_rows(model, 60):
            a, b = first.answer(row), second.answer(row)
            assert (a.prediction, a.rule) == (b.prediction, b.rule)


def test_any_name_or_value_survives():
    rng = random.Random(0)
    for _ in range(1500):
        a, b, c, d = (rng.choice(["", " "]).join(rng.choices(PIECES, k=rng.randint(1, 3))) for _ in range(4))
        if len({a, b, c, d}) < 4 or not (c.strip() and d.strip()):
            continue
        schema = Schema((Feature(a, "category", (c, d)), Feature(b, "number")), Feature(c, "category", (c, d)))
        tests = In(a, (c,)), All((In(a, (c, d), True, True), Missing(a), Range(Column(b), 1.0, 2.0)))
        root = Decision(tuple((test, Leaf(0, Scores((1, 0)))) for test in tests), Leaf(0, Scores((0, 1), 1)))
        rules = bound(rule_text(RuleModel(schema, (to_tree(root, schema),), "share")), schema)
        assert (rules.tests, rules.answers) == (tests, (c, c, d))


def test_damaged_text_gives_a_valid_model_or_one_line():
    rng, outcomes = random.Random(1), set()
    for seed in range(30):
        model = random_model(seed, "rule-list")
        text = rule_text(model)
        for _ in range(60):
            at = rng.randrange(90, len(text))
            damaged = text[:at] + rng.choice(["", *PIECES]) + text[at + rng.choice([0, 1, 5]) :]
            try:
                rules = bound(damaged, model.schema)
            except RulegenError as error:
                assert str(error).startswith("p.rules, line ") and "\n" not in str(error)
                outcomes.add("refused")
            else:
                loads(dumps(as_model(rules)))
                outcomes.add("read")
    assert outcomes == {"refused", "read"}


@pytest.mark.parametrize(
    ("text", "test"),
    [
        ("age<=21", Range(Column("Age"), None, 21)),
        ("18 <= Age < 21", Range(Column("Age"), 17, 20)),
        ("Age = 30", Range(Column("Age"), 29, 30)),
        ("Age > 3*", Range(Column("Age"), 3, None, True)),
        ("debt ratio >= 0.5", Range(Column("debt ratio"), 0.49999999999999994)),
        ("debt ratio < 0", Range(Column("debt ratio"), None, -5e-324)),
        ("since < 2024-03-01", Range(Column("since"), None, date(2024, 2, 29))),
        ("Job == 'Fixed'", In("Job", ("fixed",))),
        ("Job = 0<=X<200 (or missing)", In("Job", ("0<=X<200",), False, True)),
        ("Job in {none, fixed} (or unseen)", In("Job", ("0<=X<200", "temporary"), True)),
        ("Job in {none, astronaut}", In("Job", ("none", "astronaut"))),
        ('Job != "fixd"', In("Job", ("fixd",), True)),
        ("size >= M", In("size", ("M", "L"))),
        ("Job IS NOT MISSING", Missing("Job", True)),
    ],
)
def test_what_a_person_writes(text, test):
    rules = bound(f"# A policy\r\n\r\n  IF {text} THEN <=50K  # why\r\n")
    assert (rules.tests, rules.answers) == ((test,), ("<=50K", None))


@pytest.mark.parametrize(
    "test", ["0.1 <= debt ratio < 0.5", "debt ratio = 0", "debt ratio < 0", "debt ratio >= 0.12345678901234"]
)
def test_a_strict_inequality_is_written_as_it_was_read(test):
    line = f"if {test} then bad"
    assert line in rule_text(as_model(bound(line)))


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("if Agee <= 21 then bad", "Did you mean 'Age'?"),
        ("if Job = fixd then bad", "Did you mean 'fixed'?"),
        ("if Job = astronaut then bad", "It has 0<=X<200, fixed"),
        ("if Age <= 21 then badd", "Did you mean 'bad'?"),
        ("iff Age <= 21 then bad", "Did you mean 'if'?"),
        ("if Age <= 21 bad", "expected `and` or `then`"),
        ("if Age <= 21 or Job = none then bad", "Write two rules"),
        ("if Age <= 1,000 then bad", "Write it plainly"),
        ("if 21 > Age then bad", "Put the column first"),
        ("if 30 < Age <= 21 then bad", "lower end first"),
        ("if Age != 3 then bad", "--categorical"),
        ("if Job > fixed then bad", "no order"),
        ("if since > 1/2/2024 then bad", "2024-12-31"),
        ('if Job = "fixed then bad', "not closed"),
        ("if Job in {fixed then bad", "a comma or }"),
        ("if risk = bad then bad", "is the target"),
        ("if id = 3 then bad", "--keep"),
        ("else if Age > 3 then bad", "`if` alone"),
        ("missing Age = 999", "--na 'Age=999'"),
        ("predict Age", "the target is 'risk'"),
    ],
)
def test_a_mistake_gets_its_line_and_a_suggestion(line, words):
    with pytest.raises(RulegenError, match=r"^p\.rules, line 3: ") as caught:
        bound(f"# heading\nif Age > 90 then bad\n{line}\notherwise good")
    assert words in str(caught.value)


def test_nothing_may_follow_the_default_rule():
    with pytest.raises(RulegenError, match="line 2: no row gets past"):
        bound("otherwise good\nif Age > 3 then bad")


@pytest.mark.parametrize("shape", ["forest", "linear-regression"])
def test_a_model_that_is_no_plain_list_is_refused(shape):
    with pytest.raises(RulegenError, match="Rule text holds one list or tree"):
        rule_text(random_model(0, shape))


def test_a_model_file_gives_the_same_rules_as_its_text(tmp_path):
    model = random_model(3, "rule-list")
    (tmp_path / "m.json").write_text(dumps(model), "utf-8")
    (tmp_path / "m.rules").write_text(rule_text(model), "utf-8")
    assert load_rules(tmp_path / "m.json", model.schema) == load_rules(tmp_path / "m.rules", model.schema)
