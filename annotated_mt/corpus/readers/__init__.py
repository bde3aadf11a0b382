"""One file for each kind of DATA, which takes sentence pairs from what `formats/` has parsed.

`by_format.py` chooses the reader for a file. `columns.py`, `tables.py`, `records.py`,
`orientation.py` and `tally.py` hold what several readers share.
"""
