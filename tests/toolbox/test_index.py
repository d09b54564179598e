import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from mcp.types import ListToolsResult, Tool

from cerne.config.sections import SearchSettings
from cerne.errors import InputError
from cerne.search.embeddings import Embeddings
from cerne.text import tokens
from cerne.tools.index import ToolIndex

DESCRIPTIONS = {
    "create_pull_request": "Create a pull request from a branch.",
    "create_pull_request_review": "Review a pull request.",
    "list_pull_requests": "List a repository's pull requests.",
    "merge_pull_request": "Merge a pull request.",
    "create_issue": "Report a bug or ask for a feature.",
    "list_issues": "List a repository's issues.",
    "start_return": "Return a purchased item to the shop for a refund.",
    "track_parcel": "Find where a shipment is and when it will arrive.",
    "reset_password": "Send a link for choosing a new password.",
    "get_forecast": "The weather for the coming days in a city.",
    "write_file": "Write text to a file on disk.",
    "search": "Look something up on the web.",
}
TOOLS = [{"name": name, "description": text} for name, text in DESCRIPTIONS.items()]
SCHEMA = {"type": "object", "properties": {"zipCode": {"type": "string", "description": "Where the courier goes"}}}


def indexed(tools=TOOLS, embeddings=None):
    index = ToolIndex(embeddings)
    index.add(tools)
    return index


def names(hits):
    return [hit.name for hit in hits]


@pytest.fixture(scope="module")
def embeddings():
    embeddings = Embeddings(SearchSettings())
    if not embeddings.warm():
        pytest.skip(embeddings.notice)
    return embeddings


class Flaky:
    """The real embedder, which counts its work and can be out of order."""

    identity = "flaky"

    def __init__(self, real):
        self.real, self.working, self.embedded = real, True, []

    def query(self, text):
        return self.real.query(text) if self.working else None

    def documents(self, texts):
        self.embedded += texts
        return self.real.documents(texts) if self.working else [None] * len(texts)


@pytest.mark.parametrize(
    "given",
    [
        [{"type": "function", "function": {"name": "quote", "description": "Price", "parameters": SCHEMA}}],
        [{"type": "function", "name": "quote", "description": None, "parameters": SCHEMA}],
        [{"name": "quote", "input_schema": SCHEMA}],
        {"tools": [{"name": "quote", "inputSchema": SCHEMA}]},
        {"name": "quote", "inputSchema": SCHEMA},
        [{"type": "namespace", "name": "shop", "tools": [{"type": "function", "name": "quote", "parameters": SCHEMA}]}],
        ListToolsResult(tools=[Tool(name="quote", input_schema=SCHEMA)]),
    ],
)
def test_every_shape_is_found_by_its_parameters(given):
    index = indexed(given)
    assert names(index.search("zip code")) == names(index.search("courier")) == ["quote"]


@pytest.mark.parametrize(
    ("given", "cause"),
    [("tools", "a list"), (None, "a list"), ([TOOLS[0], 1], r"tools\[1\]"), ([{"type": "function"}], "no name")],
)
def test_bad_definitions_are_named_and_add_nothing(given, cause):
    index = ToolIndex()
    with pytest.raises(InputError, match=cause):
        index.add(given)
    assert len(index) == 0


def test_a_circular_schema_is_read_only_so_far():
    schema = {"properties": {}}
    schema["properties"]["parent"] = schema
    assert names(indexed([{"name": "tree", "parameters": schema}]).search("parent")) == ["tree"]


def test_a_definition_replaces_its_namesake():
    index = indexed()
    assert names(index.search("weather")) == ["get_forecast"]
    index.add([{"name": "get_forecast", "description": "Next quarter's sales."}])
    assert (index.search("weather"), names(index.search("sales")), len(index)) == ([], ["get_forecast"], len(TOOLS))


@pytest.mark.parametrize("form", ["{}", "select:{}", "I need these: {}."])
def test_t1_every_named_tool_is_returned_past_the_limit(form):
    wanted = list(DESCRIPTIONS)[2:8]
    hits = indexed().search(form.format(",".join(wanted)), limit=2)
    assert names(hits) == wanted
    assert all(hit.relevant for hit in hits)


def test_a_name_counts_without_its_server():
    index = indexed([{"name": f"mcp__{server}__get_me"} for server in ("github", "gitlab")])
    assert names(index.search("get_me", limit=1)) == ["mcp__github__get_me", "mcp__gitlab__get_me"]


def test_an_ordinary_word_is_a_name_only_when_marked():
    assert names(indexed().search("search my repository and list issues", limit=1)) == ["list_issues"]
    assert names(indexed().search("list issues with the `search` tool", limit=1)) == ["search"]


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("devolução", "start_return"),  # T2
        ("abra um pull request", "create_pull_request"),
        ("merge PR 12", "merge_pull_request"),
        ("vai chover amanhã em Recife?", "get_forecast"),
        ("save it to /tmp/out/forecast.md", "write_file"),
    ],
)
def test_search_by_meaning(embeddings, query, first):
    assert indexed(embeddings=embeddings).search(query)[0].name == first


@pytest.mark.parametrize("query", ["oi, bom dia!", "ok, go on", "thanks", "who painted the Mona Lisa?", "", "?!"])
def test_nothing_is_relevant_to_small_talk_or_another_subject(embeddings, query):
    assert not any(hit.relevant for hit in indexed(embeddings=embeddings).search(query))


def test_only_a_clear_fit_is_relevant(embeddings):
    hits = indexed(embeddings=embeddings).search("esqueci minha senha")
    assert [hit.name for hit in hits if hit.relevant] == ["reset_password"]


def test_definitions_are_embedded_at_the_first_search_and_once(embeddings):
    counting = Flaky(embeddings)
    index = indexed(embeddings=counting)
    assert counting.embedded == []
    index.search("weather")
    index.add([{"name": "book_table", "description": "Reserve a restaurant."}])
    assert index.search("jantar fora hoje à noite, mesa para dois")[0].name == "book_table"
    assert counting.embedded.count(DESCRIPTIONS["get_forecast"]) == 1


def test_search_is_lexical_until_the_embedder_works(embeddings):
    flaky = Flaky(embeddings)
    flaky.working = False
    index = indexed(embeddings=flaky)
    assert (names(index.search("refund")), index.search("vai chover?")) == (["start_return"], [])
    flaky.working = True
    assert index.search("vai chover?")[0].name == "get_forecast"


def test_one_tool_or_none(embeddings):
    assert ToolIndex(embeddings).search("anything") == []
    assert names(indexed(TOOLS[:1], embeddings).search("anything")) == ["create_pull_request"]


def test_threads_add_and_search_at_once():
    index = ToolIndex()

    def add_and_find(number):
        index.add([{"name": f"tool{number}", "description": f"Handles case k{number}x"}])
        return index.search(f"k{number}x")[0].name

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(add_and_find, range(60))) == [f"tool{number}" for number in range(60)]


def test_kinds_are_short_and_do_not_depend_on_order():
    assert indexed().kinds().startswith("pull request, issue, ")
    assert indexed().kinds() == indexed(TOOLS[::-1]).kinds()
    many = indexed([{"name": f"get_subject{number}"} for number in range(500)]).kinds()
    assert many.endswith(" and more")
    assert tokens.count(many) < 60


def test_building_an_index_loads_nothing_heavy():
    code = "import sys, cerne.tools.index as t; t.ToolIndex().add([{'name': 'a'}]); sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
