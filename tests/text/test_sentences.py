from cerne.text.sentences import sentences, split_line


def test_abbreviations_initials_and_item_numbers_end_no_sentence():
    assert sentences("1. Fale com a Dra. Ana J. Lima. Custa R$ 9.50! Ok?\nSim") == [
        "1. Fale com a Dra. Ana J. Lima.",
        "Custa R$ 9.50!",
        "Ok?",
        "Sim",
    ]


def test_a_quotation_can_be_kept_whole():
    assert list(split_line('He said "Stop. Now." to me. Why?', whole_quotes=True)) == [
        'He said "Stop. Now." to me.',
        "Why?",
    ]
