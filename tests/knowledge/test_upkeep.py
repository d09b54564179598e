"""Files that are loaded again and again, and figures that drift apart."""

import pytest

from cerne.errors import NotFoundError

LATER = "2099-01-01"


def texts(knowledge, **options):
    return [each.text for each in knowledge.documents(**options) if each.status == "in_force"]


def test_an_upload_replaces_a_file_on_disk_and_keeps_its_columns_out(opened, store, tmp_path):
    knowledge = opened(store)
    (tmp_path / "loja").mkdir()
    (tmp_path / "loja/precos.csv").write_text("Item;Valor\nPão;1,50\n", "utf-8")
    knowledge.sync(tmp_path)
    sheet = "Item;Valor;Quem\nPão;{};Zé\n"
    outcome = knowledge.upload(
        "novo.csv", sheet.format("1,80").encode(), replaces=knowledge.files()[0].name, exclude=["Quem"]
    )
    assert outcome.updated == ["loja/precos/pao"]
    (file,) = knowledge.files()
    assert knowledge.upload("ruim.csv", b"", replaces=file.name).errors
    knowledge.upload(file.name, sheet.format("2,10").encode())
    assert texts(knowledge) == ["Item: Pão\nValor: 2.10"]
    renamed = knowledge.upload(file.name, "Item;Valor;De\nPão;2,10;Zé\n".encode(), dry_run=True)
    assert "left out before" in renamed.notices[0]
    assert (knowledge.withdraw_file(file.name), texts(knowledge), knowledge.files()) == (1, [], [])
    with pytest.raises(NotFoundError):
        knowledge.upload("a.csv", b"a;b\nc;d", replaces=file.name)


def test_a_correction_leaves_the_rise(knowledge):
    for text, start in (("R$ 10", None), ("R$ 15", LATER), ("R$ 11", None), ("R$ 12", "2020-01-01")):
        knowledge.add(text, id="pão", valid_from=start)
    assert (texts(knowledge), texts(knowledge, as_of=LATER)) == (["R$ 12"], ["R$ 15"])


@pytest.mark.parametrize(("with_the_rise", "later", "notice"), [("", "15", "stays"), ("Pão;10;\n", "11", "cancelled")])
def test_only_a_file_that_held_both_cancels_a_rise_and_says_so(knowledge, tmp_path, with_the_rise, later, notice):
    for rows in ("Pão;10;\n", f"{with_the_rise}Pão;15;{LATER}\n", "Pão;11;\n"):
        (tmp_path / "a.csv").write_text(f"Item;Valor;Válido de\n{rows}", "utf-8")
        outcome = knowledge.sync(tmp_path)
    assert texts(knowledge, as_of=LATER) == [f"Item: Pão\nValor: {later}"] and notice in outcome.notices[-1]


def test_a_dated_row_is_a_version_of_its_undated_one_unless_it_is_another_size(knowledge):
    for old in (10, 11):
        sheet = f"Item;Peso;Valor;Válido de\nPão;50;{old};\nPão;50;15;2020-01-01\nBolo;1;20;\nBolo;2;35;2020-01-01\n"
        knowledge.upload("a.csv", sheet.encode())
        assert sorted(each[-2:] for each in texts(knowledge)) == ["15", "20", "35"]


@pytest.mark.parametrize(
    ("one", "other", "clashes"),
    [
        ("Abrimos das 9h às 18h.", "Abrimos das 10h às 19h.", True),
        ("O prazo de troca é de 7 dias.", "Prazo para troca: 30 dias.", True),
        ("O Fibra 500 custa R$ 89,90.", "Bom dia.", True),
        ("O Fibra 500 custa R$ 99,90.", "Bom dia.", False),
        ("O Turbo 300 custa R$ 79.", "O Turbo 600 custa R$ 129.", False),
        ("# Banho\nCusta R$ 50.", "# Tosa\nCusta R$ 70.", False),
        ("A troca vale por 7 dias.", "A garantia vale por 90 dias.", False),
    ],
)
def test_figures_clash_only_where_the_subject_is_the_same(knowledge, one, other, clashes):
    knowledge.upload("a.csv", "Plano;Zona;Preço\nFibra 500;urbana;99,90\nFibra 500;rural;139,90\n".encode())
    knowledge.add(one, id="one")
    knowledge.add(other, id="other")
    assert [each.kind for each in knowledge.lint()] == ["clash"] * clashes
