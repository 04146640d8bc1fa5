import pytest
import yaml

from core.base.errors import BadSetting, Refusal
from core.contracts.crew import Crew
from core.evals.replay import replay_mission
from core.runtime.clock import check_clock
from storage.schema import metadata
from tests.fakes.history import LOOKUP, actor, approved, decide, drafted, status_of
from tests.fakes.model import Calls, Http
from tests.fakes.site import FakeSite

READER = """
name: reader
description: Reads a page.
steps:
  - {name: reader, prompt: Read it., tools: [web_snapshot]}
deliverable: {kind: REPORT, body: "{{ reader.text }}"}
"""


def everything(harness):
    with harness.ctx.db.snapshot() as tx:
        return {
            name: tx.connection.execute(t.select()).all() for name, t in metadata.tables.items()
        }


def changed(text, old, new):
    return Crew.model_validate(yaml.safe_load(text.replace(old, new)))


async def test_a_replay_repeats_notes_and_edits_with_no_model_and_no_trace(harness, model):
    harness.setup.add_crew(LOOKUP)
    harness.setup.config["approvals"] = {"default": {"quorum": 2}}
    harness.setup.config["memory"] = {"propose": False}
    knowledge = harness.setup.home / "knowledge"
    knowledge.mkdir()
    (knowledge / "returns.md").write_text("Returns are free.")
    await harness.start()
    model.script(
        "writer", "no json", {"subject": "A", "body": "Long."}, {"subject": "A", "body": "B"}
    )
    mission = await drafted(harness, crew="lookup")
    await decide(harness, mission, "Request changes", {"note": "Shorter."})
    await decide(harness, mission, "Edit", {"body": "Edited."})
    await decide(harness, mission)
    await decide(harness, mission, by="cho")
    (knowledge / "returns.md").unlink()
    await harness.wait("30d")
    # The gateway notes the new time by itself, and might do so during the replay.
    await harness.ctx.write(check_clock)
    calls, before = len(model.calls), everything(harness)

    replay = await replay_mission(harness.ctx, actor(harness), mission)

    assert replay.same
    assert [(part.label, part.replayed) for part in replay.parts] == [
        ("Revision 1", "A\n\nLong.\nNote: 1 passages"),
        ("Revision 2", "A\n\nB\nNote: 1 passages"),
        ("Revision 3, edited by a person", "A\n\nEdited.\nNote: 1 passages"),
        ("Result", "A\n\nEdited.\nNote: 1 passages"),
        ("Ending", "completed"),
    ]
    assert (replay.answers_reused, replay.model_calls, len(model.calls)) == (3, 0, calls)
    assert everything(harness) == before


async def test_no_tool_and_no_webhook_is_reached_again(harness, model):
    async with FakeSite() as site:
        site.page("/a", "<h1>Hours</h1><p>We close at six.</p>")
        site.page("/b", "<h1>Prices</h1><p>Ten euros.</p>")
        harness.setup.config["network"] = {"allow": [site.url.removeprefix("http://")]}
        harness.setup.add_crew(READER)
        await harness.start()
        model.script("reader", Calls(("web_snapshot", {"url": f"{site.url}/a"})), {"text": "Six."})
        mission = await drafted(harness, "the opening hours", crew="reader")
        await decide(harness, mission, "Edit", {"body": f'{{"url": "{site.url}/b"}}'})
        await decide(harness, mission)
        assert status_of(harness, mission) == "COMPLETED"
        letter = await approved(harness)
        hook = {"crews": "reply_desk", "webhook": f"{site.url}/hook"}
        harness.setup.config["after_approval"] = {"crm": hook}
        await harness.start()
        visits = len(site.requests)

        for one in (mission, letter):
            replay = await replay_mission(harness.ctx, actor(harness), one)
            assert (replay.same, replay.remarks) == (True, ())

        model.script("reader", Calls(("web_snapshot", {"url": f"{site.url}/c"})), {"text": "No."})
        other = await replay_mission(harness.ctx, actor(harness), mission, model="default")
        assert "a replay runs no tool" in model.calls[-1].text
        assert other.remarks == (
            "web_snapshot was called with other arguments than before, and failed.",
        )
        assert len(site.requests) == visits


async def test_another_model_or_a_changed_crew_shows_the_difference(harness, model):
    harness.setup.config["prices"] = {"fake-model": {"input": 1, "output": 2}}
    harness.setup.add_crew(LOOKUP)
    await harness.start()
    mission = await approved(harness, crew="lookup")
    ctx, ana, spent = harness.ctx, actor(harness), harness.rows("spend")[0].cost

    template = changed(LOOKUP, '"{{ writer.body }}"', '"{{ writer.body }} Regards"')
    replay = await replay_mission(ctx, ana, mission, crew=template)
    assert (replay.same, replay.model_calls) == (False, 0)
    assert "any weekday. Regards" in replay.parts[0].replayed

    model.script("writer", {"subject": "Hi", "body": "Come by."})
    prompt = changed(LOOKUP, "Answer from", "Be terse. Answer from")
    replay = await replay_mission(ctx, ana, mission, crew=prompt)
    assert "Be terse." in model.calls[-1].text
    assert (replay.parts[0].replayed[:12], replay.model_calls) == ("Hi\n\nCome by.", 1)
    assert harness.rows("spend")[0].cost == spent + replay.cost > spent

    replay = await replay_mission(ctx, ana, mission, model="default")
    assert (replay.same, replay.answers_reused, replay.model_calls) == (True, 0, 1)
    assert model.calls[-1].text == model.calls[0].text
    with pytest.raises(BadSetting, match="no model named big"):
        await replay_mission(ctx, ana, mission, model="big")
    with pytest.raises(Refusal, match="Only an admin"):
        await replay_mission(ctx, actor(harness, "ben"), mission, model="default")


async def test_every_way_of_ending_replays_the_same(harness, model):
    await harness.start()
    rejected = await drafted(harness)
    await decide(harness, rejected, "Reject", {"note": "No."})
    model.script("writer", Http(401, {"error": {"message": "No."}}))
    failed = await drafted(harness)
    expired = await drafted(harness, to="direct", by="cho")
    await harness.wait("8d")
    await harness.tap("cho", harness.last(button="Reopen"), "Reopen")
    reopened = harness.rows("missions", relation="reopen")[0].id

    for mission in (rejected, failed, expired, reopened):
        assert (await replay_mission(harness.ctx, actor(harness), mission)).same
    with pytest.raises(Refusal, match="There is no mission"):
        await replay_mission(harness.ctx, actor(harness, "ben"), expired)


async def test_an_answer_that_was_altered_in_the_record_shows(harness):
    await harness.start()
    mission = await approved(harness)
    with harness.ctx.db.transaction() as tx:
        turn = tx.store({"text": '{"subject": "Your return", "body": "Keep the bike."}'})
        tx.model_calls.change({"turn": turn}, log=mission)

    replay = await replay_mission(harness.ctx, actor(harness), mission)

    assert [part.label for part in replay.parts if not part.same] == ["Revision 1", "Result"]
