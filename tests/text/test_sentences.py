from cerne.text.sentences import sentences


def test_abbreviations_initials_and_item_numbers_end_no_sentence():
    assert sentences("1. Fale com a Dra. Ana J. Lima. Custa R$ 9.50! Ok?\nSim") == [
        "1. Fale com a Dra. Ana J. Lima.",
        "Custa R$ 9.50!",
        "Ok?",
        "Sim",
    ]
