"""Whether a later message withdraws a standing instruction."""

import re

from cerne.speech.letters import fold


def revokes(text: str, instruction: str) -> bool:
    allowed = re.search(r"\b(?:pode (?:me )?|you can )(\w{3})", fold(text))
    return bool(allowed and re.search(rf"\b{allowed[1]}", fold(instruction)))
