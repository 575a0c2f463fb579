"""An MCP server with one tool."""

from mcp.server import MCPServer
from world import FILES

server = MCPServer("files")


@server.tool()
def read_file(path: str) -> str:
    """Returns the text of a file."""
    return FILES[path]


server.run()
