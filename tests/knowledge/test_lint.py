import json
from itertools import combinations

import pytest

from cerne import Engine, Usage
from cerne.background.llm import Answer, ChatModel
from cerne.errors import UpstreamError
from cerne.knowledge import lint


def found(knowledge, **options):
    return [(each.kind, *each.documents) for each in knowledge.lint(**options)]


def test_duplicates_expiry_ties_and_unknown_collections(opened):
    knowledge = opened(intents={"troca": {"examples": ["trocar"], "collections": ["politicas"]}})
    knowledge.add("O frete é grátis para capitais.", id="a")
    knowledge.add("Para capitais, FRETE GRATIS", id="b")
    knowledge.add("Promoção de Natal.", id="c", valid_until="2020-12-25")
    knowledge.add("Pague com Pix.", id="d", conflict_group="pagar")
    knowledge.add("Só boleto.", id="e", conflict_group="pagar")
    assert found(knowledge) == [("expired", "c"), ("setting",), ("duplicate", "a", "b"), ("contradiction", "d", "e")]


def test_without_a_model_no_contradiction_is_guessed_and_the_report_says_so(knowledge):
    knowledge.add("O prazo de troca é de 30 dias.", id="trocas")
    prompt = "Responda sempre em português claro.\nPrazo de troca de 15 dias.\nResponda sempre em português claro."
    assert found(knowledge, prompt=prompt) == [("duplicate", "system prompt")]
    assert "Finding contradictions takes a [model]" in knowledge.lint_report().checked


@pytest.fixture
def judged():
    model = {"name": "judge", "url": "http://127.0.0.1:1"}
    settings = {"search": {"embedder": "none"}, "model": model, "knowledge": {"phrased_passages": 0}}
    with Engine(":memory:", settings=settings) as engine:
        yield engine.knowledge


@pytest.fixture
def calls(monkeypatch):
    """What a model was sent. It holds any two passages about refunds to contradict each other."""
    sent = []

    def ask(self, system, prompt):
        sent.append(passages := json.loads(prompt))
        quotes = [{"passage": each["passage"], "sentence": each["text"]} for each in passages]
        pairs = list(combinations([each for each in quotes if "estorno" in each["sentence"]], 2))
        return Answer(json.dumps({"contradictions": pairs}), Usage())

    monkeypatch.setattr(ChatModel, "ask", ask)
    return sent


def test_a_model_reads_like_passages_together_and_the_prompt_beside_all(judged, calls, monkeypatch):
    monkeypatch.setattr(lint, "CALL_CHARACTERS", 60)
    judged.add("O estorno cai na fatura em 5 dias.", id="a")
    judged.add("A montagem custa R$ 50.", id="b")
    judged.add("Devolvemos o dinheiro por estorno bancário em 20 dias.", id="c")
    judged.upload("precos.csv", b"item,valor\nestorno,10\n")
    assert found(judged, use_model=False) == calls == []
    (finding,) = judged.lint(prompt="Seja breve.")
    assert (finding.documents, "em 5 dias" in finding.message, "em 20 dias" in finding.message) == (
        ("a", "c"),
        True,
        True,
    )
    documents = [[each["document"] for each in call] for call in calls]
    assert documents == [["system prompt", "a", "c"], ["system prompt", "b"]]
    assert ("contradiction", "system prompt", "a") in found(judged, prompt="Nunca prometa estorno.")
    monkeypatch.setattr(lint, "MAX_CALLS", 1)
    assert "judge read 2 of 3 passages" in judged.lint_report().checked


@pytest.mark.parametrize(
    ("one", "other", "is_reported"),
    [
        ({}, {"priority": 1}, True),
        ({"conflict_group": "estorno"}, {"conflict_group": "estorno", "priority": 1}, False),
        ({"scope": {"channel": "sms"}}, {"scope": {"channel": "site"}}, False),
    ],
)
def test_only_passages_that_one_call_could_get_contradict(judged, calls, one, other, is_reported):
    judged.add("O estorno leva 5 dias.", id="a", **one)
    judged.add("O estorno leva 20 dias.", id="b", **other)
    assert found(judged) == [("contradiction", "a", "b")] * is_reported


def test_a_sentence_that_is_not_in_its_passage_is_no_finding(judged, monkeypatch):
    real, invented = {"passage": 1, "sentence": "leva 5 dias"}, {"passage": 1, "sentence": "leva 9 dias"}
    reply = json.dumps({"contradictions": [[real, invented], [real, real], [real, real | {"passage": 99}]]})
    monkeypatch.setattr(ChatModel, "ask", lambda *_: Answer(reply, Usage()))
    judged.add("O estorno leva 5 dias.", id="a")
    assert found(judged) == []


@pytest.mark.parametrize("reply", [None, "Claro!", '{"contradictions": [[1, 2]]}', '{"verdicts": []}'])
def test_when_the_model_fails_the_other_findings_stand_and_the_report_says_so(judged, monkeypatch, reply):
    def ask(self, system, prompt):
        if reply is None:
            raise UpstreamError("The model judge answered with status 500.")
        return Answer(reply, Usage())

    monkeypatch.setattr(ChatModel, "ask", ask)
    judged.add("O frete é grátis para capitais.", id="a")
    judged.add("Para capitais, FRETE GRATIS", id="b")
    report = judged.lint_report()
    assert [each.kind for each in report.findings] == ["duplicate"]
    assert "read 0 of 2 passages" in report.checked
    assert "It stopped early: The model" in report.checked
