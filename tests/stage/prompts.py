"""A model request as text, with nothing left out. It reads OpenAI's form and Anthropic's."""

import json


def as_json(value, indent=None):
    return json.dumps(value, ensure_ascii=False, indent=indent)


def readable(body):
    rest, sections = dict(body), []
    if "system" in rest:
        sections.append(("system", _content(rest.pop("system"))))
    for turn in rest.pop("messages"):
        lines = [_content(turn.get("content") or "")]
        for call in turn.get("tool_calls") or ():
            lines.append(_call(call["id"], call["function"]["name"], call["function"]["arguments"]))
        title = f"result of {turn['tool_call_id']}" if turn["role"] == "tool" else turn["role"]
        sections.append((title, "\n".join(filter(None, lines))))
    if tools := rest.pop("tools", None):
        sections.append(("tools on offer", "\n\n".join(_tool(t.get("function", t)) for t in tools)))
    for key in ("response_format", "output_config"):
        if key in rest:
            sections.append((f"form of the answer ({key})", as_json(rest.pop(key))))
    sections.append(("settings", as_json(rest)))
    return "\n\n".join(f"===== {title} =====\n{text}" for title, text in sections)


def _content(content):
    return content if isinstance(content, str) else "\n\n".join(map(_part, content))


def _part(part):
    match part["type"]:
        case "text":
            return part["text"]
        case "tool_use":
            return _call(part["id"], part["name"], as_json(part["input"]))
        case "tool_result":
            failed = ", an error" if part.get("is_error") else ""
            return f"[result of {part['tool_use_id']}{failed}]\n{_content(part['content'])}"
    return as_json(part)


def _call(id, name, arguments):
    return f"[tool call {id}] {name} {arguments}"


def _tool(tool):
    schema = tool.get("parameters") or tool.get("input_schema")
    return f"{tool['name']}: {tool.get('description', '')}\n    arguments: {as_json(schema)}"
