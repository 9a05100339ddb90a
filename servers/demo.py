"""How the app names itself outside its page: on the sign-in form and in a link's preview."""

from dataclasses import dataclass
from html import escape

from markdown_it import MarkdownIt

MAX_SUMMARY = 300


@dataclass(frozen=True, slots=True)
class Demo:
    title: str = "Tokendial"
    description: str = ""
    """Markdown."""

    def head_tags(self) -> str:
        """What a site reads when someone pastes the app's address into it."""
        summary = _plain(self.description) or "Chat with a language model."
        properties = {"og:type": "website", "og:title": self.title, "og:description": summary}
        names = {
            "description": summary,
            "twitter:card": "summary",
            "twitter:title": self.title,
            "twitter:description": summary,
        }
        return f"<title>{escape(self.title)}</title>" + "".join(
            f'<meta {attribute}="{key}" content="{escape(value)}" />'
            for attribute, tags in (("property", properties), ("name", names))
            for key, value in tags.items()
        )


UNNAMED = Demo()


def _plain(markdown: str) -> str:
    paragraphs = (
        "".join(" " if part.type.endswith("break") else part.content for part in block.children)
        for block in MarkdownIt("js-default").parse(markdown)
        if block.children
    )
    text = " ".join(" ".join(paragraphs).split())
    return text if len(text) <= MAX_SUMMARY else text[: MAX_SUMMARY - 1] + "…"
