"""From text to ids and back: segmenters, tables and special ids. Start at `vocabulary.py`."""
