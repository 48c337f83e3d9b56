import socket
from contextlib import ExitStack

import pytest

from spendweb.runner import slow_bodies
from spendweb.runner.slow_bodies import QUICK_BYTES, SLOW_BODIES, SLOW_BODIES_PER_SENDER, LimitedSocket, Slots


@pytest.fixture
def upload():
    """Starts an upload, and gives the server's end and the sender's."""
    slots = Slots()
    with ExitStack() as stack:

        def upload(sender, length=QUICK_BYTES + 1, sent=b"{"):
            ours, theirs = map(stack.enter_context, socket.socketpair())
            theirs.sendall(sent)
            return LimitedSocket(ours, slots, sender, length), theirs

        yield upload


def answer_to(body, sender_end):
    with pytest.raises(ConnectionError):
        body.recv(100)
    return sender_end.recv(1000).decode()


def test_one_sender_s_large_uploads_are_limited_and_leave_room_for_another(upload):
    running = [upload("ann")[0] for _ in range(SLOW_BODIES_PER_SENDER)]
    assert {body.recv(1) for body in running} == {b"{"}
    answer = answer_to(*upload("ann"))
    assert answer.startswith("HTTP/1.1 429")
    assert "Retry-After: 2" in answer
    assert upload("bob")[0].recv(1) == b"{"
    running[0].mark_answered()
    assert upload("ann")[0].recv(1) == b"{"


def test_with_every_slot_taken_a_small_body_that_has_arrived_is_still_read(upload):
    for number in range(SLOW_BODIES):
        upload(f"sender {number}")[0].recv(1)
    assert upload("ann", length=2, sent=b"{}")[0].recv(2) == b"{}"
    assert answer_to(*upload("ann", length=2, sent=b"")).startswith("HTTP/1.1 429")


def test_a_stalled_body_is_timed_out(upload, monkeypatch):
    monkeypatch.setattr(slow_bodies, "STALLED_SECONDS", 0.01)
    assert answer_to(*upload("ann", sent=b"")).startswith("HTTP/1.1 408")


def test_after_the_view_has_answered_a_stalled_body_only_ends_the_connection(upload):
    body, sender_end = upload("ann", sent=b"")
    body.mark_answered()
    assert answer_to(body, sender_end) == ""
