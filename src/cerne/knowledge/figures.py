"""Figures that a reply took from a passage, and that are still in view after the passage has changed.

A conversation and its case keep the keys of the passages that their replies drew on. So only a customer who was told
the old figure hears of the change.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace

from cerne.knowledge.governance import short_hash, situation
from cerne.knowledge.offers import DOCUMENT, change_of, note, note_key, passage_of
from cerne.knowledge.snapshot import Snapshot
from cerne.lang.reasons import reason
from cerne.log.offers import Offer, Question
from cerne.text.blocks import block
from cerne.text.folding import fold

_FIGURE = re.compile(r"(?<![\w.,/:-])(?P<number>\d+(?:[.,:]\d+)*)(?![\d/-])(?: ?(?P<unit>%|[^\W\d]{1,3}))?")
_AMOUNT = re.compile(r"(?P<whole>.+?)(?:[.,](?P<cents>\d\d?))?")
_CURRENCY = re.compile(r"[$€£] ?$")
_MONEY_UNITS = ("", "rea", "dol", "eur", "pou")


def figures_in(text: str) -> Iterator[tuple[str, set[str]]]:
    """Each as written, with what it matches. "1.299,50" is "1299.5", but "30 dias" is not "30 minutos"."""
    for found in _FIGURE.finditer(text):
        amount = _AMOUNT.fullmatch(found["number"])
        whole, cents = (re.sub("[.,]", "", amount["whole"]), amount["cents"]) if amount else ("", None)
        value, unit = f"{whole}.{(cents or '').rstrip('0')}", fold(found["unit"] or "")
        is_money = cents or unit in _MONEY_UNITS or _CURRENCY.search(text[max(found.start() - 2, 0) : found.start()])
        unit = "h" if unit in ("hs", "hor", "hou") else unit
        yield found["number"], {f"{value} {unit}", *([value] if is_money or len(whole) > 2 else [])}


def _matches(text: str) -> set[str]:
    return {match for _, matches in figures_in(text) for match in matches}


def drawn_on(reply: str, offers: Iterable[Offer]) -> list[str]:
    """The keys of the passages that have a figure of the reply's."""
    said = _matches(reply)
    passages = (offer for offer in offers if said and offer.key.startswith(DOCUMENT))
    return [each.key.partition("~")[0] for each in passages if said & _matches(each.text.partition("\n")[2])]


def outdated(snapshot: Snapshot, question: Question, drawn: Iterable[str], visible: Iterable[str]) -> Iterator[Offer]:
    """What holds in place of each old figure. `visible` is read only if some passage has changed."""
    standing, here, seen = snapshot.standing(question.now.timestamp()), situation(question.scope), None
    told = {key.partition("~")[0] for key in question.in_view}  # a passage in view is corrected as such
    for key in drawn:
        is_told = key in told or note_key(key) in told or any(f"~{short_hash(key)}" in k for k in question.in_view)
        if is_told or not (change := change_of(key, snapshot, standing, here)):
            continue
        if not (found := passage_of(key, snapshot)):
            continue  # deleted with its history, so its figures are unknown
        (version, passage), new = found, change.correction
        is_replaced = new is not None and new.key.startswith(DOCUMENT)
        kept = _matches(new.text.partition("\n")[2]) if new and is_replaced else set()
        seen = _matches("\n".join(visible)) if seen is None else seen
        gone = [figure for figure, matches in figures_in(passage.text) if matches & seen and not matches & kept]
        if not gone:
            continue
        text = (
            f"Earlier replies or notes here give {', '.join(dict.fromkeys(gone))}, from {version.label}, which "
            f"{'has changed as follows' if is_replaced else 'no longer applies'}. Do not quote that as current. "
            "What was agreed with this customer stays agreed."
        )
        why = reason("old_figure_in_view", label=version.label)
        if new and is_replaced:
            yield replace(new, text=f"{block('knowledge', text)}\n{new.text}", reason=why)
        else:
            yield note(key, version.label, text, why)
