"""Moments are aware datetimes in the API and seconds since 1970 in the store."""

from datetime import UTC, datetime


def moment(value: datetime | None = None) -> datetime:
    """`value` as an aware datetime, or the present. A naive one is taken as UTC."""
    if value is None:
        return datetime.now(UTC)
    return value if value.tzinfo else value.replace(tzinfo=UTC)


def from_seconds(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
