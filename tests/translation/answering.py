"""A translator for documents that runs no stages, so that a test decides what comes back."""

from annotated_mt.translation.segment import Translated, Translation

FIRST_TAG = 0xE000
TAG_FORMS = {"opening": "<g{}>", "closing": "</g{}>", "standalone": "<x{}/>"}


def with_tags(text, tags, names):
    """The text with each tag's name at its offset."""
    for tag, name in reversed(list(zip(tags, names, strict=True))):
        text = text[: tag.offset] + name + text[tag.offset :]
    return text


def legible(text, tags):
    """As in `A <g1>red</g1> dog runs <x2/>`."""
    return with_tags(text, tags, [TAG_FORMS[tag.role].format(tag.number) for tag in tags])


def answering(answer, asked=None):
    """`answer` gets each text with a private character for each tag, which it may move or lose.

    `asked` collects the texts, with legible tags.
    """

    def translate_one(segment):
        if asked is not None:
            asked.append(legible(segment.text, segment.tags))
        tag_of = {chr(FIRST_TAG + n): tag for n, tag in enumerate(segment.tags)}
        text, tags = "", []
        for character in answer(with_tags(segment.text, segment.tags, tag_of)):
            if character in tag_of:
                tags.append(tag_of[character]._replace(offset=len(text)))
            else:
                text += character
        return Translated((Translation(text, 0.0),), tags=tuple(tags))

    return lambda segments, _: [translate_one(segment) for segment in segments]
