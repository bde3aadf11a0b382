"""The code of template languages, such as Jinja, Liquid, Handlebars, Hugo, ERB and PHP.

It can stand anywhere in a document, since it is run before the document is parsed.
"""

from collections.abc import Iterable

import regex

from annotated_mt.documents.codes import Chunk, Code, Group, Kind, with_codes

# A character of template code. These end tags show that an opening brace was only script or sample.
INSIDE = r"(?!</(?:script|style|code)>)(?s:.)"


def between(opening: str, closing: str) -> str:
    """A pattern for all from an opening to the next closing, unless another opening comes first."""
    return rf"{opening}(?:(?!{opening}){INSIDE})*?{closing}"


def nested_braces(depth: int) -> str:
    """A pattern for a pair of braces, with up to `depth` levels of further pairs inside."""
    inner = f"|{nested_braces(depth - 1)}" if depth else ""
    return rf"\{{(?:(?![{{}}]){INSIDE}{inner})*+\}}"


BRACES = nested_braces(4)
# The name of a block that fills in an attribute, a style sheet or a script, such as `body_class`.
CODE_NAME = r"\w*(?:class(?:es)?|css|js|scripts?|styles?|url|attrs)"
# A block whose content is no prose, from its opening tag to its closing one.
CODE_BLOCK = (
    r"\{(?:%-?|\{[<%])\s*(?P<block>highlight|comment|code|codeblock|mermaid|math|katex"
    rf"|(?:block|set)(?=\s+{CODE_NAME}\s*-?%))\b"
    r"(?s:.){0,20000}?\{(?:%-?\s*end|\{[<%]\s*/)(?P=block)\b[^{}]*\}\}?"
)
TEMPLATE_CODE = regex.compile(
    "|".join(
        [
            CODE_BLOCK,
            between(r"\{%", r"%\}"),
            between(r"\{#\s", r"#\}"),
            rf"(?=\{{\{{|\{{\s*\w+\s*,\s*(?:plural|select)){BRACES}",  # The latter are ICU's.
            between(r"\{\{", r"\}\}"),
            rf"\${BRACES}",
            between("<%", "%>"),
            r"</?[#@][a-z][^<>]*>",  # A tag of FreeMarker.
            r"<\?(?:php|=)(?s:.)*?(?:\?>|\Z)",
        ]
    )
)
# The start of code that gives a value, such as a name. Other code may be a condition or a loop.
VALUE = regex.compile(
    r"""
    \{\{ (?! [-~\s]* (?: [#/^!<%] | (?: if|else|end|range|with|block|define ) \b ) )
    | \{%-? \s* (?: trans|translate ) \s+ ["'] | <[%?]= | <\?php \s+ echo\b | \$\{
    | \{ (?! else|end ) \s* \$? \w[\w.]* \s* \} | @\w+\.
    """,
    regex.VERBOSE,
)
COMMENT = regex.compile(r"\{#|\{\{[-~\s]*(?:!|/\*)|\{/\*|<%(?:#|--)|\{%-?\s*comment\b")


def template_code(source: str) -> Code:
    """The code for a piece of template code, with its source as the data.

    A value moves in its sentence like a word. Anything else may be one of several parts that must
    keep their order, as `{% if %}` and `{% endif %}` must, so no sentence goes past it.
    """
    kind = Kind.WORD if VALUE.match(source) else Kind.STOP
    return Code(kind, source, unread="" if COMMENT.match(source) else source)


def with_template_codes(text: str, pattern: regex.Pattern[str] = TEMPLATE_CODE) -> list[Chunk]:
    """Split a text into strings and a code for each piece of template code in it."""
    return [
        template_code(chunk.data) if isinstance(chunk, Code) else chunk
        for chunk in with_codes(text, pattern, Kind.STOP)
    ]


def with_control_code_grouped(chunks: Iterable[Chunk]) -> list[Chunk]:
    """Keep the conditions and loops of templates, in the strings of any format, from the model.

    Values stay in the text, since the translator knows them as placeholders.
    """
    grouped: list[Chunk] = []
    for chunk in chunks:
        if isinstance(chunk, Code):
            grouped.append(chunk)
            continue
        for part in with_template_codes(chunk):
            if isinstance(part, str):
                grouped.append(part)
            elif part.kind is Kind.WORD:
                grouped.append(part.data)
            else:
                grouped.append(Group(Kind.STOP, [part.data], unread=part.unread))
    return grouped
