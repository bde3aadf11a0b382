"""Translating with a memory: reusing its translations, and imitating them. See `stages.py`."""
