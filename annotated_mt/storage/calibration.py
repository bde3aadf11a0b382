"""What a run measured on its validation pairs, so that it can judge translations with no reference.

`run/calibration.py` makes this record, and `translation/checks/` uses it. A model that has none, as
a public one has not, gets the defaults in `translation/checks/confidence.py`.
"""

from pydantic import BaseModel, ConfigDict, FiniteFloat


class Calibration(BaseModel):
    """How to judge the translations of one direction of a model."""

    model_config = ConfigDict(frozen=True)

    # The confidence is the logistic function of the bias plus the weighted sum of the features.
    bias: FiniteFloat
    weights: dict[str, FiniteFloat]  # By the name of the feature.
    low_confidence: FiniteFloat  # A quarter of the validation pairs had less confidence than this.
    length_ratio: FiniteFloat = 1.0  # The usual length of a translation over that of its source.
