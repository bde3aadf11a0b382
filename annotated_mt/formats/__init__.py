"""One parser for each file format. `corpus/` and `documents/` both read files through these.

A parser gives what a file holds (lines, rows, records, entries, cues) with the places where it
stands, and knows nothing of sentence pairs. All of them get their text from `text.py`.
"""
