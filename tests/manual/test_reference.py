"""The manual names only what exists, and what exists is explained in the manual or in `--help`."""

import re
import shlex
import subprocess
from itertools import takewhile
from pathlib import Path
from typing import get_args

import click
import pytest
from manual.pages import MANUAL, PAGES, ROOT, Page

from twintrace import api
from twintrace.cli import twintrace
from twintrace.model.actions import Action
from twintrace.model.requirements import Requirement
from twintrace.pytest_plugin import pytest_addoption

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
SPANS = [span for page in MANUAL for span in page.code_spans]
SOURCE, SUITE = ("".join(map(Path.read_text, ROOT.glob(f"{folder}/**/*.py"))) for folder in ("src", "tests"))
OPTION = r"(?<![\w-])--[a-z][a-z-]*"


def contexts(context):
    yield context
    if isinstance(group := context.command, click.Group):
        for name in group.list_commands(context):
            command = group.get_command(context, name)
            yield from contexts(click.Context(command, context, name, **command.context_settings))


TOP = click.Context(twintrace, info_name="twintrace", **twintrace.context_settings)
COMMANDS = {tuple(context.command_path.split()[1:]): context for context in contexts(TOP)}


def options_of(context):
    options = [each for each in context.command.get_params(context) if isinstance(each, click.Option)]
    return {name: option for option in options for name in (*option.opts, *option.secondary_opts)}


def command_of(words):
    """The command that the words begin with, and the words that are left."""
    path = max((path for path in COMMANDS if tuple(words[: len(path)]) == path), key=len)
    return COMMANDS[path], words[len(path) :]


@every_page
def test_the_commands_of_examples_parse(page, tmp_path, monkeypatch):
    # Parsing `--junit` writes its file.
    monkeypatch.chdir(tmp_path)
    for line in (command.text for command in page.commands):
        if found := re.search(r"(?:^|\$\()twintrace (.*)", line):
            lexer = shlex.shlex(found[1], posix=True, punctuation_chars=True)
            lexer.whitespace_split = True
            context, words = command_of(list(takewhile(lambda word: word not in ("|", ">>", ")"), lexer)))
            assert not isinstance(context.command, click.Group) or all(word.startswith("-") for word in words), line
            context.command.make_context(context.info_name, words, context.parent)


@every_page
def test_commands_and_options_in_the_text_exist(page):
    plugin = pytest.Parser(_ispytest=True)
    pytest_addoption(plugin)
    every_option = {name for context in COMMANDS.values() for name in options_of(context)}
    every_option |= {name for option in plugin.getgroup("twintrace").options for name in option.names()}
    for span in page.code_spans:
        context, words = command_of(span.removeprefix("twintrace ").split())
        if span.startswith("--") or (context is TOP and span.startswith("twintrace ")):
            assert not re.match("[a-z]", words[0]), f"`{span}` names no command"
            assert set(re.findall(OPTION, span)) <= every_option, span
        elif context is not TOP:
            is_unknown = isinstance(context.command, click.Group) and words and re.match("[a-z]", words[0])
            assert not is_unknown, f"`{span}` names no command"
            assert set(re.findall(OPTION, span.partition(" -- ")[0])) <= set(options_of(context)), span


def shown_defaults(name, context):
    record = name in options_of(context) and options_of(context)[name].get_help_record(context)
    found = record and re.search(r"\[default: (.*?)[];]", record[1])
    return found[1].split(", or ") if found else []


@every_page
def test_defaults_are_those_of_the_help(page):
    for name, default in re.findall(rf"`({OPTION})`\s\(`?([\w./]+)%?`?\)", page.text):
        assert any(default in shown_defaults(name, context) for context in COMMANDS.values()), name


@every_page
def test_variables_exist(page):
    for name in re.findall(r"(?:TWINTRACE|HOMEBOY)_[A-Z_]+", page.text):
        # The source puts some together from a prefix and the rest.
        rest = name.removeprefix("HOMEBOY_").removeprefix("TWINTRACE_TASK_")
        assert any(form in SOURCE or form in SUITE for form in (name, f'"{rest}')), name


@every_page
def test_make_targets_exist(page):
    for line in (*page.code_spans, *(command.text for command in page.commands)):
        if line.startswith("make "):
            subprocess.run(["make", "--dry-run", line.split()[1]], cwd=ROOT, check=True, capture_output=True)


@every_page
def test_links_lead_somewhere(page):
    for link in page.links:
        path, _, anchor = link.partition("#")
        target = (page.path.parent / path).resolve() if path else page.path
        assert target.exists(), link
        assert not anchor or Page(target).anchors.count(anchor) == 1, link


def test_the_readme_lists_every_page():
    readme, *others = MANUAL
    assert {page.name for page in others} <= set(readme.links)


def test_pages_that_the_source_names_exist():
    assert set(re.findall(r"docs/[\w-]+\.md", SOURCE)) <= {page.name for page in MANUAL}


def test_every_command_is_in_the_manual():
    lines = [*SPANS, *(command.text for page in MANUAL for command in page.commands)]
    named = [line.removeprefix("twintrace ").split() for line in lines]
    assert [path for path in COMMANDS if not any(tuple(words[: len(path)]) == path for words in named)] == []


def test_every_command_and_option_explains_itself():
    """An option that `--help` hides must be in the manual."""
    in_manual, unexplained = set(re.findall(OPTION, " ".join(SPANS))), []
    for context in COMMANDS.values():
        assert context.command.help, context.command_path
        for name, option in options_of(context).items():
            if not (name in in_manual if option.hidden else re.match("[A-Z]", option.help or "")):
                unexplained.append(f"{context.command_path} {name}")
    assert unexplained == []


def test_no_summary_is_cut_short_in_a_list_of_commands():
    lists = [context.get_help().partition("Commands:")[2] for context in COMMANDS.values()]
    assert re.findall(r".*\.\.\.$", "\n".join(lists), re.MULTILINE) == []


def test_every_action_requirement_and_function_is_in_the_manual():
    tags = {kind.__struct_config__.tag for union in (Action, Requirement) for kind in get_args(union)}
    assert {*tags, *api.__all__} - {span.partition("(")[0] for span in SPANS} == set()
