"""How good a translation is likely to be."""

from annotated_mt.storage.calibration import Calibration
from annotated_mt.storage.spec import ModelSpec

DEFAULT = Calibration(bias=0.0, weights={}, low_confidence=0.4)


def calibration_of(spec: ModelSpec) -> Calibration:
    """What the model's run fitted for the direction in use, or else the default."""
    return spec.calibrations.get((spec.src, spec.tgt), DEFAULT)
