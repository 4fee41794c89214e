"""Drives mdhive with the official Python client, and prints what it saw.

Arguments: REVISION URL TOKEN, or REVISION URL to sign in by OAuth,
or REVISION COMMAND ARGUMENT...
"""

import asyncio
import json
import os
import sys

import httpx2
from mcp import ClientSession, StdioServerParameters, stdio_client, types
from mcp.client.oauth import BrowserAuth
from mcp.client.streamable_http import streamable_http_client

browsers: list[asyncio.subprocess.Process] = []


async def open_browser(url: str) -> None:
    script = f"{os.environ['MDHIVE_TEST_TOOLS']}/node/browser.mjs"
    browsers.append(await asyncio.create_subprocess_exec("node", script, url))


async def connect(session: ClientSession, revision: str) -> None:
    if revision >= "2026-07-28":
        await session.discover()
        return
    # `initialize()` always asks for the newest revision that has a handshake.
    hello = types.InitializeRequestParams(
        protocol_version=revision,
        capabilities=types.ClientCapabilities(),
        client_info=types.Implementation(name="mdhive-tests", version="1"),
    )
    request = types.InitializeRequest(params=hello)
    session.adopt(await session.send_request(request, types.InitializeResult))
    await session.send_notification(types.InitializedNotification())


async def main(revision: str, server: str, *rest: str) -> None:
    if server.startswith("http://"):
        headers = {"Authorization": f"Bearer {rest[0]}"} if rest else {}
        auth = None if rest else BrowserAuth("Tests", open_url=open_browser)
        http = httpx2.AsyncClient(headers=headers, auth=auth, trust_env=False)
        transport = streamable_http_client(server, http_client=http)
    else:
        transport = stdio_client(StdioServerParameters(command=server, args=list(rest)))
    async with transport as streams, ClientSession(*streams) as session:
        await connect(session, revision)
        tools = await session.list_tools()
        note = {"path": "Oslo", "content": "Book the ferry"}
        await session.call_tool("kb_write_page", note)
        found = await session.call_tool("kb_search", {"query": "ferries"})
        missing = await session.call_tool("kb_get_page", {"path": "Bergen"})
        error = missing.structured_content["error"]
        seen = {
            "revision": session.protocol_version,
            "tools": len(tools.tools),
            "found": found.structured_content["results"][0]["page_path"],
            "error": missing.is_error and error["data"]["kind"],
        }
        print(json.dumps(seen))
    for browser in browsers:
        assert await browser.wait() == 0


asyncio.run(main(*sys.argv[1:]))
