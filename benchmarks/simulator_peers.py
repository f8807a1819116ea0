"""The benchmark's workloads in cimba and in textbook SimPy. Each gives (jobs, mean wait), to be checked."""

import math
import random

import cimba as cb
import simpy
from cimba import inputs

RATE, OPEN_POOL, OPEN_JOBS = 7.2, 8, 1_000_000
CLIENTS, THINK, SERVICE, THREADS, COST, INTERVAL, HOUR = 200, 30.0, 10.0, 4, 0.005, 1.0, 3600.0
SIGMA = math.sqrt(math.log(2))  # a lognormal with a cv of 1
MU = math.log(SERVICE) - SIGMA**2 / 2


class CimbaOpen(cb.Model):
    gap: cb.Input[float] = inputs.dist.exponential(mean=1 / RATE)
    service: cb.Input[float] = inputs.dist.exponential(mean=1)
    queue: cb.Store[float]
    jobs: cb.Output[float]
    waited: cb.Output[float]

    @cb.process
    def arrivals(self):
        self.jobs, self.waited = 0.0, 0.0
        for _ in range(OPEN_JOBS):
            cb.hold(self.gap.next())
            self.queue.put(cb.now())

    @cb.process(copies=OPEN_POOL)
    def worker(self):
        while True:
            submitted = self.queue.get()
            self.jobs += 1
            self.waited += cb.now() - submitted
            cb.hold(self.service.next())


def cimba_polling_model(pool):
    class CimbaPolling(cb.Model):
        think: cb.Input[float] = inputs.dist.exponential(mean=THINK)
        threads: cb.Resource = cb.Resource(capacity=THREADS)
        queue: cb.Store[int]
        done: cb.Array[bool] = cb.Array(CLIENTS)
        submitted: cb.Array[float] = cb.Array(CLIENTS)
        clients: cb.Array[int] = cb.Array(1)
        jobs: cb.Output[float]
        waited: cb.Output[float]

        @cb.process(copies=CLIENTS)
        def client(self):
            self.jobs, self.waited = 0.0, 0.0
            me = self.clients[0]
            self.clients[0] += 1
            while True:
                cb.hold(self.think.next())
                if cb.now() >= HOUR:
                    return
                self.threads.acquire()
                cb.hold(COST)
                self.threads.release()
                self.done[me], self.submitted[me] = False, cb.now()
                self.queue.put(me)
                while not self.done[me]:
                    cb.hold(INTERVAL)
                    self.threads.acquire()
                    cb.hold(COST)
                    self.threads.release()

        @cb.process(copies=pool)
        def worker(self):
            while True:
                client = self.queue.get()
                self.jobs += 1
                self.waited += cb.now() - self.submitted[client]
                cb.hold(cb.random.lognormal(MU, SIGMA))
                self.done[client] = True

    return CimbaPolling()


def in_cimba(model):
    """The experiment is built once, outside the timing."""
    experiment = cb.Experiment(model, replications=1, window=cb.Window(duration=1e6), seed=1)

    def run():
        outputs = experiment.run(workers=1, on_failure="raise")[model]
        jobs, waited = float(outputs.jobs.values.sum()), float(outputs.waited.values.sum())
        return jobs, waited / jobs

    return run


def textbook_polling(pool):
    """A process for each client and job, and a Resource request for each poll."""
    env, draw, waits = simpy.Environment(), random.Random(1), []
    threads, workers = simpy.Resource(env, THREADS), simpy.Resource(env, pool)

    def request():
        with threads.request() as turn:
            yield turn
            yield env.timeout(COST)

    def job(submitted):
        with workers.request() as turn:
            yield turn
            waits.append(env.now - submitted)
            yield env.timeout(draw.lognormvariate(MU, SIGMA))

    def client():
        while True:
            yield env.timeout(draw.expovariate(1 / THINK))
            if env.now >= HOUR:
                return
            yield from request()
            running = env.process(job(env.now))
            while running.is_alive:
                yield env.timeout(INTERVAL)
                yield from request()

    for _ in range(CLIENTS):
        env.process(client())
    env.run()
    return len(waits), sum(waits) / len(waits)
