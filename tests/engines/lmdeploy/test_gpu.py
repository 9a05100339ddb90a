"""The real thing. Run it alone, in an environment with the `lmdeploy` extra."""

import pytest

from tests.support.models import SMALL
from tokendial.core import Request, Sampling
from tokendial.core.events import Token
from tokendial.engines import open_engine
from tokendial.engines.lmdeploy.requirements import obstacle


@pytest.mark.gpu
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["lmdeploy", "lmdeploy-server"])
def test_it_answers_stops_and_cancels_on_a_gpu(name):
    if missing := obstacle():
        pytest.skip(missing.reason)
    with open_engine(f"{name}:{SMALL}", context=2048) as engine:
        reply = engine.chat("Name the capital of France.", temperature=0, logprobs=2, stop=" is")
        assert (reply.text, reply.finish.stop) == ("The capital of France", " is")
        assert reply.tokens[0].logprob <= 0
        stream = engine.stream(Request("1, 2, 3,", Sampling(ignore_eos=True)))
        for event in stream:
            if isinstance(event, Token):
                stream.cancel()
        assert event.reason == "cancelled"
        assert engine.generate("1, 2, 3, 4, 5,", temperature=0, max_tokens=2).text == " 6"
