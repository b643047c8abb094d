import threading
import time

import pytest

from support_agent.llm import ModelError, load_model
from tests.llm.test_claude import HELLO

SETTING = "SUPPORT_AGENT_MODEL_TIMEOUT"
STREAM = b"HTTP/1.0 200 OK\r\nContent-Type: text/event-stream\r\n\r\n"


class Stalling:
    """Sends `start`, and then `drip` again and again until the test ends or the client hangs up."""

    def __init__(self, start, drip):
        self.start, self.drip = start, drip
        self.ended = threading.Event()

    def handle(self, http):
        try:
            http.wfile.write(self.start)
            while not self.ended.is_set():
                http.wfile.write(self.drip)
                time.sleep(0.02)
        except OSError:
            self.ended.set()


@pytest.mark.parametrize(
    ("start", "drip"),
    [(b"", b""), (b"HTTP/1.0 200 OK\r\nX-Slow: ", b"x"), (STREAM, b""), (STREAM, b": ping\n\n")],
    ids=["silence", "dripping headers", "silent stream", "dripping stream"],
)
def test_a_request_that_never_ends_times_out(api, monkeypatch, start, drip):
    monkeypatch.setenv(SETTING, "0.2")
    server = Stalling(start, drip)
    api.handle = server.handle
    try:
        with pytest.raises(ModelError, match=f"timed out after 0.2 seconds.*{SETTING}") as raised:
            load_model(api.planner).respond(HELLO, print)
    finally:
        server.ended.set()
    assert raised.value.retryable


def test_a_stream_that_nobody_waits_for_is_closed(api, monkeypatch):
    monkeypatch.setenv(SETTING, "1")
    server = Stalling(STREAM, b": ping\n\n")
    api.handle = server.handle
    with pytest.raises(ModelError, match="timed out"):
        load_model(api.planner).respond(HELLO, print)
    assert server.ended.wait(60)


@pytest.mark.parametrize("value", ["soon", "0", "-1", "nan", "inf"])
def test_a_bad_value_names_the_setting(api, monkeypatch, value):
    monkeypatch.setenv(SETTING, value)
    with pytest.raises(ModelError, match=f"{SETTING} must be a number of seconds"):
        load_model(api.planner)
