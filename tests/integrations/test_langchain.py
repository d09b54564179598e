"""Real LangChain agents, with the middleware, against the strict provider."""

import asyncio
import uuid

import pytest
from langchain.agents import create_agent
from langchain_anthropic import ChatAnthropic
from langchain_core.language_models import FakeListChatModel
from langchain_core.tools import tool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph

import cerne
from cerne.integrations.langchain import CerneMiddleware
from tests.fake_provider import ToolCall
from tests.loop.speakers import LOOK_UP, MODELS, SEARCH

QUESTION = "What is the returns period?"


@tool
def get_order(id: int) -> str:
    """Look an order up."""
    return f"order {id} was shipped"


@tool(description="Export the ledger as a spreadsheet. " * 60)
def export_ledger() -> str:
    return "exported"


@pytest.fixture(params=["chat", "responses", "anthropic"])
def model(request, provider):
    options = {"model": MODELS[request.param], "api_key": "key", "max_retries": 0}
    if request.param == "anthropic":
        return ChatAnthropic(base_url=provider.url, max_tokens=500, **options)
    return ChatOpenAI(base_url=provider.openai_url, use_responses_api=request.param == "responses", **options)


def agent_for(model, engine, **options):
    middleware = [CerneMiddleware(engine, **options)]
    return create_agent(model, [get_order, export_ledger], middleware=middleware, checkpointer=InMemorySaver())


def saying(text, thread="t", **configurable):
    return {"messages": [{"role": "user", "content": text}]}, {"configurable": {"thread_id": thread, **configurable}}


def owners(engine):
    return {(each.user, each.session) for each in engine.log.conversations()}


def test_the_flag_keeps_a_case_with_the_agents_own_model(model, engine, provider):
    provider.script("Thirty days.", '{"entries": [{"kind": "matter", "text": "Asks about returns", "turns": [1]}]}')
    agent_for(model, engine, case=True).invoke(*saying(QUESTION, user_id="maria"))
    engine.flush()
    case = engine.cases.get(user="maria")
    assert "Asks about returns" in case.text and case.maker == provider.requests[0].body["model"]


@pytest.mark.parametrize("is_async", [False, True], ids=["sync", "async"])
def test_the_model_gets_cernes_context_and_the_state_does_not(model, engine, provider, is_async):
    agent = agent_for(model, engine)
    provider.script(SEARCH, ToolCall("export_ledger"), LOOK_UP, "Thirty days.")
    call = saying(QUESTION, user_id="maria")
    state = asyncio.run(agent.ainvoke(*call)) if is_async else agent.invoke(*call)

    first, second, *_ = provider.requests
    assert "30 days" in first.text
    assert "export_ledger" not in first.tools and "export_ledger" in second.tools
    assert [request.status for request in provider.requests] == [200] * 4
    said = [QUESTION, "", "exported", "", "order 7 was shipped", "Thirty days."]
    assert [message.text for message in state["messages"]] == said
    assert "cerne_" not in str(state["messages"])
    assert owners(engine) == {("maria", "t")}


def test_a_stream_shows_no_hidden_round(model, engine, provider):
    provider.script(SEARCH, "Here it is.")
    chunks = [chunk for chunk, _ in agent_for(model, engine).stream(*saying("The books?"), stream_mode="messages")]
    assert len(chunks) > 1 and "".join(chunk.text for chunk in chunks) == "Here it is."
    assert "cerne_" not in str(chunks)


def test_a_long_thread_fits_the_budget_and_stays_whole_in_the_graph(model, engine, provider):
    agent = agent_for(model, engine, budget=1500)
    texts = ["Never call me.", *(f"Tell me about shelf {n}. " + "It is made of oak and pine. " * 40 for n in range(9))]
    for text in texts:
        state = agent.invoke(*saying(text))
    assert [message.text for message in state["messages"][::2]] == texts
    assert texts[1] not in provider.requests[-1].text and "Never call me" in provider.requests[-1].text
    (conversation,) = engine.log.conversations()
    reports = engine.log.reports(conversation.id)
    assert max(r.tokens_after for r in reports) <= 1500 < max(r.tokens_before for r in reports)


def test_memory_follows_the_user_across_threads(model, engine, provider):
    agent = agent_for(model, engine)
    agent.invoke(*saying("My name is Maria Teixeira.", uuid.uuid4(), user_id="maria"))
    agent.invoke(*saying("Who am I?", "second", user_id="maria"))
    agent.invoke(*saying("Who am I?", "third", user_id="joao"))
    assert ["Teixeira" in request.text for request in provider.requests] == [True, True, False]


def test_arguments_outrank_the_config_and_the_model_is_left_alone(model, engine, provider):
    agent_for(model, engine, user="ana", session="s").invoke(*saying(QUESTION, user_id="maria"))
    model.invoke(QUESTION)
    assert owners(engine) == {("ana", "s")}
    assert provider.requests[-1].texts == [QUESTION]


def test_an_agent_inside_a_graph_on_an_async_engine(model, provider):
    async def run():
        async with cerne.AsyncEngine(":memory:", settings={"search": {"embedder": "none"}}) as engine:
            agent = create_agent(model, middleware=[CerneMiddleware(engine)])
            graph = StateGraph(MessagesState).add_node("agent", agent).add_edge(START, "agent").compile()
            await graph.ainvoke(*saying(QUESTION, user_id="maria"))
            return await engine.log.conversations()

    assert [(each.user, each.session) for each in asyncio.run(run())] == [("maria", "t")]


def test_a_budget_too_small_raises_cernes_error(model, engine, provider):
    with pytest.raises(cerne.BudgetError):
        agent_for(model, engine, budget=5).invoke(*saying(QUESTION))
    assert not provider.requests


def test_another_kind_of_model_is_refused_with_a_remedy(engine):
    with pytest.raises(cerne.ConfigError, match=r"not FakeListChatModel.*base_url"):
        agent_for(FakeListChatModel(responses=["ok"]), engine).invoke(*saying(QUESTION))
