import pytest

from tokendial.lab.measures import divergence, loops, repetition, variety


@pytest.mark.parametrize(
    ("tokens", "spans"),
    [
        ("abc" + "x" * 20, [(5, 23)]),
        ("So: " + "I like it." * 4, [(14, 44)]),
        ("I like it." * 2, []),
        ("abcdefghijklmnopqrstuvwxyz" * 2, [(26, 52)]),
        ("1 it is so. 2 it is so. 3 it is so.", [(25, 35)]),
        ("the cat and the dog and the hen", []),
        ("", []),
    ],
)
def test_a_loop_is_what_is_said_too_often(tokens, spans):
    assert loops(tokens) == spans


def test_repetition_is_the_share_of_phrases_already_used():
    assert [repetition(text) for text in ("", "abcdefg", "abcdabcd")] == pytest.approx([0, 0, 0.2])


def test_variety_runs_from_all_alike_to_nothing_in_common():
    assert [variety(texts) for texts in (["ab"], ["ab", "ab"], ["ab", "cd"], ["", ""])] == [
        None,
        0,
        1,
        0,
    ]


@pytest.mark.parametrize(
    ("tokens", "leaves"),
    [
        (["The", " sea", "side"], None),
        (["The", " sea", "shore"], 2),
        (["A", " sea"], 0),
        (["The"], 1),
        (["The", " seaside", "!"], 2),
    ],
)
def test_divergence_compares_text_not_tokenisation(tokens, leaves):
    assert divergence(tokens, ["The", " seaside"]) == leaves
