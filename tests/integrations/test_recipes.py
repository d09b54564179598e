"""Frameworks that take a wrapped client, against the strict provider."""

import asyncio

import agents
import pydantic_ai
import pytest
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.providers.openai import OpenAIProvider

from tests.fake_provider import ToolCall
from tests.loop.speakers import LOOK_UP, MODELS, SEARCH, client_for

QUESTION = "What is the returns period?"


def get_order(id: int) -> str:
    """Look an order up."""
    return f"order {id} was shipped"


def export_ledger() -> str:
    return "exported"


export_ledger.__doc__ = "Export the ledger as a spreadsheet. " * 60


async def with_pydantic_ai(client, dialect):
    if dialect == "anthropic":
        model = AnthropicModel(MODELS[dialect], provider=AnthropicProvider(anthropic_client=client))
    else:
        kind = OpenAIChatModel if dialect == "chat" else OpenAIResponsesModel
        model = kind(MODELS[dialect], provider=OpenAIProvider(openai_client=client))
    agent = pydantic_ai.Agent(model, tools=[get_order, export_ledger])
    first = await agent.run(QUESTION)
    second = await agent.run("Thanks.", message_history=first.all_messages())
    return [first.output, second.output], second.all_messages()


async def with_openai_agents(client, dialect):
    kind = agents.OpenAIChatCompletionsModel if dialect == "chat" else agents.OpenAIResponsesModel
    tools = [agents.function_tool(each) for each in (get_order, export_ledger)]
    agent = agents.Agent(name="Support", model=kind(MODELS[dialect], client), tools=tools)
    agents.set_tracing_disabled(True)
    first = await agents.Runner.run(agent, QUESTION)
    second = await agents.Runner.run(agent, [*first.to_input_list(), {"role": "user", "content": "Thanks."}])
    return [first.final_output, second.final_output], second.to_input_list()


@pytest.mark.parametrize(
    ("talk", "dialect"),
    [
        *((with_pydantic_ai, dialect) for dialect in ("chat", "responses", "anthropic")),
        (with_openai_agents, "chat"),
        (with_openai_agents, "responses"),
    ],
)
def test_two_turns_with_tools_and_a_hidden_round(engine, provider, talk, dialect):
    async def run():
        async with client_for(dialect, provider.url, is_async=True) as client:
            return await talk(engine.wrap(client, user="maria", session="s"), dialect)

    provider.script(SEARCH, ToolCall("export_ledger"), LOOK_UP, "Thirty days.", "You are welcome.")
    replies, history = asyncio.run(run())

    assert replies == ["Thirty days.", "You are welcome."]
    assert "cerne_search" not in str(history) and "30 days" not in str(history)
    first, second, *_, before_last, last = provider.requests
    assert "30 days" in first.text and "order 7 was shipped" in last.text
    assert "export_ledger" not in first.tools and "export_ledger" in second.tools
    assert last.texts[: len(before_last.texts)] == before_last.texts  # the cached prefix holds
    assert [request.status for request in provider.requests] == [200] * 5
