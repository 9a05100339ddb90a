from contextlib import closing

from gradio_client import Client

from tokendial.ui import queueing


def test_events_start_without_waiting_for_a_poll(start_app, monkeypatch):
    monkeypatch.setattr(queueing, "IDLE_POLL", 3600)
    dials = {"temperature": 0, "max_tokens": 2}
    with closing(Client(start_app().url, verbose=False, analytics_enabled=False)) as client:
        for _ in range(2):  # the queue runs empty in between
            jobs = [client.submit("Hi", None, None, dials, api_name="/chat") for _ in range(3)]
            assert all(job.result(timeout=60) for job in jobs)
