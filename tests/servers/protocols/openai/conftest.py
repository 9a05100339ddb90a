import httpx
import openai
import pytest

from tests.support.prompts import CHATML, Alphabet, prompter_for
from tokendial.core import Finish, TokendialError
from tokendial.engines.base import FEATURES, Engine, EngineInfo


@pytest.fixture
def client(app):
    with openai.OpenAI(base_url=f"{app.url}/v1", api_key="unused", max_retries=0) as client:
        yield client


@pytest.fixture
def http(app):
    with httpx.Client(base_url=app.url, timeout=120) as client:
        yield client


class Scripted(Engine):
    """Says what the 135M model cannot be made to say, or fails. It keeps the prompts it got."""

    info = EngineInfo(id="scripted:", features=FEATURES)

    def __init__(self, prompter, text, failure):
        self.prompter, self.text, self.failure = prompter, text, failure
        self.prompts = []

    def start(self, request, stream):
        prompt = self.prompter.prepare(request)
        self.prompts.append(prompt.text)
        detokenizer = self.prompter.detokenizer(request)
        reader = self.prompter.reader(request, prompt)
        stream.put(prompt.opening(request)[0])
        for token in self.prompter.tokenizer.encode(self.text, controls=True):
            stream.put(reader.feed(detokenizer.feed(token)))
        if self.failure:
            stream.fail(self.failure)
        if rest := reader.flush():
            stream.put(rest)
        stream.put(Finish(reader.reason))


@pytest.fixture
def script(app, monkeypatch):
    """Has the app's model answer `text`, for one test."""

    def install(text, *, prompter=None, failure: TokendialError | None = None):
        engine = Scripted(prompter or prompter_for(Alphabet(), CHATML), text, failure)
        monkeypatch.setattr(app.catalog, "load", lambda model: engine)
        return engine

    return install
