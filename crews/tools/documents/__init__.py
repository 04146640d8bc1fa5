"""Reading the files that people attach."""

from crews.tools.documents.tool import document_extract

__all__ = ["document_extract"]
