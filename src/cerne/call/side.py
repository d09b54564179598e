"""Telling a person's conversation from the calls that an application makes beside it: titles, routers and briefs.

Only structure counts. A side call has another system prompt than the agent that is speaking, and is less of a
conversation: it lacks that agent's tools, history, prompt or prose, or it quotes the exchange that has just ended.
"""

import re
from dataclasses import replace
from itertools import takewhile

from cerne.call.intake import Intake
from cerne.call.overlap import fork_of
from cerne.dialects.request import Request
from cerne.log.entries import MAX_HEADS, Agent, Conversation, Entry, is_same_agent
from cerne.log.matching import sample_of
from cerne.log.messages import arguments_of
from cerne.text.redaction import is_json

BESIDE_SECONDS = 3600
"""A side call comes with a turn. After a longer silence, another prompt may be the agent's new one."""
MIN_QUOTED = 20  # characters
_LABEL = re.compile(r"[A-Z_]{3,}|\w+(?:_\w+)+|[a-z]{3,}")


def agent_of(request: Request) -> Agent:
    traits = {
        "prompt": bool(request.system.strip()),
        "tools": bool(request.toolset.tools) and not request.forced_tools,
        "history": request.remote or any(message.role == "assistant" for message in request.messages),
        "prose": not (request.forces_json or request.forced_tools),
    }
    return Agent(sample_of(request.system), [name for name, has_it in traits.items() if has_it])


def is_side_call(conversation: Conversation, request: Request, at: float) -> bool:
    """Whether the request is beside this conversation, whose ids it has."""
    caller, main = agent_of(request), _speaking(conversation)
    if main is None or request.remote:
        return False
    head, differs = _head_of(conversation, main), not _is_same(caller, main)
    lacks = set(main.traits).difference(caller.traits)
    if "tools" in caller.traits:
        return differs and is_brief(conversation, request)
    if differs and not _is_label(head) and any(a.is_side and _is_same(a, caller) for a in conversation.state.agents):
        return True
    if not (differs or lacks) or head is None or at - head.at > BESIDE_SECONDS:
        return False
    if _shares_history(conversation, request):
        return differs and "prose" in lacks
    return bool(differs and lacks) or (not _is_label(head) and _quotes(request, head))


def is_about(other: Conversation, request: Request, *, has_session: bool) -> bool:
    """Whether it is beside the user's other conversation. That takes more, since people do talk to several agents."""
    caller, main = agent_of(request), _speaking(other)
    if main is None or _is_same(caller, main) or {"tools", "history"}.intersection(caller.traits):
        return False
    head, lacks = _head_of(other, main), set(main.traits).difference(caller.traits)
    if head is None or _is_label(head):
        return False
    is_less = "prose" in lacks or (bool(lacks) and _repeats_question(request, head))
    return _quotes(request, head) or (is_less and not has_session)


def is_brief(conversation: Conversation, request: Request) -> bool:
    """Whether it opens with what this conversation's agent wrote in a tool call that still awaits its result."""
    main = _speaking(conversation)
    head = main and _head_of(conversation, main)
    if not (head and head.message.calls) or _shares_history(conversation, request):
        return False
    opening, asked = _opening(request), _asked(head)
    values = (value for call in head.message.calls for value in (arguments_of(call) or {}).values())
    written = (_squeezed(value) for value in values if isinstance(value, str))
    return any(len(text) >= MIN_QUOTED and text in opening and text not in asked for text in written)


def take_over(conversation: Conversation, request: Request, intake: Intake) -> Intake:
    """Note who is speaking. A call that came first, as a router's does, shows only now to have been a side call."""
    caller, last, agents = agent_of(request), _speaking(conversation), conversation.state.agents
    known = next((each for each in agents if _is_same(each, caller) and not each.is_side), None)
    caller = replace(caller, traits=sorted({*caller.traits, *(known.traits if known else ())}))
    others = [each for each in agents if not _is_same(each, caller)]
    head = _head_of(conversation, last) if last and last in others else None
    if last and head and intake.head and _was_beside(last, head, caller, request, is_known=bool(known)):
        _, own = fork_of(head, conversation.path_to(intake.new[0].parent if intake.new else intake.head))
        turn = takewhile(lambda entry: entry is head or not entry.ends_turn, reversed(own))
        intake = replace(intake, abandoned=[*intake.abandoned, *(entry.id for entry in turn)])
        others = [each for each in others if each is not last] + [replace(last, is_side=True)] * _is_label(head)
    return replace(intake, agents=[*others, caller][-MAX_HEADS:])


def _was_beside(last: Agent, head: Entry, caller: Agent, request: Request, *, is_known: bool) -> bool:
    if "tools" in last.traits or any(message.fingerprint == head.fingerprint for message in request.messages):
        return False
    is_less = _is_label(head) or set(last.traits) < set(caller.traits)
    said = _squeezed(request.messages[-1].speech)
    return is_less and (is_known or _repeats_question(request, head) or bool(said and said in _asked(head)))


def _speaking(conversation: Conversation) -> Agent | None:
    return next((agent for agent in reversed(conversation.state.agents) if not agent.is_side), None)


def _head_of(conversation: Conversation, agent: Agent) -> Entry | None:
    return conversation.head_for(agent.prompt_sample)


def _is_same(one: Agent, other: Agent) -> bool:
    have_prompts = bool(one.prompt_sample), bool(other.prompt_sample)
    return have_prompts[0] == have_prompts[1] and is_same_agent(one.prompt_sample, other.prompt_sample)


def _shares_history(conversation: Conversation, request: Request) -> bool:
    replies = (message for message in reversed(request.messages) if message.role == "assistant")
    return any(message.fingerprint in conversation.by_fingerprint for message in replies)


def _is_label(entry: Entry | None) -> bool:
    """Whether it is a reply that only a program would read."""
    said = entry.message.speech.strip("`").removeprefix("json").strip() if entry and entry.ends_turn else ""
    return is_json(said) or bool(_LABEL.fullmatch(said))


def _quotes(request: Request, head: Entry) -> bool:
    exchange, text = (_asked(head), _squeezed(head.message.speech)), _opening(request)
    return head.ends_turn and sum(map(len, exchange)) >= MIN_QUOTED and all(each in text for each in exchange)


def _repeats_question(request: Request, head: Entry) -> bool:
    return bool(asked := _asked(head)) and asked in _squeezed(request.messages[-1].text)


def _asked(entry: Entry | None) -> str:
    while entry and not entry.opens_turn:
        entry = entry.parent
    return _squeezed(entry.message.speech) if entry else ""


def _opening(request: Request) -> str:
    return _squeezed(" ".join(each.text for each in takewhile(lambda m: m.role != "assistant", request.messages)))


def _squeezed(text: str) -> str:
    return " ".join(text.split())
