"""Sentence pairs: reading, cleaning and describing them. Start at `corpus.py`."""
