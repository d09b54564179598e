"""Answering the model's calls to Cerne's own tools. A mistake gets a result that says so, never an exception."""

from dataclasses import dataclass, field
from itertools import islice

from cerne.call import coding
from cerne.call.archive import expanded
from cerne.call.left_out import LeftOut
from cerne.call.services import Services
from cerne.case import corrections
from cerne.case.note import Authority
from cerne.case.view import CaseView
from cerne.errors import InputError, NotFoundError
from cerne.log.entries import SentAs
from cerne.log.epoch import Epoch
from cerne.log.messages import Call, Message, Tool, arguments_of
from cerne.log.offers import LOADED_RULE, Question
from cerne.plan import tools as own
from cerne.plan.input import CallInput
from cerne.search.analyser import terms
from cerne.text import tokens
from cerne.text.values import clip
from cerne.tools.skills import skill_text

ANSWER_SHARE, MIN_ANSWER, MAX_ANSWER = 0.3, 100, 6000
FOUND_TOOLS = 5
RECENT_MESSAGES = 60
PASSAGES_FOUND = "See the cerne-knowledge blocks, which stay in view for a while."
RULE_LOADED = "Follow its cerne-rule block."
NO_PASSAGE = "No document in force matches. Try other words once, or say that you do not know."
LIMIT_REACHED = "No more searches are possible for this message. Answer with what you have, or say what is missing."


@dataclass(frozen=True, slots=True)
class OwnToolResult:
    message: Message
    form: SentAs = field(default_factory=lambda: SentAs(settled=True))


@dataclass(frozen=True)
class OwnTools:
    services: Services
    left_out: LeftOut
    inputs: CallInput
    epoch: Epoch
    case: CaseView | None
    is_delegated: bool = False

    def answer(self, call: Call, *, is_last: bool = False) -> OwnToolResult:
        dialect = self.inputs.request.dialect
        if is_last and call.name != own.REMEMBER:
            return OwnToolResult(dialect.result(call, LIMIT_REACHED))
        arguments = {key: str(value) for key, value in (arguments_of(call) or {}).items() if value not in (None, "")}
        try:
            if call.name == own.SEARCH:
                return self._search_tools(call, _need(arguments, "query"))
            if call.name == own.KNOWLEDGE:
                return self._search_knowledge(call, _need(arguments, "query"))
            if call.name == own.SKILL:
                return self._skill(call, arguments)
            text = self._recall(arguments) if call.name == own.RECALL else self._remember(arguments)
        except (InputError, NotFoundError) as error:
            return OwnToolResult(dialect.result(call, str(error), failed=True))
        return OwnToolResult(dialect.result(call, text))

    @property
    def _room(self) -> int:
        return int(min(MAX_ANSWER, max(MIN_ANSWER, ANSWER_SHARE * self.inputs.room)))

    @property
    def _in_view(self) -> frozenset[str]:
        return frozenset(offer.key for offer in self.inputs.view(self.epoch).offers)

    def _recall(self, arguments: dict[str, str]) -> str:
        inputs = self.inputs
        if "handle" in arguments:
            first = arguments.get("from_line", "")
            return _page(
                expanded(inputs.path, arguments["handle"]), int(first[:9]) if first.isdecimal() else 1, self._room
            )
        query, left_out = _need(arguments, "query"), self.left_out
        room, now, user = self._room // 2, inputs.options.now, inputs.options.user
        if inputs.remembers and user:
            said = self.services.memory.recall(query, user=user, budget=room, now=now).text
        else:
            said = left_out.search(inputs, query, room, self.case)
        texts = [said, left_out.rows(inputs, self.epoch, query, room, seen=None)]
        return "\n".join(filter(None, texts)) or "Nothing was found."

    def _search_knowledge(self, call: Call, query: str) -> OwnToolResult:
        """The passages are notes, as retrieved ones are, so that they are corrected when they stop holding."""
        inputs, options = self.inputs, self.inputs.options
        found = self.services.knowledge.look_up(
            Question(query, options.now, self._room, scope=options.scope, in_view=self._in_view)
        )
        left_out = [f"{each.label}: {each.reason}." for each in found.rejected]
        text = "\n".join([PASSAGES_FOUND] * bool(found.offers) + left_out) or NO_PASSAGE
        return OwnToolResult(inputs.request.dialect.result(call, text), SentAs(settled=True, offers=found.offers))

    def _search_tools(self, call: Call, query: str) -> OwnToolResult:
        request, selection = self.inputs.request, self.epoch.tools
        room, tools = self._room, list[Tool]()
        for hit in self.services.tool_indexes.index(request.toolset, semantic=True).search(query, limit=FOUND_TOOLS):
            tool = request.toolset.by_name[hit.name]
            room -= 0 if selection.has(tool.name) else tool.tokens
            if room >= 0 or not tools or tool.name in query:
                tools.append(tool)
        form = SentAs(settled=True, tools=[tool.name for tool in tools])
        waiting = [tool for tool in tools if not selection.has(tool.name)]
        if selection.native and waiting:
            message = request.dialect.loaded(call, [tool.definition for tool in waiting])
            form.loaded_tokens = max(1, sum(tool.tokens for tool in waiting) - message.opaque_tokens)
            return OwnToolResult(message, form)
        text = f"You can now call: {', '.join(form.tools)}." if tools else "No tool matches. Try other words."
        return OwnToolResult(request.dialect.result(call, text), form)

    def _skill(self, call: Call, arguments: dict[str, str]) -> OwnToolResult:
        project, dialect = self.services.project, self.inputs.request.dialect
        if "name" not in arguments:
            found = project.search_skills(_need(arguments, "query"))
            listing = "\n".join(f"- {skill.name}: {clip(skill.description, 300)}" for skill in found)
            return OwnToolResult(dialect.result(call, listing or "No skill matches."))
        options, is_skill = self.inputs.options, arguments["name"].strip("/ ").lower() in self.inputs.skills
        if not is_skill and (book := self.services.knowledge.rulebook(options.scope, options.now)):
            id, offers = book.load(arguments["name"], self._in_view)
            form = SentAs(settled=True, offers=offers, skills=[LOADED_RULE + id])
            return OwnToolResult(dialect.result(call, RULE_LOADED), form)
        skill = project.skill(arguments["name"])
        if "file" in arguments:
            return OwnToolResult(dialect.result(call, project.read_skill_file(skill.name, arguments["file"])))
        if skill.user_only:
            raise InputError(f"Only the user can start the skill {skill.name}.")
        return OwnToolResult(dialect.result(call, skill_text(skill)), SentAs(settled=True, skills=[skill.name]))

    def _remember(self, arguments: dict[str, str]) -> str:
        """A page or a file can talk a model into this call, and tool output must never become an instruction."""
        if self.is_delegated:
            raise InputError("Not saved: only what the user said can be remembered, not another agent's brief.")
        inputs, wanted = self.inputs, set(terms(text := _need(arguments, "text")))
        recent = [entry.message for entry in islice(reversed(inputs.path), RECENT_MESSAGES)]

        def share_in(said: str) -> float:
            return len(wanted.intersection(terms(said))) / max(len(wanted), 1)

        spoken = share_in(" ".join(message.speech for message in recent if message.role == "user"))
        read = share_in(" ".join([*(m.text for m in recent if m.role == "tool"), *(n.text for n in self.epoch.offers)]))
        if read > spoken:
            raise InputError("Not saved: only what the user said can be remembered, not what a tool returned.")
        if inputs.options.is_in_repository and inputs.remembers and self.case:
            everywhere = arguments.get("everywhere", "").lower() == "true"
            return coding.remember(self.services.keeper, self.case.file.subject, inputs, text, everywhere=everywhere)
        if inputs.remembers and self.case:
            authority: Authority = "user" if spoken >= corrections.BORNE_OUT else "inferred"
            note = corrections.stated(corrections.checked(text), None, authority, inputs.options.now, (), {})
            corrections.add(self.services.keeper, self.case.file.subject, note, is_news=False)  # this call knows it
        else:
            self.services.project.remember(text)
        return "Saved."


def _need(arguments: dict[str, str], name: str) -> str:
    if name not in arguments:
        raise InputError(f"The argument '{name}' is missing.")
    return arguments[name]


def _page(text: str, first: int, room: int) -> str:
    """Whole lines from `first` on. A line too long for one page is counted as several."""
    width = max(room, 200)
    lines = [line[at : at + width] for line in text.split("\n") for at in range(0, len(line) or 1, width)]
    if first <= 1 and tokens.count(text) <= room:
        return text
    start = end = max(first, 1) - 1
    while end < len(lines) and ((room := room - tokens.count(lines[end]) - 1) > 0 or end == start):
        end += 1
    more = [f"[… {len(lines) - end} more lines; continue with from_line={end + 1}]"] if end < len(lines) else []
    return "\n".join([*lines[start:end], *more]) or f"There are only {len(lines)} lines."
