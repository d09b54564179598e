"""When the user replaces a value or withdraws an instruction that is in view, the same call says which holds."""

from itertools import islice

from cerne.blocks import block
from cerne.lang.reasons import reason
from cerne.log.entries import Entry
from cerne.log.epoch import Epoch
from cerne.offers import Offer
from cerne.plan.digest.claims import replaces
from cerne.plan.input import CallInput
from cerne.speech import revokes

CLAIMS_SEARCH = 30  # turns


def corrections_by(inputs: CallInput, epoch: Epoch, question: Entry) -> list[Offer]:
    revoked = (rule for rule in epoch.rules if revokes(question.message.speech, rule))
    lines = [*_replacements(inputs, epoch, question), *(inputs.wording.revoked.format(old=rule) for rule in revoked)]
    text, why = block("note", "\n".join(lines)), reason("user_replaced_value")
    return [Offer(f"messages:correction:{question.id}", "messages", text, reason("correction"), why)] if lines else []


def _replacements(inputs: CallInput, epoch: Epoch, question: Entry) -> list[str]:
    claims = inputs.claims_of(question)
    if not any(claim.single for claim in claims):
        return []
    known = dict(epoch.details)
    for entry in reversed(list(islice(inputs.turns(epoch.cut), 1, CLAIMS_SEARCH))):
        known |= {c.attribute: (c.value, c.text) for c in inputs.claims_of(entry) if c.kind == "fact"}
    pairs = ((known[claim.attribute], claim) for claim in claims if claim.attribute in known)
    return [inputs.wording.corrected.format(old=line, new=c.text) for (value, line), c in pairs if replaces(c, value)]
