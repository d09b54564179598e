"""The generated pages, and the help that they come from."""

import shlex

import pytest

from scripts.reference import pages
from scripts.surface import commands, sections

COMMANDS = dict(commands())


def test_the_pages_match_the_source():
    for path, text in pages().items():
        assert path.read_text("utf-8") == text, f"{path.name} is out of date: run `make reference`"


def test_every_setting_is_explained():
    assert [f"{path}.{key}" for path, keys in sections() for key, field in keys.items() if not field.description] == []


@pytest.mark.parametrize("path", COMMANDS)
def test_help_has_an_example_of_the_command_with_real_options(cerne, path):
    shown = cerne(*path.split()[1:], "--help")
    assert shown.code == 0 and f"Example: {path}" in shown.out

    example = COMMANDS[path].help.partition("Example: ")[2]
    command = COMMANDS[max((each for each in COMMANDS if example.startswith(each)), key=len)]
    flags = {word for word in shlex.split(example) if word.startswith("-")}
    assert flags <= {flag for each in command.params for flag in each.opts + each.secondary_opts}
