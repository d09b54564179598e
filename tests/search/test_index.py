import numpy as np
import pytest

from cerne.doors.cli.calibrate import Scored
from cerne.errors import InputError
from cerne.search.index import Index, best, pack, standardised, unit, unpack

TEXTS = ["prazo de troca", "prazo de entrega", "senha esquecida"]


def index_of(vectors=None):
    index = Index()
    index.add(TEXTS, vectors)
    return index


def test_rare_words_weigh_more_and_unknown_words_count_against():
    match = index_of().match("prazo troca")
    assert best(match.bm25, 3) == [0, 1, 2]
    assert match.coverage[0] == pytest.approx(1)
    assert 0 < match.coverage[1] < 0.5
    assert index_of().match("prazo troca bolo").coverage[0] < 0.5


def test_an_item_without_a_vector_is_found_by_words_until_it_gets_one():
    index = index_of([unit([1, 0]), None, unit([0, 1, 0])])
    match = index.match("entrega", unit([0, 1]))
    assert match.embedded.tolist() == [True, False, False]
    assert best(match.coverage, 1) == [1]
    index.set_vector(1, unit([0, 1]))
    assert index.match("", unit([0, 1])).cosine.tolist() == [0, 1, 0]


def test_rarity_among_some_items_is_as_if_the_others_were_not_there():
    index = index_of()
    index.add(["troca troca", "troca antiga"])
    among = np.array([True, True, True, False])
    assert index.match("troca", among=among).bm25[:3] == pytest.approx(index_of().match("troca").bm25)


def test_empty_inputs_give_empty_results():
    assert best(Index().match("x", unit([1])).cosine, 3) == []
    assert not standardised(index_of().match("").bm25).any()
    assert unit([0, 0]) is unit([float("nan")]) is unpack(pack(None)) is None


def test_calibration_picks_the_middle_of_the_gap():
    chosen = Scored(related=[0.9, 0.7, None], unrelated=[0.1, 0.3, None]).best()
    assert (chosen.threshold, chosen.answered, chosen.silent) == (0.5, pytest.approx(2 / 3), 1)
    with pytest.raises(InputError, match="both"):
        Scored([0.5], [])
