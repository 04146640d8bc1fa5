import json
import re

from tests.fakes import command


async def test_from_the_demo_through_replay_and_evals_to_erasure(offline_gateway, tmp_path):
    async def run(*arguments, status=0):
        ran = await command.run(offline_gateway, *arguments)
        assert ran.status == status, ran.out + ran.err
        return ran.out if status == 0 else ran.out + ran.err

    refund, reply, _ = re.findall(r"Mission (\w+)", await run("demo"))
    assert "the result is the same" in await run("missions", "replay", reply)
    (pair,) = map(json.loads, (await run("missions", "export", reply, "--edits")).splitlines())
    assert pair["after"]["body"].startswith("Hello Robin,")

    case = tmp_path / "case.yaml"
    await run("missions", "save-case", refund, "--out", case)
    case.write_text(case.read_text() + "- {name: hi, say: hello, expect: {intent: work}}\n")
    report = await run("eval", case, status=1)
    assert "Failed: case/hi. The intent is answer, not work." in report
    assert "offline-responder passed 1 of 2 (50%)" in report

    assert "Add --yes" in await run("erase", reply, status=1)
    assert "Erased the content of 1 mission" in await run("erase", reply, "--yes")
    for listing in (["missions", "show", reply], ["missions", "list"], ["approvals", "list"]):
        assert "robin" not in (await run(*listing)).lower()
    assert "The chain is whole" in await run("receipts", "audit")
    audit = await run("receipts", "audit", "--expect", "0123456789ab", status=1)
    assert "found 1 problem.\nNo receipt has the expected hash" in audit
