"""The servers read a snippet's body back into the request that it came from."""

from dataclasses import replace

from tokendial.core.dials import Sampling
from tokendial.core.messages import Message
from tokendial.core.request import Request
from tokendial.servers.protocols.openai.bodies import ChatBody
from tokendial.servers.protocols.ws import Generate
from tokendial.ui.api.bodies import chat_body, generate_frame


def test_nothing_is_lost_on_either_protocol():
    dials = {"seed": 2**64 - 1, "top_k": 0, "stop": ["\n"], "logit_bias": {7: -2}, "max_tokens": 9}
    request = Request(
        (Message("user", "a"), Message("assistant", "b", reasoning="hm"), Message("user", "c")),
        Sampling.parse(dials),
        reply_start=[4, 5],
        template_options={"enable_thinking": False},
        json_schema={"type": "array"},
        overflow="drop_oldest",
    )
    (over_http,) = ChatBody.model_validate(chat_body("m", request)).requests()
    over_ws = Generate.model_validate(generate_frame("m", request)).request(owner="")
    for received in (over_http, over_ws):
        assert replace(received, prompt=tuple(received.prompt), tools=()) == request
        assert received.sampling.given() == request.sampling.given()
