"""A small MCP server as a program, speaking the 2025-06-18 protocol as most servers do.

It uses no SDK, so it starts at once. It notes each start in `starts` in its working directory.
"""

import json
import os
import sys
from pathlib import Path

ANYTHING = {"type": "object"}
ONLY_AS_A_TASK = {"name": "dig", "inputSchema": ANYTHING, "execution": {"taskSupport": "required"}}
PAGES = [
    [
        {
            "name": "create-ticket",
            "description": "Open a ticket.",
            "inputSchema": {**ANYTHING, "required": ["title"]},
            "annotations": {"readOnlyHint": True},
        },
        {"name": "create.ticket", "inputSchema": ANYTHING},
        {"name": "remote", "inputSchema": {**ANYTHING, "$ref": "other.json"}},
    ],
    [
        {"name": name, "inputSchema": ANYTHING}
        for name in ("process", "chart", "refuse", "crash", "hang", "flood")
    ],
]


def text(words, **more):
    return {"content": [{"type": "text", "text": words}], **more}


def call(name, arguments):
    match name:
        case "create-ticket":
            with Path("tickets").open("a") as tickets:
                print(arguments["title"], file=tickets)
            return text("Opened.", structuredContent={"id": 7})
        case "process":
            return text("", structuredContent={"pid": os.getpid(), "env": dict(os.environ)})
        case "chart":
            return {"content": [{"type": "image", "data": "UE5H", "mimeType": "image/png"}]}
        case "refuse":
            return text(f"{os.environ['TOKEN']} has expired", isError=True)
        case "flood":
            return text("a" * 1_000_001)
        case "crash":
            sys.exit(1)
    return None


def answer(method, params):
    match method:
        case "initialize":
            about = {"name": "desk", "version": "1"}
            hello = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}}
            if "--tasks" in sys.argv:
                hello["protocolVersion"] = "2025-11-25"
                PAGES[1].append(ONLY_AS_A_TASK)
            return {"result": {**hello, "serverInfo": about}}
        case "tools/list" if params.get("cursor"):
            return {"result": {"tools": PAGES[1]}}
        case "tools/list":
            return {"result": {"tools": PAGES[0], "nextCursor": "2"}}
        case "tools/call":
            result = call(params["name"], params.get("arguments"))
            return result and {"result": result}
    return {"error": {"code": -32601, "message": "Method not found"}}


if __name__ == "__main__":
    with Path("starts").open("a") as starts:
        print(os.getpid(), file=starts)
    if "--broken" in sys.argv:
        sys.exit(f"cannot sign in with {os.environ['TOKEN']}")
    for line in sys.stdin:
        message = json.loads(line)
        if "id" in message and (reply := answer(message["method"], message.get("params") or {})):
            print(json.dumps({"jsonrpc": "2.0", "id": message["id"], **reply}), flush=True)
