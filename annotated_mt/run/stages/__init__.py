"""Runs made of runs: back-translation and distillation. Start at `runner.py`."""
