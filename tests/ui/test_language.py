import re
from importlib import resources
from string import Formatter
from typing import get_args

import pytest

from cerne.background.jobs import Kind
from cerne.doors.ui.language import Language, catalogue
from cerne.knowledge.records import Status
from cerne.log.report import CATEGORIES, Fate

PT = Language("pt")


@pytest.mark.parametrize(
    ("header", "code"),
    [("pt-BR,pt;q=0.9,en;q=0.8", "pt"), ("en;q=0.5, PT", "pt"), ("es,pt;q=0.3", "pt"), ("pt;q=0", "en"), (";,=", "en")],
)
def test_accept_language(header, code):
    assert Language.preferred(header).code == code


def test_every_text_of_the_pages_is_in_portuguese_too():
    source = "".join(
        each.read_text("utf-8") for each in resources.files("cerne.doors.ui").joinpath("templates").iterdir()
    )
    texts = {text for _, text in re.findall(r"""\b_\((["'])(.+?)\1[,)]""", source)}
    texts |= {text for pair in re.findall(r'say\.count\([^"]+"(.+?)", "(.+?)"\)', source) for text in pair}
    names = (*CATEGORIES, *get_args(Fate), *get_args(Status), *get_args(Kind), "lapsed")
    assert len(texts) > 100
    assert (texts | {name.replace("_", " ") for name in names}) - catalogue("pt", "interface").keys() == set()


def test_a_translation_has_the_blanks_of_its_original():
    def blanks(text):
        return {name for _, name, _, _ in Formatter().parse(text) if name}

    phrases = [*catalogue("pt", "interface").items(), *catalogue("pt", "engine").items()]
    assert [english for english, portuguese in phrases if blanks(english) != blanks(portuguese)] == []


@pytest.mark.parametrize(
    ("english", "portuguese"),
    [
        ("relevant to the message (0.82); cut to fit", "relevante para a mensagem (0,82); cortado para caber"),
        ("relevance 0.10 is under 0.35", "a relevância, 0,10, é menor que 0,35"),
        (
            "it conflicts with {faq} (version 1.5), which has a higher priority",
            "conflita com {faq} (versão 1.5), que tem prioridade maior",
        ),
        (
            "faq.xlsx, sheet 'Dúvidas', row 1: left out, as it is above the header: Loja.",
            "faq.xlsx, aba 'Dúvidas', linha 1: ficou de fora, por estar acima do cabeçalho: Loja.",
        ),
        ("a reason from a later release", "a reason from a later release"),
    ],
)
def test_the_engines_sentences(english, portuguese):
    assert (PT.engine(english), Language("en").engine(english)) == (portuguese, english)
