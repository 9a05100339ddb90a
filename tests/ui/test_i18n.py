import re

from tokendial.ui import assets
from tokendial.ui.dials import FOLDS, describe_dials
from tokendial.ui.i18n import translations


def test_all_page_text_has_chinese_with_the_same_placeholders():
    sources = [path for suffix in ("js", "py") for path in assets.ROOT.glob(f"**/*.{suffix}")]
    marked = {
        text
        for path in sources
        for text in re.findall(r'\bt\(\s*"([^"\\]+)"[,)]', path.read_text(encoding="utf-8"))
    }
    dials = {dial[part] for dial in describe_dials() for part in ("label", "help")}
    chinese = translations()["zh"]
    assert len(marked) > 100
    assert (marked | dials | set(FOLDS.values())) - set(chinese) == set()
    for english, translated in chinese.items():
        assert set(re.findall(r"{\w+}", english)) == set(re.findall(r"{\w+}", translated))
