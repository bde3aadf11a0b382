"""The second rule for all formats: the output has the structure of the input.

We can't foresee all that a model may write, or what it means beside the markup of a document. So
the output is parsed again, and a passage whose translation changes the structure is rejected.
"""

from collections.abc import Sequence

from annotated_mt.documents.passage import Document, Passage


def write_checked(document: Document, source: str) -> str:
    """Write a translated document, without the translations that would change its structure.

    `source` is the text that the document was read from. Usually one comparison settles it.
    """
    output = document.write()
    if document.same_structure(source, output):
        return output
    translated = [passage for passage in document.passages if passage.is_changed]
    set_rejected(translated, True)
    # The comparisons start from here, so that only translations can make a difference.
    accept_harmless(translated, document, untranslated=document.write())
    return document.write()


def accept_harmless(passages: Sequence[Passage], document: Document, untranslated: str) -> None:
    """Accept those of these rejected passages whose translations keep the document's structure.

    One of them at least is known to change it. They are tried by halves, so that each such passage
    costs a number of comparisons that grows only with the logarithm of the document's length.
    """
    if len(passages) <= 1:
        return
    middle = len(passages) // 2
    for half in (passages[:middle], passages[middle:]):
        set_rejected(half, False)
        if not document.same_structure(untranslated, document.write()):
            set_rejected(half, True)
            accept_harmless(half, document, untranslated)


def set_rejected(passages: Sequence[Passage], is_rejected: bool) -> None:
    for passage in passages:
        passage.is_rejected = is_rejected
