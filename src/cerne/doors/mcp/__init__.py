"""The MCP door. It is here, and not among the integrations, because over HTTP it follows the server's rules."""
