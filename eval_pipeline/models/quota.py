"""Learns a provider's quota from what it refuses. It keeps no clock and no lock, so that hours can be simulated.

A refusal is believed to come of a limit on the requests, or the tokens, in a minute, at the level that was refused.
A request that such a belief holds back is tried now and then, less often each time that fails. If it gets in, the
belief is dropped. Once far more gets in than was refused, the limit must be on the rate instead, and `Rate` follows it.
"""

import math
from collections import deque
from dataclasses import dataclass
from typing import Literal

from eval_pipeline.models.rate import Rate

Kind = Literal["requests", "tokens"]

_MINUTE_S = 60.3
"""The provider's starts only when a request reaches it."""
_TOKEN_MARGIN, _FAR_MORE, _GENTLE_REQUESTS = 0.99, 1.3, 64
_FIRST_TRY_S, _LONGEST_TRY_S, _LONGEST_IDLE_TRY_S, _CONVINCING_S = 0.05, 120.0, 10.0, 10.0


@dataclass(eq=False)
class Sent:
    at: float
    tokens: int
    """What it reserved, until it is known what it used."""
    levels: dict[Kind, float]
    defies: frozenset[Kind]
    counted: bool = True


class Quota:
    def __init__(self) -> None:
        self.rate = Rate()
        self.limits: dict[Kind, float] = {}
        """Levels in a minute that are believed to be refused."""
        self._last_limits: dict[Kind, float] = {}
        self._lowest_limits: dict[Kind, float] = {}
        self._is_by_rate = False
        self._minute: deque[Sent] = deque()
        self._requests = self._tokens = 0
        self._waits: dict[frozenset[Kind], float] = {}
        """How long after the last refusal each set of beliefs is next tried."""
        self._trying: Sent | None = None
        self._believed_at = self._refused_at = self._next_at = -math.inf
        self._doubt_s = 0.03
        """A refusal comes quickly, so a request that has had none for this long got in."""
        self._since_disproof = _GENTLE_REQUESTS

    def _forget(self, sent: Sent) -> None:
        if sent.counted:
            sent.counted, self._requests, self._tokens = False, self._requests - 1, self._tokens - sent.tokens

    def _levels(self, tokens: int) -> dict[Kind, float]:
        levels: dict[Kind, float] = {"requests": self._requests + 1, "tokens": self._tokens + tokens}
        return levels if tokens else {"requests": levels["requests"]}

    def _defied_by(self, tokens: int) -> frozenset[Kind]:
        levels = self._levels(tokens).items()
        return frozenset(kind for kind, level in levels if level >= self.limits.get(kind, math.inf))

    def _wait_to_try(self, defied: frozenset[Kind]) -> float:
        return max(
            _FIRST_TRY_S, self._waits.get(defied, 0), *(self._waits.get(frozenset([kind]), 0) for kind in defied)
        )

    def _disprove(self, sent: Sent) -> None:
        """A belief that has stood several tries is only raised, since tokens are known only roughly."""
        wait = self._wait_to_try(sent.defies)
        refused_for_s = self._refused_at - self._believed_at
        self._trying, self._refused_at, self._waits[sent.defies] = None, sent.at, wait / 4
        if wait >= 1 and not self._is_by_rate:
            self.limits |= {kind: max(self.limits[kind], sent.levels[kind] + 1) for kind in sent.defies}
            self._waits |= {frozenset([kind]): wait / 4 for kind in sent.defies}
            return
        self._since_disproof = 0
        self._is_by_rate |= all(level > _FAR_MORE * self._lowest_limits[kind] for kind, level in self.limits.items())
        self.limits = {kind: level for kind, level in self.limits.items() if kind not in sent.defies}
        if self._is_by_rate and not self.limits:
            self.rate.cut(refused_for_s)

    def wait_for(self, tokens: int, now: float) -> float:
        """Seconds after which to ask again, or 0 if a request may go now. A reply may shorten it."""
        while self._minute and self._minute[0].at + _MINUTE_S <= now:
            self._forget(self._minute.popleft())
        if self._trying and now >= self._trying.at + self._doubt_s:
            self._disprove(self._trying)
        ready = max(self._next_at, self.rate.next_at)
        if self._trying:
            ready = max(ready, self._trying.at + self._doubt_s)
        elif defied := self._defied_by(tokens):
            wait = min(self._wait_to_try(defied), math.inf if self._requests else _LONGEST_IDLE_TRY_S)
            room_at = self._minute[0].at + _MINUTE_S if self._minute else math.inf
            ready = max(ready, min(self._refused_at + wait, room_at))
        return 0 if ready <= now else max(ready - now, 1e-4)

    def send(self, tokens: int, now: float) -> Sent:
        self._minute.append(sent := Sent(now, tokens, self._levels(tokens), self._defied_by(tokens)))
        self._requests, self._tokens = self._requests + 1, self._tokens + tokens
        self._trying = sent if sent.defies else None
        self.rate.sent(now)
        # The true limit may lie just above a belief that was dropped, so the pace picks up by degrees.
        self._since_disproof += 1
        if self._since_disproof < _GENTLE_REQUESTS:
            self._next_at = now + self._doubt_s / self._since_disproof
        return sent

    def answered(self, sent: Sent, tokens: int) -> None:
        self._tokens += (tokens - sent.tokens) * sent.counted
        sent.tokens = tokens
        if sent is self._trying:
            self._disprove(sent)

    def _confirm(self, sent: Sent) -> None:
        wait = self._wait_to_try(sent.defies)
        self._waits[sent.defies] = min(_LONGEST_TRY_S, 4 * wait)
        if wait > _CONVINCING_S:
            self._is_by_rate, self._lowest_limits = False, self._lowest_limits | self.limits
            self.rate.lift()

    def _believe(self, levels: dict[Kind, float], sent: Sent, now: float) -> None:
        """Requests that were out together are refused together, and the last of them shows the level best."""
        slack = {"requests": 1, "tokens": sent.tokens}
        near = {
            kind
            for kind, level in levels.items()
            if math.isclose(level, self._last_limits.get(kind, -math.inf), rel_tol=0.1, abs_tol=slack[kind])
        }
        # A limit that has stood its tries, and was only a little out, explains the refusal and stays trusted.
        trusted = {kind for kind in near if self._waits.get(frozenset([kind]), 0) >= 1}
        if sent.at >= self._believed_at:
            self._waits = {kinds: wait for kinds, wait in self._waits.items() if kinds <= near}
            self._lowest_limits = self._lowest_limits if now - self._believed_at < _MINUTE_S else dict(self.limits)
            self._believed_at = now
            self.rate.met_limit(now)
        for kind in trusted or levels:
            self.limits[kind] = self._last_limits[kind] = levels[kind] * (_TOKEN_MARGIN if kind == "tokens" else 1)
            self._lowest_limits[kind] = min(levels[kind], self._lowest_limits.get(kind, math.inf))

    def refused(self, sent: Sent, now: float, named: Kind | None = None) -> None:
        """`named` is the limit that the provider's message speaks of."""
        self._forget(sent)
        self.rate.refused()
        self._refused_at, self._doubt_s = now, min(4, max(0.03, 2 * (now - sent.at), self._doubt_s / 2))
        levels = self._levels(sent.tokens)
        levels = {named: levels[named]} if named in levels else levels
        was_a_try, self._trying = sent is self._trying, None if sent is self._trying else self._trying
        if was_a_try and not sent.defies.isdisjoint(levels):
            self._confirm(sent)
        else:
            self._believe(levels, sent, now)
