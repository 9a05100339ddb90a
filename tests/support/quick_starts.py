"""Each library's first example, given only a base URL, a key and a model's name.

It runs in the `clients` environment, and prints what each of them got as one line of JSON.
"""

import json
import os
import sys

URL, KEY, MODEL = sys.argv[1:]
QUESTION = "What is the capital of France?"
os.environ |= {"OPENAI_BASE_URL": f"{URL}/v1", "OPENAI_API_KEY": KEY}
os.environ |= {"ANTHROPIC_BASE_URL": URL, "ANTHROPIC_API_KEY": KEY}
# None of them is to call home.
os.environ |= {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false"}
os.environ |= {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_TELEMETRY": "False"}
os.environ["LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"] = "True"


def only_the_app(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] not in ("127.0.0.1", b"127.0.0.1"):
        os.write(2, f"It tried to reach {arguments[0]}.".encode())
        os._exit(1)  # a library would swallow an exception


sys.addaudithook(only_the_app)


def pydantic_ai(question):
    from pydantic_ai import Agent

    return Agent(f"openai:{MODEL}", instructions="Be concise.").run_sync(question).output


def agents(question):
    from agents import Agent, Runner

    agent = Agent(name="Assistant", instructions="Be concise.", model=MODEL)
    return Runner.run_sync(agent, question).final_output


def langchain(question):
    from langchain_openai import ChatOpenAI

    return ChatOpenAI(model=MODEL).invoke(question).content


def litellm(question, provider="openai"):
    from litellm import completion

    messages = [{"role": "user", "content": question}]
    return completion(model=f"{provider}/{MODEL}", messages=messages).choices[0].message.content


def failure(client):
    try:
        return client("a " * 5000)
    except Exception as error:
        return type(error).__name__


answers = {one.__name__: one(QUESTION) for one in (pydantic_ai, agents, langchain, litellm)}
answers["litellm as anthropic"] = litellm(QUESTION, "anthropic")
print(json.dumps({"answers": answers, "overflows": [failure(langchain), failure(litellm)]}))
