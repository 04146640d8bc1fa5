from core.contracts.addresses import Address, Thread
from core.contracts.cards import say
from core.outbox.outcomes import begin_part
from core.outbox.queue import post
from tests.fakes.harness import CHANNEL


async def test_a_reply_to_a_post_whose_id_is_not_stored_yet_is_in_its_thread(harness):
    def send(ctx, tx):
        begin_part(ctx, tx, post(ctx, tx, Thread(Address.parse(CHANNEL)), say("News.")), 0, False)

    await harness.start()
    await harness.ctx.write(send)

    await harness.say("ben", "whoami", reply_to="107")

    assert [item.root for item in harness.rows("inbox")] == ["107"]
