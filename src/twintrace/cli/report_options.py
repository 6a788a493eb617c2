"""Options that ask for a result in a file. Workload commands use them too, so nothing heavy is imported here."""

from pathlib import Path

import click

PATH = click.Path(path_type=Path)


def _claim_junit(context: click.Context, _: click.Parameter, path: Path | None) -> Path | None:
    """Until there is a result the file holds an error, so that not even a killed command leaves an old pass."""
    context.meta["junit"] = path
    if path and not context.resilient_parsing:
        from twintrace.export.text_reports import write_junit_error

        write_junit_error(str(context.info_name), "The command did not finish.", path)
    return path


junit_option = click.option(
    "--junit", type=PATH, metavar="FILE", callback=_claim_junit, help="Also write the result as JUnit XML."
)
single_file_option = click.option(
    "--single-file", type=PATH, metavar="FILE", help="Also write the report as one HTML file."
)
