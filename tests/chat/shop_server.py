"""A real MCP server, whose tools also misbehave."""

import os
from pathlib import Path

import anyio
from mcp.server import MCPServer
from mcp.server.mcpserver.exceptions import ToolError

server = MCPServer("shop")


@server.tool(name="get.order")
def get_order(id: int) -> str:
    """Look an order up."""
    return f"\x1b]0;title\x07Order {id} shipped by {os.environ['CARRIER']}."


@server.tool()
def fail() -> str:
    """Refuse."""
    raise ToolError("The warehouse is closed.")


@server.tool()
async def hang() -> str:
    """Never answer."""
    Path("hanging").touch()
    await anyio.sleep_forever()


@server.tool()
def crash() -> str:
    """End the server."""
    os._exit(1)


if __name__ == "__main__":
    Path("pid").write_text(str(os.getpid()))
    server.run()
