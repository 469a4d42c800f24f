"""The MCP server: `sources` says what may be read, `tools` answers, and `server` guards what goes out."""
