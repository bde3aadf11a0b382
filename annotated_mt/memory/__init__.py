"""A translation memory: approved translations, and how to find them. Start at `memory.py`."""
