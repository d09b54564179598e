"""What breaks the prompt cache. Providers reuse only an unchanged start: tools, then system prompt, then history."""

from collections import defaultdict
from itertools import pairwise, zip_longest

from cerne.diagnose.doctor.checkup import Checkup, Findings
from cerne.dialects import ANTHROPIC
from cerne.dialects.request import Request
from cerne.lang.phrases import DOCTOR
from cerne.wire import dump

RECURRING = 2  # one change is a digest or a new release; more is a habit
_AROUND = 40
# A time on the hour was typed by someone. Any other was read from a clock.


def changed_start(checkup: Checkup) -> Findings:
    changes: defaultdict[str, list[int]] = defaultdict(list)
    example = ""
    for (_, before), (position, after) in pairwise(checkup.logged):
        if before.tokens < checkup.profile.cache_minimum or not checkup.profile.cache_seconds or after.remote:
            continue
        if part := _changed_part(before, after):
            changes[part].append(position - 1)
        if part == "system":
            same = next((at for at, pair in enumerate(zip_longest(before.system, after.system)) if pair[0] != pair[1]))
            example = after.system[max(same - _AROUND, 0) : same + _AROUND]
    for part, places in changes.items():
        if len(places) >= RECURRING:
            quotes = {"text": example} if part == "system" else {}
            yield checkup.finding(f"cache_{part}_changed", places, calls=len(places), **quotes)


def _changed_part(before: Request, after: Request) -> str | None:
    if before.toolset.id != after.toolset.id:
        return "tools"
    if before.system != after.system:
        return "system"
    # The newest message is left out: rewriting it costs little, and clients often do.
    settled = [(message.role, message.text) for message in before.messages[:-1]]
    return "history" if settled != [(each.role, each.text) for each in after.messages[: len(settled)]] else None


def clock_in_prompt(checkup: Checkup) -> Findings:
    """With a log of the requests, `changed_start` has seen whether the prompt really changes."""
    system = checkup.transcript.whole.system
    if checkup.logged or not (calls := _cacheable(checkup)):
        return
    for found in DOCTOR.clock.regex.finditer(system):
        if DOCTOR.now.any_case.search(system, max(found.start() - _AROUND, 0), found.start()):
            yield checkup.finding("cache_clock", calls, text=found[0])
            return


def unmarked(checkup: Checkup) -> Findings:
    """Anthropic caches nothing unless the request says where."""
    transcript = checkup.transcript
    is_as_sent = transcript.whole.dialect is ANTHROPIC and transcript.is_complete and not transcript.reports
    if is_as_sent and transcript.model.startswith("claude") and (calls := _cacheable(checkup)):
        last = checkup.logged[-1][1] if checkup.logged else transcript.whole
        if b'"cache_control":' not in dump(last.body):
            yield checkup.finding("cache_unmarked", calls, calls=len(calls))


def missed(checkup: Checkup) -> Findings:
    """By the provider's own counts. One that never reports a read may have no cache, which is not a miss."""
    reported = [(position, usage) for position, usage in enumerate(checkup.transcript.usages) if usage]
    lost = {
        position: before.input - after.cache_read
        for (_, before), (position, after) in pairwise(reported)
        if checkup.profile.cache_minimum <= before.input <= after.input and after.cache_read < before.input / 2
    }
    if len(lost) >= RECURRING and any(usage.cache_read or usage.cache_write for _, usage in reported):
        yield checkup.finding("cache_missed", lost, calls=len(lost), tokens=sum(lost.values()))


def _cacheable(checkup: Checkup) -> list[int]:
    """The calls that could have read a cache, if there are enough of them to matter."""
    calls = [
        load.position - 1 for before, load in pairwise(checkup.loads) if before.total >= checkup.profile.cache_minimum
    ]
    return calls if len(calls) >= RECURRING and checkup.profile.cache_seconds else []
