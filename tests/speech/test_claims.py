import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cerne.errors import ConfigError
from cerne.speech import Attribute, Claim, claims_in, revokes
from cerne.speech.extract import own_sentences
from cerne.speech.instructions import rules
from cerne.speech.patterns import patterns_for
from tests.speech import replay

CASES = [case for path in sorted(replay.FOLDER.glob("*.txt")) for case in replay.read(path)]
TEXTS = [text for case in CASES for _, text in replay.messages(case)]


def texts(message, **options):
    return [claim.text for claim in claims_in(message, **options)]


@pytest.mark.parametrize("case", CASES, ids=replay.name)
def test_case(case):
    """A case marked "?" is beyond the extractor. It may miss there, and still invents nothing."""
    missed, extra = replay.mistakes(case.removeprefix("? "))
    if case.startswith("? "):
        last_asked, last = list(replay.messages(case.removeprefix("? ")))[-1]
        assert missed, "This case passes now: take its mark off."
        assert not any(claim.text in line for line in extra for claim in claims_in(last, asked=last_asked))
    else:
        assert (missed, extra) == ([], []), case


def test_a_claim_states_its_value_alone_and_quotes_its_sentence():
    sentence = "Saí de Recife, agora moro em Curitiba."
    assert claims_in(f"Bom dia! {sentence} Vocês entregam aqui?") == [
        Claim("retraction", "city", "Recife", "cidade: não Recife", sentence, single=True),
        Claim("fact", "city", "Curitiba", "cidade: Curitiba", sentence, single=True),
    ]


@pytest.mark.parametrize(
    ("message", "attribute", "text"),
    [
        ("Ah, e nunca me ligue, só WhatsApp.", "contact", "nunca me ligue, só WhatsApp"),
        ("Prefiro e-mail em vez de telefone.", "contact", "Prefiro e-mail"),
        ("Always answer in English.", "language", "Always answer in English"),
        ("Always write commit messages in English.", "rule", "Always write commit messages in English"),
        ("Always use yarn in the legacy folder.", "rule", "Always use yarn in the legacy folder"),
        ("**Never** push to `main`.", "rule", "Never push to `main`"),
    ],
)
def test_an_instructions_topic_and_text(message, attribute, text):
    (claim,) = claims_in(message)
    assert (claim.attribute, claim.text, claim.quote, claim.single) == (attribute, text, message, attribute != "rule")


def test_a_correction_with_no_readable_value_is_a_retraction_of_the_attribute():
    (claim,) = claims_in("my mistake, it ends in 77", earlier=[("What's your phone number?", "555-301-2066")])
    assert (claim.kind, claim.attribute, claim.value) == ("retraction", "phone", "")


def test_an_instruction_leaves_out_a_fact_that_may_change():
    assert texts("Nunca me ligue cedo, moro em Manaus.") == ["cidade: Manaus", "Nunca me ligue cedo"]


PLATE = Attribute("plate", True, ("placa", "licence plate"), r"[A-Z]{3}-?\d[A-Z\d]\d\d", "placa")
SCHOOL = Attribute("school", True, ("estudo na", "I study at", "faculdade"))


@pytest.mark.parametrize(
    ("attribute", "asked", "message", "expected"),
    [
        (PLATE, "", "A placa é ABC1D23, tem vaga?", ["placa: ABC1D23"]),
        (PLATE, "", "my licence plate is abc-1234", ["placa: abc-1234"]),
        (PLATE, "Qual a placa?", "XYZ9A88", ["placa: XYZ9A88"]),
        (PLATE, "", "A placa é nova.", []),
        (PLATE, "", "A placa ABC1D23 está liberada?", []),
        (SCHOOL, "", "Eu estudo na Federal do Ceará.", ["school: Federal do Ceará"]),
        (SCHOOL, "", "Minha faculdade é a Unisul", ["school: Unisul"]),
        (SCHOOL, "", "I study at Northfield", ["school: Northfield"]),
        (Attribute("loyalty_tier", True), "", "My loyalty tier is Gold.", ["loyalty tier: Gold"]),
        (Attribute("plan", True, pattern="Fibra \\d+"), "", "Assinei o plano Fibra 500", ["plano: Fibra 500"]),
        (Attribute("c", True, ("c++ (version)",)), "", "Moro em Itu", ["cidade: Itu"]),
    ],
)
def test_a_teams_attribute(attribute, asked, message, expected):
    assert texts(message, asked=asked, attributes=[attribute]) == expected


def test_a_teams_broken_pattern_is_named():
    with pytest.raises(ConfigError, match="'plate'"):
        claims_in("oi", attributes=[Attribute("plate", True, pattern="(")])


@pytest.mark.parametrize("fence", ["```\n{}```", "<log>\n{}</log>", "{}"])
def test_the_users_words_are_found_on_both_sides_of_a_huge_paste(fence):
    paste = fence.format("2026-01-01 10:00:00 WARN never use this; I live in Paris\n" * 20_000)
    assert texts(f"Never push.\n{paste}\nAlways use uv.") == ["Never push", "Always use uv"]


def test_the_index_drops_no_pattern_that_would_match():
    sentences = [sentence for text in TEXTS[::3] for sentence in own_sentences(text)]
    skeletons = [sentence.skeleton[0] for sentence in sentences]
    facts = patterns_for(())
    by_noun = [(facts._statements_of(name), skeletons) for name in ("phone", "name", "order")]
    for index, rows in ((rules(), sentences), (facts._statements, skeletons), (facts._nouns, skeletons), *by_noun):
        for row in rows:
            tried = {phrase for phrase, _ in index.candidates(row.words)}
            assert {phrase for phrase, _ in index.entries if row.find(phrase)} <= tried


PIECES = sorted({piece for text in TEXTS for piece in re.findall(r"\S+ ?\S* ?\S*", text)}) + list(
    "\n\"'`İß½\ud800😀<>:"
)


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from(PIECES), max_size=6).map(" ".join), st.sampled_from(["", "Qual o seu nome e CEP?"]))
def test_any_claim_is_in_the_users_own_words(message, asked):
    for claim in claims_in(message, asked=asked):
        assert claim.quote in message or "[secret]" in claim.quote
        assert claim.kind == "retraction" or (claim.value and claim.value in claim.text)
        assert isinstance(revokes(message, claim.text), bool)
