import asyncio
import threading

import pytest

from tokendial.core import Finish, GenerationError, GenerationTimeout, Token
from tokendial.engines import Stream
from tokendial.engines.stream import submit


def test_what_piled_up_comes_as_one_batch():
    stream = Stream()
    for event in (Token("a"), Token("b"), Finish("stop"), Token("too late")):
        stream.put(event)
    assert [[type(event) for event in batch] for batch in stream.batches()] == [
        [Token, Token, Finish]
    ]


def test_an_error_comes_after_the_events_before_it():
    stream, seen = Stream(), []
    stream.put(Token("a"))
    stream.fail(GenerationError("boom"))
    with pytest.raises(GenerationError, match="boom"):
        seen.extend(stream)
    assert seen == [Token("a")]


def test_leaving_the_loop_cancels_once():
    stream, calls = Stream(), []
    stream.on_cancel(lambda: calls.append("stop"))
    stream.put(Token("a"))
    for _ in stream:
        break
    stream.cancel()
    assert calls == ["stop"]


@pytest.mark.parametrize("early", [True, False])
def test_a_callback_that_raises_is_logged_and_harms_nothing(caplog, early):
    stream, called = Stream(), []

    def register():
        for callback in (lambda *_: 1 / 0, lambda *_: called.append(True)):
            stream.on_cancel(callback)
            stream.on_end(callback)

    def end():
        stream.cancel()
        stream.put(Finish("cancelled"))

    for step in (register, end) if early else (end, register):
        step()
    assert stream.reply().finish.reason == "cancelled"
    assert len(called) == 2
    assert [record.exc_info[0] for record in caplog.records] == [ZeroDivisionError] * 2


def test_a_timeout_stops_the_engine_too():
    stream, stopped = Stream(timeout=0.01), threading.Event()
    stream.on_cancel(stopped.set)
    with pytest.raises(GenerationTimeout):
        stream.reply()
    assert stopped.wait(10)


def test_an_event_loop_reads_what_another_thread_writes():
    stream = Stream()

    def write():
        for number in range(2000):
            stream.put(Token(f"{number} "))
        stream.put(Finish("stop"))

    async def read():
        asyncio.get_running_loop().call_soon(threading.Thread(target=write).start)
        return await stream.areply()

    assert asyncio.run(read()).text.split() == [str(number) for number in range(2000)]


def test_a_caller_that_gives_up_during_submission_leaves_nothing_running():
    stream, entered, release = Stream(), threading.Event(), threading.Event()

    def slow_start():
        entered.set()
        release.wait()
        return stream

    async def give_up():
        task = asyncio.create_task(submit(slow_start))
        await asyncio.to_thread(entered.wait)
        task.cancel()
        await asyncio.wait([task])
        stopped = asyncio.Event()
        stream.on_cancel(stopped.set)
        release.set()
        await stopped.wait()

    asyncio.run(give_up())
    assert stream.cancelled


def test_the_end_of_a_reply_cuts_the_pause_between_batches_short():
    stream = Stream()
    stream.put(Token("a"))

    async def read():
        asyncio.get_running_loop().call_later(0.01, stream.put, Finish("stop"))
        return [len(batch) async for batch in stream.abatches(interval=3600)]

    assert asyncio.run(read()) == [1, 1]


@pytest.mark.parametrize(("readers", "beat"), [(1, 100), (4, 200), (50, 250)])
def test_readers_share_a_beat_that_slows_as_they_get_more(readers, beat, monkeypatch):
    async def alarms():
        loop, times = asyncio.get_running_loop(), []
        call_at = loop.call_at
        monkeypatch.setattr(loop, "call_at", lambda at, f: times.append(at) or call_at(at, f))
        streams = [Stream() for _ in range(readers)]
        batches = [stream.abatches(interval=100) for stream in streams]
        for stream, reader in zip(streams, batches, strict=True):
            stream.put(Token("a"))
            await anext(reader)
        resting = [asyncio.ensure_future(anext(reader)) for reader in batches]
        await asyncio.sleep(0)
        for stream, reader, rest in zip(streams, batches, resting, strict=True):
            stream.put(Finish("stop"))
            await rest
            await reader.aclose()
        return [at % beat for at in times], times[0] - loop.time()

    offbeats, wait = asyncio.run(alarms())
    assert offbeats == [0] * readers
    assert 0.49 * beat < wait <= 1.5 * beat
