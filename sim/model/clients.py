"""What a client does about one job: submit it, wait for it in one way or another, and perhaps retry."""

from collections.abc import Generator
from math import inf, isnan
from numbers import Real
from typing import Any

import simpy

from sim.errors import InputError
from sim.model import polling
from sim.model.clock import GIVE_UP, REPLY, SEND, At
from sim.model.draws import Draws
from sim.model.earliest_free import POLLS, SUBMITS
from sim.model.job import Job, Steps
from sim.model.pollers import BlindPollers
from sim.model.requests import HeldRequestThreads, RequestThreads, Turn
from sim.model.run import Tariff
from sim.model.server import Server
from sim.scenario import Status


class Clients:
    def __init__(self, server: Server, draws: Draws) -> None:
        self.server, self.env = server, server.env
        scenario = server.scenario
        self.strategy, self.retry = scenario.polling.strategy, scenario.retry
        self.plan = polling.schedule(draws)
        self.tariff = tariff = Tariff.of(scenario)
        self.threads = (HeldRequestThreads if tariff.threads_are_held else RequestThreads)(self.env, tariff)
        self.pollers = BlindPollers(self.threads, self.plan)
        self.computed_polls: list[tuple[float, float]] = []  # from when until when
        self._last_submit = (-inf, 0)  # when, and by which client
        if not scenario.polling.asks_again:
            self.wait = self._get if self.strategy == "blocking" else self._be_told
        elif tariff.polls_are_computed:
            self.wait = self._poll_for_free
        elif tariff.polls_are_blind:
            self.wait = self._poll_blindly
        else:
            self.wait = self._poll

    def order(self, job: Job) -> Steps:
        """See one job through, from its submission until its client is finished with it."""
        while True:
            yield from self._submit(job)
            if job.outcome is None:
                if job.patience < inf:
                    self._cancel_in_time(job)
                if self.strategy == "none":
                    return
                yield from self.wait(job)
            if job.outcome != "cancelled":
                job.noticed = self.env.now
            self.server.heap.release(job)
            if job.outcome in ("completed", "cancelled") or job.tries > self.retry.times:
                return
            yield At(self.env, self.env.now + self.retry.delay, SEND + job.client)
            self.server.start_over(job)

    def _request(self, job: Job, kind: int, cost: float) -> Generator[simpy.Event, Any, Turn]:
        self.pollers.catch_up(self.env.now, job.client)
        return self.threads.enter(kind, cost)

    def _submit(self, job: Job) -> Steps:
        self._last_submit = (self.env.now, job.client)
        turn = yield from self._request(job, SUBMITS, self.tariff.submit_cost)
        if (may_go_on := self.server.submit(job)) is not None:
            yield may_go_on
        self.threads.leave(turn)

    def _cancel_in_time(self, job: Job) -> None:
        def give_up(_: simpy.Event, done: simpy.Event = job.done) -> None:
            if not done.triggered:
                self.server.design.cancel(job)
                if job.outcome == "cancelled":  # a client knows at once of its own cancel
                    job.noticed = self.env.now

        At(self.env, self.env.now + job.patience, GIVE_UP + job.job).callbacks.append(give_up)

    def _be_told(self, job: Job) -> Steps:
        yield job.done

    def _get(self, job: Job) -> Steps:
        """One more request, which keeps its thread until the job is done."""
        yield At(self.env, self.env.now, SEND + job.client)
        turn = yield from self._request(job, POLLS, self.tariff.poll_cost)
        job.polls += 1
        yield job.done
        self.threads.leave(turn)

    def _poll(self, job: Job) -> Steps:
        """Polling in full: sleep, ask, read the answer. The next two are shortcuts to the same result."""

        def poller(done: simpy.Event, polls: int = 0) -> Steps:
            while not done.triggered:
                yield At(self.env, self.env.now + self._gap(job, polls), SEND + job.client)
                if job.outcome == "cancelled":
                    return
                polls += 1
                job.polls += 1
                self.threads.leave((yield from self._request(job, POLLS, self.tariff.poll_cost)))

        answered = self.env.process(poller(job.done))
        yield job.done
        if job.outcome != "cancelled":
            yield answered

    def _gap(self, job: Job, polls: int) -> float:
        waits = isnan(job.started)
        ahead = self.server.design.ahead_of(job) if waits else polling.RUNNING
        running_for = 0.0 if waits else self.env.now - job.started
        if not callable(self.strategy):
            return polling.next_gap(self.plan, job.job, polls, ahead, running_for)
        gap = self.strategy(
            Status(polls, self.env.now - job.submitted, ahead if waits else None, running_for)
        )
        if not isinstance(gap, Real) or not self.env.now < self.env.now + gap < inf:
            raise InputError(f"polling.strategy gave {gap!r}. It must give the seconds to wait, above zero.")
        return gap

    def _poll_blindly(self, job: Job) -> Steps:
        """If the gap does not depend on the answer, only the poll that finds the job done needs an event."""
        if not job.service:  # it may start and end just after a reply, in the same instant
            return (yield from self._poll(job))
        place = self.pollers.join(job, self.env.now, self._gap(job, 0))
        yield job.done
        self.pollers.catch_up(self.env.now, client=0)
        polls, reply, due = self.pollers.leave(place)
        job.polls += polls
        if job.outcome == "cancelled":
            return
        if reply < self.env.now or not polls:  # the last answer came too early, so it takes one more poll
            yield At(self.env, due, SEND + job.client)
            job.polls += 1
            yield from self._request(job, POLLS, self.tariff.poll_cost)
        elif self.tariff.poll_cost or reply > self.env.now:
            yield At(self.env, reply, REPLY)

    def _poll_for_free(self, job: Job) -> Steps:
        """Polls at a fixed interval that cost nothing need no events at all."""
        since, interval = self.env.now, self.plan.gaps[0]
        yield job.done
        polls = polling.free_polls(since, interval, job.finished)
        if job.outcome == "cancelled":
            polls -= 1
        elif (since + polls * interval, job.client) < self._last_submit:
            polls += 1  # a job of no length has ended in the instant of that poll, but after it
        job.polls += polls
        self.computed_polls.append((since, since + polls * interval))
        if job.outcome != "cancelled":
            yield At(self.env, since + polls * interval, SEND + job.client)
