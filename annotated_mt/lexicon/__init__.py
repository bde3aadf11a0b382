"""Which words translate which, estimated once from the corpus.

`alignment.py` makes the estimate, by the model in `ibm1.py`. `lexicon.py` is what a model keeps.
"""
