"""Drives `restitch mcp` with the official client library, and prints what it saw as JSON.

Usage: mcp_client.py RESTITCH ROOT PATCH...
"""

import asyncio
import json
import sys

from mcp import Client, StdioServerParameters


async def main(restitch: str, root: str, *patches: str) -> None:
    server = StdioServerParameters(command=restitch, args=["mcp", root, "--validate=analysis"])
    async with Client(server) as client:
        tools = await client.list_tools()
        listing = (await client.call_tool("list_findings", {})).structured_content
        finding = {"fingerprint": listing["findings"][0]["fingerprint"]}
        prompt = await client.call_tool("get_prompt", finding)
        rewrite = await client.call_tool("get_rewrite", finding)
        verdicts = [await client.call_tool("verify_patch", {"patch": it}) for it in patches]
    seen = {
        "tools": [tool.name for tool in tools.tools],
        "listing": listing,
        "prompt": prompt.content[0].model_dump()["text"],
        "rewrite": rewrite.structured_content,
        "verdicts": [verdict.structured_content for verdict in verdicts],
    }
    print(json.dumps(seen))


asyncio.run(main(*sys.argv[1:]))
