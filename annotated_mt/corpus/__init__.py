"""Sentence pairs: reading, cleaning and describing them. Start at `corpus.py`.

`corpus.py` opens a DATA argument with one of `readers/`. `survey.py` then reads it once and applies
the rules of `cleaning.py`, and `overview.py` sums the result up for `amt data`.
"""
