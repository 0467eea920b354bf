"""The protocol's state, fed bytes with no socket."""

import msgpack
import numpy as np
import pytest

import fusewire
from fusewire import _requests
from fusewire._session import Session
from tests.python.support import assert_same

X = np.random.default_rng(0).integers(0, 256, 150_000, np.uint8)
TYPE = {"dtype": "uint8", "shape": [len(X)]}


def start(session, **inputs):
    call = _requests.evaluate(session, "x", inputs, None, None)
    session.queue.append(call)
    return call


def drain(session, most_bytes=1 << 30):
    stream = msgpack.Unpacker()
    while message := session.to_send():
        taken = b"".join(message)[:most_bytes]
        stream.feed(taken)
        session.sent.append(len(taken))
    return list(stream)


def feed(session, messages, step=1 << 30):
    stream = b"".join(map(msgpack.packb, messages))
    for at in range(0, len(stream), step):
        session.arrived.append(stream[at : at + step])
        session.digest()


def chunk(call, data):
    return [2, "chunk", [{"id": call.id, "output": 0, "data": data.tobytes()}]]


def reply(call, *outputs):
    return [1, call.id, None, {"outputs": outputs}]


@pytest.mark.parametrize("step", [7, 53, 1000, 65_536, 1 << 30])
def test_replies_may_be_split_anywhere_and_interleaved(step):
    session = Session()
    chunked, inline, failed, lookalike = (start(session) for _ in range(4))
    drain(session)
    head = b"\xa4data\xc6\0\0\0\1"
    messages = [
        reply(chunked, {**TYPE, "chunked": True}),
        chunk(chunked, X[:10]),
        reply(inline, {**TYPE, "data": X.tobytes()}),
        chunk(chunked, X[10:10]),
        chunk(chunked, X[10:80_000]),
        [1, failed.id, ["new_code", "why"], None],
        reply(lookalike, {"dtype": "uint8", "shape": [10], "data": head}),
        chunk(chunked, X[80_000:]),
    ]
    feed(session, messages, step)
    assert all(call.is_done for call in (chunked, inline, failed, lookalike))
    assert_same(chunked.outcome(), X)
    assert_same(inline.outcome(), X)
    assert lookalike.outcome().tobytes() == head
    assert (failed.error.code, str(failed.error)) == ("new_code", "why")


def test_writes_may_be_partial():
    session = Session()
    start(session, x=X)
    ((_, _, _, [arguments]),) = drain(session, 997)
    assert arguments["inputs"] == {"x": {**TYPE, "data": X.tobytes()}}


def test_a_cancel_cuts_an_upload_short_and_withholds_what_was_not_begun():
    session = Session()
    upload, unbegun, _ = start(session, x=np.zeros(1 << 20)), start(session), start(session)
    session.sent.append(len(session.to_send()[0]))
    session.to_send()
    session.cancel(upload)
    session.cancel(unbegun)
    assert [message[-2] for message in drain(session)] == ["chunk", "cancel", "eval"]
    assert isinstance(unbegun.error, fusewire.Cancelled) and not upload.is_done


def test_calls_past_the_limit_wait_for_an_answer():
    session = Session()
    calls = [start(session) for _ in range(1030)]
    assert len(drain(session)) == 1024
    feed(session, [reply(calls[5])])
    assert [message[1] for message in drain(session)] == [calls[1024].id]


def test_nonsense_and_last_words_are_errors():
    for nonsense in (5, [], [1, 2], [2, "news", [{}]], {"a": 1}):
        with pytest.raises(fusewire.Internal):
            feed(Session(), [nonsense])
    with pytest.raises(fusewire.Unavailable, match="stopping"):
        feed(Session(), [[1, 2**32 - 1, ["unavailable", "stopping"], None]])
    session = Session()
    call = start(session)
    drain(session)
    with pytest.raises(fusewire.Internal, match="overrun"):
        feed(session, [reply(call, {**TYPE, "chunked": True}), chunk(call, np.tile(X, 2))])
