"""An option that is given twice is honoured or refused. Click by itself keeps the last and drops the rest."""

from collections import defaultdict

import click


def refuse_repeats(command: click.Command, context: click.Context, arguments: list[str]) -> None:
    """A flag may be repeated, and so may an option that collects its values."""
    given: dict[str | None, list[click.Option]] = defaultdict(list)
    for parameter in command.make_parser(context).parse_args(list(arguments))[2]:
        if isinstance(parameter, click.Option) and not parameter.multiple and not parameter.count:
            given[parameter.name].append(parameter)
    for first, *others in given.values():
        for other in others:
            if other is not first:
                raise click.UsageError(f"{first.opts[0]} and {other.opts[0]} cannot go together.", context)
            if not first.is_flag:
                raise click.UsageError(f"{' or '.join(first.opts)} is given twice, and takes only one value.", context)


class StrictCommand(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if not ctx.resilient_parsing:
            refuse_repeats(self, ctx, args)
        return super().parse_args(ctx, args)
