import pytest

pytest.register_assert_rewrite(f"{__name__}.chat_tab", f"{__name__}.lab_tab")
