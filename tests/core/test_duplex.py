import pytest
from hypothesis import given
from hypothesis import strategies as st

from tokendial.core import Message, Token
from tokendial.core.duplex import IDLE, SLICE_TOKENS, Slicer, TrainedTurns, TurnTaking, gap_between

RESERVED = ("<!end!>", IDLE)


def turns_of(messages):
    return [(message.role, message.content) for message in messages]


def slices_of(pieces):
    slicer, slices = Slicer(RESERVED), []
    for piece in pieces:
        slicer.add(Token(piece))
    while slicer:
        slices.append(slicer.take())
    return slices


def test_it_listens_while_text_comes_and_answers_after_a_pause():
    turns = TurnTaking([Message("system", "Be brief.")])
    moves = [turns.hear(text) for text in ("", " ", "Tell", " ", "me", "", "")]
    assert moves == ["wait", "wait", "listen", "listen", "listen", "answer", "speak"]
    assert turns_of(turns.messages) == [("system", "Be brief."), ("user", "Tell me")]
    turns.finish()
    assert turns.hear("") == "wait"


def test_an_interruption_keeps_only_what_was_said():
    turns = TurnTaking()
    turns.hear("Count"), turns.hear("")
    turns.say("One,"), turns.say(" two,")
    assert turns.hear("Stop") == "listen"
    turns.say(" three"), turns.finish()
    assert turns.hear("") == "answer"
    assert turns_of(turns.messages) == [
        ("user", "Count"),
        ("assistant", "One, two,"),
        ("user", "Stop"),
    ]


def test_a_retracted_turn_is_forgotten_and_not_answered():
    turns = TurnTaking([Message("user", "Hi"), Message("assistant", "Hello")])
    turns.hear("Far too long")
    turns.retract(), turns.retract()
    assert turns.hear("") == "wait"
    assert len(turns.messages) == 2


@given(st.lists(st.sampled_from(["", "text", "say", "finish", "retract"])))
def test_roles_alternate_and_a_reply_always_follows_the_user(steps):
    turns = TurnTaking()
    for step in steps:
        if step == "say":
            turns.say("word")
        elif step in ("finish", "retract"):
            getattr(turns, step)()
        elif turns.hear(step) == "answer":
            assert turns.messages[-1].role == "user"
    roles = [message.role for message in turns.messages]
    assert roles == (["user", "assistant"] * len(roles))[: len(roles)]


def test_a_trained_model_is_not_run_on_silence_and_never_sees_it():
    turns = TrainedTurns()
    assert turns.hear("") is None
    for heard, said in ("Hi", ""), ("", "Hello"), ("", ""):
        assert turns.hear(heard)[-1] == Message("user", heard or IDLE)
        turns.record(heard, said)
    assert turns.hear("") is None
    assert [m.content for m in turns.hear("More")] == ["Hi", IDLE, IDLE, "Hello", "More"]


@given(st.lists(st.sampled_from(["a", " b", "<!", "end!>", "<idle>", " ", "好"]), max_size=60))
def test_slices_join_to_the_reply_and_none_reads_as_a_control(pieces):
    slices = slices_of(pieces)
    assert "".join(slices) == "".join(pieces)
    assert all(text and text.strip() not in RESERVED for text in slices)


def test_tokens_of_an_unfinished_character_count_towards_the_slice_that_shows_it():
    assert [len(text) for text in slices_of(["a"] * 31)] == [SLICE_TOKENS, SLICE_TOKENS, 1]
    assert slices_of(["a"] * 13 + ["", "", "好"]) == ["a" * 13, "好"]


@pytest.mark.parametrize(
    ("before", "after", "gap"),
    [("of", "France", " "), ("France", "?", ""), ("你", "好", ""), ("", "Hi", ""), ("Hi", "", "")],
)
def test_stripped_slices_are_spaced_as_their_language_is(before, after, gap):
    assert gap_between(before, after) == gap
