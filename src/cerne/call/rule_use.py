"""How often each rule applies. It is read from the log, so it is erased and expires with it."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta

import sqlalchemy as sa

from cerne.call.services import Services
from cerne.log.offers import LOADED_RULE, RULE_LIFE, WHILE_DUE
from cerne.store.records import decoding
from cerne.store.tables import conversations, entries
from cerne.text import tokens, wire
from cerne.text.dates import from_seconds, moment

NEWEST_MESSAGES = 100_000


@dataclass(frozen=True, slots=True, kw_only=True)
class RuleUse:
    id: str
    condition: str
    status: str
    tokens: int
    conversations: int
    """Those in which something clearly called for it. Being sent in doubt, or always, does not count."""
    loaded: int
    """How often the model had to ask for it. Many times means that it lacks phrasings."""
    last_used: datetime | None


def rule_use(services: Services, days: int) -> list[RuleUse]:
    since = (moment() - timedelta(days=days)).timestamp()
    query = sa.select(entries.c.conversation, entries.c.form, entries.c.at).join(conversations)
    query = query.where(conversations.c.tenant == services.tenant, conversations.c.active_at >= since)
    query = query.where(entries.c.at >= since).order_by(entries.c.row.desc()).limit(NEWEST_MESSAGES)
    used, loaded, last = defaultdict[str, set[str]](set), Counter[str](), dict[str, float]()
    with services.log.store.read() as connection, decoding("message"):
        for row in connection.execute(query):
            form = wire.load(row.form) if row.form else {}
            asked = [name.removeprefix(LOADED_RULE) for name in form.get("skills", ()) if name.startswith(LOADED_RULE)]
            loaded.update(asked)
            called_for = (id for id, life in form.get("rules", {}).items() if life in (RULE_LIFE, WHILE_DUE))
            for id in (*called_for, *asked):
                used[id].add(row.conversation)
                last[id] = max(last.get(id, 0), row.at)
    found = (
        RuleUse(
            id=rule.id,
            condition=rule.condition,
            status=rule.status,
            tokens=tokens.count(rule.text),
            conversations=len(used[rule.id]),
            loaded=loaded[rule.id],
            last_used=from_seconds(last[rule.id]) if rule.id in last else None,
        )
        for rule in services.knowledge.documents()
        if rule.condition and rule.status != "withdrawn"
    )
    return sorted(found, key=lambda each: each.conversations)
