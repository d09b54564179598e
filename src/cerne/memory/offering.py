"""Memory as a source of offers. An offer's key lists what it shows, so no state is kept between calls."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import tzinfo
from typing import Literal

from cerne import tokens
from cerne.config.memory import MemorySettings
from cerne.lang.reasons import reason
from cerne.lang.wording import wording_for
from cerne.memory import lines
from cerne.memory.episodes import Episode, local
from cerne.memory.lines import Line, Voice
from cerne.memory.past import Past
from cerne.memory.recall import Search, Seen
from cerne.memory.results import Fact
from cerne.memory.subjects import unmet_words
from cerne.memory.timeline import same
from cerne.offers import Change, Need, Offer, Question, Rejection, Retrieval
from cerne.search.analyser import terms
from cerne.search.embeddings import Embeddings
from cerne.speech import Attribute, claims_in, is_small_talk, revokes
from cerne.text.folding import fold


class Offering:
    """What a user's memory has for one call or, unless `is_memory`, what the conversation's own past has."""

    def __init__(
        self, view: Past, question: Question, settings: MemorySettings, zone: tzinfo, *, is_memory: bool = True
    ) -> None:
        self._view = view
        self._question = question
        self._settings = settings
        self._voice = Voice(wording_for(question.language), local(question.now, zone), zone, is_memory)
        self._category: Literal["memory", "messages"] = "memory" if is_memory else "messages"
        self._session = question.session or "" if is_memory else ""
        self._prefix = prefix = "memory:" if is_memory else "messages:turns:"
        self._keys = {key: key[len(prefix) :].split("+") for key in question.in_view if key.startswith(prefix)}
        self._gathered = Retrieval()
        self.offered: list[Line] = []

    def gather(self, embeddings: Embeddings | None, attributes: Sequence[Attribute], customer_data: bool) -> Retrieval:
        facts = self._unseen_facts(attributes)
        self._instructions([fact for fact in facts if fact.kind == "instruction"])
        if customer_data:
            self._profile([fact for fact in facts if fact.kind == "fact" and fact.attribute in self._settings.profile])
            wanted = {fact.id for fact in facts if fact.kind == "fact"} - {line.item.id for line in self.offered}
            self._relevant(embeddings, wanted)
        return self._gathered

    def changes(self) -> list[Change]:
        return list(filter(None, (self._change(key, refs) for key, refs in sorted(self._keys.items()))))

    def _change(self, key: str, refs: list[str]) -> Change | None:
        ended: dict[str, Fact] = {}
        for ref in refs:
            item = lines.resolve(self._view, ref)
            if item is None:
                return Change(key, reason("erased_from_memory"))
            if isinstance(item, Episode):
                ended |= {fact.id: fact for fact in self._view.facts.outdated_in(item)}
            elif ref.startswith(lines.CURRENT) and self._view.facts.has_ended(item):
                ended[item.id] = item
        news = [
            line
            for fact in ended.values()
            if (line := lines.ended_line(self._view, fact, self._voice.wording)).refs[0] not in refs
        ]
        if not news:
            return None
        why = reason("fact_ended")
        return Change(key, why, self._offer(news, reason("correction"), why, "required"))

    def _shown(self, kind: str) -> list[Fact | Episode]:
        refs = (ref for listed in self._keys.values() for ref in listed if ref.startswith(kind))
        return list(filter(None, (lines.resolve(self._view, ref) for ref in refs)))

    def _unseen_facts(self, attributes: Sequence[Attribute]) -> list[Fact]:
        """Less those that the newest message has just overtaken, which the worker may not have read yet."""
        question, shown = self._question, {fact.id for fact in self._shown(lines.CURRENT)}
        facts = [f for f in self._view.facts.current if f.id not in shown and question.in_view.isdisjoint(f.sources)]
        if not facts:
            return []
        visible = fold(question.visible_text)
        claims = [claim for claim in claims_in(question.text, attributes=attributes) if not claim.inferred]
        replaced = {
            claim.attribute for claim in claims if (claim.single if claim.kind != "retraction" else not claim.value)
        }
        named = {(claim.attribute, same(claim.value)) for claim in claims}

        def is_overtaken(fact: Fact) -> bool:
            stated = fact.attribute in replaced or (fact.attribute, same(fact.value)) in named
            return stated or (fact.kind == "instruction" and revokes(question.text, fact.text))

        unseen = (fact for fact in facts if fold(fact.text) not in visible)
        return [fact for fact in unseen if fact.authority == "operator" or not is_overtaken(fact)]

    def _instructions(self, unseen: list[Fact]) -> None:
        """The cap covers those already in view too, so that it holds over a whole conversation."""
        if not unseen:
            return
        rules = [fact for fact in self._view.facts.current if fact.kind == "instruction"]
        rules.sort(key=lambda rule: (rule.authority == "operator", rule.confirmed_at))
        room, wanted, dropped = self._settings.instruction_tokens, {fact.id for fact in unseen}, 0
        for rule in reversed(rules):
            line = lines.fact_line(self._view, rule, self._voice)
            offer = self._offer(
                [line], reason("standing_instruction"), reason("applies_until_revoked"), "required", type="instruction"
            )
            fits = (size := tokens.count(offer.text)) <= room
            room -= size if fits else 0
            if rule.id in wanted and fits:
                self._add(offer, [line])
            dropped += rule.id in wanted and not fits
        if dropped:
            cap = reason("past_rule_cap", n=self._settings.instruction_tokens)
            self._gathered.rejected.append(Rejection("memory", reason("older_rules", n=dropped), cap))
            self._gathered.notices.append(reason("rules_left_out", n=dropped, why=cap))

    def _profile(self, facts: list[Fact]) -> None:
        if shown := [lines.fact_line(self._view, fact, self._voice) for fact in facts]:
            offer = self._offer(shown, reason("profile"), reason("who_the_user_is"))
            if tokens.count(offer.text) <= self._question.room:
                self._add(offer, shown)

    def _relevant(self, embeddings: Embeddings | None, wanted: set[str]) -> None:
        view, question = self._view, self._question
        ids = question.in_view | {turn.id for turn in self._shown(lines.TURN)}
        hidden = {view.positions[id] for id in ids if id in view.positions}
        spent = sum(tokens.count(offer.text) for offer in self._gathered.offers)
        if (len(hidden) == len(view.episodes) and not wanted) or spent >= question.room or is_small_talk(question.text):
            return
        if question.answers and not question.is_opening:
            return  # it goes on with the matter in hand
        query = question.text if terms(question.text[:200]) else " ".join([*question.earlier[-1:], question.text])
        seen = Seen(
            hidden, {fact.id for fact in view.facts.current} - wanted, question.visible_text, question.is_opening
        )
        search, chosen = self._search(embeddings, query, seen, question.room - spent)
        best, threshold = search.relevance, self._settings.threshold
        if chosen:
            facts = sum(isinstance(line.item, Fact) for line in chosen)
            label = reason("recalled", n=facts, m=len(chosen) - facts)
            self._add(self._offer(chosen, label, reason("relevance", a=best), score=best), chosen)
        else:
            why = (
                reason("memory_under_threshold", a=best, b=threshold)
                if best < threshold
                else reason("shown_or_no_room")
            )
            self._gathered.rejected.append(Rejection(self._category, reason("facts_and_turns"), why))

    def _search(self, embeddings: Embeddings | None, query: str, seen: Seen, room: int) -> tuple[Search, list[Line]]:
        """A message is mostly words of asking, which can drown the one that names its subject."""
        subject = unmet_words(self._view, self._question, self._session)
        by_subject, threshold = replace(seen, is_returning=True), self._settings.threshold
        if subject and not embeddings:
            query, seen = subject, by_subject
        search = Search(self._view, embeddings, query, self._voice, seen)
        self._gathered.notices += search.notices
        chosen = search.choose(threshold, room).lines
        if subject and embeddings and not any(isinstance(line.item, Episode) for line in chosen):
            search = Search(self._view, None, subject, self._voice, by_subject)
            chosen = search.choose(threshold, room).lines or chosen
        return search, chosen

    def _add(self, offer: Offer, shown: list[Line]) -> None:
        self._gathered.offers.append(offer)
        self.offered += shown

    def _offer(
        self, shown: list[Line], label: str, why: str, need: Need = "conditional", score: float = 1.0, **tags: str
    ) -> Offer:
        text = lines.render(self._view, shown, self._voice, **tags)
        return Offer(self._prefix + "+".join(lines.refs_of(shown)), self._category, text, label, why, need, score)
