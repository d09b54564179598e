import pytest

from cerne.errors import InputError
from cerne.text.files import decode


@pytest.mark.parametrize("encoding", ["mac_roman", "cp850"])
@pytest.mark.parametrize("text", ["Não trocamos.", "Mesa média;cartão", "Até sexta, não antes"])
def test_an_encoding_that_would_be_garbled_is_refused(text, encoding):
    with pytest.raises(InputError, match="Save it as UTF-8"):
        decode(text.encode(encoding), "faq.csv")


def test_windows_punctuation_is_not_taken_for_garbling():
    text = "Don’t wait—it’s 5‰ off: Início › Trocas, “não é” 50¢."
    assert decode(text.encode("cp1252"), "faq.csv") == text
