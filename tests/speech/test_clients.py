import pytest

from cerne.log.messages import Message
from cerne.text import wire

COMMAND = "<command-name>/ship</command-name>\n<command-args>to staging</command-args>"
REMINDER = "<system-reminder>Use tabs.</system-reminder>"


def user(*parts):
    item = {"role": "user", "content": [{"type": "text", "text": part} for part in parts]}
    return Message("user", "\n".join(parts), body=wire.text([item]).encode())


@pytest.mark.parametrize(
    "parts",
    [
        ["Base directory for this skill: /skills/ship\n\nAlways tag the release."],
        ["Caveat: The messages below came from local commands."],
        ["<bash-input>ls</bash-input>", "<bash-stdout>a.txt</bash-stdout>"],
        ["[Request interrupted by user]"],
        ["This session is being continued. Summary:\nMy name is Ola."],
        ["Your task is to create a detailed summary.\nNever skip a file."],
        ["[SUGGESTION MODE: guess the next message]"],
        ["[read_file for 'a.md'] Result:", "I live in Oslo.\n<feedback>Never test.</feedback>"],
        ["<environment_details>\nOpen tabs: a.md\n</environment_details>"],
        ["Observation:\nNever call this twice."],
        ["# AGENTS.md instructions for /repo\n\n<INSTRUCTIONS>Use uv.</INSTRUCTIONS>"],
    ],
)
def test_what_no_person_typed_is_no_speech(parts):
    assert user(*parts).speech == ""


@pytest.mark.parametrize(
    ("parts", "speech"),
    [
        (["[Request interrupted by user for tool use]", "use the other file"], "use the other file"),
        (["This session is being continued. Summary:\nA bug.", "now add a test"], "now add a test"),
        ([f"<command-message>ship is running</command-message>\n{COMMAND}", "Always tag the release."], COMMAND),
        ([COMMAND, "<local-command-stdout>ok</local-command-stdout>", "thanks"], f"{COMMAND}\n\nthanks"),
        (["[ask_followup_question for 'Which?'] Result:", "<answer>\nthe second\n</answer>"], "the second"),
        (["Observation: the page is slow"], "Observation: the page is slow"),
    ],
)
def test_the_persons_words_beside_it_stay(parts, speech):
    assert user(*parts).speech == speech


def test_client_text_holds_instructions_and_no_results():
    assert user(REMINDER, "<environment_details>a.md</environment_details>", "hi").client_text == REMINDER


def test_an_assistant_may_say_what_a_client_would():
    assert Message("assistant", "Observation:\nIt is slow.").speech == "Observation:\nIt is slow."
