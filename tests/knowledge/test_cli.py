import json
from pathlib import Path

import pytest

from cerne.doors.cli import main


@pytest.fixture
def cerne(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("cerne.toml").write_text('[search]\nembedder = "none"\n')
    Path("base").mkdir()
    Path("base/trocas.md").write_text("O prazo de troca é de 15 dias.", encoding="utf-8")
    Path("base/frete.md").write_text("O frete é grátis.", encoding="utf-8")

    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(list(arguments))
        return stop.value.code, "".join(capsys.readouterr())

    assert run("knowledge", "sync", "base")[1].startswith("Documents: 2 added")
    return run


def test_a_document_through_its_life(cerne):
    Path("nova.md").write_text("O prazo de troca é de 30 dias.\x1b[2J", encoding="utf-8")
    code, output = cerne("knowledge", "add", "nova.md", "--id", "trocas", "--valid-from", "15/01/2025")
    assert (code, "1 updated" in output) == (0, True)
    assert "30 dias.\ufffd[2J" in cerne("knowledge", "search", "prazo de troca")[1]
    assert "15 dias" in cerne("knowledge", "search", "prazo de troca", "--as-of", "2024-01-01")[1]
    assert cerne("knowledge", "search", "obrigado") == (0, "Nothing relevant.\n")
    assert [each["status"] for each in json.loads(cerne("knowledge", "history", "trocas", "--json")[1])] == [
        "replaced",
        "in_force",
    ]
    assert "2025-01-15" in cerne("knowledge", "list")[1]
    assert cerne("knowledge", "remove", "trocas") == (0, "Removed 2 versions.\n")
    assert cerne("knowledge", "history", "trocas") == (2, "error: There is no document 'trocas'.\n")


def test_a_refused_file_and_a_finding_exit_with_1(cerne):
    code, output = cerne("knowledge", "add", "missing.md")
    assert (code, "missing.md: No such file" in output) == (1, True)
    code, output = cerne("knowledge", "lint")
    assert (code, output.startswith("No problems found.\nChecked 2 documents")) == (0, True)
    Path("prompt.txt").write_text("Trocas em até 30 dias.\n" * 2, encoding="cp1252")
    code, output = cerne("knowledge", "lint", "--prompt", "prompt.txt")
    assert (code, output.partition(":")[0]) == (1, "duplicate")


def test_a_dry_run_shows_how_a_sheet_is_read(cerne):
    Path("base/ajuda.csv").write_text("Tema;Fala;Margem\nGarantia;De um ano.;35%\n", encoding="utf-8")
    options = ("--column", "Tema=question", "--column", "Fala=answer", "--exclude", "Margem")
    code, output = cerne("knowledge", "sync", "base", "--dry-run", *options)
    assert (code, "35%" in output, "ajuda" in cerne("knowledge", "list")[1]) == (0, False, False)
    assert "a FAQ of 1 row, header in row 1\n  Tema: question\n  Fala: answer\n  Margem: excluded\n" in output
    assert json.loads(cerne("knowledge", "add", "base/ajuda.csv", "--json", *options)[1])["added"] == ["ajuda/garantia"]
    assert "NAME=ROLE" in cerne("knowledge", "add", "base/ajuda.csv", "--column", "Tema")[1]


def test_calibrate_knowledge(cerne):
    rows = "Pergunta;Esperado\nprazo de troca?;trocas\ntem frete?;sim\nreceita de bolo;\nquem ganhou o jogo;não\n"
    Path("q.csv").write_text(rows, encoding="cp1252")
    code, output = cerne("calibrate", "q.csv")
    assert (code, "[knowledge]\nthreshold = 0." in output) == (0, True)
    best = json.JSONDecoder().raw_decode(cerne("calibrate", "q.csv", "--json")[1])[0]["recommended"]
    assert (best["answered"], best["silent"]) == (1, 1)
    Path("q.csv").write_text("question,wanted\nx,troca\n")
    assert "line 2: there is no document 'troca'" in cerne("calibrate", "q.csv")[1]


def test_calibrate_memory(cerne):
    from cerne.doors.cli.common import open_engine

    with open_engine(None) as engine:
        engine.memory.add(
            [{"role": "user", "content": "Minha fatura veio com cobrança duplicada."}], user="maria", session="s"
        )
        engine.memory.flush()
    Path("q.jsonl").write_text(
        '{"question": "fatura duplicada", "wanted": true}\n{"question": "bolo de cenoura", "wanted": false}'
    )
    assert "--user" in cerne("calibrate", "q.jsonl", "--memory")[1]
    result = json.JSONDecoder().raw_decode(cerne("calibrate", "q.jsonl", "--memory", "--user", "maria", "--json")[1])[0]
    assert (result["section"], result["recommended"]["answered"], result["recommended"]["silent"]) == ("memory", 1, 1)


def test_calibrate_takes_a_scope_and_says_when_nothing_is_usable(cerne):
    Path("vip.md").write_text("Há manobrista na porta.", encoding="utf-8")
    cerne("knowledge", "add", "vip.md", "--scope", "plan=vip")
    Path("q.csv").write_text("question,wanted\ntem manobrista?,yes\nreceita de bolo,\n")
    output = cerne("calibrate", "q.csv")[1]
    assert ("No threshold is usable" in output, "cerne.toml" in output) == (True, False)
    assert "threshold = 0." in cerne("calibrate", "q.csv", "--scope", "plan=vip")[1]
    Path("q.csv").write_text("question,wanted,escopo\ntem manobrista?,yes,plan=vip\ntem manobrista?,,plan=basic\n")
    assert "threshold = 0." in cerne("calibrate", "q.csv")[1]


def test_phrasings_synonyms_and_an_explanation(cerne):
    assert (
        "  posso mandar de volta? (team)"
        in cerne("knowledge", "phrasings", "trocas", "--add", "posso mandar de volta?")[1]
    )
    Path("words.txt").write_text("mandar, enviar\n\n", encoding="utf-8")
    assert cerne("knowledge", "synonyms", "words.txt") == (0, "mandar, enviar\n")
    output = cerne("knowledge", "explain", "posso enviar de volta?")[1]
    assert output.startswith("Also searched: posso mandar de volta?\n+ 0.")
    assert "words: volta, mandar" in output
    assert "volta" not in cerne("knowledge", "phrasings", "trocas", "--remove", "posso mandar de volta?")[1]
    assert cerne("knowledge", "explain", "123.456.789-00")[1] == "It does not ask for anything.\n"
    assert cerne("knowledge", "unanswered") == (0, "None.\n")
    assert cerne("knowledge", "phrase")[0] == 2
