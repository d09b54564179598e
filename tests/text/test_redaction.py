import pytest

from cerne.text.redaction import Redactor


@pytest.mark.parametrize(
    ("phrase", "text", "left"),
    [
        ("São Paulo", r'{"city": "S\u00e3o\nPaulo"}', '{"city": "[erased]"}'),
        ("Ana", r"nome:\nAna\tMariana", r"nome:\n[erased]\tMariana"),
        ("Győr", r"Gyor, GYŐR, Gy\u0151r", "[erased], [erased], [erased]"),
        ("48213", "pedido nº48213, não 148213", "pedido nº[erased], não 148213"),
        (r"C:\novo", r"em C:\novo.", "em [erased]."),
        ("123.456.789-09", '{"cpf": "12345678909"}', '{"cpf": "[erased]"}'),
        ("(11) 90000-0001", "ligue (11) 90000-0001", "ligue [erased]"),
        ("北京", r"\u5728\u5317\u4eac", r"\u5728[erased]"),
        ("oi 😀", r"oi \ud83d\ude00!", "[erased]!"),
    ],
)
def test_a_phrase_is_found_in_speech_and_in_json(phrase, text, left):
    assert Redactor([phrase])(text) == left
