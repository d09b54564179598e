"""Deferred tools, as a model meets them: which it can call, and what it writes to load another."""

from dataclasses import replace

from cerne import wire
from cerne.diagnose.transcript import Transcript
from cerne.dialects.base import SEARCH_TOOL
from cerne.dialects.content import parts_of
from cerne.dialects.request import Request, read_tool
from cerne.log.messages import Call, Message, Tool


def missing_tools(reply: Message | None, sent: Request, transcript: Transcript) -> list[str]:
    """The tools that the reply calls, that the client defined, and that the model could not call in `sent`."""
    if not reply or not reply.calls or transcript.whole.toolset.client_defers:
        return []
    wanted = dict.fromkeys(call.name for call in reply.calls if call.name in transcript.whole.toolset.by_name)
    loaded = {tool.name for tool in loaded_tools(sent)}
    return [name for name in wanted if name not in loaded]


def loaded_tools(request: Request) -> list[Tool]:
    """The definitions that the model reads: those not deferred, and those that a search result loaded."""
    tools = [tool for tool in request.toolset.tools if not tool.definition.get("defer_loading")]
    return tools + [tool for each in request.messages if each.opaque for tool in tools_loaded_by(each, request)]


def tools_loaded_by(message: Message, request: Request) -> list[Tool]:
    if message.role != "tool" or not message.opaque:
        return []
    item = message.items[0]
    if item.get("type") == "tool_search_output":  # its definitions are in the message, and counted with it
        return [replace(read_tool(definition), tokens=0) for definition in item.get("tools") or []]
    blocks = [part for block in parts_of(item.get("content")) for part in parts_of(block.get("content"))]
    known = request.toolset.by_name
    return [known[block["tool_name"]] for block in blocks if block.get("tool_name") in known]


def search_for(sent: Request, call_id: str, query: str) -> Message:
    arguments = {"query": query}
    if any(tool.definition.get("type") == "tool_search" for tool in sent.toolset.tools):
        call = {"type": "tool_search_call", "call_id": call_id, "execution": "client", "arguments": arguments}
        return sent.dialect.message([call])
    return sent.dialect.assistant("", [Call(call_id, SEARCH_TOOL, wire.text(arguments))])
