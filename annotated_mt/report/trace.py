"""Following one sentence through a model: its pieces, their probabilities, and the attention."""

from typing import NamedTuple

import torch
from torch import Tensor

from annotated_mt.corpus.pair import trim
from annotated_mt.decoding.options import Search
from annotated_mt.errors import InputError
from annotated_mt.evaluation.attention_maps import ATTENTION_KINDS, attention_maps
from annotated_mt.runtime import Runtime
from annotated_mt.storage.spec import Model
from annotated_mt.translation.engines.torch_engine import TorchEngine
from annotated_mt.translation.pipeline import translate_segments
from annotated_mt.translation.segment import Segment, Translated
from annotated_mt.translation.windows import no_progress
from annotated_mt.vocabulary.vocabulary import Vocabulary

MOST_PIECES = 128  # The page holds every attention weight, so it grows with the square of this.
RUNNERS_UP = 4  # The other pieces that are shown beside each piece of the output.


class PieceChoice(NamedTuple):
    piece: str
    probability: float


class Trace(NamedTuple):
    """A text's translation, and the model's work on its first sentence."""

    text: str
    translated: Translated  # What `amt translate` makes of the text.
    shown: list[str]  # What the model was given for each sentence, after the stages.
    source: list[str]  # The pieces of the first of those.
    start: str  # The piece that the decoder reads first.
    choices: list[list[PieceChoice]]  # For each output piece: itself, and then its runners-up.
    maps: dict[str, Tensor]  # The attention weights of each kind: (layers, H, queries, keys).


@torch.no_grad()
def trace_sentence(model: Model, text: str, runtime: Runtime) -> Trace:
    """Translate a text as `amt translate` does, and record what the model did on the way.

    A search keeps neither probabilities nor attention weights. So the model then reads the first
    sentence that it was shown and its whole output for that again, in one forward pass. If the text
    was copied without the model, there are no pieces and no attention weights.
    """
    source_vocabulary, target_vocabulary = model.spec.vocabularies
    check_text(text, source_vocabulary)
    engine = TorchEngine([model.copy()], runtime)
    [translated] = translate_segments([Segment(text, line=1)], engine, Search(), no_progress)
    exchanges = translated.translations[0].exchanges
    if not exchanges:
        return Trace(text, translated, shown=[], source=[], start="", choices=[], maps={})
    [source_ids] = source_vocabulary.encode([exchanges[0].source])
    output_ids = list(exchanges[0].output_ids)
    if exchanges[0].complete:
        output_ids.append(target_vocabulary.special.eos)

    network = model.network.to(runtime.device)
    start_id = target_vocabulary.special.bos
    source = torch.tensor([source_ids], device=runtime.device)
    mask = torch.ones_like(source, dtype=torch.bool).view(1, 1, 1, -1)
    decoder_input = [start_id, *output_ids][:-1]  # Each position reads the piece before it.
    target = torch.tensor([decoder_input], device=runtime.device)
    distributions = network.generator(network(source, mask, target)[0]).softmax(-1)
    maps = attention_maps(network, source, mask, target, list(ATTENTION_KINDS))
    return Trace(
        text=text,
        translated=translated,
        shown=[exchange.source for exchange in exchanges],
        source=[source_vocabulary.table[piece_id] for piece_id in source_ids],
        start=target_vocabulary.table[start_id],
        choices=[
            piece_and_runners_up(piece_id, probabilities, target_vocabulary)
            for piece_id, probabilities in zip(output_ids, distributions, strict=True)
        ],
        maps={kind: weights.squeeze(1).cpu() for kind, weights in maps.items()},
    )


def check_text(text: str, vocabulary: Vocabulary) -> None:
    """Refuse a `--text` that is blank, not UTF-8, or too long to show."""
    # Python turns the bytes of an argument that are not UTF-8 into lone surrogates.
    if any("\ud800" <= character <= "\udfff" for character in text):
        raise InputError("--text is not UTF-8. Set your terminal to UTF-8.")
    [ids] = vocabulary.encode([trim(text)])
    if not trim(text) or len(ids) > MOST_PIECES:
        raise InputError(
            f"--text has {len(ids) - 1} pieces. Give one sentence, of 1 to {MOST_PIECES - 1}."
        )


def piece_and_runners_up(
    written_id: int, probabilities: Tensor, vocabulary: Vocabulary
) -> list[PieceChoice]:
    """The piece that was written at one position, and then the likeliest of the other pieces."""
    likeliest = probabilities.topk(RUNNERS_UP + 1).indices.tolist()
    runners_up = [piece_id for piece_id in likeliest if piece_id != written_id][:RUNNERS_UP]
    return [
        PieceChoice(vocabulary.table[piece_id], probabilities[piece_id].item())
        for piece_id in (written_id, *runners_up)
    ]
