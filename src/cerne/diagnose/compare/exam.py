"""With a model: replies are generated under each set-up and examined. What was paid for is kept as it arrives."""

import hashlib
import os
import time
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path

from cerne.background.llm import ChatModel, dialect_of
from cerne.config.sections import ModelSettings
from cerne.diagnose.compare.bench import SETUPS, Bench, Progress
from cerne.diagnose.compare.probes import (
    JUDGE_INSTRUCTIONS,
    VERDICT_TOKENS,
    Expectation,
    Probe,
    brief,
    expected,
    judge,
    sampled,
)
from cerne.diagnose.compare.result import POSITIONS, Attempt, Run, Scores
from cerne.diagnose.cost import Estimate, price_of, sum_dollars
from cerne.diagnose.transcript import Transcript
from cerne.dialects.base import Dialect
from cerne.errors import InputError, UpstreamError
from cerne.log.messages import Usage
from cerne.plan.profiles import profile_of
from cerne.text import files, tokens, wire
from cerne.text.wire import Json

MAX_BYTES = 200_000_000
_HEADER = b'{"journal":"cerne compare"}\n'


class Journal:
    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._answers: dict[str, Json] = {}
        data = files.read_bytes(path, MAX_BYTES) if path and path.exists() else b""
        if data and not data.startswith(_HEADER):
            raise InputError(f"{path} is not a journal of `cerne compare`, so it was left alone. Name another file.")
        for line in data.splitlines()[1:]:
            with suppress(ValueError, LookupError, TypeError):  # the line that an interruption cut short
                entry = wire.parse(line)
                self._answers[entry["key"]] = entry["answer"]

    def __contains__(self, key: str) -> bool:
        return key in self._answers

    def answer(self, key: str, ask: Callable[[], Json]) -> Json:
        if key not in self._answers:
            self._append(b"")  # a file that cannot be written should fail before anything is paid for
            self._answers[key] = ask()
            self._append(b"\n" + wire.dump({"key": key, "answer": self._answers[key]}))
        return self._answers[key]

    def _append(self, data: bytes) -> None:
        if not self._path:
            return
        try:
            with open(self._path, "ab", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(data if file.tell() else _HEADER + data)
        except OSError as error:
            raise InputError(f"{self._path}: {error.strerror or error}.") from None


def key_of(*parts: object) -> str:
    return hashlib.blake2b(wire.dump(parts), digest_size=16).hexdigest()


ASKING = "Asking the model"
TYPICAL_REPLY = 300  # tokens


@dataclass(frozen=True, kw_only=True)
class Exam:
    model: ModelSettings
    expectations: Sequence[Expectation] = ()
    judge: ModelSettings | None = None
    repeats: int = 3
    sample: int = 3
    """Without expectations, how many turns of each conversation the judge sees."""
    journal: Path | None = None
    """Where answers are kept as they arrive. A later run with the same file does not ask for them again."""
    approve: Callable[[Estimate], None] = lambda estimate: None
    """Called before the first call to a model. It may raise to stop the run."""
    connect: Callable[[ModelSettings], ChatModel] = ChatModel.configured

    def __post_init__(self) -> None:
        if self.repeats < 1 or self.sample < 1:
            raise InputError("`repeats` and `sample` must be at least 1.")
        if not self.judge and not (self.expectations and all(each.has_checks for each in self.expectations)):
            raise InputError(
                "Nothing would score the replies. Pass --judge MODEL, or --expect FILE with must_say, must_not_say "
                "or tool in each expectation."
            )

    @property
    def dialect(self) -> Dialect:
        return dialect_of(self.model)


@dataclass(frozen=True, slots=True)
class Trial:
    case: int
    probe: Probe
    arm: str
    key: str
    size: int


def sit(
    exam: Exam,
    bench: Bench,
    transcripts: Sequence[Transcript],
    runs: Sequence[Run],
    progress: Progress,
) -> Scores:
    probes = expected(transcripts, exam.expectations) if exam.expectations else sampled(transcripts, exam.sample)
    sitting = Sitting(exam, bench)
    by_name = {(run.conversation, run.setup): run for run in runs}
    trials = [trial for case, probe in enumerate(probes, 1) for trial in sitting.plan(case, probe, by_name)]
    exam.approve(sitting.estimate(trials))
    attempts = []
    for trial in trials:
        attempts.append(sitting.attempt(trial))
        progress(ASKING, len(attempts), len(trials))
    return Scores(exam.model.name, exam.judge.name if exam.judge else None, attempts)


class Sitting:
    def __init__(self, exam: Exam, bench: Bench) -> None:
        self._exam, self._bench, self._journal = exam, bench, Journal(exam.journal)
        self._price = price_of(exam.model.name, bench.settings.profiles)
        self._judge_price = price_of(exam.judge.name if exam.judge else "", bench.settings.profiles)

    def plan(self, case: int, probe: Probe, runs: Mapping[tuple[str, str], Run]) -> list[Trial]:
        """A key covers all that shapes a request, so that a journal never answers another question."""
        exam, bench, trials = self._exam, self._bench, []
        shape = bench.settings.model_dump(mode="json", exclude={"store", "server"})
        asked = key_of(exam.model.name, exam.model.url, shape, bench.budget, self._control(probe, "full"))
        for arm in (*SETUPS, "fresh", *(POSITIONS if probe.expectation.rule else ())):
            size = self._size(probe, arm, runs)
            rule = probe.expectation.rule if arm in POSITIONS else None
            trials += [Trial(case, probe, arm, key_of(asked, arm, rule, n), size) for n in range(exam.repeats)]
        return trials

    def estimate(self, trials: Sequence[Trial]) -> Estimate:
        unique = {trial.key: trial for trial in trials}.values()
        pending = [trial for trial in unique if trial.key not in self._journal]
        calls = [(self._price, Usage(trial.size, TYPICAL_REPLY)) for trial in pending]
        if self._exam.judge:
            probes = {trial.case: trial.probe for trial in pending}
            briefs = {case: tokens.count(JUDGE_INSTRUCTIONS + self._brief(probe)) for case, probe in probes.items()}
            calls += [(self._judge_price, Usage(briefs[t.case] + TYPICAL_REPLY, VERDICT_TOKENS)) for t in pending]
        return Estimate.of(calls, resumed=len(unique) - len(pending))

    def attempt(self, trial: Trial) -> Attempt:
        probe, exam = trial.probe, self._exam
        answer = self._journal.answer(trial.key, lambda: self._generate(trial))
        reply = exam.dialect.message(answer["items"])
        failures = [answer["error"]] if answer["error"] else probe.expectation.failures(reply)
        amounts = [self._price.dollars(Usage(*usage)) for usage in answer["usages"]]
        if (settings := exam.judge) and not failures:
            key = key_of(trial.key, settings.name, probe.expectation.rule, probe.expectation.should)
            verdict = self._journal.answer(key, lambda: self._judge(settings, probe, reply.full_text))
            failures = [verdict["reason"]] if verdict["reason"] else []
            amounts.append(self._judge_price.dollars(Usage(*verdict["usage"])))
        place = (trial.case, probe.transcript.name, probe.turn, trial.arm)
        return Attempt(*place, reply.full_text, tuple(failures), answer["seconds"], sum_dollars(amounts))

    def _size(self, probe: Probe, arm: str, runs: Mapping[tuple[str, str], Run]) -> int:
        if arm in SETUPS[1:]:
            calls = runs[probe.transcript.name, arm].calls
            return next(call.tokens for call in reversed(calls) if call.position <= probe.position)
        request = self._bench.decoder.decode(self._control(probe, arm), self._exam.dialect.name)
        return round(request.tokens * profile_of(request.model, self._bench.settings.profiles).token_ratio)

    def _generate(self, trial: Trial) -> Json:
        """Cerne's own tools are answered here as the proxy would, so the time and the usage cover every round."""
        probe, exam, dialect = trial.probe, self._exam, self._exam.dialect
        turn, seconds, usages = None, 0.0, []
        if trial.arm in SETUPS[1:]:
            (step,) = deque(self._bench.steps(trial.arm, probe.transcript, exam.model.name, probe.position), maxlen=1)
            turn, seconds = step.turns[0], step.seconds
        body = turn.request if turn else self._control(probe, trial.arm)
        started, error = time.perf_counter(), None
        while True:
            response = exam.connect(exam.model).post(body)
            try:
                reply = dialect.reply(response)
            except InputError:
                raise UpstreamError(f"The model {exam.model.name} answered in an unexpected shape.") from None
            usages.append(astuple(dialect.usage(response)))
            if not (turn and reply.calls and all(call.name in turn.own_tools for call in reply.calls)):
                break
            try:
                turn = turn.follow(response)
            except UpstreamError:
                error = "never stops calling Cerne's tools"
                break
            body = turn.request
        seconds += time.perf_counter() - started
        return {"items": wire.load(reply.body), "usages": usages, "seconds": round(seconds, 3), "error": error}

    def _judge(self, settings: ModelSettings, probe: Probe, reply: str) -> Json:
        reason, usage = judge(self._exam.connect(settings), self._brief(probe), reply)
        return {"reason": reason, "usage": astuple(usage)}

    def _brief(self, probe: Probe) -> str:
        profile = profile_of(self._judge_price.model, self._bench.settings.profiles)
        return brief(probe, self._system(probe), int(0.6 * profile.window / profile.token_ratio))

    def _control(self, probe: Probe, arm: str) -> Json:
        """A request that Cerne takes no part in."""
        system = self._system(probe)
        if arm in POSITIONS:
            return probe.with_rule(system, arm)
        return probe.fresh(system) if arm == "fresh" else probe.body(system, probe.history)

    def _system(self, probe: Probe) -> str:
        return "\n\n".join(filter(None, (probe.transcript.whole.system, self._bench.base)))
