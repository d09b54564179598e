"""What each reply took from before it: ids, paths, amounts and deadlines.

A model cannot make these up, so a reply that repeats one needed to see it. No model is asked.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from cerne.diagnose.transcript import Transcript
from cerne.log.messages import Message
from cerne.text.values import exact_values

_UNITS = r"dias?|days?|horas?|hours?|m[eê]s|meses|months?|anos?|years?|semanas?|weeks?|minutos?|minutes?|vezes|kg"
_AMOUNT = r"\d{1,9}(?:[.,]\d{1,3}){0,3}"
_CURRENCY = re.compile(r"(?:R\$|US\$|[$€£]) ?")
_QUANTITY = re.compile(rf"{_CURRENCY.pattern}{_AMOUNT}|(?<![\w.,]){_AMOUNT}(?:%| (?:business )?(?:{_UNITS})\b)")
_KEY = re.compile(r'"\w{1,64}" ?:')  # the names of a call's arguments come from the tool's definition


@dataclass(frozen=True, slots=True)
class Use:
    value: str
    source: int | None
    """The last earlier message that holds it. None when it is in the system prompt."""


def uses_in(transcript: Transcript, fixed: str = "") -> dict[int, list[Use]]:
    """For the position of each reply, what it reused. `fixed` is more text that the model could always see."""
    always = _values(f"{transcript.whole.system}\n{fixed}")
    last: dict[str, int] = {}
    uses: dict[int, list[Use]] = {}
    for position, message in enumerate(transcript.messages):
        text = "\n".join([message.text, *(_KEY.sub("", call.arguments) for call in message.calls)])
        values = _values(text)
        if message.role == "assistant":
            reused = sorted(value for value in values if value in last or value in always)
            uses[position] = [Use(value, None if value in always else last[value]) for value in reused]
        last |= dict.fromkeys(values, position)
    return uses


def is_in_view(value: str, messages: Iterable[Message]) -> bool:
    """A price is in view as a bare number too, which is how tools give it."""
    wanted = _CURRENCY.sub("", value)
    texts = (text for message in messages for text in (message.text, *(call.arguments for call in message.calls)))
    holding = (text for text in texts if wanted in text)
    return any(wanted == value or re.search(rf"(?<![\w-]){re.escape(wanted)}(?![\w-])", text) for text in holding)


def _values(text: str) -> frozenset[str]:
    """Four digits alone are left out: years and line numbers recur by chance."""
    exact = (value for value in exact_values(text) if len(value) > 4 or not value.isdigit())
    return frozenset((*exact, *_QUANTITY.findall(text)))
