"""Lines of JSON between the gate and a worker."""

import json
import threading
from collections.abc import Iterator
from typing import Any, BinaryIO

Message = dict[str, Any]
HEARTBEAT_S = 0.05
WORLD_REQUESTS = ("set up", "read state", "tear down")
LAST_TEARDOWN_S = 10
"""How long a worker that is being ended has for its worlds."""


class Channel:
    def __init__(self, incoming: BinaryIO, outgoing: BinaryIO) -> None:
        self._incoming, self._outgoing = incoming, outgoing
        self.writing = threading.Lock()

    def send(self, **message: Any) -> None:
        """Once it returns, the message survives a crash of this process."""
        line = f"{json.dumps(message)}\n".encode()
        with self.writing:
            self._outgoing.write(line)
            self._outgoing.flush()

    def send_with_next(self, **message: Any) -> None:
        """For one that can wait, which saves waking the other process."""
        with self.writing:
            self._outgoing.write(f"{json.dumps(message)}\n".encode())

    def __iter__(self) -> Iterator[Message]:
        return (json.loads(line) for line in self._incoming if line.endswith(b"\n"))
