"""With no model, lines go in one order and from the old end, so that a value never outlives its change."""

import re

import pytest

import cerne
from tests.context.client import calling, chat, filler, result

CLOSING = "Is there anything else that I can help you with today?"
EXCHANGES = 20
BUDGETS = range(150, 1500, 45)


@pytest.fixture(scope="module")
def digest():
    with cerne.Engine(":memory:", settings={"search": {"embedder": "none"}}) as engine:
        yield lambda messages, budget: engine.digest(chat(*messages)["messages"], budget=budget)


def numbered(count=EXCHANGES):
    for n in range(count):
        yield f"Here is my request number {n}, about the {filler(n, 2)}"
        yield f"This is reply number {n}, on {filler(n, 14)} {CLOSING}"


def numbers_of(kind, text):
    return [int(number) for number in re.findall(rf"{kind} number (\d+)", text)]


def test_what_is_spare_goes_first_and_nothing_else_while_the_rest_fits(digest):
    listing = [calling("a", "list_slots"), result("a", filler(3, 2000))]
    made = digest(["Any slots?", *listing, "Several.", *numbered()], 1500)
    assert made.text.count(CLOSING) == 1 and made.tokens <= 1500 < made.tokens_before
    assert numbers_of("request", made.text) == numbers_of("reply", made.text) == list(range(EXCHANGES))


def test_older_replies_go_next_and_only_then_the_oldest_words_with_a_mark(digest):
    everything, stages = list(range(EXCHANGES)), set()
    for budget in BUDGETS:
        made = digest(numbered(), budget)
        requests, replies = numbers_of("request", made.text), numbers_of("reply", made.text)
        assert made.tokens <= budget
        assert requests == everything[EXCHANGES - len(requests) :]
        assert replies == everything[EXCHANGES - len(replies) :]
        assert (made.sections["Conversation"][0] == "[…]") == (requests != everything)
        assert ("older replies are left out" in made.text) == (replies != everything)
        if requests != everything:  # only the matter in hand keeps its replies
            assert len(replies) <= len(requests) / 2
        stages.add((requests == everything, replies == everything))
    assert stages == {(False, False), (True, False), (True, True)}


MOVED = [calling("m", "move_delivery", day="the 19th"), result("m", {"confirmed": True})]
ASIDE = "It has been a long week, with the builders in the kitchen and both of the children at home with a cold. " * 3
CHANGES = {
    "by the user, in other words": (
        ["Write to me at rui@old.example.", "I will write to rui@old.example."],
        ["oh, I lost that one, use rui@new.example", "Done."],
        ("rui@old.example", "rui@new.example"),
    ),
    "in the middle of a long message": (
        ["Write to me at rui@old.example.", "Noted."],
        [f"{ASIDE}By the way, use rui@new.example. {ASIDE}", "Done."],
        ("rui@old.example", "rui@new.example"),
    ),
    "by an action": (
        ["When does the sofa come?", "It comes on the 10th."],
        ["Something came up.", *MOVED, "All set."],
        ("the 10th", "the 19th"),
    ),
    "by the agent": (
        ["Is there a gift?", "Yes, a cutting board."],
        ["Any news?", "Sorry, that is sold out."],
        ("cutting board", "sold out"),
    ),
}


@pytest.mark.parametrize(("first", "change", "values"), CHANGES.values(), ids=CHANGES)
def test_a_value_is_never_in_view_without_its_change(digest, first, change, values):
    between, (old, new) = list(numbered(16)), values
    texts = [digest([*first, *between[:16], *change, *between[16:]], budget).text for budget in BUDGETS]
    assert old in texts[-1] and old not in texts[0]
    assert all(text.rindex(old) < text.find(new) for text in texts if old in text)
