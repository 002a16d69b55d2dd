import subprocess
import sys

import pytest

import rulegen
from rulegen.kernels.compiler import jit
from rulegen.rules.file.document import dumps
from tests.commands import DATASETS
from tests.random_tables import random_table

CASES = [
    (3, {"algo": "id3", "min_leaf": 4}),
    (2, {"algo": "c45"}),
    (3, {"algo": "c45", "group": True, "class_weight": "balanced"}),
    (5, {"algo": "cart", "max_rules": 6}),
    (0, {"algo": "cart", "max_depth": 2, "prune": "cost-complexity"}),
    (3, {"algo": "forest", "trees": 2}),
    (0, {"algo": "extra-trees", "trees": 2, "max_depth": 4}),
    (3, {"algo": "extra-trees", "trees": 2, "min_leaf": 5}),
    (3, {"algo": "boost", "trees": 2, "max_rules": 4}),
]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("classes", "options"), CASES)
def test_plain_and_compiled_give_the_same_model(classes, options, monkeypatch):
    """Plain Python also checks every index and overflow, which compiled code does not."""
    table, texts = random_table(0, 300, classes, gaps=0.1, levels=(2, 5, 14)), []
    for form in ("plain", "compiled"):
        monkeypatch.setattr(jit.Kernel, "sized", lambda kernel, work, form=form: getattr(kernel, form))
        texts.append(dumps(rulegen.fit(table, **options).ast))
    assert texts[0] == texts[1]


@pytest.mark.parametrize("algo", ["id3", "c45", "cart", "rules"])
def test_a_tiny_table_never_imports_numba(algo):
    code = "import sys; from rulegen.cli import main; assert main(sys.argv[1:]) == 0; assert 'numba' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, "fit", DATASETS / "buys.csv", "--algo", algo], check=True)
