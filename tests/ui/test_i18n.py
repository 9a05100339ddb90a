import ast
import json
import re
import subprocess

import pytest

from tests.support import programs
from tests.ui import wording
from tests.ui.wording import shape
from tokendial.ui.dials import FOLDS, describe_dials
from tokendial.ui.i18n import translations
from tokendial.ui.refusals import LABELS

CHINESE = translations()["zh"]
SHAPES = {shape(english) for english in CHINESE}
LABELLED = {
    *(dial[part] for dial in describe_dials() for part in ("label", "help")),
    *FOLDS.values(),
    *LABELS.values(),
}
TRANSLATE = """
import { readFileSync } from "node:fs";
import { Translator } from "./ui/static/translator.js";
const [words, messages] = JSON.parse(readFileSync(0, "utf-8"));
const translator = new Translator(words);
console.log(JSON.stringify(messages.map((message) => translator.translateError(message))));
"""


@pytest.fixture(scope="module")
def python_strings():
    return list(wording.python_strings())


def as_the_page_shows(messages):
    done = subprocess.run(
        [programs.find("node", hint="install Node.js"), "--input-type=module", "-e", TRANSLATE],
        input=json.dumps([CHINESE, messages]).encode(),
        cwd=wording.ROOT,
        stdout=subprocess.PIPE,
        check=True,
    )
    return json.loads(done.stdout)


def test_every_message_that_the_server_can_send_has_chinese(python_strings):
    missing = {
        sentence: path
        for path, text, call in python_strings
        if wording.is_message(text, call)
        for sentence in wording.untranslated(text, SHAPES)
    }
    assert missing == {}
    assert LABELLED - set(CHINESE) == set()


def test_every_text_in_the_scripts_has_chinese():
    missing = {
        text: path
        for path, text, marked in wording.script_strings()
        if (marked or wording.is_phrase(text)) and text not in CHINESE
    }
    assert missing == {}


def test_a_new_message_is_noticed_and_what_is_only_logged_is_not():
    source = """
def feed(name):
    "Feed the parrot."
    log.info("It is being fed.")
    db.run("SELECT seed FROM cupboard")
    raise Busy(f"{name} is empty. It is asleep, so ask {name} later.")
"""
    found = [
        text
        for text, call in wording.strings_in(ast.parse(source))
        if wording.is_message(text, call)
    ]
    assert [wording.untranslated(text, SHAPES) for text in found] == [
        ["It is asleep, so ask {} later."]
    ]


def test_no_translation_is_left_over(python_strings):
    used = {run for _, text, _ in python_strings for run, _ in wording.runs(text)}
    used |= {shape(text) for _, text, _ in wording.script_strings()} | LABELLED
    assert [text for text in (*CHINESE, *translations()["en"]) if shape(text) not in used] == []


def test_a_text_has_one_translation_with_the_same_placeholders():
    for path in wording.ROOT.glob("ui/**/locales/**/zh.json"):
        for english, translated in json.loads(path.read_text(encoding="utf-8")).items():
            assert set(re.findall(r"{\w+}", english)) == set(re.findall(r"{\w+}", translated))
            assert translated == CHINESE[english], path


def test_each_sentence_is_recognised_once_the_server_has_filled_it_in(python_strings):
    def filled(text):
        return re.sub(r"{(\w+)}", lambda name: "A" if name[1] == "letter" else "17", text)

    sent = {run for _, text, _ in python_strings for run, _ in wording.runs(text)}
    english = [text for text in CHINESE if shape(text) in sent and text.endswith(".")]
    shown = as_the_page_shows([filled(text) for text in english])
    assert dict(zip(english, shown, strict=True)) == {e: filled(CHINESE[e]) for e in english}


def test_a_message_that_is_put_together_from_parts_is_chinese_throughout():
    messages = [
        "The context is full, so the 12 oldest messages were left out.",
        "The server at h:1 failed: status 500.",
        "The conversation store failed: the disk is full. Free some space on the app's disk, and "
        "try again. Restart the app.",
        "Could not download a/b: the hub answered 503. Try again in a while.",
        "a.csv, line 3 has more cells than the header.",
        "a.json, preset 'x': Top-k must be a whole number from 0 to 9.",
        "Column B: The prompt is about 9,000 tokens, and the context holds 512 with the reply.",
        "Compiling llama.cpp (40%). llama.cpp is offered here when it is built.",
    ]
    left = re.findall("[A-Za-z.]{4,}", " ".join(as_the_page_shows(messages)))
    assert set(left) == {"a.csv", "a.json", "llama.cpp"}
