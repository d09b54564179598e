"""Files as shops and help desks export them."""

import json

import pytest


def load(knowledge, name, text, **options):
    outcome = knowledge.upload(name, text.encode(), **options)
    assert outcome.errors == []
    return [each.text for each in knowledge.documents() if each.status == "in_force"], " ".join(outcome.notices)


@pytest.mark.parametrize(
    "column", ["Preço de custo", "Custo", "Custo (R$)", "Cost per item", "Margem (%)", "Markup", "Meta: _wc_cog_cost"]
)
def test_costs_and_margins_stay_out_until_they_are_asked_for(knowledge, column):
    sheet = f"Nome;Preço;{column}\nCaneca;30,00;11,17\n"
    texts, notices = load(knowledge, "a.csv", sheet)
    assert texts == ["Nome: Caneca\nPreço: 30.00"] and column in notices
    assert "11.17" in load(knowledge, "a.csv", sheet, columns={column: "content"})[0][0]


@pytest.mark.parametrize(
    "header", ["Serviço;Prazo;Custo", "Plano;Preço;Custo de instalação", "Tipo;Valor;Margem consignável"]
)
def test_what_the_customer_pays_is_sent(knowledge, header):
    assert "11.17" in load(knowledge, "a.csv", f"{header}\nEntrega;30,00;11,17\n")[0][0]


@pytest.mark.parametrize(
    ("column", "yes", "no"),
    [
        ("Published", "1", "-1"),
        ("Exibir na loja", "SIM", "NÃO"),
        ("Situação", "Ativo", "Inativo"),
        ("Draft", "", "true"),
    ],
)
def test_unpublished_rows_and_their_variants_stay_out(knowledge, column, yes, no):
    sheet = f"SKU;Nome;{column};Parent\nA1;Caneca;{yes};\nB1;Bule;{no};\nB2;Bule azul;{yes};B1\n"
    texts, notices = load(knowledge, "a.csv", sheet)
    assert len(texts) == 1 and "Caneca" in texts[0] and "line 3, line 4" in notices
    assert len(load(knowledge, "a.csv", sheet, columns={column: "content"})[0]) == 3


def test_a_variant_has_its_product_s_name_and_state(knowledge):
    sheet = """Handle,Title,Option1 Name,Option1 Value,Variant Price,Image Src,Status
cap,Wool Cap,Size,S,19.00,a.png,active
cap,,,XL,23.00,,
cap,,,,,b.png,
coat,Rain Coat,Size,S,80.00,,draft
coat,,,XL,95.00,,
"""
    texts, _ = load(knowledge, "a.csv", sheet)
    assert len(texts) == 2 and all("Wool Cap" in each and "Option1 Name: Size" in each for each in texts)


def test_a_row_keeps_its_section_and_an_item_with_no_price_is_none(knowledge):
    sheet = "Item;Tamanho;Preço\nSUCOS;;\nUva;300 ml;8,00\n;500 ml;11,00\n"
    sheet += "Água da casa;;\nCaju;300 ml;7,00\nVINHOS;;\nUva;taça;25,00\n"
    texts, _ = load(knowledge, "a.csv", sheet)
    assert sorted(each.split("\nTamanho")[0] for each in texts) == [
        *("SUCOS\nItem: Caju", "SUCOS\nItem: Uva", "SUCOS\nItem: Uva", "SUCOS\nItem: Água da casa", "VINHOS\nItem: Uva")
    ]


def test_nested_json_is_cut_under_its_own_names_and_without_costs_or_drafts(knowledge):
    filler = ["Check the form twice before you send it on to the desk."] * 30
    plans = [
        {"name": "Bronze", "steps": filler, "price": 10, "cost": 7.77},
        {"name": "Gold", "steps": [*filler, "The sauna is included."]},
        {"name": "Platinum", "draft": True},
    ]
    (text,), notices = load(knowledge, "a.json", json.dumps([{"name": "Gym", "plans": plans}]))
    assert knowledge.search("is the sauna included?")[0].heading == "Gym > plans > Gold"
    assert "7.77" not in text and "Platinum" not in text and "'cost'" in notices and "'draft'" in notices


def test_markdown_is_read_without_comments_and_embedded_pictures(knowledge):
    page = "Um <!-- segredo\nlongo -->dois ![mapa](data:image/png;base64,QUJD) `<!-- a -->`\n\n[//]: # (nota)\n"
    page += '![][p]<img src="data:image/gif;base64,QUJD">\n\n```\n<!-- b -->\n```\n\n[p]: <data:image/png;base64,QUJD>'
    texts, notices = load(knowledge, "a.md", page)
    assert texts == ["Um dois mapa `<!-- a -->`\n\n```\n<!-- b -->\n```"] and "3 pictures" in notices
    assert "never closed" in knowledge.upload("b.md", b"Um <!-- dois").errors[0]


@pytest.mark.parametrize("opening", ["", "criado por: Bia\n"])
def test_front_matter_may_open_with_a_key_of_several_words(knowledge, opening):
    assert load(knowledge, "a.md", f"---\n{opening}válido até: 2020-01-31\n---\nMetade do preço.")[0] == []
    assert "Aviso" in load(knowledge, "b.md", "---\nAviso aos clientes: fechamos cedo\n---\nAté logo.")[0][0]
