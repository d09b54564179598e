"""A model reads a conversation for signs. A finding stands only if both its quotes are where it says they are."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from cerne import tokens
from cerne.background import BackgroundModel
from cerne.config import Settings
from cerne.config.base import ModelSettings
from cerne.diagnose.cost import Estimate, price_of
from cerne.diagnose.doctor.checkup import Checkup
from cerne.diagnose.doctor.finding import DoctorFinding
from cerne.diagnose.doctor.outcome import DoctorReview
from cerne.diagnose.doctor.prompts import KINDS, SYSTEM_NUMBER, Excerpt, NumberedLine, instructions, passages
from cerne.diagnose.transcript import Transcript
from cerne.errors import UpstreamError
from cerne.llm import Answer, ChatModel
from cerne.log.messages import Usage
from cerne.plan.profiles import profile_of
from cerne.text.folding import fold
from cerne.text.values import clip

MOST_AT_ONCE = 40_000  # tokens; a reader loses track in a long text too
TYPICAL_ANSWER = 300
LONGEST_REASON = 400


def read_signs(
    checkup: Checkup, model: ModelSettings | BackgroundModel, settings: Settings, language: str
) -> DoctorReview:
    name, usage, discarded = model.name, Usage(), 0
    found: dict[tuple[str, tuple[int, ...]], DoctorFinding] = {}
    parts = _passages(checkup.transcript, name, settings)
    for passage in parts:
        answer = _ask(model, instructions(language), passage.prompt)
        usage += answer.usage
        claimed = answer.json().get("findings")
        if not isinstance(claimed, list):
            raise UpstreamError(f'The model {name} did not answer with a list of "findings".')
        for claim in claimed:
            if finding := _checked(claim, passage, checkup):
                found.setdefault((finding.code, finding.messages), replace(finding, read_by=name))
            else:
                discarded += 1
    findings = sorted(found.values(), key=lambda each: each.messages[-1])
    return DoctorReview(findings, name, discarded, len(parts), usage)


def estimate(transcripts: Sequence[Transcript], model: str, settings: Settings) -> Estimate:
    """What it would take for `model` to read these conversations."""
    fixed, price = tokens.count(instructions("en")), price_of(model, settings.profiles)
    sizes = [fixed + tokens.count(part.prompt) for each in transcripts for part in _passages(each, model, settings)]
    dollars = sum(price.dollars(Usage(size, TYPICAL_ANSWER)) or 0 for size in sizes) if price.known else None
    return Estimate(len(sizes), sum(sizes), dollars, 0)


def _ask(model: ModelSettings | BackgroundModel, system: str, prompt: str) -> Answer:
    if isinstance(model, BackgroundModel):
        return model.ask(system, prompt, purpose="doctor")
    return ChatModel.configured(model).ask(system, prompt)


def _passages(transcript: Transcript, model: str, settings: Settings) -> list[Excerpt]:
    profile = profile_of(model, settings.profiles)
    window = round((profile.window - profile.output_reserve) / profile.token_ratio)
    room = max(window - tokens.count(instructions("pt")), window // 2)
    return passages(transcript, min(MOST_AT_ONCE, room))


def _checked(claim: Any, passage: Excerpt, checkup: Checkup) -> DoctorFinding | None:
    if not isinstance(claim, dict):
        return None
    fault = _quoted(claim, "message", "quote", passage.audited)
    proof = _quoted(claim, "evidence_message", "evidence", [*passage.earlier, *passage.audited])
    if not fault or not proof or fault.role != "assistant" or proof.number >= fault.number:
        return None
    code = kind if (kind := str(claim.get("kind"))) in KINDS else "contradiction"
    places = [line.number - 1 for line in (proof, fault) if line.number != SYSTEM_NUMBER]
    finding = checkup.finding(code, places, said=claim["quote"], evidence=claim["evidence"])
    return replace(finding, quotes={**finding.quotes, "why": clip(str(claim.get("why") or ""), LONGEST_REASON)})


def _quoted(claim: Mapping[str, Any], number: str, quote: str, lines: Sequence[NumberedLine]) -> NumberedLine | None:
    """The line that the claim names, if it holds the claim's quote."""
    line, words = next((each for each in lines if str(each.number) == str(claim.get(number))), None), claim.get(quote)
    return line if line and isinstance(words, str) and _plain(words) and _plain(words) in _plain(line.words) else None


def _plain(text: str) -> str:
    return " ".join(fold(text).split())
