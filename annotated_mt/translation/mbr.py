"""Minimum Bayes risk: among samples, choose the one that agrees best with all of them.

    choice = argmax over h of the mean over r of chrF(h, r)

The likeliest translation can be an oddity. This one is at the centre of what the model believes.
"""

from collections.abc import Sequence

import fastchrf
import numpy as np


def expected_chrf(samples: Sequence[str]) -> dict[str, float]:
    """Each distinct sample's mean chrF, with every sample in turn as the reference.

    Minimum Bayes risk decoding chooses the sample for which this is highest.
    """
    distinct = list(dict.fromkeys(samples))
    # chrF ignores white space. We remove it here, so that it means what it does to sacreBLEU.
    unspaced = ["".join(text.split()) for text in distinct]
    [chrf] = fastchrf.pairwise_chrf([unspaced], [unspaced])  # (hypotheses, references)
    means = np.average(chrf, axis=1, weights=[samples.count(text) for text in distinct])
    return dict(zip(distinct, means.tolist(), strict=True))
