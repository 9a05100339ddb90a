"""Whole programs that send one request and print its reply. None ever holds a secret."""

import json
import shlex
from collections.abc import Callable, Mapping, Set
from dataclasses import dataclass
from typing import Literal, NamedTuple

from tokendial.core.request import Request
from tokendial.ui.api.bodies import Body, chat_body, generate_frame, messages_body, responses_body
from tokendial.ui.api.literals import JAVASCRIPT, JSON, LARGEST_EXACT, PYTHON, survives_javascript

Credential = Literal["key", "login"]
VARIABLES: Mapping[Credential, str] = {"key": "TOKENDIAL_API_KEY", "login": "TOKENDIAL_LOGIN"}
OPENAI_ARGUMENTS = {
    *("model", "messages", "temperature", "top_p", "max_tokens", "seed", "stop"),
    *("presence_penalty", "frequency_penalty", "logit_bias", "response_format", "tools"),
}
RESPONSES_ARGUMENTS = {
    "model",
    "input",
    "temperature",
    "top_p",
    "max_output_tokens",
    "text",
    "tools",
}
ANTHROPIC_ARGUMENTS = {
    "model",
    "messages",
    "system",
    "max_tokens",
    "stop_sequences",
    "output_config",
    "tools",
}
_RESPONSES_CALLS = """\
    if event.type == "response.output_item.done" and event.item.type == "function_call":
        print(event.item.name, event.item.arguments, sep="", end="")
"""
_ANTHROPIC_CALLS = """\
    for block in stream.get_final_message().content:
        if block.type == "tool_use":
            print(block.name, block.input)
"""
_PYTHON_CALLS = """\
    for call in chunk.choices[0].delta.tool_calls or ():
        print(call.function.name or "", call.function.arguments or "", sep="", end="")
"""
# By itself btoa writes Latin-1, and the server reads UTF-8.
_JAVASCRIPT_LOGIN = """\
const login = btoa(String.fromCharCode(...new TextEncoder().encode("NAME:PASSWORD")));
"""


@dataclass(frozen=True, slots=True)
class Server:
    url: str
    """The page's address as its visitor sees it, with no slash at the end."""
    needs: Credential | None = None


def curl(server: Server, model: str, request: Request) -> str:
    options = [f"curl {shlex.quote(f'{server.url}/v1/chat/completions')}"]
    if server.needs == "key":
        options.append(f'-H "Authorization: Bearer ${VARIABLES["key"]}"')
    elif server.needs == "login":
        options.append(f'-u "${VARIABLES["login"]}"')
    # A quoted here-document expands nothing and, unlike an argument, may be of any length.
    options += ['-H "Content-Type: application/json"', "--data-binary @- <<'JSON'"]
    return " \\\n  ".join(options) + f"\n{JSON.write(chat_body(model, request))}\nJSON\n"


def python(server: Server, model: str, request: Request) -> str:
    calls = _PYTHON_CALLS if request.tools else ""
    return f"""\
{_sdk_client(server, "OpenAI", "/v1")}
stream = client.chat.completions.create(
{_arguments(chat_body(model, request), OPENAI_ARGUMENTS)}
    stream=True,
)
for chunk in stream:
    print(chunk.choices[0].delta.content or "", end="", flush=True)
{calls}"""


def responses(server: Server, model: str, request: Request) -> str:
    return f"""\
{_sdk_client(server, "OpenAI", "/v1")}
stream = client.responses.create(
{_arguments(responses_body(model, request), RESPONSES_ARGUMENTS)}
    stream=True,
)
for event in stream:
    if event.type == "response.output_text.delta":
        print(event.delta, end="", flush=True)
{_RESPONSES_CALLS if request.tools else ""}"""


def anthropic(server: Server, model: str, request: Request) -> str:
    return f"""\
{_sdk_client(server, "Anthropic", "")}
with client.messages.stream(
{_arguments(messages_body(model, request), ANTHROPIC_ARGUMENTS)}
) as stream:
    for text in stream.text_stream:
        print(text, end="", flush=True)
{_ANTHROPIC_CALLS if request.tools else ""}"""


def embeddings(server: Server, model: str, texts: list[str]) -> str:
    return f"""\
{_sdk_client(server, "OpenAI", "/v1")}
result = client.embeddings.create(
{_arguments({"model": model, "input": texts}, {"model", "input"})}
)
for item in result.data:
    print(len(item.embedding), item.embedding[:3])
"""


def javascript(server: Server, model: str, request: Request) -> str:
    body = chat_body(model, request)
    if body.get("seed", 0) > LARGEST_EXACT:
        body["seed"] = str(body["seed"])
    if survives_javascript(body | {"logit_bias": None}):  # whose order means nothing
        text = f"JSON.stringify({JAVASCRIPT.write(body, 2, 24)})"
    else:
        text = JAVASCRIPT.write(json.dumps(body, ensure_ascii=False))
    authorization = {
        "key": '\n    Authorization: "Bearer YOUR_API_KEY",',
        "login": "\n    Authorization: `Basic ${login}`,",
        None: "",
    }[server.needs]
    login = _JAVASCRIPT_LOGIN if server.needs == "login" else ""
    return f"""\
{login}const response = await fetch({JAVASCRIPT.write(f"{server.url}/v1/chat/completions")}, {{
  method: "POST",
  headers: {{
    "Content-Type": "application/json",{authorization}
  }},
  body: {text},
}});
const result = await response.json();
if (!response.ok) throw new Error(result.error.message);
console.log(result.choices[0].{"message" if request.tools else "message.content"});
"""


def websocket(server: Server, model: str, request: Request) -> str:
    if request.tools or any(turn.tool_calls for turn in request.messages):
        return "# /ws takes no tools. Use one of the other snippets for this conversation.\n"
    url = PYTHON.write(f"ws{server.url.removeprefix('http')}/ws")
    headers = f"headers = {_headers(server.needs)}\n" if server.needs else ""
    return f"""\
{_preamble(server, "from websockets.sync.client import connect", "json")}
request = {PYTHON.write(generate_frame(model, request), 0, 10)}
{headers}with connect({url}{", additional_headers=headers" if headers else ""}) as socket:
    socket.send(json.dumps(request))
    while (frame := json.loads(socket.recv()))["type"] != "finish":
        if frame["type"] == "error":
            raise SystemExit(frame["error"]["message"])
        if frame["type"] == "delta":
            print(frame["text"], end="", flush=True)
"""


def _sdk_client(server: Server, maker: str, path: str) -> str:
    key = _variable("key") if server.needs == "key" else '"unused"'
    headers = f"\n    default_headers={_headers('login')}," if server.needs == "login" else ""
    return f"""\
{_preamble(server, f"from {maker.lower()} import {maker}")}
client = {maker}(
    base_url={PYTHON.write(server.url + path)},
    api_key={key},{headers}
)"""


def _arguments(body: Body, by_name: Set[str]) -> str:
    """What an SDK does not take by name goes in `extra_body`."""
    arguments = {name: value for name, value in body.items() if name in by_name}
    if extra := {name: value for name, value in body.items() if name not in arguments}:
        arguments["extra_body"] = extra
    return "\n".join(
        f"    {name}={PYTHON.write(value, 4, 5 + len(name))}," for name, value in arguments.items()
    )


def _preamble(server: Server, library: str, *modules: str) -> str:
    """A Python snippet's imports, and what its `Authorization` header needs."""
    for_credential = {"key": ["os"], "login": ["base64", "os"], None: []}[server.needs]
    standard = "\n".join(f"import {name}" for name in sorted([*modules, *for_credential]))
    login = f"login = base64.b64encode({_variable('login')}.encode()).decode()"
    paragraphs = [standard, library, login if server.needs == "login" else ""]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def _headers(credential: Credential) -> str:
    value = f'"Bearer " + {_variable("key")}' if credential == "key" else '"Basic " + login'
    return f'{{"Authorization": {value}}}'


def _variable(credential: Credential) -> str:
    return f'os.environ["{VARIABLES[credential]}"]'


class Client(NamedTuple):
    language: str
    """As Pygments names it."""
    write: Callable[[Server, str, Request], str]


CLIENTS: Mapping[str, Client] = {
    "curl": Client("bash", curl),
    "Python": Client("python", python),
    "JavaScript": Client("javascript", javascript),
    "Responses": Client("python", responses),
    "Anthropic": Client("python", anthropic),
    "WebSocket": Client("python", websocket),
}
