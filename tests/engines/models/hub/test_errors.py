"""What the real client raises against a stand-in for the hub, as the user reads it."""

import logging
import traceback

import pytest
from huggingface_hub import HfApi

from tokendial.core.errors import ModelError
from tokendial.engines.models.hub.errors import Advice, explained

SECRET = "s3cret" * 6
ADVICE = Advice(refused="Sign in.")


def failure(token=False, name="acme/tiny"):
    with pytest.raises(ModelError) as raised, explained("look", ModelError, ADVICE):
        HfApi(token=token).model_info(name)
    return raised.value


@pytest.mark.parametrize(
    ("status", "said", "rest"),
    [
        (402, "This needs a paid plan.", "402 (This needs a paid plan)."),
        (403, "Read only", "403 (Read only). Sign in."),
        (500, "", "500. Try again in a while."),
    ],
)
def test_a_refusal_gives_the_hubs_reason_and_only_advice_that_can_help(hub, status, said, rest):
    hub.refusal = status, said
    assert str(failure()) == f"Could not look: the hub answered {rest}"


def test_a_name_that_no_repository_can_have_is_explained(hub):
    assert "acme/a--b" in str(failure(name="acme/a--b"))
    assert hub.requests == 0


@pytest.mark.parametrize(
    ("token", "said"), [(f"hf_{SECRET}", "{} has expired"), (SECRET, "Bad header: Bearer {}")]
)
def test_a_token_that_the_hub_quotes_is_hidden(hub, token, said):
    hub.refusal = 403, said.format(token)
    error = failure(token)
    assert said.format("***") in str(error)
    assert SECRET not in "".join(traceback.format_exception(error))


@pytest.mark.parametrize("stray", ["\n", "\u200b"])
def test_a_token_that_cannot_be_sent_is_explained_and_hidden(hub, caplog, stray):
    caplog.set_level(logging.INFO)
    error = failure(f"hf_{stray}{SECRET}")
    assert str(error).endswith("HTTP cannot send. Copy it again.")
    assert SECRET not in "".join(traceback.format_exception(error)) + caplog.text
