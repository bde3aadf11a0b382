"""The filter: the cleaning rules that judge a pair by what the rest of its corpus is like.

`judging.py` runs them. Each needs only the corpus itself, and so serves any two languages.
"""
