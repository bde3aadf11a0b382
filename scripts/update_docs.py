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

from annotated_mt.config import AUTO_KEYS, KEYS, Config
from annotated_mt.run.context import NAMED_PARTS
from annotated_mt.settings import flatten

ROOT = Path(__file__).parent.parent
QUOTE = re.compile(r"<!-- code: (\S+)(.*?) -->\n(?:```python\n.*?```\n)?", re.DOTALL)
INTRODUCTION = """\
# Config reference

<!-- Made by: python scripts/update_docs.py -->

A config is a TOML file with any of the keys below. `--set section.key=value` overrides the file,
and flags such as `--time` override both. A budget on the command line replaces all of the file's
budgets. Paths are relative to the working directory.

```toml
[model]
d_model = 256
dropout = 0.1
```

A key whose default is *auto* is [chosen by rule](training.md#how-settings-are-chosen) unless you
set it, with or without a config file. An unknown key is an error."""


def config_reference() -> str:
    lines = [INTRODUCTION]
    defaults = flatten(Config().model_dump())
    for section, names in groupby(KEYS, lambda name: name.partition(".")[0]):
        lines.append(f"\n## [{section}]\n\n| Key | Default | Meaning |\n|---|---|---|")
        for name in names:
            field = KEYS[name]
            default = "*auto*" if name in AUTO_KEYS else f"`{json.dumps(defaults[name])}`"
            choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
            choices = NAMED_PARTS.get(name, choices)
            listed = f" Values: {', '.join(f'`{c}`' for c in choices)}." if choices else ""
            lines.append(
                f"| `{name.partition('.')[2]}` | {default} | {field.description}{listed} |"
            )
    return "\n".join(lines) + "\n"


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
