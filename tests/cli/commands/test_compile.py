import json
import os
import pkgutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import rulegen
from rulegen import kernels
from rulegen.kernels.compiler.jit import Kernel
from rulegen.learn.registry import LEARNERS
from rulegen.rules.file.document import dumps
from tests.commands import DATASETS, run, succeed
from tests.random_tables import random_table

ROOT = Path(__file__).resolve().parents[3]


def models():
    """The files of models of every kind, each of which has also predicted and explained."""
    import duckdb
    import pandas as pd

    texts = []
    for classes in 2, 3, 0:
        table = pd.DataFrame(random_table(classes, 400, classes, gaps=0.1, levels=(2, 5, 14)))
        for algo, learner in LEARNERS.items():
            if (classes or learner.regression) and not (algo == "scorecard" and classes == 3):
                options = {"trees": 3} if "trees" in learner.options else {}
                weighted = {"weight": 1.5 + table.index % 3, "min_leaf": 4} if classes == 2 else {}
                model = rulegen.fit(table, algo=algo, **options, **weighted)
                model.predict(table)
                model.explain(table.iloc[0].to_dict())
                if algo != "linear-tree":
                    model.contributions(table[:9])
                texts.append(dumps(model.ast))
        relation = duckdb.from_df(pd.concat([table] * 30))
        texts += [dumps(rulegen.fit(relation, algo="cart", max_rules=most).ast) for most in (None, 5)]
    return texts


def python(folder, *arguments):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder)}
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, env=environment, cwd=ROOT)
    assert done.returncode == 0, done.stderr
    return done


def test_nothing_compiles_after_it_and_portable_kernels_give_the_same_models(tmp_path):
    pytest.importorskip("duckdb")
    done = python(tmp_path, "-m", "rulegen", "compile", "--portable")
    assert done.stdout == "" and len(done.stderr.splitlines()) == 2
    files = set(tmp_path.glob("*/*"))
    modules = [import_module(found.name) for found in pkgutil.walk_packages(kernels.__path__, "rulegen.kernels.")]
    every = {value.plain.__name__ for module in modules for value in vars(module).values() if isinstance(value, Kernel)}
    compiled = [file.name.split(".")[1].partition("-")[0] for file in files if file.suffix != ".lock"]
    assert sorted(compiled) == sorted(every), "A sample job in rulegen/precompile.py must call each kernel."

    script = f"""
import json
from rulegen.kernels.compiler.jit import Kernel
from {__name__} import models
Kernel.sized = lambda kernel, work: kernel.compiled
print(json.dumps(models()))
"""
    done = python(tmp_path, "-c", script)
    assert "compiling" not in done.stderr and set(tmp_path.glob("*/*")) == files
    assert json.loads(done.stdout) == models()


def test_a_cache_that_cannot_be_written_is_refused(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "file" / "cache"))
    status, out, err = run("compile")
    assert (status, out) == (1, "") and "NUMBA_CACHE_DIR" in err.splitlines()[-1] and "Traceback" not in err


@pytest.mark.parametrize("algo", ["rules", "forest"])
def test_predicting_a_few_thousand_rows_needs_no_kernel(algo, tmp_path):
    model, data = tmp_path / "model.json", tmp_path / "data.csv"
    succeed("fit", DATASETS / "penguins.csv", "--target", "species", "--algo", algo, "--cv", 0, "-o", model)
    header, *rows = (DATASETS / "penguins.csv").read_text().splitlines(keepends=True)
    data.write_text("".join([header, *rows * 12]))
    code = "import sys; from rulegen.cli import main; assert main(sys.argv[1:]) == 0; assert 'numba' not in sys.modules"
    done = python(tmp_path, "-c", code, "predict", model, data, "--proba")
    assert done.stdout == succeed("predict", model, data, "--proba").out
