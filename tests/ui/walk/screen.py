"""What a tab shows, and what it ought to show, in one shape."""

import html
import re

from tokendial.ui.markdown import render_blocks

READ = """() => {
    const all = (selector, within = document) => [...within.querySelectorAll(selector)];
    const text = (selector, within = document) => within.querySelector(selector)?.textContent ?? "";
    const value = (selector) => document.querySelector(selector).value;
    const answer = (message) => {
        const copy = message.querySelector(".td-answer").cloneNode(true);
        for (const button of all("button", copy)) button.remove();
        return copy.textContent.replace(/\\s/g, "");
    };
    return {
        listed: all(".td-conversation [data-id]").map((row) => [row.dataset.id, row.textContent]),
        open: document.querySelector(".td-conversation [aria-current=true]")?.dataset.id ?? null,
        messages: all(".td-messages > article").map((message) => ({
            text: message.matches(".td-user") ? text(".td-bubble", message) : answer(message),
            version: text(".td-flipper", message),
            label: all(".td-facts span", message).map((part) => part.textContent)
                .filter((part, at) => at < 2 || part.startsWith("seed")),
            ending: text(".td-foot", message).match(/(Stopped|Cut off).*?\\./)?.[0] ?? "",
        })),
        busy: !document.querySelector('.td-composer [aria-label="Stop"]').hidden,
        status: text(".td-status"),
        error: text(".td-error"),
        draft: value(".td-composer textarea"),
        panel: {
            model: document.querySelector(".td-selector").textContent.match(/ant|bee/)?.[0],
            system: value("#td-system textarea"),
            temperature: Number(value(".td-dial-temperature input")),
            max_tokens: Number(value(".td-dial-max_tokens input")),
            seed: value(".td-dial-seed :is(input, textarea)"),
        },
    };
}"""
ENDINGS = {
    "stop": "",
    "cancelled": "Stopped.",
    "length": "Cut off at the token limit.",
    "context": "Cut off: the context is full.",
}


def read(tab):
    return tab.page.evaluate(READ)


def wanted(stored, conversation, ran_for):
    """Messages come from the database, and a reply's words and label from what the engine did."""
    messages = [_message(stored, row, ran_for.get(row.id)) for row in stored.branch(conversation)]
    running = next(filter(None, (_running(row, ran_for) for row in stored.branch(conversation))), 0)
    queued = running and running.hold_before == 0
    return {
        "listed": [list(each) for each in stored.titles.items()],
        "open": conversation if conversation in stored.titles else None,
        "messages": messages,
        "busy": bool(running),
        "status": "You are number 2 in the queue." if queued else "",
        "error": "",
    }


def _running(row, ran_for):
    ran = ran_for.get(row.id)
    return ran if ran and not ran.finish else None


def _message(stored, row, ran):
    versions = stored.versions(row)
    version = f"{versions.index(row.id) + 1}/{len(versions)}" if len(versions) > 1 else ""
    if row.role == "user":
        return {"text": row.text, "version": version, "label": [], "ending": ""}
    text = re.sub(r"\s", "", html.unescape(re.sub("<[^>]*>", "", "".join(render_blocks(ran.text)))))
    if not ran.finish:
        return {"text": text, "version": "", "label": [], "ending": ""}
    engine, name = ran.model.split(":")
    label = [name, engine] + ([] if ran.seed is None else [f"seed {ran.seed}"])
    return {"text": text, "version": version, "label": label, "ending": ENDINGS[ran.finish]}
