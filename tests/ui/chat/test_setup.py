"""Each reply keeps the setup that made it, and a branch goes on with that one."""

import pytest

from tests.support.app import running
from tests.support.page_client import PageClient, Refused
from tests.ui import parrot

CHAT = "c" * 16
FIRST = {
    "model": "parrot:grey",
    "system": "Be brief.",
    "dials": {"temperature": 0.5, "max_tokens": 9},
    "thinking": False,
    "effort": "",
    "budget": 0,
    "start": "Well,",
    "schema": "",
    "tools_off": [],
    "own_tools": "",
    "form": "",
}
LATER = {"model": "parrot:green", "system": "Ramble.", "dials": {"seed": "5", "max_tokens": 70}}


@pytest.fixture(scope="module")
def app(data_dir):
    with parrot.installed(), running(data_dir, model=["parrot:grey", "parrot:green"]) as app:
        yield app


@pytest.fixture
def tab(app):
    return PageClient(app.url)


def on_show(tab):
    return tab("chat.open", conversation=CHAT)["settings"]


def branch(tab, reply, **how):
    return tab.reply(CHAT, LATER, parent=reply["parent"], branch={"message": reply["id"], **how})


def test_each_version_gives_back_its_own_setup(tab):
    first = tab.reply(CHAT, FIRST, text="one two")
    tab.reply(CHAT, LATER, parent=first["parent"])
    assert (on_show(tab)["system"], on_show(tab)["start"]) == ("Ramble.", "")
    assert tab("chat.flip", conversation=CHAT, message=first["id"])["settings"] == FIRST
    assert tab("chat.prompt", conversation=CHAT, message=first["id"])["setup"] == FIRST


@pytest.mark.parametrize("seed", [{}, {"seed": str(2**64 - 1)}], ids=["drawn", "chosen"])
def test_continuing_keeps_the_setup_and_whether_the_seed_was_chosen(tab, seed):
    dials = FIRST["dials"] | seed
    first = tab.reply(CHAT, FIRST | {"dials": dials}, text="one two")
    continued = branch(tab, first)
    assert continued["reply"]["seed"] == first["reply"]["seed"]
    assert parrot.requests[-1].messages[0].content == "Be brief."
    assert on_show(tab) == FIRST | {"dials": dials | {"max_tokens": 70}}


@pytest.mark.parametrize(("seed", "shown"), [(None, {}), ("7", {"seed": "7"})])
def test_regenerating_runs_the_dials_of_the_lens_on_the_replys_own_model(tab, seed, shown):
    first = tab.reply(CHAT, FIRST, text="one two")
    dials = {"temperature": 2.0, "seed": seed or first["reply"]["seed"]}
    assert branch(tab, first, index=1, dials=dials)["reply"]["seed"] == dials["seed"]
    assert on_show(tab) == FIRST | {"dials": {"temperature": 2.0, **shown}}


@pytest.mark.parametrize(("recommended", "temperature"), [(True, 0.3), (False, 1.0)])
def test_a_dial_left_out_is_off_unless_the_page_could_not_show_it(tab, recommended, temperature):
    tab.reply(CHAT, {"recommended": recommended, "dials": {"top_k": 5}}, text="a")
    ran = parrot.requests[-1].sampling
    assert (ran.temperature, ran.top_k) == (temperature, 0)  # the parrot has no top-k


@pytest.mark.parametrize(
    ("dials", "named"),
    [({"logit_bias": {"198": ""}}, "Logit bias"), ({"temperature": -1}, "Temperature")],
)
def test_a_wrong_dial_is_named_and_nothing_is_stored(tab, dials, named):
    with pytest.raises(Refused, match=named):
        tab.reply(CHAT, {"dials": dials}, text="a")
    assert tab.titles() == []
