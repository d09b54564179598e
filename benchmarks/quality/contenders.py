"""Cerne and its peers, on their defaults and with their telemetry off. Each has a method for each kind of set."""

import http.client
import json
import os
import tempfile
import threading
import uuid
from datetime import datetime
from http.server import ThreadingHTTPServer
from pathlib import Path

from benchmarks.quality import threads
from benchmarks.quality.counting import size

EMBEDDER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


class Contender:
    def __init__(self, stack, options):
        self.stack, self.options = stack, options

    def folder(self):
        return Path(self.stack.enter_context(tempfile.TemporaryDirectory()))


class Cerne(Contender):
    engine = None

    def restart(self):
        import cerne

        if self.engine:
            self.engine.close()
        self.engine = self.stack.enter_context(cerne.Engine(":memory:"))
        return self.engine

    def history(self, budget):
        engine = self.restart()
        return lambda request: engine.prepare(request, session="run", budget=budget).request

    def thread(self, row):
        return threads.questions(row)

    def told(self, sessions):
        memory = self.restart().memory
        for number, session in enumerate(sessions):
            memory.add(session["messages"], user="u", session=str(number), at=datetime.fromisoformat(session["at"]))
        memory.flush()
        return memory

    def memory(self, sessions, today):
        memory, now = self.told(sessions), datetime.fromisoformat(today)
        return lambda question, budget: memory.recall(question, user="u", budget=budget, now=now).text

    def facts(self, sessions):
        return [fact.text for fact in self.told(sessions).facts(user="u")]

    def knowledge(self, documents):
        base = self.restart().knowledge
        for document in documents:
            base.add(document["text"], id=document["id"])
        return lambda question, limit: [hit.id for hit in base.search(question, limit=limit)]

    def rules(self, rules):
        engine = self.restart()
        for rule in rules:
            engine.knowledge.add(rule["text"], id=rule["id"], condition=rule["condition"])
        tool = {"type": "function", "function": {"name": "look_up", "parameters": {"type": "object"}}}

        def converse(session, dialogue):
            messages = [{"role": each["role"], "content": each["content"]} for each in dialogue]
            for at, reply in enumerate(dialogue):
                if reply["role"] == "assistant":
                    request = {"model": "gpt-5.6", "tools": [tool], "messages": messages[:at]}
                    turn = engine.prepare(request, session=session, serve_tools=True)
                    turn.record({"choices": [{"message": messages[at]}]})
                    yield reply, "\n".join(each["content"] for each in turn.request["messages"])

        return converse

    def tools(self, definitions):
        index = self.restart().tools
        index.add(definitions)
        return lambda message, limit: [hit.name for hit in index.search(message, limit=limit)]


class NoUser(Contender):
    """Cerne with a session id alone."""

    def thread(self, row):
        return threads.questions(row, user=None)


class Trim(Contender):
    """LangChain's sliding window."""

    def history(self, budget):
        os.environ["LANGSMITH_TRACING"] = "false"
        from langchain_core.messages import convert_to_messages, convert_to_openai_messages

        def prepare(request):
            room = budget - size(json.dumps(request["tools"]))
            kept = self.shrink(convert_to_messages(request["messages"]), room)
            return request | {"messages": convert_to_openai_messages(kept)}

        return prepare

    def count(self, messages):
        calls = (json.dumps(call["args"]) for message in messages for call in getattr(message, "tool_calls", ()))
        return sum(size(str(message.content)) + 4 for message in messages) + sum(map(size, calls))

    def shrink(self, messages, room):
        from langchain_core.messages import trim_messages

        starts = ("human", "ai")
        return trim_messages(messages, max_tokens=room, token_counter=self.count, include_system=True, start_on=starts)


class ClearResults(Trim):
    """LangChain's middleware that blanks all but the last tool results."""

    def shrink(self, messages, room):
        from langchain.agents.middleware import ClearToolUsesEdit

        ClearToolUsesEdit(trigger=room).apply(messages, count_tokens=self.count)
        return messages


class Headroom(Contender):
    """Its proxy, without its neural compressor, in front of an upstream that keeps what it is sent."""

    def __init__(self, stack, options):
        from benchmarks.proxy import Upstream, start_headroom

        super().__init__(stack, options)
        self.upstream = Upstream
        server = ThreadingHTTPServer(("127.0.0.1", 0), Upstream)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        self.port, _ = stack.enter_context(start_headroom(options.headroom.absolute(), url, self.folder()))

    def history(self, budget):
        headers = {"content-type": "application/json", "authorization": "Bearer none"}
        headers["x-headroom-session-id"] = uuid.uuid4().hex
        connection = http.client.HTTPConnection("127.0.0.1", self.port)

        def prepare(request):
            connection.request("POST", "/v1/chat/completions", json.dumps(request).encode(), headers)
            response = connection.getresponse()
            if response.read() and response.status != 200:
                raise SystemExit(f"Headroom answered {response.status}.")
            return json.loads(self.upstream.received)

        return prepare


class Search(Contender):
    """A peer that only ranks texts. `ranker` gives a function from a query to their positions, the best first."""

    def memory(self, sessions, today):
        turns = [(s["at"][:10], f"{m.get('name', m['role'])}: {m['content']}") for s in sessions for m in s["messages"]]
        rank = self.ranker([text for _, text in turns], "english")

        def recall(question, budget):
            lines = []
            for line in (" ".join(turns[position]) for position in rank(question)):
                if size(line) < budget:
                    lines.append(line)
                    budget -= size(line) + 1
            return "\n".join(lines)

        return recall

    def knowledge(self, documents):
        rank = self.ranker([document["text"] for document in documents], "portuguese")
        return lambda question, limit: [documents[position]["id"] for position in rank(question)[:limit]]

    def tools(self, definitions):
        names, texts = zip(*((t["function"]["name"], t["function"]["description"]) for t in definitions), strict=True)
        rank = self.ranker([f"{n.replace('_', ' ')} {text}" for n, text in zip(names, texts, strict=True)], "english")
        return lambda message, limit: [names[position] for position in rank(message)[:limit]]


class Bm25(Search):
    def ranker(self, texts, language):
        import bm25s
        from Stemmer import Stemmer

        def analyse(texts):
            return bm25s.tokenize(
                texts, stopwords=language, stemmer=Stemmer(language), return_ids=False, show_progress=False
            )

        index = bm25s.BM25()
        index.index(analyse(texts), show_progress=False)

        def rank(query):
            (words,) = analyse([query])
            scores = index.get_scores(words) if words else []
            return sorted((at for at, score in enumerate(scores) if score > 0), key=lambda at: -scores[at])[:100]

        return rank


class Mem0(Search):
    """With Cerne's embedding model and no language model, so it stores texts as they are."""

    def ranker(self, texts, language):
        folder = self.folder()
        os.environ |= {"MEM0_TELEMETRY": "False", "MEM0_DIR": str(folder), "HF_HUB_DISABLE_TELEMETRY": "1"}
        from mem0 import Memory

        parts = {
            "embedder": ("huggingface", {"model": EMBEDDER, "embedding_dims": 384}),
            "vector_store": ("qdrant", {"path": str(folder / "vectors"), "embedding_model_dims": 384}),
            "llm": ("openai", {"api_key": "unused"}),
        }
        config = {part: {"provider": provider, "config": values} for part, (provider, values) in parts.items()}
        memory = Memory.from_config(config | {"history_db_path": str(folder / "history.db")})
        for position, text in enumerate(texts):
            memory.add(text, user_id="u", infer=False, metadata={"at": position})

        def rank(query):
            return [
                hit["metadata"]["at"] for hit in memory.search(query, filters={"user_id": "u"}, top_k=100)["results"]
            ]

        return rank


BY_NAME = {
    "cerne": Cerne,
    "no-user": NoUser,
    "trim": Trim,
    "clear": ClearResults,
    "headroom": Headroom,
    "bm25": Bm25,
    "mem0": Mem0,
}
