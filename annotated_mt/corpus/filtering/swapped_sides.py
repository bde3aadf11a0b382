"""A corpus whose two sides are the wrong way round. Each pair is a fine translation, so the other
rules see nothing wrong, but the model would learn the opposite direction."""

from collections.abc import Iterator, Sequence
from itertools import islice

from annotated_mt.config import DataConfig
from annotated_mt.corpus.corpus import Corpus
from annotated_mt.corpus.filtering.language import identifier
from annotated_mt.events import silent
from annotated_mt.languages import are_two_languages, language_code

FEWEST_PAIRS = 5
READ_PAIRS = 2000  # From the start of each corpus.
IDENTIFIED_PAIRS = 50  # The longest of those, since the identifier errs on short lines.


def wrong_way_round(corpora: Sequence[Corpus], data: DataConfig) -> Iterator[str]:
    """Yield a warning for each corpus in which a side is mostly in the language of the other, and
    neither is in its own. So it is enough that the identifier knows one of the two languages."""
    for corpus in corpora:
        src, tgt = corpus.languages or data.directions[0]
        if corpus.is_synthetic or not are_two_languages(src, tgt):
            continue
        pairs = list(islice(corpus.pairs(silent), READ_PAIRS))
        pairs.sort(key=lambda pair: -min(len(pair.source), len(pair.target)))
        pairs = pairs[:IDENTIFIED_PAIRS]
        if len(pairs) < FEWEST_PAIRS:
            continue
        source = main_language([pair.source for pair in pairs])
        target = main_language([pair.target for pair in pairs])
        is_either_right = source == language_code(src) or target == language_code(tgt)
        is_either_swapped = source == language_code(tgt) or target == language_code(src)
        if is_either_swapped and not is_either_right:
            yield (
                f"{corpus.name}: the two sides seem to be the wrong way round, so that the model "
                f"would learn to translate {tgt} to {src}. Swap the names of the two columns or "
                "files. Where columns have no names, give the source's first, as in --columns 2,1."
            )


def main_language(texts: Sequence[str]) -> str | None:
    """The language in which the identifier finds more than half of the texts, if there is one."""
    labels = [identifier().classify(text)[0] for text in texts]
    return next((label for label in labels if 2 * labels.count(label) > len(labels)), None)
