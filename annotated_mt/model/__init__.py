"""The Transformer of Vaswani et al. (2017). Start reading at `transformer.py`."""
