"""The Gradio page. `page.build_page` is the way in; `options` imports no Gradio."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tokendial.ui.token_view.component import TokenView

__all__ = ["TokenView"]


def __getattr__(name: str) -> object:
    """Gradio takes seconds to import, and `--help` reads this package's options."""
    if name != "TokenView":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from tokendial.ui.token_view.component import TokenView

    return TokenView
