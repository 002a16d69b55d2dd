"""Opens a file, a pipe or an archive as a stream of UTF-8."""

import codecs
import io
import os
import re
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, Any

from rulegen.data.limits import LONGEST_LINE
from rulegen.data.table import one_line
from rulegen.errors import RulegenError, did_you_mean

STANDARD_INPUT = "standard input"

_COMPRESSIONS = {
    b"\x1f\x8b": "gzip",
    **{b"BZh%d1AY" % level: "bz2" for level in range(1, 10)},
    b"\xfd7zXZ\0": "xz",
    b"\x28\xb5\x2f\xfd": "zstd",
    b"\x04\x22\x4d\x18": "lz4",
    b"PK\x03\x04": "zip",
}
_PACKED_SUFFIXES = {".gz", ".bz2", ".xz", ".zst", ".lz4", ".zip"}
_WIDE_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_32"]
_CODE_PAGES = [
    (rb"[\x80-\xff]{4}", ["cp1252", "cp1250", "cp1251", "cp932", "gb18030", "cp949"]),
    (rb"[\x81\x8d\x8f\x90\x9d]|[a-z][\x9f\xb3\xb9\xbf][a-z]", ["cp1250", "cp932"]),
    (rb"", ["cp1252"]),
]
"""The pages to choose among: if whole words are not ASCII; if some letter is not Western; and otherwise."""
_SAMPLE = 1 << 16
_CHUNK = 1 << 20


class EncodingError(RulegenError):
    """Part of a file is not in the encoding that the rest is."""


@dataclass(frozen=True)
class Source:
    """A file that can be read more than once."""

    path: Path
    label: str
    """What messages call it."""

    @property
    def unpacked_name(self) -> Path:
        name = Path(self.label)
        return name.with_suffix("") if name.suffix.lower() in _PACKED_SUFFIXES else name

    @property
    def suffix(self) -> str:
        return self.unpacked_name.suffix.lower()

    def start(self) -> bytes:
        with open(self.path, "rb") as stream:
            return stream.read(16)


@dataclass(frozen=True)
class Text:
    stream: io.BufferedReader
    """UTF-8, with no byte-order mark and a line feed in every line end."""
    is_plain: bool
    """The file itself is UTF-8 with no such mark."""
    start: str
    """The first few thousand characters."""
    notes: tuple[str, ...]


@contextmanager
def locate(given: str | os.PathLike[str]) -> Iterator[Source]:
    """The source for a path or "-". What comes through a pipe is kept in a temporary file meanwhile."""
    label = STANDARD_INPUT if given == "-" else os.fspath(given)
    path = Path(label).expanduser()
    if given != "-" and not os.path.exists(path):
        folder = os.listdir(path.parent) if os.path.isdir(path.parent) else []
        raise RulegenError(f"There is no file {label[:200]!r}.{did_you_mean(path.name, folder)}")
    try:
        if given != "-" and not path.is_fifo():
            yield Source(path, label)
            return
        with tempfile.TemporaryDirectory() as scratch, ExitStack() as stack:
            copy = Path(scratch, "input")
            with open(copy, "wb") as kept:
                shutil.copyfileobj(sys.stdin.buffer if given == "-" else stack.enter_context(open(path, "rb")), kept)
            yield Source(copy, label)
    except (OSError, EOFError, zlib.error) as error:
        raise RulegenError(f"Cannot read {label}: {one_line(getattr(error, 'strerror', None) or error)}.") from None


@contextmanager
def open_text(source: Source, encoding: str | None, look_ahead: bool = True) -> Iterator[Text]:
    """Without `look_ahead`, a file that starts as ASCII is taken for UTF-8, which spares a pass over all of it."""
    with _unpacked(source) as stream:
        head = stream.read(_SAMPLE)
        codec = codecs.lookup(
            encoding or _detect(head, stream if look_ahead or not head.isascii() else io.BytesIO(), source.label)
        ).name
    if not head.strip():
        raise RulegenError(f"{source.label} is empty." if len(head) < _SAMPLE else f"{source.label} holds no table.")
    marked = head.startswith(codecs.BOM_UTF8)
    guessed = not encoding and not codec.startswith("utf")
    notes = (f"Read as {codec}; if letters look wrong, pass --encoding.",) if guessed else ()
    start = head.removeprefix(codecs.BOM_UTF8).decode(codec, "ignore")
    ends_in_returns = start.count("\r") > 2 * start.count("\n")
    try:
        with _unpacked(source) as stream:
            stream.read(len(codecs.BOM_UTF8) * marked)
            utf8 = io.BufferedReader(_Transcoded(stream, codec)) if codec != "utf-8" or ends_in_returns else stream
            yield Text(utf8, codec == "utf-8" and not marked, start, notes)
    except UnicodeError:
        raise EncodingError(f"{source.label} is not all {codec} text. Name its encoding with --encoding.") from None


def read_lines(stream: IO[bytes], size: int, label: str) -> bytes:
    """About `size` bytes, up to the end of a line."""
    block = stream.read(size)
    rest = stream.readline(LONGEST_LINE)
    if len(rest) == LONGEST_LINE:
        raise RulegenError(f"{label} has a line longer than the limit of {LONGEST_LINE >> 20} MB.")
    return block + rest


def numbered_lines(stream: IO[bytes], label: str) -> Iterator[tuple[int, str]]:
    """The lines that are not blank, stripped, each with its number."""
    blocks = iter(lambda: read_lines(stream, _CHUNK, label), b"")
    lines = chain.from_iterable(io.StringIO(block.decode(), newline=None) for block in blocks)
    return ((number, line) for number, line in enumerate(map(str.strip, lines), 1) if line)


def _detect(head: bytes, rest: IO[bytes], label: str) -> str:
    """The encoding of the first text that is more than ASCII."""
    wide = b"\0" in head[:4] or head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    controls = len(head) - len(head.translate(None, bytes([*range(9), *range(14, 26)])))
    if not wide and controls > 2 + len(head) / 50:
        raise RulegenError(f"{label} is a binary file, not a table in a format that rulegen reads.")
    sample = head
    while sample.isascii() and not wide:
        sample = rest.read(_CHUNK)
        if not sample:
            return "utf-8"
    if not wide:
        sample = b"\n".join(line for line in (sample + rest.readline(_CHUNK)).splitlines() if not line.isascii())
        if sample.decode(errors="ignore").encode() == sample:
            return "utf-8"
    from charset_normalizer import from_bytes

    # Given free rein, the library takes a few accents in short cells for Czech, or even for Japanese.
    candidates = _WIDE_ENCODINGS if wide else next(pages for sign, pages in _CODE_PAGES if re.search(sign, sample))
    found = from_bytes(
        sample[:_SAMPLE] if wide else sample, cp_isolation=candidates, threshold=0.2 if wide else 1
    ).best()
    if found is None:
        raise RulegenError(f"{label} is a binary file, or text in a rare encoding, which --encoding can name.")
    return found.encoding


@contextmanager
def _unpacked(source: Source) -> Iterator[Any]:
    start = source.start()
    packing = next((name for magic, name in _COMPRESSIONS.items() if start.startswith(magic)), None)
    if packing is None:
        with open(source.path, "rb") as stream:
            yield stream
        return
    import lzma
    import zipfile

    import pyarrow as pa

    try:
        if packing == "zip":
            with zipfile.ZipFile(source.path) as archive:
                members = [item for item in archive.infolist() if item.file_size and "__MACOSX" not in item.filename]
                if len(members) != 1 or members[0].flag_bits & 1:
                    raise RulegenError(f"{source.label} must hold just one file, with no password. Unpack it first.")
                with archive.open(members[0]) as member:
                    yield member
        elif packing == "xz":
            with lzma.open(source.path) as unpacked:
                yield unpacked
        else:
            with io.BufferedReader(pa.input_stream(source.path, compression=packing)) as buffered:
                yield buffered
    except (zipfile.BadZipFile, lzma.LZMAError, NotImplementedError) as error:
        raise RulegenError(f"Cannot unpack {source.label}: {error}.") from None


class _Transcoded(io.RawIOBase):
    """Text in any encoding and with any line ends, as UTF-8 with line feeds."""

    def __init__(self, stream: IO[bytes], codec: str) -> None:
        self.text = io.TextIOWrapper(stream, codec)
        self.pending = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        if count := self.pending.readinto(buffer):
            return count
        self.pending = io.BytesIO(self.text.read(_CHUNK).encode())
        return self.pending.readinto(buffer)
