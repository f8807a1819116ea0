"""A whole scenario as SimPy processes, in an `Environment` that may hold processes of your own too."""

from collections.abc import Callable
from math import inf

import numpy as np
import simpy

from sim.model.clients import Clients
from sim.model.clock import SEND, At
from sim.model.designs import DESIGNS
from sim.model.draws import Draws
from sim.model.earliest_free import LATENCY, POLLS, SUBMITS
from sim.model.job import Job, Steps
from sim.model.run import Run, Traffic, job_columns
from sim.model.server import Design, Server
from sim.scenario import Scenario


class Model:
    """Make one, call `env.run()`, and read `record()`. `design` replaces the scenario's with your own."""

    def __init__(
        self,
        env: simpy.Environment,
        scenario: Scenario,
        design: Callable[[Server], Design] | None = None,
        draws: Draws | None = None,
    ) -> None:
        self.env, self.scenario = env, scenario
        draws = draws or Draws(scenario)
        self.server = Server(env, scenario, design or DESIGNS[scenario.design])
        self.clients = Clients(self.server, draws)
        self.jobs: list[Job] = []
        self._drawn = zip(
            draws.service, draws.payload, draws.result, draws.patience, draws.luck, strict=False
        )
        self._thinks = iter(draws.think)
        env.process(self.open_load(draws.arrivals.tolist()))
        for client, first_submit in enumerate(draws.first_submits.tolist()):
            env.process(self.closed_client(client, first_submit))

    def open_load(self, arrivals: list[float]) -> Steps:
        """Each job has a client of its own, which comes whatever the state of the server."""
        for client, time in enumerate(arrivals):
            yield At(self.env, time, SEND + client)
            self.env.process(self.clients.order(self.new_job(client)))

    def closed_client(self, client: int, time: float) -> Steps:
        while time < self.scenario.duration:
            yield At(self.env, time, SEND + client)
            if self.server.restarted is not None:
                yield self.server.restarted
                time = self.env.now
            else:
                think = next(self._thinks)
                yield from self.clients.order(self.new_job(client))
                time = self.env.now + think

    def new_job(self, client: int) -> Job:
        service, payload, result, patience, luck = next(self._drawn)
        job = Job(
            len(self.jobs), client, self.env.now, payload=payload, service=service, result=result, luck=luck
        )
        job.patience = inf if self.scenario.job.patience is None else patience
        self.jobs.append(job)
        return job

    def record(self) -> Run:
        """What happened, once the environment has run out of events."""
        threads = self.clients.threads
        traffic = Traffic(
            self.clients.tariff,
            threads.counts[POLLS],
            threads.counts[SUBMITS],
            threads.counts[LATENCY],
            held=np.reshape(threads.held, (-1, 2)).T,
            computed_polls=np.reshape(self.clients.computed_polls, (-1, 2)).T,
        )
        jobs, earlier = job_columns(self.jobs), job_columns(self.server.earlier_attempts)
        end = np.fmax(jobs["finished"], jobs["noticed"]).max(initial=self.scenario.horizon)
        crashes = [crash for crash in self.server.crashes if crash.time <= end]  # later ones meet nobody
        return Run.of(self.scenario, jobs, traffic, earlier, crashes)
