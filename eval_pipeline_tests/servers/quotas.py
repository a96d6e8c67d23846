"""Providers' quotas and prompt cache. Each takes the time as an argument, so that simulations can use them too."""

import hashlib
import json
import math
from collections import deque

OUTPUT_WEIGHT, _USUAL_MAX_TOKENS = 5, 2048
_LEAST_CACHED_TOKENS, _CACHE_LIFE_S, _MOST_CACHE_POINTS = 1024, 300, 4


class SlidingMinute:
    """Bedrock's: a request reserves its input and its `maxTokens`, until it is known what it used."""

    def __init__(self, requests=math.inf, tokens=math.inf):
        self.requests, self.tokens, self._minute = requests, tokens, deque()

    def admit(self, reserved, now):
        """An entry whose last item is to be set to the tokens used, or else the name of the limit that was met."""
        while self._minute and self._minute[0][0] <= now - 60:
            self._minute.popleft()
        if len(self._minute) >= self.requests:
            return "requests"
        if sum(tokens for _, tokens in self._minute) + reserved > self.tokens:
            return "tokens"
        self._minute.append(entry := [now, reserved])
        return entry

    def floor_s(self, requests, tokens):
        """Each minute's worth can go at that minute's start, less room for the last request's reservation."""
        room = self.tokens - _USUAL_MAX_TOKENS - tokens / requests / 2
        return 60 * (math.ceil(max(requests / self.requests, tokens / room)) - 1)


class Bucket:
    def __init__(self, per_second, holds=None):
        self.per_second, self._holds = per_second, holds or per_second
        self._level, self._at = self._holds, None

    def admit(self, reserved, now):
        self._level, self._at = min(self._holds, self._level + (now - (self._at or now)) * self.per_second), now
        if self._level < 1:
            return "requests"
        self._level -= 1
        return [now, reserved]

    def floor_s(self, requests, tokens):
        return (requests - self._holds) / self.per_second


def tokens_in(value):
    """Four characters to a token, of the text itself and not of its JSON."""
    return math.ceil(len(value["text"] if value.keys() == {"text"} else json.dumps(value, ensure_ascii=False)) / 4)


class PromptCache:
    """Bedrock's: a prefix runs tools, system, messages, and can be read once the request that wrote it is answered."""

    def __init__(self):
        self._read_until = {}

    def count(self, body, now):
        """The request's plain, read and written tokens, and what `keep` takes once it has been answered."""
        config = body.get("toolConfig", {})
        blocks = [*config.get("tools", []), *body.get("system", [])]
        messages_begin = len(blocks)
        blocks += [block for message in body["messages"] for block in message["content"]]
        prefix, total, points, boundaries = hashlib.sha256(), 0, [], []
        for at, block in enumerate(blocks):
            if at == messages_begin:
                prefix.update(json.dumps(config.get("toolChoice")).encode())
            if "cachePoint" in block:
                points += boundaries[-1:] if total >= _LEAST_CACHED_TOKENS else []
            else:
                prefix.update(json.dumps(block).encode())
                boundaries.append((prefix.digest(), total := total + tokens_in(block)))
        assert len(points) <= _MOST_CACHE_POINTS
        cached = points[-1][1] if points else 0
        hits = [size for key, size in boundaries if size <= cached and self._read_until.get(key, 0) > now]
        read = max(hits, default=0)
        return total - cached, read, cached - read, [key for key, _ in points]

    def keep(self, keys, now):
        self._read_until |= dict.fromkeys(keys, now + _CACHE_LIFE_S)
