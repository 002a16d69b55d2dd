"""Reads tables, decides what each column is, and encodes them as arrays."""

from rulegen.data.cells import Levels
from rulegen.data.dataset import Dataset
from rulegen.data.encoding import Encoded, encode, labelled, plain_rows
from rulegen.data.options import DataOptions
from rulegen.data.preparing import lasting_notes, prepare
from rulegen.data.sources import read_batches, read_table
from rulegen.data.surprises import Surprises
from rulegen.data.table import Table
from rulegen.data.writing import TableWriter, inert, write_table

__all__ = [
    "DataOptions",
    "Dataset",
    "Encoded",
    "Levels",
    "Surprises",
    "Table",
    "TableWriter",
    "encode",
    "inert",
    "labelled",
    "lasting_notes",
    "plain_rows",
    "prepare",
    "read_batches",
    "read_table",
    "write_table",
]
