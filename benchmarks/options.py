"""Each command and each costly option as a whole process, on one kind of table at three sizes."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.commands import cost
from benchmarks.shapes import mixed

ROWS = (500, 50_000, 500_000)
POLICY = "predict y\nif x0 > 1 and c0 in {v1, v2} then k1\nif x1 <= -1 then k0\notherwise ?\n"
COMMANDS = (
    "fit t.csv -o rules.json",
    "fit t.csv --algo scorecard -o card.json",
    "fit t.csv --algo boost -o boost.json",
    "fit t.csv --split-by customer",
    "fit t.csv --time day",
    "fit t.csv --test new.csv",
    "fit t.csv --monotone x0=up --round x1=0.5",
    "fit t.csv --algo cart --monotone x0=up --root c0",
    "fit t.csv --start-from policy.rules",
    "fit t.csv --min-precision 0.8",
    "fit t.csv --budget 0.1",
    "fit t.csv --mimic boost.json",
    "fit t.csv --algo c45 --cv 0 --trace-depth 1",
    "compare t.csv",
    "predict rules.json new.csv --reasons 3 -o scored.csv",
    "predict card.json new.csv --reasons 3 -o scored.csv",
    "predict boost.json new.csv --reasons 3 -o scored.csv",
    "evaluate card.json new.csv",
    "refit policy.rules t.csv -o policy.json",
    "refit card.json new.csv -o renewed.json",
    "check rules.json t.csv",
    "diff rules.json policy.json new.csv",
    "plot card.json new.csv --kind gains -o gains.png",
    "report rules.json new.csv -o report.html",
    "report card.json new.csv -o report.html",
    "export card.json --to pmml",
    "verify rules.json new.csv --to python",
    "verify rules.json new.csv --to sql",
)


def run(corpus):
    seconds = {command: {} for command in COMMANDS}
    with tempfile.TemporaryDirectory() as scratch:
        for rows in ROWS:
            write_inputs(Path(scratch), rows)
            for command in COMMANDS:
                runs = [cost("-m", "rulegen", *command.split(), cwd=scratch) for _ in range(1 + (rows == ROWS[0]))]
                seconds[command][f"{rows:,} rows"] = min(runs).seconds
                seconds[command]["peak MB"] = round(runs[-1].megabytes)
    for command, costs in seconds.items():
        peak = costs.pop("peak MB")
        yield {"table": "Commands and options, seconds", "command": f"`{command}`", **costs, "peak MB": peak}


def write_inputs(folder, rows):
    """A training table and a new one, with ten features, a customer who has about five rows, and a date."""
    table, rng = mixed(2 * rows, classes=2, gaps=0.05), np.random.default_rng(1)
    table.insert(0, "customer", [f"C{number}" for number in rng.integers(rows // 5, size=2 * rows)])
    table.insert(1, "day", pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1000, size=2 * rows), "D"))
    table[:rows].to_csv(folder / "t.csv", index=False)
    table[rows:].to_csv(folder / "new.csv", index=False)
    (folder / "policy.rules").write_text(POLICY)
