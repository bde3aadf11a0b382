"""The Transformer of Vaswani et al. (2017). Start reading at `transformer.py`.

The names in `__all__` are public, and `docs/python.md` describes them.
"""

from annotated_mt.model.build import make_model
from annotated_mt.model.masks import padding_mask, subsequent_mask
from annotated_mt.model.transformer import Transformer

__all__ = ["Transformer", "make_model", "padding_mask", "subsequent_mask"]
