"""Passwords, keys and card numbers, which must never reach memory."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import NamedTuple

from cerne.lang.phrases import SECRETS
from cerne.text.folding import fold

MASK = "[secret]"

_VALUE = r"""(?P<secret>"[^"\n]{1,200}"|'[^'\n]{1,200}'|\S{3,}+)"""
_AROUND = ".,;:?*_`~()“”"
_NO_PASSWORD = re.compile(r"@[\w-]+\.\w|[/\\=(]|%[0-9A-F]{2}|^\d\d?h\d\d|\.[a-z]{2,4}$|\[secret")
_LOOSE_LINK = re.compile(r"[\s,–—-]*")
_SHORT_ANSWER = 120  # characters
_LONGEST_RETRIED = 400


def _looks_made_up(match: re.Match[str]) -> bool:
    """Not a word of the language, nor code that reads a secret from elsewhere."""
    value = match["secret"].rstrip(".,;:!?)*_").lstrip("*_")
    if value.startswith(("$", "<", "{", "//", "os.", "process.", "self.", "http", MASK[:-1])) or "(" in value[1:]:
        return False
    return len(value) > 2 and bool(re.search(r"""[\d!@#$%&*+"']|[a-z][A-Z]""", value))


def _is_given(match: re.Match[str]) -> bool:
    """After "my password is", a plain word that ends the clause is the password too."""
    value = match["secret"]
    ends = value[-1] in ".,;" or match.string[match.end() : match.end() + 1] in ("", "\n")
    word = value.rstrip(".,;").strip("*_")
    is_password = SECRETS.password.regex.match(fold(match["name"]))
    link = match["link"].strip(" *_\t")
    is_stated = is_password and ends and link not in SECRETS.words.changed_to and not _LOOSE_LINK.fullmatch(link)
    if "\n" in link and (SECRETS.other_subject.whole.search(fold(match[0])) or not (ends or ":" in link)):
        return False  # an empty field of a form, and then the next one
    if (_LOOSE_LINK.fullmatch(link) or link in SECRETS.words.changed_to) and _NO_PASSWORD.search(value):
        return False
    return _looks_made_up(match) or bool(is_stated and word.isalpha() and fold(word) not in SECRETS.words.descriptions)


def _is_card(match: re.Match[str]) -> bool:
    """One that was mistyped fails its check digit, and is known by the word before it or by its four groups."""
    number, text = match["secret"], match.string
    digits, before = [int(digit) for digit in number if digit.isdigit()], fold(_before(match))
    is_valid = sum(sum(divmod(digit * (1 + place % 2), 10)) for place, digit in enumerate(reversed(digits))) % 10 == 0
    has_groups = len(re.findall(r"\d+", number)) == 4
    is_alone = not (re.search(r"\d\W?$", before) or re.match(r"\W?\d{4}", text[match.end() : match.end() + 5]))
    is_named = bool(SECRETS.before_a_card.regex.search(before))
    is_shaped = is_valid and 2 <= digits[0] <= 6 and len(digits) >= 15
    if SECRETS.before_another_number.regex.search(before):
        return is_shaped and (has_groups or is_named)
    if is_named:
        return is_valid or is_alone
    return is_shaped or (has_groups and is_alone and 3 <= digits[0] <= 6)


def _before(match: re.Match[str]) -> str:
    return match.string[max(match.start("secret") - 40, 0) : match.start("secret")]


def _is_nearby(match: re.Match[str]) -> bool:
    """Letters with digits, a few words after "password", unless those words name something else."""
    value = match["secret"].strip(_AROUND)
    is_mixed = re.search(r"[^\W\d_]{2}", value) and re.search(r"\d|\w[!@#$%&*]\w", value)
    between = fold(match["between"])
    is_other = (
        SECRETS.other_subject.whole.search(between)
        or SECRETS.before_its_owner.regex.search(between)
        or _NO_PASSWORD.search(value)
    )
    return len(value) >= 6 and bool(is_mixed) and not is_other and _looks_made_up(match)


def _is_strong(match: re.Match[str]) -> bool:
    """Nothing but a password has both cases, a digit and a symbol inside it."""
    needs = ("[a-z]", "[A-Z]", r"\d", r"[A-Za-z0-9][!@%&][A-Za-z0-9]|[a-z]\$\w")
    return all(re.search(each, match["secret"]) for each in needs) and not _NO_PASSWORD.search(match["secret"])


def _is_key(match: re.Match[str]) -> bool:
    """Not a package's name, such as "sk-learn-contrib-lightning"."""
    return not re.fullmatch(r"[a-z_-]+", match[0])


class _Shape(NamedTuple):
    clues: Iterable[str]
    """Text that has none of these, in lower case, is not searched. Most text has none."""
    pattern: str
    is_secret: Callable[[re.Match[str]], bool] = _looks_made_up


_GAP = r"[\s.*/\u200b\u2010-\u2015-]{0,3}"
_CARD = rf"\d{{4}}(?:{_GAP}\d{{4}}){{3}}(?:\d{{3}})?|\d{{4}}{_GAP}\d{{6}}{_GAP}\d{{4,5}}"
_EXPIRY = r"\d\d ?/ ?\d\d(?:\d\d)?"
_PRIVATE_KEY = r"(?P<secret>-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\w\s+/=\\]*+(?:-----END [A-Z ]+-----)?)"


@cache
def _shapes() -> list[_Shape]:
    name, clues = rf"(?i)(?<![a-z])(?P<name>{SECRETS.secret_names.source})", SECRETS.words.name_clues
    qualifier = rf"(?:_[a-z]{{1,12}}| (?!{SECRETS.no_qualifier.source})[^\W\d]{{1,15}}(?:-\w{{1,10}})?)"
    digits = "0123456789"
    sign = r"=>|->|[:=→]|(?<= )[–—-](?= )"
    verb = rf"(?:, ?| {{1,3}})(?:{SECRETS.link.source})(?: {{1,3}}(?:{SECRETS.pointer.source}))?(?: ?:|(?=\s))"
    link = rf"""(?P<link>["'*_]{{0,2}}(?:{verb}|[ \t]{{0,3}}(?:{sign})|(?=\n))(?:[*_]{{1,2}}(?=\s))?\s{{0,6}}+)"""
    password = rf"(?i)(?<![a-z])(?:{SECRETS.password_names.source})\b"
    between = r"(?P<between>[^\s.?!]{0,3}\s{1,3}(?:[^\s\d.?!]{1,20}\s{1,3}|\S{1,40}@\S{1,40}\s{1,3}){0,7}?)"
    return [
        _Shape(("private key",), _PRIVATE_KEY, bool),
        _Shape(SECRETS.words.key_clues, rf"(?<![\w-])(?P<secret>{SECRETS.key_shapes.source})", _is_key),
        _Shape(("bearer ", "basic "), r"\b(?:Bearer|Basic) (?P<secret>[\w.~+/=-]{16,})"),
        _Shape(("@",), r"://[^\s:/@]{0,100}:(?P<secret>[^\s/@]{1,200})@", bool),  # a password in a URL
        _Shape(digits, rf"(?<![0-9A-Za-z+])(?<![0-9A-Fa-f][.-])(?P<secret>{_CARD})(?![0-9A-Za-z]|-\w)", _is_card),
        _Shape((MASK,), rf"{re.escape(MASK)}\D{{1,20}}{_EXPIRY}[\s,;|-]{{1,3}}(?P<secret>\d{{3,4}})\b(?![,.]\d)", bool),
        _Shape(clues, rf"{name}{qualifier}{{0,4}}?{link}{_VALUE}", _is_given),
        _Shape(clues, rf"{name}[*_]?(?: (?:{SECRETS.after_a_name.source}))? {{1,3}}(?P<secret>\S{{3,}}+)"),
        _Shape(clues, rf"(?i)(?<!\S)(?P<secret>\S{{4,64}}) (?:{SECRETS.is_my_secret.source})\b"),
        _Shape(
            clues,
            rf"{password}{between}(?P<secret>(?!\S{{0,40}}@[\w-]+\.)(?=\S{{0,63}}[\d!@#$%&])\S{{6,64}}+)",
            _is_nearby,
        ),
        _Shape("!@%&$", r"(?<![^\s=:,(*'\"])(?P<secret>[A-Za-z0-9!@#$%&_-]{8,40}+)(?![\w/]|\.\w)", _is_strong),
    ]


def mask_secrets(text: str, *, asked: str = "", known: Iterable[str] = ()) -> str:
    """The text with each secret replaced by a mark.

    `asked` is the message that it answers, if any. `known` are secrets that were given earlier, which it may repeat.
    """
    for secret in known:
        text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", MASK, text) if secret in text else text
    return _masked(text, asked, [])


def secrets_in(text: str, *, asked: str = "") -> list[str]:
    """Those that are long enough to mean nothing else when they are repeated."""
    found: list[str] = []
    _masked(text, asked, found)
    return [bare for secret in found if len(bare := secret.strip("\"'")) > 4]


def _may_be_secret(text: str) -> bool:
    """Whether any of this message could be masked as the answer to a request for a secret."""
    return len(text) <= _SHORT_ANSWER and (len(text.split()) == 1 or any(map(str.isdigit, text)))


def _masked(text: str, asked: str, found: list[str]) -> str:
    shapes = [*_shapes(), *_answer_shapes(asked[-200:])] if asked and _may_be_secret(text) else _shapes()
    lower = text.lower()
    for shape in shapes:
        if any(clue in lower for clue in shape.clues):
            count, text = len(found), _mask(text, shape, found)
            lower = lower if len(found) == count else text.lower()
    return text


def _answer_shapes(asked: str) -> Iterator[_Shape]:
    """A bare answer needs only a mention before it. Any other needs an outright request."""
    if SECRETS.asks.any_case.search(re.split(r"[.!?]\s+(?=\S)", asked)[-1]):
        yield _Shape(("",), r"\A\s*+(?P<secret>(?!\S{0,100}@\w+\.)\S{3,100})\s*\Z")
    if SECRETS.requests.whole.search(fold(asked)):
        yield _Shape(("",), r"(?<!\S)(?P<secret>(?!\S{0,100}@\w+\.)\S{3,100})(?!\S)", _is_requested)


def _is_requested(match: re.Match[str]) -> bool:
    word = fold(match["secret"].strip(_AROUND + "!"))
    if word.isalpha():
        return match.string.strip() == match[0] and len(word) > 3 and word not in SECRETS.words.descriptions
    return _looks_made_up(match) and not SECRETS.other_subject.whole.search(fold(_before(match)))


def _mask(text: str, shape: _Shape, found: list[str]) -> str:
    """A match that is no secret may overlap one that is, as a year does the card's number after it."""
    pattern, parts, done, at = re.compile(shape.pattern), [], 0, 0
    while match := pattern.search(text, at):
        at = match.start() + 1 if len(match[0]) < _LONGEST_RETRIED else match.end()
        if shape.is_secret(match) and (secret := _bare(match["secret"])):
            start = match.start("secret") + match["secret"].index(secret)
            parts += [text[done:start], MASK]
            found.append(secret)
            done, at = start + len(secret), match.end()
    return "".join([*parts, text[done:]])


def _bare(value: str) -> str:
    """Without the punctuation after it, or the marks that put it in bold."""
    value = value.rstrip(".,;" if "(" in value else ".,;)")
    return value[1:-1] if len(value) > 2 and value[0] == value[-1] and value[0] in "*_" else value
