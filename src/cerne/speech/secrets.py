"""Passwords, keys and card numbers, which must never reach memory."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from cerne.speech.letters import any_of, fold, words

MASK = "[secret]"

_KEY_SHAPES = any_of(r"""
    (?:sk|pk|rk)[-_][\w-]{16,}, gh[pousr]_\w{20,}, github_pat_\w{20,}, glpat-[\w-]{16,}, xox[abeprs]-[\w-]{10,},
    (?:AKIA|ASIA)[A-Z0-9]{16}, AIza[\w-]{30,}, (?:hf|npm|gsk|whsec)_[A-Za-z0-9]{24,}, pypi-[\w-]{40,},
    APP_USR-[\w-]{20,}, eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*
""")
_KEY_CLUES = words("""
    sk- sk_ pk- pk_ rk- rk_ ghp_ gho_ ghu_ ghs_ ghr_ _pat_ glpat xox akia asia aiza hf_ npm_ whsec_ pypi- app_usr eyj
""")
_SECRET_NAMES = any_of(r"""
    senhas?, pass(?:word|wd|phrase|code), pwd, pin, cv[vc]2?, otp, token, secret, segredo,
    (?:api|access|secret|private|license)[ _-]?key, chave (?:d[ae] api|de acesso|secreta|privada),
    c[oó]digo de (?:seguran[cç]a|verifica[cç][aã]o|acesso|autentica[cç][aã]o), (?:security|verification|access|2fa) code
""")
_LINK = r"""["']?[ \t]{0,3}(?:=>|[:=])[ \t]{0,3}| (?:é|eh|e|era|ser[aá]|is|was|to|para|pra):? """
_VALUE = r"""(?P<secret>"[^"\n]{1,200}"|'[^'\n]{1,200}'|\S{3,}+)"""
# What follows "password is" when the user talks about a password without giving it.
_DESCRIPTIONS = words("""
    not now the too still also very being and that this what for you your none null true false wrong incorrect invalid
    correct expired missing required empty weak strong long short set stored saved secure safe valid working broken
    different same new old string str int bool nao que uma muito essa esta aquela meu minha mesma outra nova antiga
    errada incorreta invalida correta fraca forte obrigatoria expirada diferente curta longa segura agora igual
""")
_ASKS = re.compile(rf"(?<![a-z]){_SECRET_NAMES}\b", re.IGNORECASE)


def _always(match: re.Match[str]) -> bool:
    return True


def _looks_made_up(match: re.Match[str]) -> bool:
    """Not a word of the language, nor code that reads a secret from elsewhere."""
    value = match["secret"].rstrip(".,;:!?)")
    if value.startswith(("$", "<", "{", "os.", "process.", "self.", "http", MASK[:-1])) or "(" in value[1:]:
        return False
    return len(value) > 2 and bool(re.search(r"""[\d!@#$%&*+"']|[a-z][A-Z]""", value))


def _is_given(match: re.Match[str]) -> bool:
    """After "my password is", a plain word that ends the clause is the password too."""
    value = match["secret"]
    ends = value[-1] in ".,;" or match.string[match.end() : match.end() + 1] in ("", "\n")
    word = value.rstrip(".,;")
    is_password = fold(match["name"]).startswith(("senha", "pass")) and match["link"].strip() not in (
        "to",
        "para",
        "pra",
    )
    return _looks_made_up(match) or (is_password and ends and word.isalpha() and fold(word) not in _DESCRIPTIONS)


def _is_card(match: re.Match[str]) -> bool:
    digits = [int(digit) for digit in match["secret"] if digit.isdigit()]
    before = fold(match.string[max(match.start() - 40, 0) : match.start()])
    if re.search(r"\b(?:cartao|card|visa|mastercard|amex)\b\D*$", before):
        return True
    if re.search(r"\b(?:pedido|order|protocolo|tracking|rastreio|cnpj|imei|id)\b\D*$", before):
        return False
    luhn = sum(sum(divmod(digit * (1 + place % 2), 10)) for place, digit in enumerate(reversed(digits)))
    return len(digits) >= 15 and 2 <= digits[0] <= 6 and luhn % 10 == 0


def _is_key(match: re.Match[str]) -> bool:
    """Not a package's name, such as "sk-learn-contrib-lightning"."""
    return not re.fullmatch(r"[a-z_-]+", match[0])


class _Shape(NamedTuple):
    clues: Iterable[str]
    """Text that has none of these, in lower case, is not searched. Most text has none."""
    pattern: str
    is_secret: Callable[[re.Match[str]], bool] = _looks_made_up


_NAME = rf"(?i)(?=[acloptsv2])(?<![a-z])(?P<name>{_SECRET_NAMES})"
_NAME_CLUES = (
    "senha",
    "pass",
    "pwd",
    "pin",
    "cvv",
    "cvc",
    "otp",
    "token",
    "secret",
    "segredo",
    "key",
    "chave",
    "digo de",
    " code",
)
_QUALIFIER = r"(?:_[a-z]{1,12}| (?!limit|count|budget|length|size|cost|price|usage|tamanho)[^\W\d]{1,15}(?:-\w{1,10})?)"
_CARD = r"\d{4}(?:[ .-]?\d{4}){3}(?:\d{3})?|\d{4}[ -]?\d{6}[ -]?\d{4,5}"
_SHAPES = {
    "private key": _Shape(
        ("private key",),
        r"(?P<secret>-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\w\s+/=\\]*+(?:-----END [A-Z ]+-----)?)",
        _always,
    ),
    "provider's key": _Shape(_KEY_CLUES, rf"(?<![\w-])(?P<secret>{_KEY_SHAPES})", _is_key),
    "authorization header": _Shape(("bearer ", "basic "), r"\b(?:Bearer|Basic) (?P<secret>[\w.~+/=-]{16,})"),
    "password in a URL": _Shape(("@",), r"://[^\s:/@]{0,100}:(?P<secret>[^\s/@]{1,200})@", _always),
    "card number": _Shape("0123456789", rf"(?<![\w+.-])(?P<secret>{_CARD})(?![\w-])", _is_card),
    "named secret": _Shape(_NAME_CLUES, rf"{_NAME}{_QUALIFIER}{{0,4}}?(?P<link>{_LINK}){_VALUE}", _is_given),
    "secret after its name": _Shape(_NAME_CLUES, rf"{_NAME}(?: nova| atual)? (?P<secret>\S{{3,}}+)"),
    "secret before its name": _Shape(
        ("my password", "minha senha", "my pin"),
        r"(?i)(?<!\S)(?P<secret>\S{4,64}) (?:is my|[eé] (?:a )?minha) (?:password|senha|pin)\b",
    ),
}


def mask_secrets(text: str, *, asked: str = "") -> str:
    """The text with each secret replaced by a mark. `asked` is the question that it answers, if any."""
    if asked and may_be_secret(text) and _ASKS.search(re.split(r"[.!?]\s+(?=\S)", asked[-200:])[-1]):
        return MASK
    lower = text.lower()
    for shape in _SHAPES.values():
        if any(clue in lower for clue in shape.clues):
            text = _mask(text, shape)
    return text


def may_be_secret(text: str) -> bool:
    """Whether this whole message would be masked as the answer to a request for a secret."""
    bare = re.fullmatch(r"\s*+(?P<secret>(?!\S{0,100}@\w+\.)\S{3,100})\s*", text)
    return bool(bare and _looks_made_up(bare))


def _mask(text: str, shape: _Shape) -> str:
    def masked(match: re.Match[str]) -> str:
        if not shape.is_secret(match):
            return match[0]
        start = match.start("secret")
        end = start + len(match["secret"].rstrip(".,;"))
        return text[match.start() : start] + MASK + text[end : match.end()]

    return re.sub(shape.pattern, masked, text)
