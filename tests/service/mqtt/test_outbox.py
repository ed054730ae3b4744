from service.mqtt.client.messages import Outbox, Outgoing


def drain(outbox):
    return [message.payload for message in iter(outbox.take, None)]


def test_a_full_outbox_keeps_the_newest_and_each_retained_value():
    outbox = Outbox(max_messages=10)
    outbox.put(Outgoing("state", b"open", retain=True))
    outbox.put(Outgoing("state", b"closed", retain=True))
    for number in range(100):
        outbox.put(Outgoing("receipt", b"%d" % number))
    kept = drain(outbox)
    assert len(kept) <= 10
    assert kept == [b"closed", *(b"%d" % n for n in range(101 - len(kept), 100))]


def test_bytes_are_bounded():
    outbox = Outbox(max_bytes=10_000)
    for _ in range(100):
        outbox.put(Outgoing("picture", bytes(1000)))
    assert 5000 < sum(map(len, drain(outbox))) <= 10_000


def test_unconfirmed_messages_go_first_again():
    outbox = Outbox()
    for payload in (b"1", b"2", b"3"):
        outbox.put(Outgoing("t", payload))
    outbox.put_back([outbox.take(), outbox.take()])
    assert drain(outbox) == [b"1", b"2", b"3"]
