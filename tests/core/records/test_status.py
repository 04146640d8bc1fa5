import ast
from pathlib import Path

from core.records.status import mark_ended, mark_running, mark_waiting
from storage.statuses import MissionStatus
from tests.fakes.team import draft, statuses

ROOT = Path(__file__).parents[3]


def writes_a_status(node):
    match node:
        case ast.Call(ast.Attribute(ast.Attribute(attr="missions"), "update"), _, keywords):
            return any(keyword.arg == "status" for keyword in keywords)
        case ast.Call(ast.Attribute(ast.Attribute(attr="missions"), "change"), [values, *_]):
            return "'status'" in ast.unparse(values)
    return False


def test_no_other_module_writes_the_status_of_a_mission():
    files = [*(ROOT / "core").rglob("*.py"), *(ROOT / "gateway").rglob("*.py")]
    writers = [f for f in files if any(map(writes_a_status, ast.walk(ast.parse(f.read_text()))))]
    assert writers == []
    assert writes_a_status(ast.parse("tx.missions.update(id, status=x)").body[0].value)


async def test_a_mission_that_has_ended_keeps_its_status(harness):
    await harness.start()
    await harness.tap("ana", await draft(harness), "Approve")
    (mission,) = harness.rows("missions")
    with harness.ctx.db.transaction() as tx:
        assert not mark_running(tx, mission.id)
        assert not mark_waiting(tx, mission.id)
        assert not mark_ended(tx, mission.id, MissionStatus.FAILED)
    assert statuses(harness) == ["COMPLETED"]
