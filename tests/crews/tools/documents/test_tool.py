import asyncio
import subprocess
import sys
from email.message import EmailMessage
from pathlib import Path

import pytest

from core.base.files import File
from core.contracts.tools import Tool, ToolFailed
from crews.tools.documents.document import MAX_FILE_BYTES, Unreadable
from crews.tools.documents.reader import Reader
from crews.tools.documents.tool import document_extract
from tests.fakes.documents import PNG, pdf, saved, with_part_changed, word, workbook
from tests.fakes.tool_context import FakeContext


async def look(context, arguments):
    assert (await context.file(arguments["file"])).data == PNG
    return {"text": "Parking fine, 30 euros"}


VISION = Tool(name="vision_analyze", description="", arguments={}, result={}, run=look)


async def extract(name, data, *tools):
    context = FakeContext(files=[File(name, "application/octet-stream", data)], tools=list(tools))
    return await context.run(document_extract(), path=name)


async def test_an_attachment_is_read_by_name():
    assert await extract("bill.pdf", pdf("Total 640")) == {
        "name": "bill.pdf",
        "kind": "pdf",
        "notes": [],
        "text": "Total 640",
    }


async def test_a_path_on_the_host_is_never_opened():
    with pytest.raises(ToolFailed, match="no file named"):
        await FakeContext().run(document_extract(), path=__file__)


async def test_an_image_goes_to_the_vision_tool_or_says_that_it_could_not():
    result = await extract("scan.pdf", PNG, VISION)
    assert (result["kind"], result["text"]) == ("image", "Parking fine, 30 euros")
    with pytest.raises(ToolFailed, match="is an image, and vision_analyze did not read it"):
        await extract("scan.png", PNG)


async def test_an_image_in_an_email_is_read_or_noted():
    message = EmailMessage()
    message.set_content("See the photo")
    message.add_attachment(PNG, "image", "png", filename="photo.png")

    seen = await extract("a.eml", message.as_bytes(), VISION)
    unseen = await extract("a.eml", message.as_bytes())

    assert seen["text"].endswith("# Attachment: photo.png\n\nParking fine, 30 euros")
    assert unseen["text"] == "See the photo"
    assert unseen["notes"][0].startswith("photo.png is an image")


async def test_a_file_over_the_limit_is_refused_by_name():
    with pytest.raises(ToolFailed, match=r"big\.txt is larger than the limit of 50 MB"):
        await extract("big.txt", bytes(MAX_FILE_BYTES + 1))


async def test_one_reader_serves_every_kind_of_file():
    async with Reader() as reader:
        assert (await reader.read("a", word("Grüße"))).text == "Grüße"
        with pytest.raises(Unreadable, match="is empty"):
            await reader.read("b", b"")
        assert (await reader.read("c", saved(workbook(S=[[640]]).save))).text.endswith("640")


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits the address space")
async def test_a_file_that_needs_too_much_memory_costs_only_its_own_result():
    async with Reader(memory=60 << 20) as reader:
        with pytest.raises(Unreadable, match="more than 60 MB of memory"):
            await reader.read("a.txt", b"word " * (8 << 20))
        assert (await reader.read("b.txt", b"next")).text == "next"


def endless_workbook():
    def far_down(xml):
        return xml.replace(b'<row r="1"', b'<row r="999999999999"')

    return with_part_changed(saved(workbook(S=[[1]]).save), "xl/worksheets/sheet1.xml", far_down)


async def test_a_file_that_never_ends_is_stopped():
    async with Reader(seconds=0.3) as reader:
        with pytest.raises(Unreadable, match=r"took more than 0\.3 seconds"):
            await reader.read("a.xlsx", endless_workbook())


async def test_a_stopped_mission_does_not_wait_for_its_parser():
    with pytest.raises(TimeoutError):
        async with asyncio.timeout(0.3):
            await extract("a.xlsx", endless_workbook())


def test_building_the_tools_imports_no_parser():
    script = """
import pathlib, sys
from crews.tools import deadlines, knowledge
from crews.tools.market import journal, lookup, settings, ticket
from crews.tools.documents.tool import document_extract
home = pathlib.Path("unused")
document_extract(), deadlines.deadline_create(), knowledge.knowledge_search(home)
lookup.price_series_lookup(settings.MarketSettings(), home, {})
ticket.trade_ticket(), journal.trade_journal()
print({"pypdf", "docx", "openpyxl", "icalendar", "chardet", "lxml"} & set(sys.modules))
"""
    root = Path(__file__).parents[4]
    assert subprocess.check_output([sys.executable, "-c", script], cwd=root) == b"set()\n"
