"""The shapes in which other programs save a chat, each as a `Chat` of OpenAI's messages."""

import re
from collections.abc import Iterator
from typing import Any

from tokendial.core.tools.arguments import parse_arguments
from tokendial.storage.conversations.foreign import Chat, Turn

_SPEAKERS = {
    **{"human": "user", "function_call": "tool", "observation": "tool"},
    **dict.fromkeys(("gpt", "chatgpt", "bing", "bard", "model"), "assistant"),
}
_CITATION = re.compile("\ue200[^\ue200\ue201]*\ue201")
_FOLDED_THOUGHT = '<details type="reasoning"'


def chat_in(document: Any) -> Chat | None:
    """The chat that one JSON value is, if it has a known shape."""
    match document:
        case {"mapping": dict(nodes)}:
            turns = [_chatgpt_turn(key, _object(node)) for key, node in nodes.items()]
            head, stamp = document.get("current_node"), document.get("update_time")
            return Chat(turns, title=document.get("title"), head=head, updated=stamp)
        case {"chat": {"history": _} as chat}:
            return _open_webui(chat, document.get("updated_at"))
        case {"history": {"messages": dict()}}:
            return _open_webui(document, None)
        case {"conv": dict(header), "messages": list(messages)}:
            return _llama_cpp(header, messages)
        case {"conversations": list(said)}:
            return Chat.linear(map(_sharegpt_message, said), document.get("system"))
        case {"messages": list(messages)}:
            return Chat.linear(messages, document.get("system"))
        case {"body": {"messages": list()} as request} | {
            "params": {"messages": list()} as request
        }:
            return chat_in(request)
    return None


def chats_in_lines(lines: list[Any]) -> Iterator[Chat] | None:
    """The chats of a list whose items are single messages, and not whole chats."""
    match lines:
        case [{"role": _}, *_]:
            return iter([Chat.linear(lines)])
        case [{"from": _}, *_]:
            return iter([Chat.linear(map(_sharegpt_message, lines))])
        case [{"type": "session"}, *_]:
            return _llama_cpp_sessions(lines)
        case [[str(), _] | [_, str()] as first, *_] if not any("role" in _object(i) for i in first):
            return iter([Chat.linear(_gradio_messages(lines))])
    return None


def _chatgpt_turn(key: str, node: dict[str, Any]) -> Turn:
    message, turn = _object(node.get("message")), Turn({}, key, node.get("parent"))
    content, role = _object(message.get("content")), _object(message.get("author")).get("role")
    match content.get("content_type"):
        case None | "reasoning_recap" | "model_editable_context":
            turn.message = {"role": "system", "content": ""}
        case "user_editable_context":
            instructions = [content.get("user_profile"), content.get("user_instructions")]
            turn.message = {"role": "system", "content": [*filter(None, instructions)]}
        case "thoughts":
            steps = (_object(step).get("content") for step in _list(content.get("thoughts")))
            thought = "\n\n".join(step for step in steps if isinstance(step, str))
            turn.message = {"role": "assistant", "content": "", "reasoning_content": thought}
        case _ if (message.get("recipient") or "all") != "all":
            turn.message = {"role": "tool"}
        case _:
            parts = _list(content.get("parts")) or [content.get("text") or ""]
            parts = [_CITATION.sub("", part) if isinstance(part, str) else part for part in parts]
            turn.message = {"role": role, "content": parts}
            files = _list(_object(message.get("metadata")).get("attachments"))
            turn.left_out = sum("width" not in _object(file) for file in files)  # not a picture's
    return turn


def _open_webui(chat: dict[str, Any], stamp: object) -> Chat:
    history, turns = _object(chat["history"]), []
    for key, message in _object(history.get("messages")).items():
        message = _object(message)
        if isinstance(text := message.get("content"), str) and text.startswith(_FOLDED_THOUGHT):
            folded, _, answer = text.partition("</details>")
            quoted = folded.partition("</summary>")[2].strip().splitlines()
            thought = "\n".join(line.removeprefix(">").removeprefix(" ") for line in quoted)
            message = message | {"content": answer.lstrip(), "reasoning_content": thought}
        urls = [_object(file).get("url") for file in _list(message.get("files"))]
        turns.append(Turn(_with_pictures(message, urls), key, message.get("parentId")))
    system = _object(chat.get("params")).get("system") or chat.get("system")
    return Chat(turns, system, chat.get("title"), history.get("currentId"), stamp)


def _llama_cpp(header: dict[str, Any], messages: list[Any]) -> Chat:
    turns = []
    for message in map(_object, messages):
        thought = message.get("reasoningContent") or message.get("thinking")
        calls = message.get("toolCalls")
        ours = message | {
            "reasoning_content": thought,
            "tool_calls": parse_arguments(calls) if calls and isinstance(calls, str) else calls,
            "tool_call_id": message.get("toolCallId"),
        }
        extras = list(map(_object, _list(message.get("extra"))))
        files = [(extra.get("name"), extra["content"]) for extra in extras if extra.get("content")]
        ours = _with_pictures(ours, [e.get("base64Url") for e in extras if not e.get("content")])
        turns.append(Turn(ours, message.get("id"), message.get("parent"), files=files))
    millis = header.get("lastModified")
    stamp = millis // 1000 if isinstance(millis, int) else None
    return Chat(turns, title=header.get("name"), head=header.get("currNode"), updated=stamp)


def _llama_cpp_sessions(lines: list[Any]) -> Iterator[Chat]:
    """A line that opens a session, and then one for each of its messages."""
    sessions: list[tuple[dict[str, Any], list[Any]]] = []
    for line in map(_object, lines):
        if line.get("type") == "session":
            sessions.append((line, []))
        elif line.get("type") == "message":
            sessions[-1][1].append(line.get("message"))
    return (_llama_cpp(*session) for session in sessions)


def _with_pictures(message: dict[str, Any], urls: list[object]) -> dict[str, Any]:
    """What turns out to be no picture's data URL is counted as left out."""
    if not (urls and isinstance(text := message.get("content"), str)):
        return message
    return message | {"content": [*({"image_url": url} for url in urls), text]}


def _sharegpt_message(said: object) -> object:
    match said:
        case {"from": str(speaker), "value": text}:
            return {"role": _SPEAKERS.get(speaker.strip().lower(), speaker), "content": text}
        case {"from": speaker}:
            return {"role": speaker}
    return said


def _gradio_messages(pairs: list[Any]) -> Iterator[object]:
    """Either half of a pair may be missing, or be a file."""
    for pair in pairs:
        if isinstance(pair, list) and len(pair) == 2:
            for role, half in zip(("user", "assistant"), pair, strict=True):
                yield {"role": role, "content": [] if half is None else [half]}
        else:
            yield pair


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []
