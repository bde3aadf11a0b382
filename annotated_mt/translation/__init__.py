"""From text to its translation: the stages around a search, and the engines that run one.

Start at `pipeline.py`, which lists the stages.
"""
