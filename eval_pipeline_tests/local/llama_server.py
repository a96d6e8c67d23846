"""Runs llama.cpp's server on loopback."""

import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

_TEMPLATE = Path(__file__).with_name("chat_template.jinja")
_START_S = 120


def _is_ready(url):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/health", trust_env=False).is_success
    return False


@contextmanager
def llama_server(weights, log):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, deadline = f"http://127.0.0.1:{port}", time.monotonic() + _START_S
    command = ["llama-server", "--model", weights, "--host", "127.0.0.1", "--port", str(port), "--parallel", "1"]
    command += ["--ctx-size", "4096", "--jinja", "--chat-template-file", _TEMPLATE]
    with log.open("w") as output, subprocess.Popen(command, stdout=output, stderr=output) as server:
        try:
            while not _is_ready(url):
                assert server.poll() is None and time.monotonic() < deadline, f"llama-server: {log.read_text()[-2000:]}"
                time.sleep(0.2)
            yield url
        finally:
            server.kill()
