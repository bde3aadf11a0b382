"""What a run measured on its validation pairs, so that it can judge translations with no reference.

`run/closing/calibration.py` makes this record, and `translation/checks/` uses it.
"""

from pydantic import BaseModel, ConfigDict, FiniteFloat, PositiveFloat


class Calibration(BaseModel):
    """How to judge the translations of one direction of a model.

    The defaults are for a model that has no record, as a public one has not. Their confidence lies
    between the fits of t5-small and of a five-minute model on Tatoeba's English and German.
    """

    model_config = ConfigDict(frozen=True)

    # The confidence is the logistic function of the bias plus the weighted sum of the features.
    bias: FiniteFloat = -2.5
    weights: dict[str, FiniteFloat] = {"doubt": -1.4}  # By the name of the feature.
    low_confidence: FiniteFloat = 0.4  # A quarter of the validation pairs had less confidence.
    length_ratio: PositiveFloat = 1.0  # The usual length of a translation over that of its source.
    # How many letters of a sentence may lack a counterpart, or be left as they are, with no
    # warning. Where the lexicon is weak or the targets copy much, good translations need more.
    omitted_letters: FiniteFloat = 8.0
    untranslated_letters: FiniteFloat = 8.0


UNFITTED = Calibration()
