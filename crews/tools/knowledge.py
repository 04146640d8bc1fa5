"""`knowledge_search`: the passages of the team's own files that fit a question."""

import asyncio
from pathlib import Path

from core.base.codec import Json
from core.contracts.tools import Tool, ToolContext
from crews.tools.documents.index import DocumentIndex, Passage, rank
from crews.tools.schemas import STRING, arguments_of, array_of, object_of, strings, text_up_to

MAX_PASSAGES = 8
# A folder this small goes to the model whole: a customer seldom uses the policy's words.
SMALL_FOLDER_CHARACTERS = 10_000


def knowledge_search(folder: Path) -> Tool:
    index = DocumentIndex(folder)

    async def run(context: ToolContext, arguments: Json) -> Json:
        passages, unreadable = await index.contents()
        chosen = await asyncio.to_thread(_choose, passages, arguments["query"])
        note = ""
        if not passages:
            note = f"There is nothing to search. Put the team's documents in {folder.name}/."
        elif not chosen:
            note = "No passage has any of these words. Try others that the team might use."
        return {
            "note": note,
            "unreadable": [{"file": file, "reason": why} for file, why in unreadable.items()],
            "passages": [
                {"id": f"P{number}", "file": p.file, "heading": p.heading, "text": p.text}
                for number, p in chosen
            ],
        }

    return Tool(
        name="knowledge_search",
        description="Search the team's own documents, such as policies and manuals. "
        "Gives the best passages first, each with an id to cite.",
        arguments=arguments_of(query=text_up_to(200_000)),
        result=object_of(
            note=STRING,
            unreadable=array_of(object_of(**strings("file", "reason"))),
            passages=array_of(object_of(**strings("id", "file", "heading", "text"))),
        ),
        run=run,
        repeatable=True,
        timeout=240,
    )


def _choose(passages: list[Passage], query: str) -> list[tuple[int, Passage]]:
    """Numbered by their place in the folder, so that two searches agree on what P3 is."""
    ranked = rank(passages, query)
    size = sum(len(p.file) + len(p.heading) + len(p.text) for p in passages)
    if size > SMALL_FOLDER_CHARACTERS:
        ranked = [(place, score) for place, score in ranked[:MAX_PASSAGES] if score]
    return [(place + 1, passages[place]) for place, _ in ranked]
