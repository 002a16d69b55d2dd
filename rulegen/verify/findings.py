"""The results of verifying exports: a verdict for each target, and the rows on which it differs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from rulegen.rules.interpret import Answer, Row
from rulegen.verify.answers import Reference, Stop
from rulegen.verify.probes import Probes
from rulegen.verify.rows import Numbered

_DIFFERENCES_KEPT = 3


@dataclass(frozen=True)
class Difference:
    place: str
    """Where the difference was found, such as "row 12" or "probe 7", counting from 1."""
    row: Row
    expected: Answer
    got: Answer | Stop


@dataclass
class Result:
    target: str
    where: str = ""
    """The engine or table that the export ran on, if the target's name does not imply it."""
    on_table: bool = False
    status: Literal["agrees", "stops", "differs", "failed", "not checked"] = "agrees"
    reason: str = ""
    rows: int = 0
    probes: int = 0
    """`rows` and `probes` count those that were compared."""
    left_out: int = 0
    """The rows and probes skipped because a spreadsheet's rounding could put them on either side of a boundary."""
    unfit: int = 0
    """The probes skipped for a cell that the target is not meant to read, such as `$40` in a field for a number."""
    stride: int = 1
    """One row in this many was tried. A spreadsheet repeats its formulas in each row, so large ones are sampled."""
    altered: int = 0
    """Rows with a cell that the target cannot hold, and whose answer changed when it was given the nearest it can."""
    differing: int = 0
    differences: list[Difference] = field(default_factory=list)
    """The first few of the differing rows, with both answers."""
    stopped: int = 0
    stops: list[Difference] = field(default_factory=list)
    """`stopped` counts the user's rows on which the export gave an error, and `stops` holds the first few."""

    def compare(self, judge: Reference, noun: str, rows: Numbered, answers: Sequence[Answer | Stop]) -> None:
        """Records each answer that is not the model's, labelled with `noun` and its row's number."""
        for at, row, expected, got in zip(*rows, judge.answers(rows.rows), answers, strict=True):
            if isinstance(got, Stop) or not judge.agrees(expected, got):
                self.add_difference(Difference(f"{noun} {at + 1:,}", row, expected, got))

    def add_difference(self, difference: Difference) -> None:
        self.status, self.differing = "differs", self.differing + 1
        if len(self.differences) < _DIFFERENCES_KEPT:
            self.differences.append(difference)

    def add_stop(self, stop: Difference) -> None:
        self.status, self.stopped = "differs" if self.differing else "stops", self.stopped + 1
        if len(self.stops) < _DIFFERENCES_KEPT:
            self.stops.append(stop)


@dataclass(frozen=True)
class Report:
    results: list[Result]
    probes: Probes
    warnings: Sequence[str] = ()

    @property
    def stopped(self) -> bool:
        """Whether some export stopped with an error on some of the user's rows."""
        return any(result.stopped for result in self.results)

    @property
    def wrong(self) -> bool:
        """Whether some export gave another answer, or would not run."""
        return any(result.status in ("differs", "failed") for result in self.results)

    @property
    def unchecked(self) -> list[str]:
        """The targets that ran nowhere, or not on the table that was named."""
        skipped = [result for result in self.results if result.status == "not checked"]
        ran = {result.target for result in self.results if result.status != "not checked"}
        return list(dict.fromkeys(result.target for result in skipped if result.target not in ran or result.on_table))
