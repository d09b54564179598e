"""The ways in: the proxy, the HTTP API, the inspector, MCP and the commands. Each is a thin layer over the engine."""
