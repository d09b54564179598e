"""One root, with a branch for each party who must act."""

from cerne.lang.texts import say


class CerneError(Exception):
    """Anything that Cerne raises on purpose. The message names the cause."""

    def __init__(self, message: str = "", /, **values: object) -> None:
        self.text = say(message, **values)
        """The message with its key and values, so that a page can word it in another language."""
        super().__init__(self.text)


class ConfigError(CerneError):
    """A setting is wrong, or an optional extra is missing: the operator must act."""

    @classmethod
    def missing_extra(cls, extra: str, purpose: str) -> "ConfigError":
        message = "{purpose} needs the '{extra}' extra. In Cerne's checkout, run: pip install '.[{extra}]'"
        return cls(say(message, purpose=purpose, extra=extra))


class InputError(CerneError, ValueError):
    """A request, an argument or a file is malformed: the caller must act."""


class NotFoundError(CerneError, LookupError):
    """No such handle, report, document or fact for this tenant and user."""


class BudgetError(CerneError):
    """What must be sent does not fit the budget."""

    def __init__(self, needed: int, budget: int, remedy: str) -> None:
        super().__init__(f"The required items take {needed:,} tokens and the budget is {budget:,}. {remedy}")
        self.needed = needed
        self.budget = budget


class TakenOverError(CerneError):
    """A person has the conversation. The user's message was logged, and the agent must stay silent."""

    def __init__(self) -> None:
        super().__init__("taken_over: a person has this conversation. The message was logged, and no model was called.")


class StoreError(CerneError):
    """The store is locked, full, damaged, unreachable or from a newer release."""


class UpstreamError(CerneError):
    """A model, an embedder, a tool or a live source failed."""
