"""How a tool that makes a file hands it to the thread."""

from core.files import File
from core.models.contract import Json
from core.tools.contract import ToolContext
from crews.tools.providers.formats import Format

POSTED_FILE = {
    "type": "object",
    "properties": {
        "file": {"type": "string"},
        "media_type": {"type": "string"},
        "size": {"type": "integer"},
    },
    "required": ["file", "media_type", "size"],
}


async def post_file(context: ToolContext, stem: str, found: Format, data: bytes) -> Json:
    name = await context.add_file(File(f"{stem}.{found.suffix}", found.media_type, data), post=True)
    return {"file": name, "media_type": found.media_type, "size": len(data)}
