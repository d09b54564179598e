"""A test without its customer. Each detail gets one mark throughout, so the checks still tell one from another."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from cerne.speech import mask_secrets
from cerne.speech.secrets import secrets_in
from cerne.text.folding import fold
from cerne.text.redaction import ERASED, Redactor
from cerne.text.wire import Json

_TEXTS = {"should", "must_say", "must_not_say", "reply", "system", "text", "arguments", "description"}
_TEXTS |= {"value", "about", "scope"}
_EMAIL = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+")
_NUMBER = re.compile(r"(?<![\d.-])(?!\d{4}-\d\d-\d\d)(?:\d(?:[ .()/-]{0,2}\d){8,}|\d{4,5}-\d{3,4}\b)")
_PERSONAL = r"name|nome|address|endere[cç]o|logradouro|street|birth|nascimento|phone|telefone|mail|cpf|cep|zip"
_FIELD = re.compile(rf'"\w{{0,30}}(?:{_PERSONAL})\w{{0,30}}" ?: ?"([^"\\]{{3,200}})"', re.IGNORECASE)
_WITHIN_A_SENTENCE = re.compile(r"(?<=[\w,] )[^\W\d_]{3,}(?:,? \d{1,5}\b)?")
_WORD = re.compile(r"[^\W\d_]{3,}")


def masked(test: Json, ids: Sequence[str], public: str) -> Json:
    """`ids` are masked whatever they are. Anything else that the `public` text of the knowledge holds is left."""
    counts, marks = Counter[str](), list[tuple[Redactor, str]]()
    for kind, phrase in _details(test, ids, fold(public)):
        if not any(redact(phrase) == ERASED for redact, _ in marks):  # else it is another spelling of one
            counts[kind] += 1
            marks.append((Redactor([phrase]), f"[{kind}-{counts[kind]}]"))
    marks.sort(key=lambda each: -len(each[0].phrases[0]))
    any_of_them = Redactor(redact.phrases[0] for redact, _ in marks)

    def mask(text: str) -> str:
        if any_of_them(text) != text:
            # Until the end, a mark is one private character, which no later phrase can match.
            text = text.replace(ERASED, chr(0xF0000 + len(marks)))
            for number, (redact, _) in enumerate(marks):
                text = redact(text).replace(ERASED, chr(0xF0000 + number))
            text = text.translate(dict(enumerate([*(mark for _, mark in marks), ERASED], 0xF0000)))
        return mask_secrets(text)

    left: Json = _walked(test, mask, is_text=False)
    return left


def _details(test: Json, ids: Sequence[str], public: str) -> Iterator[tuple[str, str]]:
    texts = list[str]()
    _walked(test, texts.append, is_text=False)
    whole, notes = "\n".join(texts), test.get("notes", [])
    said = [*test.get("earlier", []), *test["history"]["messages"]]
    spoken = [each.get("text", "") for each in said if each["type"] != "tool"]
    yield from (("id", each) for each in ids if len(each) > 2)
    for asked, answer in zip(["", *spoken], spoken, strict=False):
        yield from (("secret", each) for each in secrets_in(answer, asked=asked))
    found = [("email", each) for each in _EMAIL.findall(whole)] + [("number", each) for each in _NUMBER.findall(whole)]
    found += [("detail", each) for each in _FIELD.findall(whole)]
    found += [("detail", note["value"]) for note in notes if re.search(_PERSONAL, note.get("attribute", ""))]
    yield from ((kind, phrase) for kind, phrase in found if len(phrase) > 2 and fold(phrase) not in public)
    names = [note.get("about", "") for note in notes] + [n["value"] for n in notes if n.get("attribute") == "name"]
    yield from (("name", word) for word in _WORD.findall(" ".join(names)) if word.istitle())
    # A word that only the team wrote, such as a brand that the reply should name, is not the customer's.
    heard = fold(
        " ".join([test["history"].get("system", ""), test.get("reply", ""), *(m.get("text", "") for m in said)])
    )
    private = set(_WORD.findall(heard)) - set(_WORD.findall(public))
    for phrase in _WITHIN_A_SENTENCE.findall("\n".join([*spoken, test.get("reply", ""), test["should"]])):
        word = phrase.split()[0].rstrip(",")
        if word.istitle() and fold(word) in private:
            yield from (("name", each) for each in (word, phrase))  # a street goes with its number


def _walked(value: Any, change: Callable[[str], Any], *, is_text: bool) -> Any:
    if isinstance(value, dict):
        return {
            key: each if key == "parameters" else _walked(each, change, is_text=is_text or key in _TEXTS)
            for key, each in value.items()
        }
    if isinstance(value, list):
        return [_walked(each, change, is_text=is_text) for each in value]
    return change(value) if is_text and isinstance(value, str) else value
