"""Fetching what the planner asks for, from knowledge, memory, skills, tool indexes and the log's own past."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import TypeVar

from cerne.call.left_out import LeftOut, Visible
from cerne.call.services import Services
from cerne.case.recall.lines import Style
from cerne.case.recall.offering import Offering
from cerne.case.view import CaseView
from cerne.knowledge import Knowledge
from cerne.lang.reasons import reason
from cerne.log.offers import Change, Offer, Question, Retrieval
from cerne.plan.input import CallInput
from cerne.plan.requests import Fetch, FindChanges, FindRules, ListSubjects, Planning, RankTools, Retrieve, ToolRanking
from cerne.tools.skills import skill_text

T = TypeVar("T")


def drive(planning: Planning[T], answer: Callable[[Fetch], object]) -> T:
    try:
        request = next(planning)
        while True:
            request = planning.send(answer(request))
    except StopIteration as end:
        result: T = end.value
        return result


def _unseen(found: Retrieval, question: Question) -> Retrieval:
    """A copy, with nothing that is in view."""
    copy = Retrieval(rules=found.rules)
    copy.add(replace(found, offers=[each for each in found.offers if each.key not in question.in_view]))
    return copy


@dataclass
class Sources:
    """For one call. It keeps its answers, so that planning again under a lock waits for no source."""

    services: Services
    inputs: CallInput
    left_out: LeftOut
    case: CaseView | None
    _rankings: dict[RankTools, ToolRanking] = field(default_factory=dict)
    _changes: list[Change] = field(default_factory=list)
    _retrieval: Retrieval | None = None
    _rules: Retrieval | None = None
    _subjects: str | None = None

    @property
    def _knowledge(self) -> Knowledge:
        return self.services.knowledge

    def fetch(self, request: Fetch) -> object:
        if isinstance(request, FindChanges):
            self._changes = self._knowledge.changes(request.question)
            return self._changes
        if isinstance(request, Retrieve):
            self._retrieval = self._retrieve(request)
            return self._retrieval
        if isinstance(request, FindRules):
            self._rules = self._knowledge.gather_rules(request.question, request.matter)
            return _unseen(self._rules, request.question)
        if isinstance(request, ListSubjects):
            if self._subjects is None:
                self._subjects = self._knowledge.subjects(self.inputs.options.scope, self.inputs.options.now)
            return self._subjects
        if request not in self._rankings:
            self._rankings[request] = self._rank_tools(request)
        return self._rankings[request]

    def replay(self, request: Fetch) -> object:
        """The answers fetched before, as far as they still apply."""
        if isinstance(request, FindChanges):
            return [change for change in self._changes if change.key in request.question.in_view]
        if isinstance(request, Retrieve):
            found = self._retrieval or Retrieval(notices=[reason("overtaken")])
            return _unseen(found, request.knowledge)
        if isinstance(request, FindRules):
            return _unseen(self._rules or Retrieval(), request.question)
        if isinstance(request, ListSubjects):
            return self.inputs.previous.tools.subjects if self._subjects is None else self._subjects
        return self._rankings.get(request, ToolRanking())

    def forget_retrieval(self) -> None:
        self._retrieval = None

    def _retrieve(self, request: Retrieve) -> Retrieval:
        """Exchanges come from the user's case, which has this conversation too, or else from the log."""
        inputs, skills = self.inputs, map(self.services.project.skill, request.skills)
        found = Retrieval(
            [
                Offer(f"skills:{s.name}", "skills", skill_text(s), s.name, reason("task_active"), "required")
                for s in skills
            ]
        )
        found.add(self._knowledge.gather(request.knowledge))
        if self.case and self.case.file.subject.is_personal and found.needs_customer:
            found.add(self._recall(self.case, request.recall))
        elif request.rows_room and request.view.epoch.cut:
            found.add(self.left_out.exchanges(inputs, request.recall, self.case))
        found.offers += self._rows(request, found) if request.rows_room else []
        return self._with_current_figures(request, found)

    def _with_current_figures(self, request: Retrieve, found: Retrieval) -> Retrieval:
        """Last of all, since recall may have brought an old figure back."""
        recalled = (offer.text for offer in found.offers if offer.category != "knowledge")
        visible = chain((message.text for message in request.view.messages), recalled)
        current = self._knowledge.outdated(request.knowledge, self.inputs.drawn, visible)
        said = {offer.key.partition("~")[0] for offer in current}
        return replace(found, offers=[*(offer for offer in found.offers if offer.key not in said), *current])

    def _recall(self, case: CaseView, question: Question) -> Retrieval:
        style = Style(question.language, question.now.astimezone(self.inputs.zone), is_beside_case=question.has_case)
        with case.lock:
            embeddings = self.services.keeper.embeddings_for(case.file.subject)
            return Offering(case, question, style, embeddings, self.inputs.settings.memory.threshold).gather()

    def _rows(self, request: Retrieve, found: Retrieval) -> list[Offer]:
        seen = Visible(request.view, found.offers)
        text = self.left_out.rows(self.inputs, request.view.epoch, request.recall.text, request.rows_room, seen=seen)
        key = f"messages:rows:{self.inputs.path[-1].handle}"
        return [Offer(key, "messages", text, reason("earlier_results"), reason("named_by_message"))] if text else []

    def _rank_tools(self, request: RankTools) -> ToolRanking:
        index = self.services.tool_indexes.index(self.inputs.request.toolset, semantic=self.inputs.serves_tools)
        hits = index.search(request.query, limit=request.limit, quick=request.quick)
        relevant = tuple(hit.name for hit in hits if hit.relevant)
        return ToolRanking(tuple(hit.name for hit in hits), relevant, "" if request.quick else index.kinds())
