"""Passwords, keys and card numbers, which must never reach memory."""

import re
from collections.abc import Callable

from cerne.speech.letters import any_of, fold, words

MASK = "[secret]"

_KEY_SHAPES = any_of(r"""
    (?:sk|pk|rk)[-_][\w-]{16,}, gh[pousr]_\w{20,}, github_pat_\w{20,}, glpat-[\w-]{16,}, xox[abeprs]-[\w-]{10,},
    (?:AKIA|ASIA)[A-Z0-9]{16}, AIza[\w-]{30,}, (?:hf|npm|gsk|whsec)_[A-Za-z0-9]{24,}, pypi-[\w-]{40,},
    APP_USR-[\w-]{20,}, eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*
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


_NAME = rf"(?i)(?<![a-z])(?P<name>{_SECRET_NAMES})"
_RULES: dict[str, tuple[str, Callable[[re.Match[str]], bool]]] = {
    "private key": (
        r"(?P<secret>-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----[\w\s+/=\\]*+(?:-----END [A-Z ]+-----)?)",
        _always,
    ),
    "provider key": (
        rf"(?<![\w-])(?P<secret>{_KEY_SHAPES})",
        lambda match: not match[0].replace("-", "_").isidentifier() or _looks_made_up(match) or match[0].isupper(),
    ),
    "authorization header": (r"\b(?:Bearer|Basic) (?P<secret>[\w.~+/=-]{16,})", _looks_made_up),
    "password in a URL": (r"://[^\s:/@]{0,100}:(?P<secret>[^\s/@]{1,200})@", _always),
    "card number": (
        r"(?<![\w+.-])(?P<secret>\d{4}(?:[ .-]?\d{4}){3}(?:\d{3})?|\d{4}[ -]?\d{6}[ -]?\d{4,5})(?![\w-])",
        _is_card,
    ),
    "named secret": (
        rf"{_NAME}(?:_\w{{1,20}}| [^\W\d]{{1,15}}(?:-\w{{1,10}})?){{0,4}}?(?P<link>{_LINK}){_VALUE}",
        _is_given,
    ),
    "secret after its name": (rf"{_NAME}(?: nova| atual)? (?P<secret>\S{{3,}}+)", _looks_made_up),
    "secret before its name": (
        r"(?i)(?<!\S)(?P<secret>\S{4,64}) (?:is my|[eé] (?:a )?minha) (?:password|senha|pin)\b",
        _looks_made_up,
    ),
}
_COMPILED = [(re.compile(pattern), test) for pattern, test in _RULES.values()]


def mask_secrets(text: str, *, asked: str = "") -> str:
    """The text with each secret replaced by a mark. `asked` is the question that it answers, if any."""
    if _ASKS.search(asked[-200:]) and (bare := re.fullmatch(r"\s*(?P<secret>\S+)\s*", text)) and _looks_made_up(bare):
        return text if re.search(r"@\w+\.", text) else MASK
    for pattern, is_secret in _COMPILED:
        text = _mask(text, pattern, is_secret)
    return text


def _mask(text: str, pattern: re.Pattern[str], is_secret: Callable[[re.Match[str]], bool]) -> str:
    def masked(match: re.Match[str]) -> str:
        if not is_secret(match):
            return match[0]
        start = match.start("secret")
        end = start + len(match["secret"].rstrip(".,;"))
        return text[match.start() : start] + MASK + text[end : match.end()]

    return pattern.sub(masked, text)
