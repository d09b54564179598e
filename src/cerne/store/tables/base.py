"""Column types that behave alike in both databases, and the table of the store's own values."""

import sqlalchemy as sa

from cerne.wire import well_formed

metadata = sa.MetaData()

Id = sa.BigInteger().with_variant(sa.Integer, "sqlite")
"""SQLite numbers rows by itself only in an INTEGER primary key."""


class Text(sa.TypeDecorator[str]):
    """Any Python string. Neither database takes a lone surrogate, and PostgreSQL takes no NUL."""

    impl = sa.Text
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: sa.Dialect) -> str | None:
        return value and well_formed(value).replace("\0", "\ufffd")


meta = sa.Table(
    "cerne_meta",
    metadata,
    sa.Column("key", Text, primary_key=True),
    sa.Column("value", Text, nullable=False),
)


def within(column: sa.ColumnElement[str], tenant: str) -> sa.ColumnElement[bool]:
    """The rows of a tenant and of its compartments. LIKE would ignore case on SQLite."""
    return (column == tenant) | (sa.func.substr(column, 1, len(tenant) + 1) == f"{tenant}/")
