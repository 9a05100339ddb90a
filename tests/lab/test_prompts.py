import pytest

from tokendial.core import InvalidRequest
from tokendial.lab.prompts import MAX_BYTES, read_prompts

PROMPTS = ["Hi, you", "为什么?"]
FILES = {
    "list.txt": "Hi, you\n\n  \n为什么?\n",
    "one-column.csv": "Prompt\nHi, you\n\n为什么?\n",
    "quoted.csv": 'prompt\n"Hi, you"\n为什么?\n',
    "columns.CSV": 'id, Question ,answer\n1,"Hi, you",x\n,,\n2,为什么?,y\n',
    "titled.csv": "My tests;\n\nid;PROMPT\n1;Hi, you\n2;为什么?\n",
    "tabs.tsv": "prompt\tnote\nHi, you\ta\n为什么?\tb\n",
    "list.json": '["Hi, you", {"Prompt": "为什么?"}]',
    "object.json": '{"prompts": ["Hi, you", "为什么?"]}',
    "lines.jsonl": '{"prompt": "Hi, you"}\n\n"为什么?"\n',
}


@pytest.mark.parametrize("name", FILES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_a_list_reads_the_same_however_it_was_saved(name, encoding, line_end):
    assert read_prompts(FILES[name].replace("\n", line_end).encode(encoding), name) == PROMPTS


def test_a_list_from_a_western_spreadsheet_is_read_with_a_notice():
    data, notices = "id;prompt\r\n1;Où est l’été ?\r\n".encode("cp1252"), []
    assert read_prompts(data, "a.csv", notices.append) == ["Où est l’été ?"]
    assert notices == ["a.csv was read as Windows-1252. If it looks wrong, save it as UTF-8."]


def test_a_quoted_prompt_may_have_several_lines():
    assert read_prompts(b'id,prompt\n1,"Say:\n""hi"""\n', "a.csv") == ['Say:\n"hi"']


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("a.txt", b" \n\n", "holds no prompts"),
        ("a.txt", b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not a text file"),
        ("a.txt", b"x" * (MAX_BYTES + 1), "over 512 KB"),
        ("a.csv", b"a,b\n1,2\n", "no column headed 'prompt'"),
        ("a.csv", b"id,prompt\n1,Hi, you\n", "line 2 has more cells than the header"),
        ("a.csv", b'id,prompt\n1,"Hi\n2,Bye\n', "line 3"),
        ("a.json", b'"Hi"', "must hold a list"),
        ("a.json", b"[" * 100_000, "not valid JSON"),
        ("a.json", b'["Hi",\n Bye]', "not valid JSON at line 2, column 2.$"),
        ("a.jsonl", b'"Hi"\n{"x":', "line 2 is not valid JSON at character 6.$"),
        ("a.jsonl", b'"Hi"\n{"a": 1}\n', "line 2 is neither"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_file_that_is_no_list_says_why(name, data, message):
    with pytest.raises(InvalidRequest, match=message):
        read_prompts(data, name)
