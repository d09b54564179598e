from datetime import date

import pytest

from cerne.text.dates import periods_in

THURSDAY = date(2023, 5, 25)


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        ("I went yesterday", "2023-05-24"),
        ("foi anteontem", "2023-05-23"),
        ("chega depois de amanhã", "2023-05-27"),
        ("Last week was hard", "2023-05-15 to 05-21"),
        ("na semana retrasada", "2023-05-08 to 05-14"),
        ("no fim de semana passado", "2023-05-20 to 05-21"),
        ("mês que vem", "2023-06"),
        ("ano passado", "2022"),
        ("last Thursday", "2023-05-18"),
        ("sexta-feira passada", "2023-05-19"),
        ("na próxima quinta", "2023-06-01"),
        ("three days ago", "2023-05-22"),
        ("há 2 meses", "2023-03"),
        ("daqui a dois dias", "2023-05-27"),
        ("nos últimos 7 dias", "2023-05-18 to 05-25"),
        ("o que pedi em março?", "2023-03"),
        ("in December", "2022-12"),
        ("on October 13, 2021", "2021-10-13"),
        ("dia 3 de maio de 2022", "2022-05-03"),
        ("July 2022", "2022-07"),
        ("em 2019", "2019"),
        ("on 2023-02-01", "2023-02-01"),
    ],
)
def test_a_period_is_resolved_against_the_day(text, meant):
    assert [str(period) for period in periods_in(text, THURSDAY)] == [meant]


@pytest.mark.parametrize(
    "text", ["you may go", "falei com o Marco", "hoje em dia", "31 de fevereiro", "essa segunda via", "pedido 2019"]
)
def test_what_only_looks_like_a_period_is_none(text):
    assert periods_in(text, THURSDAY) == []
