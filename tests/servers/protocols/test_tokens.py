import httpx
import pytest

HI = [{"role": "user", "content": "Hi"}]


@pytest.fixture
def post(app):
    with httpx.Client(base_url=app.url, timeout=120) as http:
        yield lambda route, **body: http.post(route, json=body).json()


def test_text_goes_to_tokens_and_back(post):
    text = "Hello 𝄞<|im_end|>"
    ids = post("/tokenize", content=text)["tokens"]
    assert post("/detokenize", tokens=ids) == {"content": text}
    pieces = post("/tokenize", content=text, with_pieces=True)["tokens"]
    assert [one["id"] for one in pieces] == ids
    assert (pieces[0]["piece"], pieces[-2]["piece"], pieces[-1]["piece"]) == (
        "Hello",
        [158],
        "<|im_end|>",
    )
    assert len(post("/tokenize", content=text, parse_special=False)["tokens"]) > len(ids)
    assert "no token id" in post("/detokenize", tokens=[10**6])["error"]["message"]
    assert (
        "100,000" in post("/tokenize", content="a" * 100_001, with_pieces=True)["error"]["message"]
    )
    assert "at most 1000000" in post("/tokenize", content="a" * 1_000_001)["error"]["message"]


def test_the_applied_template_is_the_prompt_that_a_chat_runs(post):
    prompt = post("/apply-template", messages=HI)["prompt"]
    assert prompt.endswith("Hi<|im_end|>\n<|im_start|>assistant\n")
    reply = post("/v1/chat/completions", messages=HI, max_tokens=3)
    assert len(post("/tokenize", content=prompt)["tokens"]) == reply["usage"]["prompt_tokens"]
    timings = reply["timings"]
    assert timings["cache_n"] + timings["prompt_n"] == reply["usage"]["prompt_tokens"]
    assert timings["predicted_n"] == reply["usage"]["completion_tokens"]
    assert timings["prompt_ms"] > 0


def test_an_engine_with_neither_says_so(scripted, script):
    for route, body in (("tokenize", {"content": "Hi"}), ("apply-template", {"messages": HI})):
        refusal = httpx.post(f"{scripted.url}/{route}", json=body)
        assert (refusal.status_code, "its own server" in refusal.text) == (400, True)
