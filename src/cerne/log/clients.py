"""Each client's habits: its headers, its own tools, and what it puts in the user's role although no person typed it.

A new client is one more entry in `CLIENTS`.
"""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

RECOGNISED_BY = 4  # of its own tools


@dataclass(frozen=True, slots=True)
class Client:
    """Names are separated by spaces."""

    name: str
    user_agent: str = ""
    """A pattern for how it starts."""
    session_headers: str = ""
    agent_header: str = ""
    """Tells apart the sub-agents of one session."""
    parent_header: str = ""
    """Marks a sub-agent that has a session of its own."""
    core_tools: str = ""
    """Its prompts rely on these, so they are never deferred. Nor are its plan and question tools."""
    plan_tools: str = ""
    question_tools: str = ""
    script_tools: str = ""
    """These take a script that calls its other tools."""
    added_prefix: str = ""
    """Starts the name of every tool that is not its own."""
    instruction_tags: str = ""
    report_tags: str = ""
    notes: tuple[str, ...] = ()
    """How a line starts that alone is the client's."""
    prompts: tuple[str, ...] = ()
    """How a line starts from which the rest of the text part is the client's."""
    side_prompts: tuple[str, ...] = ()
    """Those of its prompts whose answer is no part of the conversation."""
    summaries: tuple[str, ...] = ()
    """Those that open the summary with which it has replaced its history."""
    summary_question: str = ""
    """What it asks in the user's role, for its summary to answer. A person may type it too."""
    summary_item: str = ""
    """The type of the item that holds the provider's summary."""
    compaction_prompts: tuple[str, ...] = ()
    """Those of its prompts that ask for a summary to replace its history."""
    compaction_item: str = ""
    """The type of the item that asks the provider for one."""
    results: tuple[str, ...] = ()
    """How a line starts from which the rest of the message is a tool's: a result may follow in another part."""

    @property
    def tools(self) -> set[str]:
        return set(f"{self.core_tools} {self.plan_tools} {self.question_tools}".split())

    def session_in(self, headers: Mapping[str, str]) -> str | None:
        return next(filter(None, map(headers.get, self.session_headers.split())), None)

    def is_subagent(self, headers: Mapping[str, str]) -> bool:
        return bool(self.agent_in(headers) or headers.get(self.parent_header))

    def agent_in(self, headers: Mapping[str, str]) -> str | None:
        """None for the main agent, which Codex names as it does the session."""
        agent = headers.get(self.agent_header)
        return agent if agent != self.session_in(headers) else None


CLIENTS = (
    Client(
        "Claude Code",
        user_agent=r"claude-(cli|code)",
        session_headers="x-claude-code-session-id",
        agent_header="x-claude-code-agent-id",
        core_tools="Agent Task Bash Read Edit Write Glob Grep Skill ToolSearch EnterPlanMode",
        plan_tools="TodoWrite ExitPlanMode",
        question_tools="AskUserQuestion",
        added_prefix="mcp__",
        instruction_tags="system-reminder local-command-std(?:out|err) local-command-caveat ide_[a-z_]+",
        report_tags="command-message bash-(?:input|stdout|stderr) task-notification [a-z-]+-hook teammate-message",
        notes=(
            r"Caveat: The messages below",
            r"\[Request interrupted",
            r"\[Image: ",
            r"Continue from where you left off\.$",
        ),
        prompts=(r"Base directory for this skill:", r"\w+ hook feedback:"),
        side_prompts=(r"\[SUGGESTION MODE", r"Perform a web search for the query:"),
        summaries=(r"This session is being continued",),
        compaction_prompts=(r"Your task is to create a detailed summary", r"CRITICAL: Respond with TEXT ONLY"),
    ),
    Client(
        "Codex",
        user_agent="codex",
        session_headers="session_id session-id",
        agent_header="thread-id",
        core_tools="exec wait exec_command write_stdin shell shell_command apply_patch view_image spawn_agent",
        plan_tools="update_plan",
        question_tools="request_user_input",
        script_tools="exec",
        added_prefix="mcp__",
        instruction_tags="environment_context user_instructions INSTRUCTIONS",
        report_tags="turn_aborted user_shell_command subagent_notification skill",
        notes=(r"# AGENTS\.md instructions for ",),
        summaries=(r"Another language model started to solve",),
        summary_item="compaction",
        compaction_prompts=(r"You are performing a CONTEXT CHECKPOINT",),
        compaction_item="compaction_trigger",
    ),
    Client(
        "opencode",
        user_agent="opencode",
        session_headers="x-opencode-session-id x-session-id session_id session-id",
        parent_header="x-parent-session-id",
        core_tools="bash read edit write apply_patch glob grep list task skill webfetch",
        plan_tools="todowrite",
        question_tools="question",
        notes=(r"Continue if you have next steps, or stop",),
        summary_question="What did we do so far?",
        compaction_prompts=(r"Provide a detailed (?:prompt|summary) for continuing",),
        results=(r"Called the \w+ tool with the following input",),
    ),
    Client(
        "pi",
        user_agent=r"pi(/|$)",
        core_tools="bash read edit write grep find ls",
        prompts=(r"The following is a summary of a branch",),
        summaries=(r"The conversation history before this point was compacted",),
    ),
    Client(
        "Cline",
        question_tools="ask_followup_question",
        report_tags="environment_details (?:file|folder|url)_content workspace_diagnostics explicit_instructions",
        results=(
            r"\[[a-z]+_\w+(?: [^\n]{0,500})?\] Result:",
            r"\[ERROR\] You did not use a tool",
            r"\[TASK RESUMPTION\]",
        ),
    ),
    Client("Cursor", report_tags="user_info additional_data attached_files"),
    Client(
        "agents that call tools in plain text",
        report_tags="tool_(?:response|result|output) function_results",
        results=(r"(?:Observation|OBSERVATION|EXECUTION RESULT of \[\w+\]):$", r"<returncode>"),
    ),
)
PLAN_TOOLS = frozenset(name for client in CLIENTS for name in client.plan_tools.split())
SCRIPT_TOOLS = frozenset(name for client in CLIENTS for name in client.script_tools.split())
QUESTION_TOOLS = frozenset(name for client in CLIENTS for name in client.question_tools.split())
SUMMARY_QUESTIONS = frozenset(client.summary_question for client in CLIENTS if client.summary_question)


def client_of(headers: Mapping[str, str]) -> Client | None:
    """By its user agent, or by a session header that bears its name."""
    for client in (each for each in CLIENTS if each.user_agent):
        signs = [name.removeprefix("x-") for name in client.session_headers.split() if name in headers]
        if any(re.match(client.user_agent, sign, re.IGNORECASE) for sign in (headers.get("user-agent", ""), *signs)):
            return client
    return None


def core_tools(names: Collection[str], *, is_coding: bool) -> set[str]:
    """Those of a request's tools that are its client's own. The tools themselves show which client it is."""
    core: set[str] = set()
    for client in CLIENTS:
        known = client.tools.intersection(names)
        is_recognised = len(known) >= RECOGNISED_BY
        if is_coding or is_recognised:
            core |= known
        if is_coding and is_recognised and client.added_prefix:
            core.update(name for name in names if not name.startswith(client.added_prefix))
    return core


def _tagged(tags: str) -> re.Pattern[str]:
    return re.compile(rf"<({'|'.join(tags.split())})(?: [^<>]{{0,500}})?>.*?(?:</\1>|\Z)", re.DOTALL)


def _line(starts: Iterable[str]) -> re.Pattern[str]:
    return re.compile(rf"^(?:{'|'.join(starts)}).*", re.MULTILINE)


INSTRUCTIONS = _tagged(" ".join(client.instruction_tags for client in CLIENTS))
_WRAPPED = _tagged(" ".join(f"{client.instruction_tags} {client.report_tags}" for client in CLIENTS))
_NOTE = _line(start for client in CLIENTS for start in client.notes)
_PROMPT = _line(start for c in CLIENTS for start in (*c.prompts, *c.side_prompts, *c.summaries, *c.compaction_prompts))
_HOUSEKEEPING = _line(start for client in CLIENTS for start in (*client.side_prompts, *client.compaction_prompts))
_SUMMARY = _line(start for client in CLIENTS for start in client.summaries)
_COMPACTION = _line(start for client in CLIENTS for start in client.compaction_prompts)
_RESULT = _line(start for client in CLIENTS for start in client.results)
_COMMAND_ENDS = ("</command-name>", "</command-args>")
_REPLY = re.compile(
    r"(?:\] Result:|(?:feedback|continuation|try again)[^\n]{0,200})\s{1,4}"
    r"<(answer|feedback|user_message)>((?:(?!<\1>).)*?)</\1>",
    re.DOTALL,
)
"""What the person typed in reply to a tool that asked them something."""


def asks_to_compact(text: str, items: Iterable[Mapping[str, object]]) -> bool:
    """Whether the last message of a request, by its text or its wire items, asks for the client's own summary."""
    triggers = [client.compaction_item for client in CLIENTS if client.compaction_item]
    return any(item.get("type") in triggers for item in items) or bool(_COMPACTION.search(text))


def is_summary(text: str, items: Iterable[Mapping[str, object]]) -> bool:
    """Whether a message, by its text or its wire items, stands for the history that the client has compacted."""
    kinds = [client.summary_item for client in CLIENTS if client.summary_item]
    return any(item.get("type") in kinds for item in items) or text in SUMMARY_QUESTIONS or bool(_SUMMARY.search(text))


def is_housekeeping(text: str) -> bool:
    return bool(_HOUSEKEEPING.search(text))


def needs_parts(text: str) -> bool:
    """Whether it matters where one text part of this message ends and the next begins."""
    return "<command-name>" in text or bool(_PROMPT.search(text))


def typed(parts: Iterable[str]) -> str:
    """What a person typed, of the text parts of a message in the user's role."""
    kept, previous = [], ""
    for part in parts:
        is_a_commands_body = previous.rstrip().endswith(_COMMAND_ENDS) and not part.startswith("<")
        if not is_a_commands_body:
            kept.append(_PROMPT.split(_WRAPPED.sub("", part), maxsplit=1)[0])
        previous = part
    text = _NOTE.sub("", "\n".join(kept))
    if result := _RESULT.search(text):
        replies = (found[2].strip() for found in _REPLY.finditer(text, result.start()))
        return "\n".join([text[: result.start()], *replies])
    return text
