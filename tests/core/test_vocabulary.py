import re

from hypothesis import given
from hypothesis import strategies as st

from tokendial.core.vocabulary import any_of


@given(st.lists(st.text("<|a", max_size=4)), st.text("<|ab"))
def test_the_trie_finds_what_a_longest_first_list_finds(names, text):
    listed = "|".join(map(re.escape, sorted(filter(None, names), key=len, reverse=True))) or "(?!)"
    assert re.findall(any_of(names), text) == re.findall(listed, text)
