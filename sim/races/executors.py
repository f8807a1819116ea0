"""A model of ThreadPoolExecutor.

It starts a worker for each job until it is full, which allows all that reusing an idle one does.
Which worker runs which job then multiplies the schedules, and matters only to a program that can tell
threads apart. So a new worker is simply handed its first job, until a job is seen to ask who runs it.
"""

import threading
from collections import deque
from concurrent.futures import Future
from typing import Any

from sim.races.tasks import Sync, Task, here
from sim.races.threads import spawn, thread_join

IDLE = "waits for work from"  # a worker that waits so at the end is not deadlocked

Job = tuple[Future[Any], Any, tuple[Any, ...], dict[str, Any]]


class Pool(Sync):
    """Its state is the number of jobs in its queue, and whether it is shut down."""

    def __init__(self, subject: Any) -> None:
        super().__init__(subject, (0, subject._shutdown))
        self.jobs: deque[Job] = deque()
        self.workers: list[threading.Thread] = []

    def work(self, first: Job | None) -> None:
        task, executor = here.task, self.subject
        assert task
        task.pooled = True
        if hasattr(executor, "_initializer"):
            initializer, arguments = vars(executor)["_initializer"], vars(executor)["_initargs"]
        else:  # Python 3.14
            context = task.outside(vars(executor)["_create_worker_context"])
            initializer, arguments = context.initializer, context.initargs
        if initializer is not None:
            task.scheduler.visible(initializer)(*arguments)
        if first:
            _run(task, *first)
        while task.scheduler.wait(task, self, IDLE, any, changes=_has_jobs) and self.jobs:
            job = self.jobs.popleft()
            self.state = (len(self.jobs), self.state[1])
            _run(task, *job)


def _has_jobs(state: tuple[int, bool]) -> bool:
    return state[0] > 0


def _run(task: Task, future: Future[Any], function: Any, arguments: Any, keywords: Any) -> None:
    visible = task.scheduler.visible
    if visible(future.set_running_or_notify_cancel)():
        try:
            result = visible(function)(*arguments, **keywords)
        except (Exception, SystemExit) as error:
            visible(future.set_exception)(error)
        else:
            visible(future.set_result)(result)
    if task.held:  # the worker's next job would own that lock
        task.identify()


def submit(task: Task, executor: Any, function: Any, /, *arguments: Any, **keywords: Any) -> Future[Any]:
    scheduler = task.scheduler
    pool = scheduler.shadow(executor, Pool)
    if executor._threads:
        scheduler.doubt("uses an executor whose threads were started outside it")
    job: Job = (Future(), function, arguments, keywords)
    scheduler.wait(task, pool, "submits to")
    if pool.state[1]:
        raise RuntimeError("cannot schedule new futures after shutdown")
    task.effects += 1
    scheduler.starters.add(pool)
    grows = len(pool.workers) < executor._max_workers
    hands = grows and not scheduler.any_worker
    pool.jobs.extend(() if hands else (job,))
    pool.set((len(pool.jobs), False))
    if grows:
        prefix = executor._thread_name_prefix
        name = f"{'pool' if prefix.startswith('ThreadPoolExecutor-') else prefix}_{len(pool.workers)}"
        worker = threading.Thread(target=pool.work, args=(job if hands else None,), name=name, daemon=False)
        pool.workers.append(worker)
        spawn(task, worker)
    return job[0]


def shutdown(task: Task, executor: Any, wait: bool = True, *, cancel_futures: bool = False) -> None:
    pool = task.scheduler.shadow(executor, Pool)
    task.scheduler.wait(task, pool, "shuts down")
    task.effects += 1
    dropped = [*pool.jobs] if cancel_futures else []
    if cancel_futures:
        task.scheduler.tells_workers_apart = True  # or rather, a queued job from one that was handed over
        pool.jobs.clear()
    pool.set((len(pool.jobs), True))
    for job in dropped:
        task.scheduler.visible(job[0].cancel)()
    for worker in pool.workers if wait else ():
        thread_join(task, worker)
