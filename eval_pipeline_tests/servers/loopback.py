import socket
import threading
from contextlib import contextmanager

import uvicorn


@contextmanager
def serve(app):
    listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    settings = uvicorn.Config(app, log_config=None, lifespan="off", ws="none", timeout_keep_alive=120, access_log=False)
    server = uvicorn.Server(settings)
    threading.Thread(target=server.run, args=[[listener]], daemon=True).start()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        server.should_exit = server.force_exit = True
