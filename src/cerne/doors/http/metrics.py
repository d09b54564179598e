"""What an orchestrator and a Prometheus scraper ask for. No label names a tenant, a user or a model."""

from dataclasses import asdict

from prometheus_client import (
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    ProcessCollector,
)

from cerne.loop.exchange import UpstreamExchange

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"cerne_{name}", text, labels, registry=registry)

        self.requests = counter("requests", "Requests proxied. Status 499 is a hang-up.", "dialect", "status")
        self.model_calls = 0
        self.open = Gauge("cerne_open_requests", "Requests being proxied.", registry=registry)
        self.broken_streams = counter("broken_streams", "Streams that ended in an error.")
        self._context = counter("context_tokens", "Tokens of requests, before and after Cerne.", "stage")
        self._usage = counter("usage_tokens", "Tokens that the upstream reported, hidden rounds included.", "kind")
        self._hidden_rounds = counter("hidden_rounds", "Rounds that answered Cerne's own tools.")
        self._fallbacks = counter("fallbacks", "Calls that went on without Cerne.", "cause")
        self._recoveries = counter("thinking_recoveries", "Calls sent again without their thinking.")
        self._over_budget = counter("over_budget", "Requests that could not fit their budget.")
        self._preparing = Histogram(
            "cerne_prepare_seconds", "Time to prepare a request.", buckets=_SECONDS, registry=registry
        )

    def count(self, exchange: UpstreamExchange) -> None:
        if not (ledger := exchange.ledger):
            return
        self.model_calls += 1
        for report in [each for each in ledger.reports if each.is_billed][:1]:
            self._context.labels("before").inc(report.tokens_before)
            self._context.labels("after").inc(report.tokens_after)
            self._over_budget.inc(report.over_budget)
            self._preparing.observe(ledger.prepare_seconds)
        for kind, tokens in asdict(exchange.stats.usage).items():
            self._usage.labels(kind).inc(max(tokens, 0))
        self._hidden_rounds.inc(exchange.stats.hidden_rounds)
        self._recoveries.inc("thinking-dropped" in ledger.remedies)
        if ledger.fallback:
            self._fallbacks.labels(ledger.fallback).inc()
