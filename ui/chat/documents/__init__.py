"""The text of a PDF or a Word file."""

from tokendial.ui.chat.documents.reader import kind_of, read_document

__all__ = ["kind_of", "read_document"]
