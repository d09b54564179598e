"""A conversation of Cerne's own store, with its calls as they were really made."""

from dataclasses import replace
from typing import TYPE_CHECKING

from cerne.diagnose.transcript import RecordedCall, TimedMessage, Transcript
from cerne.dialects import dialect_named
from cerne.dialects.decoder import Decoder
from cerne.log.entries import Entry
from cerne.log.report import StoredCall

if TYPE_CHECKING:
    from cerne.engine import Engine


def read_stored(engine: "Engine", conversation: str) -> Transcript:
    """One conversation of the engine's tenant, by its id: the latest branch, as the client sent it."""
    info, calls = engine.log.conversation(conversation), [call for call, _ in engine.log.calls(conversation)]
    reports, said = [call.report for call in calls], engine.log.messages(conversation)
    dialect = dialect_named(said[-1][1].dialect if said else "chat")
    entries = [TimedMessage(each if each.dialect == dialect.name else dialect.translate(each), at) for at, each in said]
    name, logged = "/".join(filter(None, (info.user, info.session))) or info.id, _logged(engine, conversation, calls)
    fields = {"model": reports[-1].model} if reports and reports[-1].model else {}
    if logged:
        last = Decoder().decode(logged[-1].request, logged[-1].dialect)
        system = last.system
        fields |= {"tools": last.body["tools"]} if last.dialect is dialect and last.body.get("tools") else {}
    else:  # an earlier release kept the system prompt, and only the size of the tools
        system = next((item.text for item in reports[-1].items if item.category == "system"), "") if reports else ""
    leading = [TimedMessage(dialect.message([{"role": "system", "content": system}]))] if system else []
    whole = Transcript.of_entries(name, dialect, [*leading, *entries], fields)
    logged = [replace(call, position=min(call.position, len(whole.messages))) for call in logged]
    return replace(whole, reports=reports, logged=logged, is_complete=bool(logged))


def _logged(engine: "Engine", conversation: str, calls: list[StoredCall]) -> list[RecordedCall]:
    """The calls that were billed, on any branch, each with its hidden rounds."""
    entries, _ = engine.log.tree(conversation)
    billed = {call.report.id: call for call in calls if call.report.is_billed}
    found: list[RecordedCall] = []
    for report, body in engine.log.requests([call.report for call in billed.values()]):
        call, sent = billed[report.id], body("cerne" if report.shadow else "provider")
        reply = None if call.reply is None else entries[call.reply].message
        if report.hidden_round and found:
            found[-1] = replace(found[-1], reply=reply, with_cerne=(*found[-1].with_cerne, sent))
        else:
            position = _length_to(None if call.basis.head is None else entries[call.basis.head])
            found.append(RecordedCall(body("client"), report.at, reply, position, report.dialect, (sent,)))
    return found


def _length_to(entry: Entry | None) -> int:
    count = 0
    while entry:
        count, entry = count + (not entry.hidden), entry.parent
    return count
