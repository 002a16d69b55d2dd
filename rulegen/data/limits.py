"""Limits on input, well above real use, so that a wrong file is refused before it fills memory."""

MOST_COLUMNS = 100_000
MOST_CLASSES = 2_048
LONGEST_CELL = 1_000_000
"""Characters in one cell of a text file."""
LONGEST_LINE = 64 << 20
"""Bytes in one line of a text file."""
MOST_SPARSE_CELLS = 100_000_000
"""Cells that a sparse table leaves out, and that reading fills in."""
