"""Options that several commands share."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import click

from twintrace.builds.registry import DEFAULT_REGISTRY
from twintrace.cli.output import echo
from twintrace.cli.report_options import PATH as PATH
from twintrace.scenarios.inputs import DEFAULT_ACCEPTED

run_folder_argument = click.argument("run_folder", type=PATH)
baseline_option = click.option(
    "--baseline", metavar="BUILD", help="The build to compare with, such as git:main. Without one, any fault fails."
)
baseline_again_option = click.option("--baseline", metavar="BUILD", help="The baseline, in place of the run's own.")
candidate_again_option = click.option("--candidate", metavar="BUILD", help="The candidate, in place of the run's own.")
browser_option = click.option(
    "--browser",
    type=click.Choice(["chromium", "firefox", "webkit"]),
    default="chromium",
    show_default=True,
    help="The engine.",
)
path_option = click.option("--path", help="Where in the app to start, such as /settings.")
story_option = click.option("--story", metavar="ID", help="A story to start at, if the build is a Storybook.")
registry_option = click.option(
    "--registry", type=PATH, default=DEFAULT_REGISTRY, show_default=True, help="Where fixture@build is looked up."
)


def _remember_json(context: click.Context, _: click.Parameter, wanted: bool) -> bool:
    context.meta["json"] = wanted
    return wanted


json_option = click.option("--json", "as_json", is_flag=True, callback=_remember_json, help="Print one JSON object.")


def build_options(command: Callable[..., None]) -> Callable[..., None]:
    """Passes them to the command as one `access`, with any other options that belong in it."""

    @registry_option
    @click.option(
        "--project", type=PATH, help="The file that says how git refs are built.  [default: the nearest twintrace.json]"
    )
    @click.option("--install-command", metavar="COMMAND", help="Installs a ref's dependencies.")
    @click.option("--build-command", metavar="COMMAND", help="Builds a ref.")
    @click.option("--output-dir", metavar="FOLDER", help="Where the build leaves the pages.")
    @click.option("--serve-command", metavar="COMMAND", help="Serves a ref on $PORT, in place of --output-dir.")
    @click.option("--api-command", metavar="COMMAND", help="Serves a ref's /api on $PORT.")
    @click.option("--build-env", metavar="NAME", multiple=True, help="A variable that the cache must not ignore.")
    @click.option(
        "--allow-host", "allow_hosts", metavar="HOST", multiple=True, help="Another machine that the page may reach."
    )
    @click.option("--storage-state", type=PATH, help="A login: Playwright's file of cookies and storage.")
    @wraps(command)
    def with_access(**options: Any) -> None:
        from dataclasses import fields

        from twintrace.scenarios.config import Access

        given = {field.name: options.pop(field.name) for field in fields(Access) if field.name in options}
        command(access=Access(**given, on_build=partial(echo, error=True)), **options)

    return with_access


def access_options(command: Callable[..., None]) -> Callable[..., None]:
    """Passes them to the command as one `access`."""

    @click.option("--adapter", type=PATH, help="A script that defines window.__traceFixture for a page that has none.")
    @click.option("--allow-writes", is_flag=True, help="Let the page write to servers that twintrace did not start.")
    @click.option(
        "--workers", type=click.IntRange(1, 256), help="How many browsers to use.  [default: one for each core]"
    )
    @click.option(
        "--accepted", type=PATH, help=f"Known findings, from `twintrace accept`.  [default: {DEFAULT_ACCEPTED}]"
    )
    @click.option("--har", type=PATH, help="Recorded traffic, which answers fetch and XHR in place of the servers.")
    @wraps(built := build_options(command))
    def with_access(**options: Any) -> None:
        built(**options)

    return with_access
