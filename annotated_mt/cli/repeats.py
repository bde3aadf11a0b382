"""A flag that takes one value and is given two would lose the first in silence."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand

from annotated_mt.cli.terminal import terminal
from annotated_mt.errors import InputError
from annotated_mt.events import Warn

TEXTS = {"--valid", "--test", "--input", "--source", "--glossary"}


class CheckedCommand(TyperCommand):
    """Scripts override a setting by giving it again, so that gets only a warning. But whoever
    names two texts wants both of them read."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        values, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            flag = max(option.opts, key=len)
            if times == 1 or option.multiple or getattr(option, "is_flag", True):
                continue
            if flag in TEXTS:
                raise InputError(f"{flag} is given {times} times, but takes one. Join the texts.")
            last = "" if flag == "--api-key" else f", {values[option.name or '']},"
            terminal(Warn(f"{flag} is given {times} times. Only the last{last} counts."))
        return super().parse_args(ctx, args)
