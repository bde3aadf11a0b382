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
from annotated_mt.vocabulary.vocabulary import Vocabulary

MOST_PIECES = 128  # The page holds every attention weight, so it grows with the square of this.
RUNNERS_UP = 4  # The other pieces that are shown beside each piece of the output.


class PieceChoice(NamedTuple):
    piece: str
    probability: float


class Trace(NamedTuple):
    text: str
    source: list[str]  # The pieces of the text.
    translation: str
    complete: bool  # False if the length limit ended it.
    start: str  # The piece that the decoder reads first.
    choices: list[list[PieceChoice]]  # For each output piece: itself, and then its runners-up.
    maps: dict[str, Tensor]  # The attention weights of each kind: (layers, H, queries, keys).


@torch.no_grad()
def trace_sentence(model: Model, text: str, runtime: Runtime) -> Trace:
    """Translate a sentence with the model's own search, and record what the model did on the way.

    A search keeps neither probabilities nor attention weights. So the model then reads the source
    and the whole translation again, in one forward pass.
    """
    source_vocabulary, target_vocabulary = model.spec.vocabularies
    source_ids = encode_sentence(text, source_vocabulary)
    search = Search().with_defaults(model.spec.search)
    engine = TorchEngine([model.copy()], runtime)
    [(_, [best])] = engine.search([source_ids], sampling_seeds=[[0]], search=search)
    output_ids = [*best.ids, target_vocabulary.special.eos] if best.complete else best.ids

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
        source=[source_vocabulary.table[piece_id] for piece_id in source_ids],
        translation=target_vocabulary.decode(best.ids).strip(),
        complete=best.complete,
        start=target_vocabulary.table[start_id],
        choices=[
            piece_and_runners_up(piece_id, probabilities, target_vocabulary)
            for piece_id, probabilities in zip(output_ids, distributions, strict=True)
        ],
        maps={kind: weights.squeeze(1).cpu() for kind, weights in maps.items()},
    )


def encode_sentence(text: str, vocabulary: Vocabulary) -> list[int]:
    """The ids of the sentence of `--text`, with its end marker.

    A sentence that is blank, not UTF-8, or too long to show raises an error.
    """
    # Python turns the bytes of an argument that are not UTF-8 into lone surrogates.
    if any("\ud800" <= character <= "\udfff" for character in text):
        raise InputError("--text is not UTF-8. Set your terminal to UTF-8.")
    [ids] = vocabulary.encode([trim(text)])
    if not trim(text) or len(ids) > MOST_PIECES:
        raise InputError(
            f"--text has {len(ids) - 1} pieces. Give one sentence, of 1 to {MOST_PIECES - 1}."
        )
    return ids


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
