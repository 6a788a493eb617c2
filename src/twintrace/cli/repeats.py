"""An option that is given twice is honoured or refused. Click by itself keeps the last and drops the rest."""

from collections import defaultdict

import click

# Scripts give a usual place first and another after it, and where a result goes has no part in its verdict.
_LAST_ONE_COUNTS = "out"


def refuse_repeats(command: click.Command, name: str | None, arguments: list[str], parent: click.Context) -> None:
    """Checks a command and its subcommands. A flag may be repeated, and so may an option that collects its values."""
    context = click.Context(command, parent, name, **command.context_settings)
    _, rest, order = command.make_parser(context).parse_args(list(arguments))
    given: dict[str | None, list[click.Option]] = defaultdict(list)
    for parameter in order:
        if isinstance(parameter, click.Option) and not parameter.multiple and not parameter.count:
            given[parameter.name].append(parameter)
    given.pop(_LAST_ONE_COUNTS, None)
    for first, *others in given.values():
        for other in others:
            if other is not first:
                raise click.UsageError(f"{first.opts[0]} and {other.opts[0]} cannot go together.", context)
            if not first.is_flag:
                raise click.UsageError(f"{' or '.join(first.opts)} is given twice, and takes only one value.", context)
    if isinstance(command, click.Group) and rest and (subcommand := command.get_command(context, rest[0])):
        refuse_repeats(subcommand, rest[0], rest[1:], context)
