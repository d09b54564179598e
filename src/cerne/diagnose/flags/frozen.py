"""A flagged call, in no provider's dialect, as the store and a test's file hold it.

Erasure leaves alone the keys of Cerne's own records, such as `type`, `id` and `at`, so those hold no user's text.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, PositiveInt, ValidationError, model_validator

from cerne.diagnose.transcript import TimedMessage, Transcript
from cerne.dialects import CHAT
from cerne.errors import InputError
from cerne.log.messages import Call, Message
from cerne.text import files, wire
from cerne.text.wire import Json

MAX_BYTES = 50_000_000


class _Record(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True, coerce_numbers_to_str=True)


class FrozenToolCall(_Record):
    id: str
    name: str
    arguments: str


class FrozenMessage(_Record):
    type: Literal["system", "user", "assistant", "tool"]
    text: str = ""
    calls: list[FrozenToolCall] = []
    id: str = ""
    """Of the call that a tool's result answers."""
    at: AwareDatetime | None = None
    is_covered: bool = False
    """Whether the case stood in for it."""

    @classmethod
    def of(cls, message: Message, **more: Any) -> Self:
        calls = [FrozenToolCall(id=each.id, name=each.name, arguments=each.arguments) for each in message.calls]
        text = message.text or ("" if calls else "[no text]")
        return cls(type=message.role, text=text, calls=calls, id=message.answers or "", **more)

    def thawed(self, names: dict[str, str]) -> TimedMessage:
        if self.type == "tool":
            return TimedMessage(CHAT.result(Call(self.id, names.get(self.id, ""), ""), self.text), self.at)
        calls = tuple(Call(each.id, each.name, each.arguments) for each in self.calls)
        return TimedMessage(CHAT.translate(Message(self.type, self.text, calls=calls)), self.at)


class FrozenContext(_Record):
    system: str = ""
    messages: list[FrozenMessage] = Field(min_length=1)
    functions: list[Json] = []
    """The tools, as OpenAI Chat defines them."""

    @model_validator(mode="after")
    def _awaits_a_reply(self) -> Self:
        if self.messages[-1].type == "assistant":
            raise ValueError("the last message is the assistant's, so there is nothing to answer")
        return self

    def transcript(self, name: str) -> Transcript:
        names = {call.id: call.name for each in self.messages for call in each.calls}
        leading = [FrozenMessage(type="system", text=self.system)] if self.system else []
        entries = [each.thawed(names) for each in (*leading, *self.messages)]
        return Transcript.of_entries(name, CHAT, entries, {"tools": self.functions})


class FrozenCall(_Record):
    type: Literal["cerne-test/1"]
    id: str
    """That of the call."""
    should: str = Field(min_length=1)
    """What the reply should have done, for a judge."""
    must_say: list[str] = []
    must_not_say: list[str] = []
    tool: str | None = None
    reply: str = ""
    """The one that was flagged."""
    at: AwareDatetime
    model: str
    dialect: str = "chat"
    parameters: Json = {}
    """Such as the temperature. Only the same model gets them."""
    options: Json = {}
    """The call's scope and budget, and whether Cerne's tools were served."""
    window: PositiveInt | None = None
    """How many of the last messages the client sent, if not all."""
    history: FrozenContext
    """The client's prompt and tools, with the whole conversation."""
    sent: FrozenContext | None = None
    """What the provider got. A file leaves it out."""
    notes: list[Json] = []
    """The case's entries. One with a `fate` had ended."""
    earlier: list[FrozenMessage] = []
    """The turns of the user's other conversations."""

    @property
    def question(self) -> str:
        return next((each.text for each in reversed(self.history.messages) if each.type == "user"), "")


def read_tests(paths: Sequence[Path]) -> list[FrozenCall]:
    """From files, and from the .json files in folders."""
    return [_read(file) for path in paths for file in _files_in(path)]


def _files_in(path: Path) -> Iterable[Path]:
    if not (found := sorted(path.rglob("*.json")) if path.is_dir() else [path]):
        raise InputError("{path}: it holds no tests.", path=path)
    return found


def _read(path: Path) -> FrozenCall:
    text = files.read_text(path, MAX_BYTES)
    try:
        return FrozenCall.model_validate(wire.parse(text)).model_copy(update={"id": str(path)})
    except InputError as error:
        raise InputError("{path}: {error}", path=path, error=error) from None
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "the file"
        raise InputError(f"{path} is not a test of Cerne's: {where}: {problem['msg']}.") from None
