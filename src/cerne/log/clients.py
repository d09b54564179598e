"""What clients put in the user's role although no person typed it. A new client's habits go in these tables."""

import re
from collections.abc import Iterable

_INSTRUCTION_TAGS = r"""
    system-reminder local-command-std(?:out|err) local-command-caveat environment_context ide_[a-z_]+
    user_instructions INSTRUCTIONS
"""
_REPORT_TAGS = r"""
    command-message bash-(?:input|stdout|stderr) task-notification [a-z-]+-hook teammate-message
    turn_aborted user_shell_command subagent_notification skill
    environment_details (?:file|folder|url)_content workspace_diagnostics explicit_instructions
    user_info additional_data attached_files tool_(?:response|result|output) function_results
"""
# Each of the tables below is of how a line starts.
_NOTES = (  # the line alone is the client's
    r"Caveat: The messages below",
    r"\[Request interrupted",
    r"\[Image: ",
    r"# AGENTS\.md instructions for ",
    r"Continue from where you left off\.$",
)
_PROMPTS = (  # the rest of the text part is the client's
    r"Base directory for this skill:",
    r"This session is being continued",
    r"Your task is to create a detailed summary",
    r"CRITICAL: Respond with TEXT ONLY",
    r"\[SUGGESTION MODE",
    r"\w+ hook feedback:",
    r"You are performing a CONTEXT CHECKPOINT",
    r"Another language model started to solve",
    r"Provide a detailed (?:prompt|summary) for continuing",
)
_RESULTS = (  # the rest of the message is a tool's, since a result may come in a part after its heading
    r"\[[a-z]+_\w+(?: [^\n]{0,500})?\] Result:",
    r"\[ERROR\] You did not use a tool",
    r"\[TASK RESUMPTION\]",
    r"(?:Observation|OBSERVATION|EXECUTION RESULT of \[\w+\]):$",
    r"<returncode>",
    r"Called the \w+ tool with the following input",
)


def _tagged(tags: str) -> re.Pattern[str]:
    return re.compile(rf"<({'|'.join(tags.split())})(?: [^<>]{{0,500}})?>.*?(?:</\1>|\Z)", re.DOTALL)


def _line(starts: Iterable[str]) -> re.Pattern[str]:
    return re.compile(rf"^(?:{'|'.join(starts)}).*", re.MULTILINE)


INSTRUCTIONS = _tagged(_INSTRUCTION_TAGS)
_WRAPPED = _tagged(_INSTRUCTION_TAGS + _REPORT_TAGS)
_NOTE, _PROMPT, _RESULT = _line(_NOTES), _line(_PROMPTS), _line(_RESULTS)
_COMMAND_ENDS = ("</command-name>", "</command-args>")
_REPLY = re.compile(
    r"(?:\] Result:|(?:feedback|continuation|try again)[^\n]{0,200})\s{1,4}"
    r"<(answer|feedback|user_message)>((?:(?!<\1>).)*?)</\1>",
    re.DOTALL,
)
"""What the person typed in reply to a tool that asked them something."""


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
