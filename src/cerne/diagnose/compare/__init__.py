"""The same conversations, replayed under three set-ups: everything; what is relevant; that, with history digested."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from cerne.config import Settings, as_settings
from cerne.diagnose.compare.bench import SETUPS, Bench, Progress, baselines, replayed
from cerne.diagnose.compare.exam import Exam, sit
from cerne.diagnose.compare.probes import Expectation, read_expectations
from cerne.diagnose.compare.replay import Replay
from cerne.diagnose.compare.result import Outcome, Run
from cerne.diagnose.compare.verdict import Comparison
from cerne.diagnose.cost import Estimate, price_of
from cerne.diagnose.transcript import Transcript
from cerne.errors import InputError

__all__ = ["Comparison", "Estimate", "Exam", "Expectation", "Outcome", "compare", "read_expectations"]

ASSUMED_MODEL = "gpt-5.6"
WORTH_A_BUDGET = 20_000
_TRY_A_BUDGET = "The history is far from filling this model's window, so it is left whole. Try a --budget."
_UNSEEN = "{name}: {tokens:,} tokens of the budget go to a system prompt and tools that were not recorded."
_REAL = (
    "The third set-up is the requests that Cerne really made, with their case, knowledge and tools, and without the "
    "cost of background work. Pass --again to make them anew with today's settings."
)
_NO_SUMMARY = (
    "The baseline's summaries are costed but not written, so “≥” counts only what it keeps word for word. "
    "A real summary would keep more."
)


def compare(
    transcripts: Sequence[Transcript],
    *,
    settings: Settings | Mapping[str, Any] | None = None,
    budget: int | None = None,
    knowledge: str | Path | None = None,
    priced_as: str | None = None,
    window: int | None = None,
    summarise_at: int | None = None,
    again: bool = False,
    exam: Exam | None = None,
    progress: Progress = lambda stage, done, total: None,
) -> Comparison:
    """Replay every call in a throwaway store. No model is called, unless there is an `exam`.

    `knowledge` is a folder of documents: the first set-up has them all in its prompt, and the others search them.
    `priced_as` names the model whose window and prices apply, in place of the one in each transcript.
    `window` (in messages) and `summarise_at` (in tokens of history) add what is done without Cerne, to set beside it.
    For a store, the third set-up is what Cerne really made of each call. `again`, a budget or knowledge make it anew.
    """
    known, others = as_settings(settings), baselines(window, summarise_at)
    answerable = [transcript for transcript in transcripts if transcript.call_positions]
    if not answerable:
        raise InputError("There is nothing to replay: no conversation has a message for a model to answer.")
    if exam:
        answerable = [transcript.addressed_to(exam.model.name, exam.dialect) for transcript in answerable]
    notices = _notices(answerable, known, priced_as)
    total = (len(SETUPS) + len(others)) * sum(map(replayed, answerable))
    done = iter(range(1, total + 1))
    with Bench(known, budget, Path(knowledge) if knowledge else None, progress) as bench:
        bench.shows_real = not (again or budget or knowledge)
        if bench.shows_real and any(call.with_cerne for each in answerable for call in each.logged):
            notices.append(_REAL)
        runs: list[Run] = []
        beside: dict[str, list[Run]] = {baseline.title: [] for baseline in others}
        for transcript in answerable:
            model = priced_as or transcript.model or ASSUMED_MODEL
            replay = Replay(bench, transcript, model, lambda: progress("Replaying", next(done), total))
            runs += map(replay.under, SETUPS)
            for baseline in others:
                beside[baseline.title].append(replay.without_cerne(baseline))
            if replay.unseen and (budget or known.context.budget):
                notices.append(_UNSEEN.format(name=transcript.name, tokens=replay.unseen))
        if any(run.summaries for each in beside.values() for run in each):
            notices.append(_NO_SUMMARY)
        unpriced = [price_of(model).notice for model in dict.fromkeys(run.model for run in runs)]
        advice = [f"{notice} Pass --priced-as MODEL for amounts of money." for notice in unpriced if notice]
        comparison = Comparison(
            runs, budget or known.context.budget, [*notices, *advice, *bench.notices], baseline_runs=beside
        )
        if not (comparison.helps or comparison.budget) and comparison.outcomes[0].peak > WORTH_A_BUDGET:
            comparison = replace(comparison, notices=[*comparison.notices, _TRY_A_BUDGET])
        return replace(comparison, scores=sit(exam, bench, answerable, runs, progress)) if exam else comparison


def _notices(transcripts: Sequence[Transcript], settings: Settings, model: str | None) -> list[str]:
    notices = [f"{each.name}: {notice}" for each in transcripts for notice in each.notices]
    if not model and not all(each.model for each in transcripts):
        notices.append(f"Where the recording names no model, {ASSUMED_MODEL} is assumed. Pass --priced-as MODEL.")
    if not all(any(each.times) for each in transcripts):
        notices.append("Where the recording has no times, the prompt cache is taken to stay warm.")
    if not all(each.is_complete for each in transcripts):
        notices.append(
            "Some recordings leave out the system prompt or the tools. Their size is counted where a report or the "
            "usage shows it; elsewhere the real saving, as a share, is smaller."
        )
    if any(map(_was_cut, transcripts)):
        notices.append("The client already cuts its history. Full context is what it really sent.")
    if settings.model:
        notices.append(
            f"Case updates by {settings.model.name} are estimated in the cost. The built-in digest stood in for them."
        )
    return notices


def _was_cut(transcript: Transcript) -> bool:
    dialect = transcript.whole.dialect
    return bool(transcript.logged) and len(dialect.history(transcript.logged[-1].request)) + 1 < len(
        dialect.history(transcript.request())
    )
