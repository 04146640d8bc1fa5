from threading import Event

from storage.writer import Urgency, Writer


def test_a_tap_goes_ahead_of_waiting_work_and_equals_keep_their_order():
    writer, busy, done = Writer(), Event(), []
    writer.submit(Urgency.TAP, busy.wait)
    queue = [(Urgency.WORK, "a"), (Urgency.MESSAGE, "b"), (Urgency.WORK, "c"), (Urgency.TAP, "d")]
    futures = [writer.submit(rank, lambda name=name: done.append(name)) for rank, name in queue]

    busy.set()

    assert [future.result() for future in futures] == [None] * 4
    assert done == ["d", "b", "a", "c"]
    writer.close()
