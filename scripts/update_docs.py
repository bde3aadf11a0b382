"""Print docs/config.md from the definitions in annotated_mt/config.py."""

import json
from itertools import groupby
from typing import Literal, get_args, get_origin

from annotated_mt.config import AUTO_KEYS, KEYS, Config
from annotated_mt.run.planning import NAMED_PARTS
from annotated_mt.settings import flatten

INTRODUCTION = """\
# Config reference

<!-- Made by: python scripts/config_reference.py > docs/config.md -->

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


def main() -> None:
    print(INTRODUCTION)
    defaults = flatten(Config().model_dump())
    for section, names in groupby(KEYS, lambda name: name.partition(".")[0]):
        print(f"\n## [{section}]\n\n| Key | Default | Meaning |\n|---|---|---|")
        for name in names:
            field = KEYS[name]
            default = "*auto*" if name in AUTO_KEYS else f"`{json.dumps(defaults[name])}`"
            choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
            choices = NAMED_PARTS.get(name, choices)
            listed = f" Values: {', '.join(f'`{c}`' for c in choices)}." if choices else ""
            print(f"| `{name.partition('.')[2]}` | {default} | {field.description}{listed} |")


if __name__ == "__main__":
    main()
