"""The scenario's clients, as tasks that send real requests. Compare them with sim/model/clients.py.

They take the simulator's draws and its polling rule. Times are the scenario's, unless called real.
"""

import asyncio
import threading
import time
from collections import Counter
from contextlib import suppress
from itertools import count
from math import inf
from typing import Any

import aiohttp

from sim.model import polling
from sim.model.draws import Draws
from sim.scenario import Status
from sim.studies.live.plan import Plan, holds_requests

Answer = dict[str, Any]
NOT_YET = ("waiting", "running")
CONNECTIONS = 200  # short requests share these; macOS lets a process open 256 files


class Clients:
    def __init__(self, plan: Plan, url: str) -> None:
        self.plan, self.url, self.scenario = plan, url, plan.scenario
        self.draws = draws = Draws(plan.scenario)
        self.schedule = polling.schedule(draws)
        self._drawn = zip(count(), draws.service, draws.payload, draws.patience, draws.luck, strict=False)
        self._thinks = iter(draws.think)
        self._zero = inf
        self.zero_on_the_wall = 0.0  # by time.time(), which the server's process shares
        self.polls: Counter[int] = Counter()  # by row of the server's job table
        self.noticed: dict[int, float] = {}
        self.longest_stall = 0.0
        self.late_wakes: list[float] = []  # how long after its time a client woke
        self.late_answers: list[float] = []  # how much longer than meant a request took
        self.poll_gaps: list[float] = []

    @property
    def now(self) -> float:
        return (time.perf_counter() - self._zero) * self.plan.speed

    async def run(self, stop: threading.Event) -> None:
        """Until the plan's end, or until another thread sets `stop`."""
        connector = aiohttp.TCPConnector(
            limit=0 if holds_requests(self.scenario) else CONNECTIONS, keepalive_timeout=100
        )
        async with aiohttp.ClientSession(
            self.url, connector=connector, timeout=aiohttp.ClientTimeout()
        ) as http:
            self._http = http
            arrivals, firsts = self.draws.arrivals.tolist(), self.draws.first_submits.tolist()
            await asyncio.gather(*(self._connect() for _ in range(min(len(firsts) or 20, CONNECTIONS))))
            self._zero, self.zero_on_the_wall = time.perf_counter(), time.time()
            with suppress(_OverError):
                try:
                    async with asyncio.TaskGroup() as self._tasks:
                        self._tasks.create_task(self._open_load(arrivals))
                        for first in firsts:
                            self._tasks.create_task(self._closed_client(first))
                        await self._keep_time(stop)
                        raise _OverError  # which cancels every client
                except ExceptionGroup as group:
                    raise group.exceptions[0] from None

    async def _keep_time(self, stop: threading.Event) -> None:
        while self.now < self.plan.end and not stop.is_set():
            due = min(self.now + 0.05 * self.plan.speed, self.plan.end)
            await asyncio.sleep((due - self.now) / self.plan.speed)
            self.longest_stall = max(self.longest_stall, self.now - due)

    async def _connect(self) -> None:
        async with self._http.get("/") as reply:
            await reply.read()

    async def _open_load(self, arrivals: list[float]) -> None:
        for arrival in arrivals:
            await self._sleep_until(arrival)
            self._tasks.create_task(self._order())

    async def _closed_client(self, due: float) -> None:
        while due < self.scenario.duration:
            await self._sleep_until(due)
            think = next(self._thinks)
            await self._order()
            due = self.now + think

    async def _order(self) -> None:
        """See one job through, from its submission until its client is finished with it."""
        scenario, since, attempts = self.scenario, self.now, 0
        job, service, payload, patience, luck = next(self._drawn)
        for tries in range(scenario.retry.times + 1):
            if tries:
                await self._sleep_until(self.now + scenario.retry.delay)
            fails = luck < scenario.job.failure_rate ** (attempts + 1)
            arguments = [service / self.plan.speed, round(payload / self.plan.shrink), fails]
            answer = await self._request("POST", "/Jobs/run", json=arguments)
            if answer["state"] == "rejected":
                continue
            attempts += 1
            waiting = self._tasks.create_task(self._wait(job, since, answer))
            if scenario.job.patience is not None:
                self._tasks.create_task(self._cancel_at(self.now + patience, answer["location"], waiting))
            await asyncio.wait([waiting])
            self.noticed[answer["row"]] = self.now
            if waiting.cancelled() or waiting.result() != "failed":
                return

    async def _wait(self, job: int, since: float, answer: Answer) -> str:
        """The job's state once its client stops asking."""
        strategy, location, row = self.scenario.polling.strategy, answer["location"], answer["row"]
        if strategy in ("blocking", "push") and answer["state"] in NOT_YET:  # a push is a free, open request
            answer = await self._request("GET", f"{location}?wait=3600")
            self.polls[row] += strategy == "blocking"
        while self.scenario.polling.asks_again and answer["state"] in NOT_YET:
            ahead, running_for = answer.get("ahead"), answer.get("running_for", 0.0) * self.plan.speed
            if callable(strategy):
                gap = strategy(Status(self.polls[row], self.now - since, ahead, running_for))
            else:
                place = polling.RUNNING if ahead is None else ahead
                gap = polling.next_gap(self.schedule, job, self.polls[row], place, running_for)
            await self._sleep_until(self.now + gap)
            self.poll_gaps.append(gap)
            self.polls[row] += 1
            answer = await self._request("GET", location)
        return str(answer["state"])

    async def _cancel_at(self, due: float, location: str, waiting: asyncio.Task[str]) -> None:
        await self._sleep_until(due)
        if waiting.done() and self.scenario.polling.strategy != "none":
            return
        answer = await self._request("DELETE", location)
        if answer["state"] == "cancelled" and self.scenario.polling.asks_again:
            waiting.cancel()

    async def _sleep_until(self, due: float) -> None:
        await asyncio.sleep((due - self.now) / self.plan.speed)
        self.late_wakes.append(self.now - due)

    async def _request(self, method: str, path: str, json: object = None) -> Answer:
        sent = self.now
        async with self._http.request(method, path, json=json) as reply:
            # 503: no room. 404: a DELETE came just after the job's end, and took the result with it.
            if reply.status not in (404, 503):
                reply.raise_for_status()
            answer = {"state": "rejected" if reply.status == 503 else "gone", **await reply.json()}
        meant = float(reply.headers["Meant-Delay"]) * self.plan.speed
        self.late_answers.append(self.now - sent - meant)
        return answer | {"location": reply.headers.get("Location"), "row": int(reply.headers.get("Row", -1))}


class _OverError(Exception):
    pass
