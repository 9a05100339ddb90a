"""The servers read a snippet's body back into the request that it came from."""

from dataclasses import replace

from tokendial.core.dials import Sampling
from tokendial.core.messages import Message
from tokendial.core.request import Request
from tokendial.servers.protocols.anthropic.bodies import MessagesBody
from tokendial.servers.protocols.openai.bodies import ChatBody
from tokendial.servers.protocols.responses.bodies import ResponseBody
from tokendial.servers.protocols.responses.items import turns_of
from tokendial.servers.protocols.ws import Generate
from tokendial.ui.api.bodies import chat_body, generate_frame, messages_body, responses_body


def test_nothing_is_lost_on_any_protocol():
    dials = {"seed": 2**64 - 1, "top_k": 0, "stop": ["\n"], "logit_bias": {7: -2}, "max_tokens": 9}
    request = Request(
        (Message("user", "a"), Message("assistant", "b", reasoning="hm"), Message("user", "c")),
        Sampling.parse(dials),
        reply_start=[4, 5],
        template_options={"enable_thinking": False},
        json_schema={"type": "array"},
        overflow="drop_oldest",
    )
    (over_http,) = ChatBody.model_validate(chat_body("m", request)).requests("")
    over_ws = Generate.model_validate(generate_frame("m", request)).request(owner="")
    over_messages, _ = MessagesBody.model_validate(messages_body("m", request)).request("")
    body = ResponseBody.model_validate(responses_body("m", request))
    over_responses = body.request(turns_of(body.input, {}.get).messages(), "")
    for received in (over_http, over_ws, over_messages, over_responses):
        assert (
            replace(received, prompt=tuple(received.prompt), tools=(), stop_token_ids=()) == request
        )
        assert received.sampling.given() == request.sampling.given()
