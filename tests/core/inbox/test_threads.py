from core.chat.addresses import Address, Thread
from core.chat.cards import say
from core.outbox.outcomes import begin_part
from core.outbox.queue import post
from tests.fakes.office import CHANNEL


async def test_a_reply_to_a_post_whose_id_is_not_stored_yet_is_in_its_thread(office):
    def send(desk, tx):
        begin_part(desk, tx, post(desk, tx, Thread(Address.parse(CHANNEL)), say("News.")), 0, False)

    await office.start()
    await office.desk.write(send)

    await office.say("ben", "whoami", reply_to="107")

    assert [item.root for item in office.rows("inbox")] == ["107"]
