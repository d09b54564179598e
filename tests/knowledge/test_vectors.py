import pytest
import sqlalchemy as sa

from cerne.errors import UpstreamError
from tests.knowledge.conftest import ids, question

TEXTS = {"trocas": "O prazo de troca é de 30 dias.", "frete": "O frete é grátis.", "senha": "Redefina a senha no site."}


def fill(knowledge):
    for id, text in TEXTS.items():
        knowledge.add(text, id=id)
    return knowledge


def notices(knowledge):
    gathered = knowledge.gather(question("qual o prazo de troca?"))
    knowledge._bases._worker.drain(["chunks"])
    return " ".join(gathered.notices)


def test_a_text_that_the_embedder_refuses_is_kept_found_reported_and_retried(opened, store, endpoint):
    endpoint.refused = "é grátis"
    knowledge = fill(opened(store, search=endpoint.settings))
    with pytest.raises(UpstreamError, match="Only 0 of 1"):
        knowledge.reindex()
    assert [each.kind for each in knowledge.lint()] == ["unembedded"]
    assert ids(opened(store).search("tem frete?")) == ["frete"]
    endpoint.refused = "\0"
    assert "1 chunks of knowledge have no vector yet" in notices(knowledge)
    assert notices(knowledge) == ""


def test_another_embedder_of_the_same_size_is_detected_and_reindexing_offered(opened, store, endpoint):
    fill(opened(store, search=endpoint.settings))
    knowledge = opened(store, search=endpoint.settings | {"model": "other"})
    assert "cerne knowledge reindex" in notices(knowledge)
    assert ids(knowledge.search("tem frete?")) == ["frete"]
    assert (knowledge.reindex(), knowledge.reindex(), notices(knowledge)) == (3, 0, "")


def test_a_model_that_changed_size_under_one_name_is_detected(opened, endpoint):
    knowledge = fill(opened(search=endpoint.settings))
    endpoint.size = 128
    assert "reindex --all" in notices(knowledge)
    assert (knowledge.reindex(everything=True), notices(knowledge)) == (3, "")


def test_an_embedder_that_is_down_leaves_search_lexical_and_says_so(opened, endpoint):
    endpoint.status = 500
    knowledge = fill(opened(search=endpoint.settings))
    assert ids(knowledge.search("tem frete?")) == ["frete"]
    assert notices(knowledge) == "Search is by words alone: the embeddings endpoint answered with status 500."


def test_a_new_version_embeds_only_what_changed_and_a_turn_embeds_once(opened, endpoint):
    knowledge = opened(search=endpoint.settings, intents={"troca": {"examples": ["quero trocar"]}})
    knowledge.add("# A\n\nTroca em 15 dias.\n\n# B\n\nFrete grátis.", id="manual")
    knowledge.gather(question("como é o frete grátis?"))
    endpoint.batches.clear()
    knowledge.add("# A\n\nTroca em 30 dias.\n\n# B\n\nFrete grátis.", id="manual")
    knowledge.gather(question("e a troca?", earlier=("como é o frete grátis?",)))
    assert endpoint.batches == [["A: Troca em 30 dias."], ["e a troca?"]]


def test_postgresql_holds_vectors_in_pgvectors_type(opened, store, endpoint):
    fill(opened(store, search=endpoint.settings))
    size = "vector_dims(vector)" if store.name.startswith("postgresql") else "length(vector) / 4"
    with store.read() as connection:
        assert connection.scalars(sa.text(f"SELECT {size} FROM cerne_chunks")).all() == [256] * 3
