"""Write docs/config.md, and the code in docs/walkthrough.md, from the source.

With --check, only say whether they are current.
"""

import ast
import json
import re
import sys
import textwrap
from itertools import groupby
from pathlib import Path
from typing import Literal, get_args, get_origin

from annotated_mt.config import AUTO_KEYS, DEFAULT_PRESET, KEYS, PRESETS, Config
from annotated_mt.run.context import NAMED_PARTS
from annotated_mt.settings import flatten

ROOT = Path(__file__).parent.parent
QUOTE = re.compile(r"<!-- code: (\S+)(.*?) -->\n(?:```python\n.*?```\n)?", re.DOTALL)
INTRODUCTION = """\
# Config reference

<!-- Made by: python scripts/update_docs.py -->

To change a setting for one run, add `--set section.key=value` to `amt train`. To keep several
together, put them in a TOML file and name it: `amt train mine.toml --out runs/mine`.

```toml
[model]
d_model = 256
d_ff = 1024

[training]
time = "30m"
```

`--set` overrides the file, and flags such as `--time` override both. A budget on the command line
replaces all of the file's budgets. Paths are relative to the working directory, and an unknown key
is an error. A key whose default is *auto* is
[chosen by a rule](training.md#how-settings-are-chosen)
unless you set it.

## The keys that most people set

Each key is listed once. The sections after this one have the others."""
COMMON_KEYS = """
    data.src data.tgt data.train data.valid data.test cleaning.max_length tokenizer.vocab_size
    model.preset model.d_model model.d_ff model.heads model.encoder_layers model.decoder_layers
    model.dropout training.time training.steps training.epochs training.init training.batch_tokens
    training.optimizer training.learning_rate training.seed training.device decoding.beam
""".split()  # noqa: SIM905
TABLE_HEAD = "| Key | Default | Meaning |\n|---|---|---|"


def config_reference() -> str:
    lines = [INTRODUCTION, "", TABLE_HEAD, *map(table_row, COMMON_KEYS)]
    others = [name for name in KEYS if name not in COMMON_KEYS]
    for section, names in groupby(others, lambda name: name.partition(".")[0]):
        lines += ["", f"## [{section}]", "", TABLE_HEAD, *map(table_row, names)]
    return "\n".join(lines) + "\n"


def table_row(name: str) -> str:
    """A key's line in the reference, with the values that it takes if they are few."""
    field = KEYS[name]
    default = f"`{json.dumps(flatten(Config().model_dump())[name])}`"
    if name == "model.preset":
        default = f'`"{DEFAULT_PRESET}"`'
    elif name.removeprefix("model.") in PRESETS[DEFAULT_PRESET]:
        default = "*from the preset*"
    elif name in AUTO_KEYS:
        default = "*auto*"
    choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
    choices = NAMED_PARTS.get(name, choices)
    listed = f" Values: {', '.join(f'`{choice}`' for choice in choices)}." if choices else ""
    return f"| `{name}` | {default} | {field.description}{listed} |"


def quote(marker: re.Match[str]) -> str:
    """`<!-- code: FILE NAME ... -->`, and below it those definitions, or else the whole file."""
    source = (ROOT / marker[1]).read_text("utf-8")
    code = "\n\n\n".join(definition(source, name) for name in marker[2].split()) or source.strip()
    return f"<!-- code: {marker[1]}{marker[2]} -->\n```python\n{code}\n```\n"


def definition(source: str, name: str) -> str:
    """A function, or a `Class.method` under its class's line, without its docstring."""
    lines, node, shown = source.splitlines(), ast.parse(source), []
    for part in name.split("."):
        node = {getattr(each, "name", ""): each for each in node.body}[part]
        shown += lines[node.lineno - 1 : node.body[0].lineno - 1]
    start = node.body[0].end_lineno if ast.get_docstring(node) else node.body[0].lineno - 1
    return textwrap.dedent("\n".join(shown + lines[start : node.end_lineno]))


def main() -> None:
    config, walkthrough = ROOT / "docs/config.md", ROOT / "docs/walkthrough.md"
    pages = {
        config: config_reference(),
        walkthrough: QUOTE.sub(quote, walkthrough.read_text("utf-8")),
    }
    for path, text in pages.items():
        if "--check" not in sys.argv:
            path.write_text(text, "utf-8")
        elif path.read_text("utf-8") != text:
            sys.exit(f"{path.name} is out of date. Run: python scripts/update_docs.py")


if __name__ == "__main__":
    main()
