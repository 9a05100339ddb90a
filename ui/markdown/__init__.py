"""Markdown as HTML that is safe whoever wrote it: no raw HTML, no script, nothing to fetch."""

from tokendial.ui.markdown.blocks import render_blocks
from tokendial.ui.markdown.growing import GrowingText

__all__ = ["GrowingText", "render_blocks"]
