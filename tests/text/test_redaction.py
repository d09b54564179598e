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
        ("52998224725", '{"a": 52998224725,  "b": [1]}', '{"a": "[erased]",  "b": [1]}'),
        ("52998224725", r'["{\"a\": 52998224725}"]', r'["{\"a\": \"[erased]\"}"]'),
        ('"a": 1', '{"a": 1, "b": 2}', "{}"),
        ("+55 11 98765-4321", "(11) 8765-4321, 98765-4321, 2187654321000", "[erased], [erased], 2187654321000"),
        ("12/03/1985", "1985-03-12T00:00", "[erased]T00:00"),
        ("R$ 8.431,77", "8431.77 e 18431.77", "[erased] e 18431.77"),
        ("ABC-1D23", "placa abc1d23", "placa [erased]"),
        ("Rua das Flores, 45", "rua das flores 45, Rua das Flores, 450", "[erased], Rua das Flores, 450"),
    ],
)
def test_a_phrase_is_found_in_speech_and_in_json(phrase, text, left):
    assert Redactor([phrase])(text) == left
