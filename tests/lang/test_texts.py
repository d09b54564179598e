"""Walks the source, so that no text can reach a Portuguese page in English."""

import ast
import copy
import pickle
import re
from pathlib import Path
from string import Formatter
from typing import get_args

import jinja2
import pytest
from jinja2 import nodes

import cerne
from cerne.background.jobs import Kind
from cerne.errors import InputError
from cerne.knowledge.records import Status
from cerne.lang import file_of
from cerne.lang.reasons import reason
from cerne.lang.texts import restored, say, worded
from cerne.log.report import CATEGORIES, Fate
from cerne.plan.causes import Cause
from cerne.text import wire

SOURCE = Path(cerne.__file__).parent
EN, PT = file_of("en", "texts"), file_of("pt", "texts")

NO_PAGE = re.compile(
    r"doors/(?!ui/|http/(access|guard))|server/|integrations/|diagnose/(?!doctor/|split/)|loop/|tools/|dialects/|plan/|config/"
    r"|call/(?!archive)|case/export|store/(upkeep|migrations)"
)
"""What these raise is seen only by a program, a model or a terminal."""
SPEAKERS = re.compile(
    r"say|notice|refusal|Refusal|(Input|NotFound|Store|Upstream|Damage|Malformed|Refused|Paused)Error"
)


def blanks(text):
    return {name for _, name, _, _ in Formatter().parse(text) if name}


def assigned(statements):
    pairs = [(each.targets[0], each.value) for each in statements if isinstance(each, ast.Assign)]
    return [(target.id, value) for target, value in pairs if isinstance(target, ast.Name)]


def literals(node, names):
    """The strings that an argument may be."""
    if isinstance(node, ast.IfExp):
        return literals(node.body, names) + literals(node.orelse, names)
    if isinstance(node, ast.Name):
        return [each for name, value in names if name == node.id for each in literals(value, [])]
    return [node] if isinstance(node, ast.Constant | ast.JoinedStr | ast.BinOp) else []


def spoken():
    """The file, the call and the string of every error and notice that a page can show."""
    for path in sorted(SOURCE.rglob("*.py")):
        tree, has_page = ast.parse(path.read_text("utf-8")), not NO_PAGE.match(path.relative_to(SOURCE).as_posix())
        functions = [each for each in ast.walk(tree) if isinstance(each, ast.FunctionDef | ast.AsyncFunctionDef)]
        for scope in [*functions, *(each for each in tree.body if isinstance(each, ast.Assign))]:
            names = assigned([*tree.body, *ast.walk(scope)])
            for call in (each for each in ast.walk(scope) if isinstance(each, ast.Call) and each.args):
                name = ast.unparse(call.func).rpartition(".")[2]
                if SPEAKERS.fullmatch(name) and (has_page or (name == "say" and "doors" not in path.parts)):
                    message = call.args[name == "Refusal" and len(call.args) > 1]
                    yield from ((path, call, each) for each in literals(message, names))


def test_every_error_and_notice_that_a_page_can_show_is_in_portuguese():
    found, faults = list(spoken()), []
    for path, call, message in found:
        where = f"{path.relative_to(SOURCE)}:{message.lineno}"
        if not isinstance(message, ast.Constant):
            faults.append(f'{where}: write it as "There is no {{name}}.", name=name')
        elif call.keywords and blanks(message.value) != {each.arg for each in call.keywords}:
            faults.append(f"{where}: its blanks and its values differ")
        elif message.value not in PT["text"] and re.search(r"[a-z]{2}", re.sub(r"\{\w+.*?\}", "", message.value)):
            faults.append(f"{where}: lang/pt/texts.toml lacks {message.value!r}")
    assert len(found) > 150
    assert not faults, "\n".join(faults)


def test_every_text_of_the_templates_is_in_portuguese():
    texts = set()
    for path in (SOURCE / "doors/ui/templates").iterdir():
        for call in jinja2.Environment().parse(path.read_text("utf-8")).find_all(nodes.Call):
            name = getattr(call.node, "name", None) or getattr(call.node, "attr", None)
            given = {"_": call.args[:1], "count": call.args[1:]}.get(name, [])
            texts |= {each.value for each in given if isinstance(each, nodes.Const)}
    names = (*CATEGORIES, *get_args(Fate), *get_args(Status), *get_args(Kind), "lapsed")
    assert len(texts) > 100
    assert (texts | {name.replace("_", " ") for name in names}) - PT["text"].keys() == set()


def test_every_code_is_in_both_languages():
    source = "".join(file.read_text("utf-8") for file in SOURCE.rglob("*.py"))
    used = {*re.findall(r'\breason\(\s*"(\w+)"', source), *(cause.why.code for cause in Cause)}
    assert len(used) > 90 and used <= EN["reason"].keys()
    assert [(section, key) for section in EN for key in EN[section] if key not in PT[section] and key != "kind"] == []


def test_a_translation_has_the_blanks_of_its_original():
    pairs = [(EN[section][key], PT[section][key]) for section in EN for key in EN[section] if key != "kind"]
    assert [english for english, own in [*pairs, *PT["text"].items()] if blanks(english) != blanks(own)] == []


def test_values_are_worded_too():
    cut = reason("cut_to_fit", reason=reason("relevant", score=0.8249))
    assert cut == "relevant to the message (0.82); cut to fit" == worded(cut, "es")
    assert worded(cut, "pt") == "relevante para a mensagem (0,82); cortado para caber"


def test_users_words_stay_as_they_are():
    assert worded("Remove", "pt") == "Remove"
    assert worded(reason("result_of", tool="Remove"), "pt") == "resultado de Remove"
    assert worded(reason("intent_asks", name="product"), "pt") == "a intenção 'product' pede isto"
    assert str(InputError("There is no {id}.", id="{id:,}")) == "There is no {id:,}."


@pytest.mark.parametrize(
    "carry", [copy.deepcopy, lambda text: restored(wire.load(wire.dump_record(text))), lambda text: text]
)
def test_an_error_keeps_its_key_within_another_text(carry):
    error = pickle.loads(pickle.dumps(InputError("Choose a file.")))
    text = carry(say("{file}: {error}", file=Path("a.md"), error=error))
    assert (text, worded(text, "pt")) == ("a.md: Choose a file.", "a.md: Escolha um arquivo.")
