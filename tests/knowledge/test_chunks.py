from hypothesis import given, settings
from hypothesis import strategies as st

from cerne.knowledge.chunks import CHUNK_TOKENS, PASSAGE_TOKENS, Passage, chunks_of, passages_of
from cerne.text import tokens


def test_passages_follow_headings_but_not_comments_in_code():
    text = "Intro\n\nLoja\n====\n## Trocas ##\nA\n### Prazo\nB\n```\n# comment\n```\n## Frete grátis\n## Fim\nC"
    assert passages_of(text, "Manual") == [
        Passage("Manual", "Intro"),
        Passage("Manual > Loja > Trocas", "A"),
        Passage("Manual > Loja > Trocas > Prazo", "B\n```\n# comment\n```"),
        Passage("Manual > Loja", "Frete grátis"),
        Passage("Manual > Loja > Fim", "C"),
    ]
    assert chunks_of(Passage("Loja > Trocas", "A")) == ["Trocas. Loja: A"]


def test_a_long_table_repeats_its_header():
    header = "| Cidade | Dias |\n|---|---|\n"
    passages = passages_of(header + "\n".join(f"| Cidade {number} | {number} |" for number in range(200)))
    assert len(passages) > 2
    assert all(each.text.startswith(header) and each.text.count(header) == 1 for each in passages)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(
    st.lists(
        st.tuples(st.sampled_from(["troca ", "Fim. ", "\n", "\n\n", "北京", "x9", ", "]), st.integers(1, 400)),
        max_size=8,
    )
)
def test_cutting_loses_nothing_and_fits(runs):
    text = "a" + "".join(piece * count for piece, count in runs)
    passages = passages_of(text)
    chunks = [chunk for passage in passages for chunk in chunks_of(passage)]
    assert "".join("".join(chunks).split()) == "".join(text.split())
    assert max(tokens.count(each.text) for each in passages) <= PASSAGE_TOKENS * 1.05
    assert max(map(tokens.count, chunks)) <= CHUNK_TOKENS * 1.05
