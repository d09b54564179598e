"""Where an agent's work stands: the lines that open its digest. Each is a quote, chosen by its place alone."""

from collections.abc import Sequence
from dataclasses import replace

from cerne.lang.wording import Wording
from cerne.plan.digest import marks
from cerne.plan.digest.transcript import Quote
from cerne.speech import asks_for_work

Standing = dict[Quote, str]
"""Each line with its label, in the order of reading."""


def standing_of(lines: Sequence[Quote], older: Sequence[Quote], wording: Wording) -> Standing:
    """Of the `older` lines. A plan or a run is judged over all `lines`: if a newer one is in view, it is of no use."""
    place = {line: at for at, line in enumerate(older)}
    request = _last_request(older)
    since = place[request[0]] if request else 0
    last_edit = next((place[line] for line in reversed(older) if line.kind == "edit"), -1)
    # The user's lines stay in the conversation too, or their steps would seem to serve the request before.
    brief = [line for line in older[:1] if line.kind == "user" and line.is_in_view and line not in request]
    labels = dict.fromkeys(brief, wording.brief) | dict.fromkeys(request, wording.then)
    labels |= dict.fromkeys(request[:1], wording.task)
    standing = {replace(line, marks=[]): label for line, label in labels.items()}
    plans = [line for line in marks.newest_plans(lines) if line.kind == "plan" and line in place]
    for line in sorted(plans, key=place.__getitem__):
        standing[line] = wording.plan
        line.marks += [wording.before_request] if place[line] < since else []
    for run, label in ((marks.last_test(lines), wording.test_run), (marks.open_error(lines), wording.failing)):
        if run and run in place and run not in standing:
            standing[run] = label
            run.marks += [wording.before_edits] if place[run] < last_edit else []
    return standing


def _last_request(older: Sequence[Quote]) -> list[Quote]:
    """With what followed, if the user then only answered: "do it all" is given with the reply that it answered."""
    said = [line for line in older if line.kind == "user"]
    task = next((line for line in reversed(said) if asks_for_work(line.words) and not line.is_answer), None)
    if task is None or task is said[-1]:
        return said[-1:]
    answer = next((line for line in reversed(said[said.index(task) + 1 :]) if line.is_answer), None)
    return [task, answer.asked, answer] if answer and answer.asked and answer.asked in older else [task]
