"""Commands with an empty kernel cache, as a multiple of the time that importing pandas and scikit-learn takes."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

from benchmarks.timing import best_time, process_time

PENGUINS = Path(__file__).resolve().parents[1] / "datasets" / "penguins.csv"
_BYTECODE = {"PYTHONDONTWRITEBYTECODE": ""}  # An installed copy has bytecode, as the peers do.


def run(corpus: Path) -> Iterator[dict]:
    fit = "fit", PENGUINS, "--target", "species"
    with tempfile.TemporaryDirectory() as scratch:
        rows, rules, forest = (Path(scratch) / name for name in ("rows.csv", "rules.json", "forest.json"))
        header, *lines = PENGUINS.read_text().splitlines(keepends=True)
        rows.write_text("".join([header, *lines * 10]))
        commands = {
            "fit penguins": (*fit, "-o", rules),
            **{f"fit penguins --algo {algo}": (*fit, "--algo", algo) for algo in ("c45", "cart", "boost")},
            "fit penguins --algo forest": (*fit, "--algo", "forest", "-o", forest),
            "fit penguins, a number": ("fit", PENGUINS, "--target", "body_mass_g"),
            "fit credit-g --algo scorecard": ("fit", corpus / "credit-g.csv", "--algo", "scorecard"),
            "fit adult": ("fit", corpus / "adult.csv"),
            "predict 3,440 rows, rules": ("predict", rules, rows),
            "predict 3,440 rows, forest": ("predict", forest, rows),
            "compile": ("compile",),
        }
        for name, arguments in commands.items():
            yield _row(name, arguments)


def _row(name, arguments):
    peer = process_time([sys.executable, "-c", "import pandas, sklearn.tree"], 2, env=os.environ | _BYTECODE)
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-m", "rulegen", *map(str, arguments)]
        environment = os.environ | _BYTECODE | {"NUMBA_CACHE_DIR": cache}
        first, second = (
            best_time(lambda: subprocess.run(command, check=True, capture_output=True, env=environment), 1)
            for _ in range(2)
        )
    return {
        "table": "The first run, with an empty kernel cache",
        "command": name,
        "first run s": first,
        "second run s": second,
        "import pandas, sklearn.tree s": peer,
        "first run over that": first / peer,
    }
