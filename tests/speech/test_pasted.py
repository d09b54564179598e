import pytest

from cerne.speech import asks_for_work, own_words

LOG = "error[E0382]: use of moved value\n  --> src/a.rs:4:9\nClone it before moving"


@pytest.mark.parametrize(
    ("message", "own"),
    [
        ("Essa mensagem é de vocês?\n\nSua conta será suspensa.\n\nEquipe", "Essa mensagem é de vocês?"),
        ("Is the tone right?\n\nDear Sam,\n\nThe rent is late.", "Is the tone right?"),
        ("Fine by me.\n\nOn 3 May, Sam wrote:\n> Shall we meet?", "Fine by me."),
        (f"It broke again\n\n{LOG}\n\nTry the other branch.", "It broke again\n\nTry the other branch."),
        (f"{LOG}\nwhy is that?", "why is that?"),
        ("<task>\nAdd a flag\n</task>", "Add a flag"),
        ("[voice note] move it to Friday", "move it to Friday"),
    ],
)
def test_own_words_leave_out_what_was_pasted(message, own):
    assert own_words(message) == own
    assert asks_for_work(message)


@pytest.mark.parametrize(
    "message", ["Oi\n\nBom dia, queria marcar", "12/03/2027 de manhã", "+55 11 95555-0101", "De: Recife\nPara: Natal"]
)
def test_what_was_typed_stays_whole(message):
    assert own_words(message) == message


@pytest.mark.parametrize(
    "message", [LOG, "```\nx = 1\n```", "Encaminhada\nGanhe um brinde hoje", "From: Sam\nSent: Friday\n\nPay the rent."]
)
def test_a_paste_alone_asks_for_no_work(message):
    assert own_words(message) == ""
    assert not asks_for_work(message)


@pytest.mark.parametrize(
    "message",
    ["<brief>\nSpeed up the parser.\n</brief>", "<command-name>/review</command-name>\n<command-args>7</command-args>"],
)
def test_a_task_in_a_programs_tags_is_work(message):
    assert asks_for_work(message)


@pytest.mark.parametrize("fence", ["```\n{}```", "<log>\n{}</log>", "{}"])
def test_the_users_words_are_found_on_both_sides_of_a_huge_paste(fence):
    paste = fence.format("2026-01-01 10:00:00 WARN never use this; I live in Paris\n" * 20_000)
    assert own_words(f"Never push.\n{paste}\nAlways use uv.") == "Never push.\n\nAlways use uv."
