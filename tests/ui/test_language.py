import html

import pytest

from cerne.doors.ui.language import Language


@pytest.mark.parametrize(
    ("header", "code"),
    [("pt-BR,pt;q=0.9,en;q=0.8", "pt"), ("en;q=0.5, PT", "pt"), ("es,pt;q=0.3", "pt"), ("pt;q=0", "en"), (";,=", "en")],
)
def test_accept_language(header, code):
    assert Language.preferred(header).code == code


def upload(site, name, content):
    files, fields = {"file": (name, content)}, {"token": site.token()}
    return html.unescape(site.http.post("/ui/knowledge/file?lang=pt", data=fields, files=files).text)


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("dúvidas.csv", "Loja,\nPergunta,Resposta\nAbre?,Sim\n", "dúvidas.csv, linha 1: ficou de fora"),
        ("a.md", "---\nvalid_from: {logo}\n", "a.md: o cabeçalho nunca se fecha."),
        ("a.md", "---\npriority: alta\n---\nTexto.", "a.md: priority: 'alta' não é um número inteiro."),
        ("a.jsonl", '{"pergunta": ', "a.jsonl, linha 1: Não é JSON válido"),
        ("{a}.pdf", "nada", "{a}.pdf: não é um PDF legível."),
    ],
)
def test_what_is_wrong_with_a_file_is_said_in_portuguese(site, name, content, said):
    assert said in upload(site, name, content.encode())


@pytest.mark.parametrize("kind", ["multipart/form-data", "multipart/form-data; boundary=x"])
def test_a_broken_form_gets_a_page(site, kind):
    response = site.http.post("/ui/knowledge/file?lang=pt", content=b"not a form", headers={"content-type": kind})
    assert (response.status_code, "Este formulário não pôde ser lido" in response.text) == (400, True)
