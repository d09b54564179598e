import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cerne
from cerne.lang import merged, phrases
from cerne.lang.wording import wording_for
from cerne.text.language import language_of

SOURCE = Path(cerne.__file__).parent
TOPICS = [name.lower() for name, value in vars(phrases).items() if isinstance(value, phrases.Topic)]

SPANISH = {
    "language": '[words]\nmarkers = "el los las es y yo mi hola gracias quiero donde esta en"',
    "prompt": 'dialogue = "Conversación"',
    "talk": '[words]\ncourteous = "hola gracias vale"',
    "dates": '[periods]\nnamed_day = ["<named_day>"]\n[named_day]\n-1 = "ayer"',
}
SPEAK_SPANISH = """
import datetime, json
from cerne.lang.wording import wording_for
from cerne.speech import is_small_talk
from cerne.text.dates import periods_in
from cerne.text.language import language_of

wording = wording_for(language_of("Hola, quiero saber dónde está mi pedido"))
print(json.dumps([
    [wording.dialogue, wording.files],
    is_small_talk("Hola, gracias"),
    [str(period) for period in periods_in("lo pedí ayer", datetime.date(2026, 3, 4))],
]))
"""


def test_a_folder_makes_a_new_language(tmp_path):
    copy = shutil.copytree(SOURCE, tmp_path / "cerne", ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "lang" / "es").mkdir()
    for topic, text in SPANISH.items():
        (copy / "lang" / "es" / f"{topic}.toml").write_text(text, "utf-8")
    run = subprocess.run([sys.executable, "-c", SPEAK_SPANISH], cwd=tmp_path, capture_output=True, text=True)
    assert not run.stderr
    assert json.loads(run.stdout) == [
        ["Conversación", "Files written"],
        True,
        ["2026-03-03"],
    ]


@pytest.mark.parametrize(
    "text",
    [
        "Hola, quiero saber dónde está mi pedido, por favor",
        "¿Cuál es el precio de la camiseta que compré?",
        "No puedo entrar en la cuenta para pagar",
        "Bonjour, je voudrais changer de forfait",
        "Où est le colis que j'ai commandé ? Ça fait une semaine",
        "Vorrei sapere quando arriva il mio ordine",
        "Non ho ricevuto il pacco e sono in ritardo",
    ],
)
def test_a_language_with_no_folder_gets_english(text):
    assert language_of(text) is None
    assert wording_for(language_of(text)) == wording_for("es") == wording_for("en")


@pytest.mark.parametrize("topic", TOPICS)
def test_the_code_asks_only_for_entries_that_exist_and_all_patterns_compile(topic):
    modules = (path.read_text("utf-8") for path in SOURCE.rglob("*.py"))
    code = "\n".join(module for module in modules if "cerne.lang.phrases" in module)
    for words, name in re.findall(rf"\b{topic.upper()}\.(words\.)?(?!words\b)([a-z_]+)", code):
        assert name in merged(topic, "words" if words else "patterns")
    for name in merged(topic, "patterns"):
        assert getattr(getattr(phrases, topic.upper()), name).regex.pattern
