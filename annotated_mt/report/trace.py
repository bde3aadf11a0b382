"""One sentence through the model, with all that there is to see on the way."""

from typing import NamedTuple

import torch
from torch import Tensor

from annotated_mt.corpus.pair import trim
from annotated_mt.decoding.options import Search
from annotated_mt.errors import InputError
from annotated_mt.evaluation.attention_maps import KINDS, attention_maps
from annotated_mt.runtime import Runtime
from annotated_mt.storage.spec import Model
from annotated_mt.translation.engines.torch_engine import TorchEngine

MOST_PIECES, RUNNERS_UP = 128, 4


class Choice(NamedTuple):
    piece: str
    probability: float


class Trace(NamedTuple):
    text: str
    source: list[str]
    translation: str
    complete: bool  # False if the length limit ended it.
    start: str  # The piece that the decoder reads first.
    choices: list[list[Choice]]  # For each output piece: itself, and then its runners-up.
    maps: dict[str, Tensor]  # By kind: (layers, H, queries, keys).


@torch.no_grad()
def trace(model: Model, text: str, runtime: Runtime) -> Trace:
    (source, target), network = model.spec.vocabularies, model.network.to(runtime.device)
    if any("\ud800" <= character <= "\udfff" for character in text):
        raise InputError("--text is not UTF-8. Set your terminal to UTF-8.")
    [ids] = source.encode([trim(text)])
    if not trim(text) or len(ids) > MOST_PIECES:
        raise InputError(
            f"--text has {len(ids) - 1} pieces. Give one sentence, of 1 to {MOST_PIECES - 1}."
        )
    search = Search().with_defaults(model.spec.search)
    [(_, [found])] = TorchEngine([model.copy()], runtime).search([ids], [[0]], search)
    output = found.ids + [target.special.eos] * found.complete

    read, written = (
        torch.tensor([x], device=runtime.device) for x in (ids, [target.special.bos, *output])
    )
    inputs = read, torch.ones_like(read, dtype=torch.bool).view(1, 1, 1, -1), written[:, :-1]
    choices = []
    for piece, p in zip(output, network.generator(network(*inputs)[0]).softmax(-1), strict=True):
        others = [each for each in p.topk(RUNNERS_UP + 1).indices.tolist() if each != piece]
        shown = [piece, *others[:RUNNERS_UP]]
        choices.append([Choice(target.table[each], p[each].item()) for each in shown])
    maps = attention_maps(network, *inputs, list(KINDS))
    return Trace(
        text,
        [source.table[each] for each in ids],
        target.decode(found.ids).strip(),
        found.complete,
        target.table[target.special.bos],
        choices,
        {kind: weights.squeeze(1).cpu() for kind, weights in maps.items()},
    )
