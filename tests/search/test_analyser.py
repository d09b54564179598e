import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cerne.search.analyser import spelled_out, terms
from cerne.text.values import is_code


@pytest.mark.parametrize(
    "same",
    [
        ("devoluções", "devolucao", "devolver", "DEVOLUÇÃO", "devoluc\u0327a\u0303o"),
        ("cartões", "cartao"),
        ("trocar", "trocas", "troquei"),
        ("paguei", "pagamento"),
        ("disponível", "disponiveis"),
        ("itens", "item"),
        ("policies", "policy"),
        ("refunded", "refunds", "refund"),
        ("vc sabe qto custa pra hj?", "você sabe quanto custa para hoje?"),
        ("pgto", "pagamento"),
        ("ＡＢＣ", "abc"),
    ],
)
def test_spellings_of_one_thing_give_the_same_terms(same):
    assert terms(same[0])
    assert {tuple(terms(each)) for each in same} == {tuple(terms(same[0]))}


@pytest.mark.parametrize(
    ("query", "text"), [("北京", "我住在北京"), ("Москва", "город москва"), ("हिन्दी", "मैं हिन्दी बोलता")]
)
def test_other_scripts_match(query, text):
    assert terms(query)
    assert set(terms(query)) <= set(terms(text))


def test_a_code_matches_with_or_without_its_punctuation_and_is_never_stemmed():
    assert terms("AB-1234/S")[-1] == terms("ab1234s")[0] == "ab1234s"
    assert is_code("ab1234s")
    assert not any(map(is_code, terms("30 dias em 2026, 12x")))


def test_abbreviations_are_spelled_out_but_not_acronyms_or_units():
    assert spelled_out("vc tem HD de 2 tb tb? TB") == "você tem HD de 2 tb também? TB"


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.text())
def test_any_text_gives_short_terms(text):
    assert all(0 < len(term) <= 80 for term in terms(text))


def test_the_analyser_and_an_unused_embedder_import_nothing_heavy():
    code = (
        "import sys, cerne.search.analyser, cerne.search.embeddings as e, cerne.config as c;"
        "e.Embeddings(c.Settings().search).identity;"
        "print({'numpy', 'ctranslate2', 'tokenizers', 'huggingface_hub'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
