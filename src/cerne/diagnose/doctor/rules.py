"""The sign of an important rule that lies where models look least."""

from cerne import tokens
from cerne.diagnose.doctor.checkup import Checkup, Findings, percent
from cerne.lang.phrases import DOCTOR
from cerne.text.sentences import sentences

LONG_SYSTEM = 1500  # tokens
MIDDLE = (0.15, 0.8)
_MOST_RULES = 100


def buried_rule(checkup: Checkup) -> Findings:
    """Models follow the start and the end of a long prompt better than its middle."""
    system = checkup.system
    if tokens.count(system) < LONG_SYSTEM:
        return
    depths = {
        rule: percent(system.find(rule), len(system))
        for rule in _stressed(system)[:_MOST_RULES]
        if system.find(rule) >= MIDDLE[0] * len(system) and system.rfind(rule) <= MIDDLE[1] * len(system)
    }
    if depths:
        deepest = min(depths, key=lambda rule: abs(depths[rule] - 50))
        yield checkup.finding("buried_rule", [0], rule=deepest, percent=depths[deepest], rules=len(depths))


def _stressed(system: str) -> list[str]:
    """What the prompt's author stressed. Where many rules are stressed, none stands out as the important one."""
    said = sentences(system)
    emphatic = [each for each in said if DOCTOR.emphatic.regex.search(each)]
    stressed = emphatic or [each for each in said if DOCTOR.forbids.any_case.match(each)]
    return stressed if len(stressed) <= len(said) / 10 else []
