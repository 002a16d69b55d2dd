"""Runs the benchmarks and prints their tables as Markdown."""

import argparse
import math
import sys
import time
from importlib import import_module
from pathlib import Path

TOPICS = (
    "accuracy",
    "rule_lists",
    "scorecards",
    "trees",
    "ensembles",
    "explanations",
    "reading",
    "commands",
    "first_run",
    "options",
    "exports",
    "imports",
    "databases",
    "shapes",
)


def cell(value):
    if value is None or value != value:
        return ""
    if not isinstance(value, float):
        return f"{value:,}" if isinstance(value, int) else str(value)
    if math.isinf(value):
        return "over the limit"
    return f"{value:,.{max(2 - math.floor(math.log10(abs(value) or 1)), 0)}f}"


def markdown(title, rows):
    names = list(dict.fromkeys(name for row in rows for name in row))
    lines = [names, ["---"] * len(names), *([cell(row.get(name)) for name in names] for row in rows)]
    return f"### {title}\n\n" + "".join(f"| {' | '.join(line)} |\n" for line in lines)


def print_tables(measured):
    tables = {}
    try:
        for row in measured:
            tables.setdefault(row.pop("table"), []).append(row)
    finally:  # Ctrl-C keeps what has been measured.
        for title, rows in tables.items():
            print(markdown(title, rows), flush=True)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("corpus", type=Path, help="a folder of tables; see benchmarks/corpus.py")
    parser.add_argument("--only", nargs="+", choices=TOPICS, default=TOPICS, metavar="TOPIC", help=", ".join(TOPICS))
    arguments = parser.parse_args()
    for topic in arguments.only:
        start = time.perf_counter()
        print_tables(import_module(f"benchmarks.{topic}").run(arguments.corpus))
        print(f"{topic} took {time.perf_counter() - start:.0f} s", file=sys.stderr)


if __name__ == "__main__":
    main()
