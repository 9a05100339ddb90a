import unicodedata

from hypothesis import given

from tests.support.prompts import in_pieces, made_of
from tokendial.core.text.cleanup import ChatGlmCleanup, Strip

PIECES = made_of("好", "a", " ", "\n", *",!:;?", "[", "[[训练", "时间]]", "[[训练时间]]").flatmap(
    in_pieces
)


def streamed(cleanup, pieces):
    return "".join(map(cleanup.feed, pieces)) + cleanup.flush()


def tidied(text):
    text = text.strip().replace("[[训练时间]]", "2023年")

    def widened(at, character):
        beside_han = any("\u4e00" <= c <= "\u9fff" for c in text[max(at - 1, 0) : at + 2])
        wide = character in ",!:;?" and beside_han
        return unicodedata.lookup(f"FULLWIDTH {unicodedata.name(character)}") if wide else character

    return "".join(widened(*numbered) for numbered in enumerate(text))


@given(PIECES)
def test_stripped_pieces_join_to_the_stripped_whole(pieces):
    assert streamed(Strip(), pieces) == "".join(pieces).strip()


@given(PIECES)
def test_chatglm_pieces_join_to_the_tidied_whole(pieces):
    assert streamed(ChatGlmCleanup(), pieces) == tidied("".join(pieces))


def test_chatglm_punctuation_widens_only_beside_chinese():
    text = " 你好,我训练于[[训练时间]]! a,b ?好\n"
    assert streamed(ChatGlmCleanup(), text) == "你好，我训练于2023年！ a,b ？好"
