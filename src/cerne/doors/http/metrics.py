"""What a Prometheus scraper asks for. A key reads its own tenant's figures. No label names a user or a model."""

from collections.abc import Iterator
from dataclasses import asdict

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, Metric, ProcessCollector, generate_latest
from prometheus_client.registry import Collector

from cerne.loop.exchange import UpstreamExchange

NOBODY = ""
"""The tenant of a request that had no valid key."""
_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1, 2.5, 10)


class Metrics:
    def __init__(self) -> None:
        self._registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, text: str, *labels: str) -> Counter:
            return Counter(f"cerne_{name}", text, ("tenant", *labels), registry=registry)

        self.requests = counter("requests", "Requests proxied. Status 499 is a hang-up.", "dialect", "status")
        self.model_calls = 0
        self.open = Gauge("cerne_open_requests", "Requests being proxied.", ["tenant"], registry=registry)
        self.broken_streams = counter("broken_streams", "Streams that ended in an error.")
        self._context = counter("context_tokens", "Tokens of requests, before and after Cerne.", "stage")
        self._usage = counter("usage_tokens", "Tokens that the upstream reported, hidden rounds included.", "kind")
        self._hidden_rounds = counter("hidden_rounds", "Rounds that answered Cerne's own tools.")
        self._fallbacks = counter("fallbacks", "Calls that went on without Cerne.", "cause")
        self._recoveries = counter("thinking_recoveries", "Calls sent again without their thinking.")
        self._over_budget = counter("over_budget", "Requests that could not fit their budget.")
        self._preparing = Histogram(
            "cerne_prepare_seconds", "Time to prepare a request.", ["tenant"], buckets=_SECONDS, registry=registry
        )

    def read_by(self, tenant: str) -> bytes:
        for each in (self.open, self.broken_streams, self._hidden_rounds, self._recoveries, self._over_budget):
            each.labels(tenant)  # a series that starts at zero shows its first rise
        return generate_latest(_Share(self._registry, tenant))

    def count(self, tenant: str, exchange: UpstreamExchange) -> None:
        rounds = exchange.rounds
        self.model_calls += 1
        for report in [each for each in rounds.reports if each.is_billed][:1]:
            self._context.labels(tenant, "before").inc(report.tokens_before)
            self._context.labels(tenant, "after").inc(report.tokens_after)
            self._over_budget.labels(tenant).inc(report.over_budget)
            self._preparing.labels(tenant).observe(rounds.prepare_seconds)
        for kind, tokens in asdict(exchange.stats.usage).items():
            self._usage.labels(tenant, kind).inc(max(tokens, 0))
        self._hidden_rounds.labels(tenant).inc(exchange.stats.hidden_rounds)
        self._recoveries.labels(tenant).inc("thinking-dropped" in rounds.remedies)
        if rounds.fallback:
            self._fallbacks.labels(tenant, rounds.fallback).inc()


class _Share(Collector):
    def __init__(self, registry: CollectorRegistry, tenant: str) -> None:
        self._registry, self._tenants = registry, (tenant, NOBODY)

    def collect(self) -> Iterator[Metric]:
        for metric in self._registry.collect():
            metric.samples = [each for each in metric.samples if each.labels.get("tenant", NOBODY) in self._tenants]
            yield metric
