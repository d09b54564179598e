"""The promise about money: for a client that sends its whole history, Cerne spends only what it has saved, and 5%.

Costs are in Cerne's tokens at the full input price. Knowledge, skills, a project's instructions and the memory of other
conversations are left out: the client's own request had none of them.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import takewhile

from cerne.log.entries import Account
from cerne.plan.cache import PlanCache
from cerne.plan.input import CallInput
from cerne.plan.sizes import MARGIN
from cerne.plan.tools import RECALL, REMEMBER, own_tools, selection_tokens
from cerne.plan.view import Shown, View


@dataclass(frozen=True)
class Quote:
    """What this call would cost with this view."""

    inputs: CallInput
    view: View
    added: int = 0
    """Tokens that would join the view."""

    @cached_property
    def size(self) -> int:
        inputs, tools, counts = self.inputs, self.view.epoch.tools, self.view.tokens
        is_apart = inputs.knows_more
        mine = own_tools(inputs.request.dialect, tools, inputs.fixed.skills)
        apart = sum(tool.tokens for tool in mine if is_apart or tool.name not in (RECALL, REMEMBER))
        history = self.view.history + (0 if is_apart else counts["memory"])
        return inputs.request.system_tokens + selection_tokens(inputs, tools) - apart + history + self.added

    @cached_property
    def adds_marks(self) -> bool:
        """A write costs more than plain input, so Cerne asks for one only while calls come before the cache expires."""
        inputs = self.inputs
        request = inputs.request
        if request.remote or request.cache_mark or not (request.dialect.takes_marks and inputs.caching.seconds):
            return False  # the marks that the provider holds cannot be counted, and the client's own stand
        if inputs.caching.uncached == 0:
            return True  # all of it is written anyway
        if inputs.is_cold and inputs.last_call:
            return False
        return not inputs.is_promised or self._cost(self.size) <= max(
            allowance(inputs), self._cost(self._clients_reach)
        )

    @property
    def cost(self) -> float:
        return self._cost(self._reach)

    @property
    def is_affordable(self) -> bool:
        """What is added now is also carried by later calls, so the size must keep to the margin too."""
        inputs = self.inputs
        return not inputs.is_promised or (
            self.cost <= allowance(inputs) and self.size <= MARGIN * inputs.request.tokens
        )

    def account(self) -> Account:
        inputs, last = self.inputs, _last(self.inputs)
        return Account(
            credit=round(allowance(inputs) - self.cost),
            cached=_cacheable(inputs, self._reach),
            own_cached=_own_reach(inputs),
            updates=inputs.case.spent if inputs.case else last.updates,
        )

    @property
    def _clients_reach(self) -> int:
        """How far the request is cached with no mark of Cerne's."""
        uncached = self.inputs.caching.uncached
        return 0 if uncached is None else max(self.size - uncached, min(self.size, self.inputs.request.system_tokens))

    @property
    def _reach(self) -> int:
        return self.size if self.adds_marks else self._clients_reach

    @cached_property
    def _unchanged(self) -> int:
        """Of what the last call left in the cache, the start that can still be read."""
        inputs, epoch, cached = self.inputs, self.view.epoch, _last(self.inputs).cached
        if epoch.id == inputs.previous.id:
            return cached
        if epoch.tools != inputs.previous.tools or not cached:
            return 0
        if inputs.profile.cache_at == "breakpoints":
            calls = (each.entry.form.sent for each in self._same() if each.entry.position >= inputs.previous.start - 1)
            alive = (sent.account for sent in calls if sent and inputs.at - sent.at < inputs.caching.seconds)
            return min(cached, max((account.cached for account in alive if account), default=0))
        same = self._same() if inputs.profile.cache_at == "any" else []  # a mark looks back only a few blocks
        fixed = inputs.request.system_tokens + selection_tokens(inputs, epoch.tools)
        return min(cached, fixed + sum(each.tokens for each in same))

    def _same(self) -> list[Shown]:
        """The first messages, as far as the new epoch leaves them as they were."""
        old, new = self.inputs.view(self.inputs.previous), self.view
        if (old.epoch.cut, old.epoch.digest) != (new.epoch.cut, new.epoch.digest):
            return []
        pairs = zip(old.shown, new.shown, strict=False)
        return [each for each, _ in takewhile(lambda pair: _body(pair[0]) == _body(pair[1]), pairs)]

    def _cost(self, reach: int) -> float:
        return _price(self.inputs, self.size, reach, self._unchanged)


def allowance(inputs: CallInput) -> float:
    """The most that this call may cost. Without Cerne there would be no round with its tools."""
    last, is_hidden = _last(inputs), bool(inputs.path) and inputs.path[-1].hidden
    own = 0 if is_hidden else _price(inputs, inputs.request.tokens, _own_reach(inputs), last.own_cached)
    updates = max(inputs.case.spent - last.updates, 0) if inputs.case and inputs.last_call else 0
    return last.credit + MARGIN * own - updates


def may_rewrite(inputs: CallInput, size: float) -> bool:
    """Whether an epoch of at least this size could be paid for. It saves writing a digest only to discard it."""
    is_free = inputs.is_cold or not _last(inputs).cached or not inputs.is_promised
    return is_free or size * inputs.caching.write <= allowance(inputs)


def is_worth_it(old: Quote, new: Quote) -> bool:
    return new.is_affordable or (new.cost <= old.cost and new.size <= old.size)


def has_room_for(inputs: CallInput, tokens: int) -> bool:
    """Whether so many tokens may join the view as it stands."""
    uncached = replace(inputs, cache=PlanCache())  # the new messages' forms are not yet settled
    return not inputs.is_promised or Quote(inputs, uncached.view(inputs.previous), tokens).is_affordable


def _body(shown: Shown) -> bytes | None:
    return shown.message.body if shown.message else None


def _last(inputs: CallInput) -> Account:
    last = inputs.last_call
    if last is None:
        return Account()
    account = last.account or Account(cached=last.tokens, own_cached=last.tokens)
    return replace(account, cached=0, own_cached=0) if inputs.is_cold else account


def _own_reach(inputs: CallInput) -> int:
    uncached = inputs.caching.uncached
    return 0 if uncached is None else _cacheable(inputs, inputs.request.tokens - uncached)


def _cacheable(inputs: CallInput, size: int) -> int:
    return size if size * inputs.ratio >= inputs.profile.cache_minimum else 0


def _price(inputs: CallInput, size: int, reach: int, cached: int) -> float:
    """Of a request that is cached up to `reach`, when the provider holds its first `cached` tokens."""
    profile, caching, reach = inputs.profile, inputs.caching, _cacheable(inputs, reach)
    read = _cacheable(inputs, min(cached, reach))
    is_dear = profile.dear_from is not None and size * inputs.ratio > profile.dear_from
    return (read * caching.read + (reach - read) * caching.write + size - reach) * (
        profile.dear_price if is_dear else 1
    )
