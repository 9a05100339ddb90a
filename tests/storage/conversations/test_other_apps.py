"""One chat, as each other program saves it."""

import json

import pytest

from tokendial.core import InvalidRequest
from tokendial.storage.conversations import exchange

SYSTEM, QUESTION, THOUGHT = "Answer in Welsh.", "Say hello.", "Welsh, then.\nBriefly."
KEPT, DISCARDED = "Shwmae!", "Hello."
STAMP = 1_720_000_000


def chatgpt_node(parent, role, content, **more):
    return {"parent": parent, "message": {"author": {"role": role}, "content": content, **more}}


def text(*parts):
    return {"content_type": "text", "parts": list(parts)}


def llama_message(id, parent, role, content, **more):
    return {"id": id, "parent": parent, "role": role, "content": content, **more}


LLAMA_HEADER = {"name": "Greetings", "currNode": "kept", "lastModified": STAMP * 1000}
LLAMA_MESSAGES = [
    llama_message("root", None, "system", "", type="root"),
    llama_message("rule", "root", "system", SYSTEM),
    llama_message("asked", "rule", "user", QUESTION, extra=[{"type": "IMAGE", "name": "a.png"}]),
    llama_message("kept", "asked", "assistant", KEPT, reasoningContent=THOUGHT, toolCalls=""),
    llama_message("other", "asked", "assistant", DISCARDED),
]
FOLDED = '<details type="reasoning" done="true">\n<summary>Thought</summary>\n{}\n</details>\n{}'
WEBUI = {
    "title": "Greetings",
    "params": {"system": SYSTEM},
    "history": {
        "currentId": "kept",
        "messages": {  # a child may come before its parent
            "kept": {
                "parentId": "asked",
                "role": "assistant",
                "content": FOLDED.format("> Welsh, then.\n> Briefly.", KEPT),
            },
            "asked": {"parentId": None, "role": "user", "content": QUESTION, "files": [{}]},
            "other": {"parentId": "asked", "role": "assistant", "content": DISCARDED},
        },
    },
}
TREES = {
    "ChatGPT": [
        {
            "title": "Greetings",
            "update_time": STAMP,
            "current_node": "kept",
            "mapping": {
                "root": {"parent": None, "message": None},
                "rule": chatgpt_node(
                    "root",
                    "user",
                    {"content_type": "user_editable_context", "user_instructions": SYSTEM},
                ),
                "asked": chatgpt_node("rule", "user", text(QUESTION)),
                "thought": chatgpt_node(
                    "asked",
                    "assistant",
                    {"content_type": "thoughts", "thoughts": [{"content": THOUGHT}]},
                ),
                "search": chatgpt_node("thought", "assistant", text("welsh"), recipient="web"),
                "kept": chatgpt_node("search", "assistant", text(f"{KEPT}\ue200cite\ue2020\ue201")),
                "other": chatgpt_node("asked", "assistant", text(DISCARDED), recipient="all"),
            },
        }
    ],
    "Open WebUI": [{"chat": WEBUI, "updated_at": STAMP}],
    "llama.cpp": {"conv": LLAMA_HEADER, "messages": LLAMA_MESSAGES},
    "llama.cpp's lines": [
        {"type": "session", **LLAMA_HEADER},
        *({"type": "message", "message": message} for message in LLAMA_MESSAGES),
    ],
}
ANTHROPIC = {
    "system": [{"type": "text", "text": SYSTEM}],
    "messages": [
        {"role": "user", "content": QUESTION},
        {"role": "assistant", "content": [{"thinking": THOUGHT}, {"type": "text", "text": KEPT}]},
    ],
}
SAID = [("system", SYSTEM), ("Human", QUESTION), ("gpt", KEPT)]
SHAREGPT = [{"from": speaker, "value": words} for speaker, words in SAID]
LISTS = {
    "Anthropic": ANTHROPIC,
    "Anthropic's batch": [{"custom_id": "a", "params": ANTHROPIC}],
    "ShareGPT": [{"conversations": SHAREGPT}],
    "ShareGPT, bare": SHAREGPT,
    "ShareGPT with a system field": {"system": SYSTEM, "conversations": SHAREGPT[1:]},
}
PAIRS = [[None, "Welcome."], [["cat.png"], None], [QUESTION, KEPT]]
SAVED = TREES | LISTS | {"Gradio": PAIRS}


def read(value, *, lines=False):
    documents = value if lines and isinstance(value, list) else [value]
    return exchange.read("\n".join(map(json.dumps, documents)).encode(), "chat.json")


def shown(conversation):
    return [
        message.content for message in conversation.messages(conversation.head, conversation.system)
    ]


@pytest.mark.parametrize("lines", [False, True])
@pytest.mark.parametrize("program", TREES)
def test_branches_stay_branches(program, lines):
    imported = read(TREES[program], lines=lines)
    [chat] = imported.conversations
    assert shown(chat) == [SYSTEM, QUESTION, KEPT]
    assert (chat.title, chat.updated, imported.left_out) == ("Greetings", STAMP, 1)
    question, *replies = chat.nodes.values()
    assert {reply.parent for reply in replies} == {question.id}
    assert {reply.content: reply.reasoning for reply in replies} == {KEPT: THOUGHT, DISCARDED: ""}


@pytest.mark.parametrize("lines", [False, True])
@pytest.mark.parametrize("program", LISTS)
def test_the_system_prompt_is_kept(program, lines):
    imported = read(LISTS[program], lines=lines)
    [chat] = imported.conversations
    assert (shown(chat), imported.left_out) == ([SYSTEM, QUESTION, KEPT], 0)
    assert chat.node(chat.head).reasoning == THOUGHT * program.startswith("Anthropic")


@pytest.mark.parametrize("value", [PAIRS, [PAIRS], PAIRS[:1] + PAIRS[2:]])
def test_gradios_pairs_may_lack_a_half(value):
    [chat] = read(value).conversations
    assert shown(chat) == ["Welcome.", QUESTION, KEPT]


def test_a_file_that_llama_cpps_page_read_is_an_attachment():
    notes = {"type": "TEXT", "name": "notes.txt", "content": "Bore da"}
    asked = llama_message("a", "not exported", "user", "", extra=[notes])
    [chat] = read({"conv": {}, "messages": [asked]}).conversations
    assert shown(chat) == ['<file name="notes.txt">\nBore da\n</file>']


@pytest.mark.parametrize("links", [["ab", "ba"], ["aa"], ["ax", "ax"]])
def test_a_loop_or_a_repeat_is_refused(links):
    messages = [llama_message(id, parent, "user", "Hi") for id, parent in links]
    with pytest.raises(InvalidRequest, match="repeated or follows itself"):
        read({"conv": {}, "messages": messages})
