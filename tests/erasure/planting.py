"""Values with their spellings, and every place in a conversation where one can end up."""

import base64
import json
import re
import unicodedata
from dataclasses import dataclass
from urllib.parse import quote

import sqlalchemy as sa

from cerne.store.tables import metadata
from tests.context.client import Client, filler
from tests.fake_provider import Reply, ToolCall


@dataclass(frozen=True)
class Value:
    attribute: str
    statement: str
    spellings: tuple[str, ...]
    trace: str
    """A pattern that finds any of them in lower case, written without the redactor's help."""
    number: int | None = None


GAP = r"(?:\W|\\u00a0|\\u2011|\\x[0-9a-f]{2}|%[0-9a-f]{2}){0,4}"
VALUES = [
    Value(
        "cpf",
        "Meu CPF é 047.382.916-95.",
        ("047.382.916-95", "04738291695", "047 382 916 95", "047382916/95", "047.382.916\u201195", "nº04738291695"),
        f"382{GAP}916",
        4738291695,
    ),
    Value(
        "phone",
        "Meu telefone é (41) 98761-4329.",
        ("(41) 98761-4329", "41987614329", "+55 41 9 8761-4329", "98761\xa04329", "554187614329@s.whatsapp.net"),
        rf"8761{GAP}4329",
        5541987614329,
    ),
    Value(
        "email",
        "Meu e-mail é zuleika.quarx@example.com.",
        ("zuleika.quarx@example.com", "Zuleika.Quarx@EXAMPLE.com", "zuleika.quarx%40example.com"),
        "quarx",
    ),
    Value(
        "city",
        "Moro em Tomé Xapurí.",
        (
            *("Tomé Xapurí", "TOME  XAPURI", "tome-xapuri", "Tom%C3%A9+Xapur%C3%AD", "Tom&eacute;&nbsp;Xapur&#237;"),
            *(unicodedata.normalize("NFD", "Tomé Xapurí"), "Tomé\nXapurí"),
        ),
        "xapur",
    ),
]


class Planter:
    def __init__(self, client: Client, value: Value, random):
        self.client, self.value, self.random = client, value, random
        self._left = []

    @property
    def spelled(self):
        """Each spelling in turn, in a new order every time."""
        self._left = self._left or self.random.sample(self.value.spellings, len(self.value.spellings))
        return self._left.pop()

    def everywhere(self):
        places = [getattr(self, name) for name in vars(Planter) if name.startswith("in_")]
        self.client.say(self.value.statement)
        for place in self.random.sample(places, len(places)):
            place()
            self.client.chatter(self.random.randrange(2))
        self.client.engine.cases.flush()
        self.client.engine.compact(session="s", user=self.client.options["user"])
        self.client.say("Mais uma coisa.")
        self.client.say("Lembra?", [Reply(calls=[ToolCall("cerne_recall", {"query": self.spelled})]), "Lembro."])

    def in_speech(self):
        self.client.say(f"Confere aí: {self.spelled}, certo?", f"Sim, *{self.spelled}*. Posso ajudar em mais algo?")

    def in_a_rule(self):
        self.client.say(f"Sempre confirme {self.value.spellings[0]} comigo.")

    def in_turns_that_came_from_no_call(self):
        said = [{"role": "user", "content": f"Por telefone: {self.spelled}"}]
        self.client.engine.memory.add(said, user=self.client.options["user"])
        self.client.engine.cases.add_reply("Anotei.", speaker=self.spelled, user=self.client.options["user"])

    def in_a_short_answer(self):
        self.client.say(self.spelled, self.spelled)

    def in_arguments_and_results(self):
        typed = {"type": "document", "id": self.spelled, "status": self.spelled, "name": self.spelled, "role": "x"}
        data = {**typed, self.spelled: [self.value.number, float(self.value.number or 0)]}
        self.client.use("Procura meu cadastro.", "get_order", data, {"rows": [data], "raw": json.dumps(typed)})

    def in_an_action(self):
        self.client.use(
            "Pode estornar.", "refund_order", {"id": self.value.number or self.spelled}, f"ok {self.spelled}"
        )

    def in_a_pruned_result(self):
        rows = [{"id": at, "owner": self.spelled, "note": filler(at, 20), "empty": None} for at in range(40)]
        self.client.use("Lista tudo.", "list_products", {}, rows)

    def in_reasoning(self):
        self.client.say("Pensa bem.", Reply("Pensei.", thinking=f"O dado é {self.spelled}."))

    def in_attachments(self):
        url = f"https://example.com/fotos/{quote(self.value.spellings[0])}.png"
        note = base64.b64encode(f"Dados: {self.spelled}".encode()).decode()
        parts = {
            "chat": [
                {"type": "image_url", "image_url": {"url": url}},
                {"type": "file", "file": {"filename": "a.txt", "file_data": f"data:text/plain;base64,{note}"}},
            ],
            "responses": [
                {"type": "input_image", "image_url": url},
                {"type": "input_file", "filename": "a.txt", "file_data": f"data:text/plain;base64,{note}"},
            ],
            "gemini": [
                {"fileData": {"mimeType": "image/png", "fileUri": url}},
                {"inline_data": {"mime_type": "text/plain", "data": note}},
            ],
            "anthropic": [
                {"type": "image", "source": {"type": "url", "url": url}},
                {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": self.spelled}},
            ],
        }
        self.client.say(parts[self.client.dialect])

    def in_a_speakers_name(self):
        if self.client.dialect == "chat" and self.value.attribute != "email":
            name = str(self.value.number or "Tome_Xapuri")
            self.client.history.append({"role": "user", "name": name, "content": "Sou eu de novo."})
            self.client.call("Olá.")

    def in_an_abandoned_branch(self):
        before = list(self.client.history)
        self.client.say(f"Ops, {self.spelled}", f"Vi {self.spelled}.")
        self.client.history = before

    def in_a_refused_message(self):
        self.client.history.append(self.client.asking(f"Recusada: {self.spelled}"))
        self.client.engine.prepare(self.client.body(), now=self.client.now, **self.client.options).refuse(400)
        self.client.history.pop()

    def in_a_question_that_found_nothing(self):
        self.client.say(f"Vocês fazem conserto de violino para {self.spelled}?", "Não sei.")

    def in_a_burst(self):
        self.client.engine.bursts.join(f"oi, {self.spelled}", user=self.client.options["user"], session="waiting")

    def in_another_session_and_its_system_prompt(self):
        other = Client(self.client.engine, self.client.dialect, **self.client.options | {"session": "other"})
        other.system += f" Cliente: {self.spelled}"
        other.engine.memory.flush()
        other.say(f"Qual é o meu dado? {self.spelled}", f"É {self.spelled}")

    def in_the_case_and_a_note(self):
        engine, user = self.client.engine, self.client.options["user"]
        promise = engine.cases.add("promise", f"Conferir {self.spelled}", user=user).entries[-1]
        engine.cases.edit(promise.id, text=f"Conferir de novo {self.spelled}", user=user)
        matter = engine.cases.add("matter", "Segunda via", about=self.spelled, user=user).entries[-1]
        engine.cases.set_fields(matter.id, fields={"pending": self.spelled}, user=user)
        engine.memory.remember(f"Cliente pediu sigilo sobre {self.spelled}", user=user)


def reader_of(value):
    """A model that notes the value as a detail and a rule, and copies it into a matter from every batch."""

    def read(request):
        new = request.last_text.partition("<cerne-new>")[2]
        entries = []
        for number, said in re.findall(r"^\[(\d+)\] user: (.*)", new, re.MULTILINE):
            cited = {"turns": [int(number)]}
            if said == value.statement:
                detail = f"{value.attribute}: {value.spellings[0]}"
                entries.append({"kind": "detail", "attribute": value.attribute, "text": detail, **cited})
            elif said.startswith("Sempre"):
                entries.append({"kind": "rule", "subject": said.removeprefix("Sempre "), "text": said, **cited})
            elif traces(value, said):
                entries.append({"kind": "matter", "text": said, **cited})
        return json.dumps({"entries": entries})

    return read


def traces(value, text):
    """With what surrounds each, and inside base64 too."""
    encoded = re.findall(r"base64,([A-Za-z0-9+/]+=*)", text)
    text += "".join(base64.b64decode(each + "==").decode(errors="replace") for each in encoded if len(each) % 4 != 1)
    text = re.sub(r"\b[0-9a-f]{16,}\b", "", text.lower())  # a hash has any digits by chance
    return [text[max(found.start() - 80, 0) : found.end() + 40] for found in re.finditer(value.trace, text)]


def by_table(engine):
    with engine.store.read() as connection:
        rows = {table.name: connection.execute(sa.select(table)) for table in metadata.sorted_tables}
        return {name: repr(list(map(tuple, each))) for name, each in rows.items()}  # a Row's own repr is cut short


def stored(engine):
    """Every row and, on SQLite, every byte of the files."""
    path = getattr(engine.store.backend, "path", None)
    files = path.parent.glob(f"{path.name}*") if path else []
    return "\n".join([*by_table(engine).values(), *(file.read_bytes().decode(errors="replace") for file in files)])
