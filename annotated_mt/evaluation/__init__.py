"""Judging translations: scores against references, their significance, and error analysis."""
