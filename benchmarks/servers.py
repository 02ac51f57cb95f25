"""llama-server on a free local port, for the benchmarks that need the server itself."""

import contextlib
import json
import socket
import subprocess
import time
import urllib.request

_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@contextlib.contextmanager
def llama_server(program, model, *flags):
    """Yields `post(route, **body)`."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    address = f"http://127.0.0.1:{port}"
    command = [program, "-m", model, "--host", "127.0.0.1", "--port", port, "-t", 1, *flags]
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(list(map(str, command)), stdout=quiet, stderr=quiet)

    def post(route, **body):
        headers = {"Content-Type": "application/json"}
        request = urllib.request.Request(address + route, json.dumps(body).encode(), headers)
        with _DIRECT.open(request, timeout=3600) as response:
            return json.load(response)

    try:
        while not _is_up(address):
            if process.poll() is not None:
                raise SystemExit(f"it did not start: {' '.join(process.args)}")
            time.sleep(0.2)
        yield post
    finally:
        process.terminate()
        process.wait()


def _is_up(address):
    try:
        _DIRECT.open(address + "/health", timeout=60).close()
    except OSError:
        return False
    return True


def chat(post, question, **body):
    """The one choice, at temperature 0."""
    messages = [{"role": "user", "content": question}]
    return post("/v1/chat/completions", messages=messages, temperature=0, **body)["choices"][0]
