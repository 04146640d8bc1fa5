import io
import os

import pytest
from lxml import html
from pypdf import PdfReader

from core.contracts.tools import ToolFailed
from crews.tools.report_export import report_export_draft
from crews.tools.web.chromium import Chromium
from tests.fakes.site import FakeSite, needs_chromium
from tests.fakes.tool_context import FakeContext, Paused


async def export(context=None, env=os.environ, **arguments):
    context = context or FakeContext(decisions={"REPORT_EXPORT": True})
    result = await context.run(report_export_draft(Chromium(env)), **arguments)
    (file,) = context.posted
    assert result["file"] == file.name
    return file


@pytest.mark.parametrize(
    ("decisions", "outcome"), [({}, Paused), ({"REPORT_EXPORT": False}, ToolFailed)]
)
async def test_nothing_is_handed_over_without_an_approval_of_the_whole_text(decisions, outcome):
    context = FakeContext(decisions=decisions)
    with pytest.raises(outcome):
        await export(context, title="Returns", markdown="Twelve bikes.", format="html")
    (asked,) = context.approvals_asked
    assert asked.fields == {"Title": "Returns", "File": "returns.html"}
    assert asked.body == "Twelve bikes."
    assert context.added == []


@pytest.mark.parametrize("markdown", ["Twelve bikes.", "# Q1/Q2 größe\n\nTwelve bikes."])
async def test_a_markdown_report_has_its_title_once(markdown):
    file = await export(title="Q1/Q2 größe", markdown=markdown)
    assert (file.name, file.data.decode()) == ("q1-q2-größe.md", "# Q1/Q2 größe\n\nTwelve bikes.")


async def test_text_stays_text_in_html():
    title = "</title><script>a</script> *Q1*"
    markdown = "<img src=x onerror=a()> [b](javascript:c) ![d](https://shop.example/e.png) **f**"
    page = html.fromstring((await export(title=title, markdown=markdown, format="html")).data)
    assert page.xpath("//script | //img") == []
    assert page.xpath("//a/@href") == ["https://shop.example/e.png"]
    assert page.findtext(".//title") == page.findtext(".//h1") == title
    assert page.findtext(".//strong") == "f"


async def test_nobody_is_asked_to_approve_a_pdf_that_cannot_be_printed():
    context = FakeContext()
    with pytest.raises(ToolFailed, match="apt install chromium"):
        await export(context, {"PATH": "/no/such/folder"}, title="A", markdown="B", format="pdf")
    assert context.approvals_asked == []


@needs_chromium
async def test_a_pdf_is_printed_without_the_network():
    async with FakeSite() as site:
        markdown = f"| Item | Price |\n|-|-|\n| Bell | €18 |\n\n![Chart]({site.url}/chart.png)"
        file = await export(title="Prices", markdown=markdown, format="pdf")
    pdf = PdfReader(io.BytesIO(file.data))
    assert "Bell €18" in " ".join(pdf.pages[0].extract_text().split())
    assert pdf.metadata.title == "Prices"
    assert site.requests == []
