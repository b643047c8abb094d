"""Throwaway servers on loopback."""

import glob
import json
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def eventually(condition, seconds=60):
    """Wait for a true value and return it. The limit only keeps a failure from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.05)
    return value


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port), timeout=1):
        return True
    return False


def missing(reason):
    (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(reason)


def program(*names, folders=()):
    path = os.pathsep.join([*folders, os.environ["PATH"]])
    found = next(filter(None, (shutil.which(name, path=path) for name in names)), None)
    return found or missing(f"{names[0]} is not installed")


class Daemon:
    def __init__(self, command, is_ready, **options):
        self.command, self.is_ready, self.options = command, is_ready, options

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.stop()

    def start(self):
        self.process = subprocess.Popen(self.command, stdout=subprocess.DEVNULL, **self.options)
        eventually(self.is_ready)

    def stop(self, how=signal.SIGINT):
        self.process.send_signal(how)
        self.process.wait(60)


@contextmanager
def postgresql(port, fsync=False):
    binaries = os.path.dirname(program("initdb", folders=glob.glob("/usr/lib/postgresql/*/bin")))
    # PostgreSQL refuses to run as root.
    owner = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        if owner:
            shutil.chown(folder, "nobody")
        options = {"cwd": folder, "stderr": subprocess.DEVNULL, **owner}
        create = [f"{binaries}/initdb", "-D", "data", "-U", "postgres", "-A", "trust"]
        subprocess.run(
            [*create, "-E", "UTF8", "--no-sync"], check=True, stdout=subprocess.DEVNULL, **options
        )
        address = ["-h", "127.0.0.1", "-p", str(port)]
        start = [f"{binaries}/postgres", "-D", "data", *address, "-k", "", "-c", f"fsync={fsync}"]
        ready = [f"{binaries}/pg_isready", "-q", *address]
        with Daemon(start, lambda: subprocess.run(ready).returncode == 0, **options) as server:
            server.url = f"postgresql://postgres@127.0.0.1:{port}/postgres"
            yield server


@contextmanager
def redis():
    port = free_port()
    command = [program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""]
    with (
        tempfile.TemporaryDirectory() as folder,
        Daemon(command, lambda: is_listening(port), cwd=folder) as server,
    ):
        server.url = f"redis://127.0.0.1:{port}/0"
        yield server


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with suppress(BrokenPipeError, ConnectionResetError):
            self.server.stand_in.handle(self)

    do_POST = do_GET

    def answer(self, status, body, headers=None):
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Type": "application/json", **(headers or {})}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *arguments):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextmanager
def serving(stand_in, tls=None):
    with Server(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        server.stand_in = stand_in
        stand_in.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield stand_in
        finally:
            server.shutdown()
