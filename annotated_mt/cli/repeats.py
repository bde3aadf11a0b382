"""Noticing a flag that is given twice, whose first value would otherwise be lost in silence."""

from collections import Counter
from typing import Any

from typer.core import TyperCommand

from annotated_mt.cli.terminal import terminal
from annotated_mt.errors import InputError
from annotated_mt.events import Warn

FLAGS_THAT_NAME_TEXT = {"--valid", "--test", "--input", "--source", "--glossary"}


class RepeatCheckingCommand(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Check for flags that take one value and are given several, and then parse as usual.

        Scripts override a setting by giving it again, so that gets only a warning. But whoever
        names two texts wants both of them read, so that is refused.
        """
        values, _, given_options = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given_options).items():
            takes_one_value = not option.multiple and not getattr(option, "is_flag", True)
            if times == 1 or not takes_one_value:
                continue
            flag = max(option.opts, key=len)
            if flag in FLAGS_THAT_NAME_TEXT:
                raise InputError(f"{flag} is given {times} times, but takes one. Join the texts.")
            last = "the last"
            if flag != "--api-key":  # A key must not reach a log.
                last = f"the last, {values[option.name or '']},"
            terminal(Warn(f"{flag} is given {times} times. Only {last} counts."))
        return super().parse_args(ctx, args)
