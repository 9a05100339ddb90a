"""The token view for anyone's own Gradio app."""

from typing import Any

import gradio as gr

from tokendial.core.reply import Reply
from tokendial.core.reply_html import tokens_html
from tokendial.ui.gradio_internals import WithoutStub


class TokenView(gr.HTML, metaclass=WithoutStub):
    """Shows a `Reply` as shaded tokens with their alternatives. It takes `gr.HTML`'s keywords."""

    def postprocess(self, value: Any) -> str | None:
        if value is None:
            return None
        if not isinstance(value, Reply):
            raise TypeError(f"A TokenView shows a Reply, not {type(value).__name__}.")
        # Gradio reads its value as a template as well, in which braces would be code.
        style, _, body = tokens_html(value.tokens).partition("</style>")
        return f"{style}</style>{body.translate(_INERT)}"


_INERT = {ord(character): f"&#{ord(character)};" for character in "{}$`\\@"}
