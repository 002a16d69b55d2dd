"""Limits on input, well above real use, so that a wrong file is refused before it fills memory."""

MOST_COLUMNS = 100_000
MOST_CLASSES = 2_048
LONGEST_CELL = 1_000_000
"""Characters in one cell of a text file."""
LONGEST_LINE = 64 << 20
"""Bytes in one line of a text file."""
MOST_SHEET_CELLS = 100_000_000
"""Rows times columns of a worksheet, or cells of a sparse file once its gaps are filled in."""
