"""A sizing, from its question to its answer.

Each search runs twice: on one replication, to get near cheaply, and from there on all of them. What is
reported comes from the second alone. A larger queue is taken to reject fewer jobs, and more load never to
mend a requirement. A larger pool may do harm.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike

from sim.analysis.occupancy import Occupancy
from sim.analysis.steady_state import AMPLE, SETTLED, offered_rate, results_pile_up, settling_time
from sim.errors import InputError
from sim.model.limits import check_replications, estimate
from sim.progress import progress_bar
from sim.scenario import Scenario
from sim.scenario.schema import MOST_THREADS
from sim.scenario.units import format_size
from sim.simulation import expected_seconds, simulate
from sim.studies.size.answer import Headroom, Question, Sizing
from sim.studies.size.requirements import Requirement, Verdict
from sim.studies.size.search import first, valley
from sim.studies.size.trials import LONGEST_LOOK, Changes, Judge, Trial

MOST_LOAD = 10  # times the scenario's; the headroom is followed this far
MANY_JOBS = 500_000  # in one replication, which then varies little from the next
UNBOUNDED = "unbounded"
USUAL_RUNS = 25  # for the progress bar
HELPED_BY_PLACES = {("rejected", True), ("rejected_share", True), ("completed", False), ("throughput", False)}

Try = Callable[[Changes, Sequence[Requirement]], Trial]


def size(
    scenario: Scenario | str | PathLike[str],
    require: str | Iterable[str],
    replications: int | None = None,
    *,
    queue: bool = False,
    heap: bool = False,
    confidence: float = 0.95,
    progress: bool | None = None,
) -> Sizing:
    """Find the smallest pool that meets every requirement, such as "wait_p95<=30s", with this confidence.

    With `queue`, also the fewest waiting places for that pool; with `heap`, the heap that it needs.
    Each candidate gets 10 `replications` at first, or 5 if one alone has very many jobs.
    """
    scenario = Scenario.of(scenario, any_size=True)
    asked = [Requirement.parse(text) for text in ([require] if isinstance(require, str) else require)]
    if replications is None:
        replications = 5 if scenario.arrivals and estimate(scenario).jobs >= MANY_JOBS else 10
    check_replications(replications)
    question = Question(scenario, list(dict.fromkeys(asked)), int(replications), confidence, queue, heap)
    _check(question)
    search = _Search(question)
    with progress_bar(scenario.name, 1, progress is not False) as report:
        search.judge.on_run = lambda runs: report(1 - math.exp(-runs / USUAL_RUNS))
        answer = search.answer()
    search.judge.on_run = None
    return answer


def _check(question: Question) -> None:
    scenario = question.scenario
    if not question.requirements:
        raise InputError('Give a requirement, such as "wait_p95<=30s".')
    if not 0.5 < question.confidence < 1:
        raise InputError(f"confidence cannot be {question.confidence}. Give a share above 0.5 and below 1.")
    if scenario.design == "rogue":
        raise InputError("The rogue design has no pool to size. Set design to async or queue.")
    if question.queue and scenario.design == "queue":
        raise InputError("A message queue is on disk and has no limit to size. Size the pool alone.")
    if question.heap and results_pile_up(scenario):
        raise InputError("No result is ever claimed, so no heap is enough. Set memory.result_expiry.")
    if question.queue and not _helped_by_places(question.requirements):
        raise InputError(
            "Without a limit on rejections, the smallest queue is none at all. "
            'Add a requirement such as "rejected_share<=0.1%".'
        )


def _helped_by_places(requirements: Sequence[Requirement]) -> list[Requirement]:
    return [each for each in requirements if (each.metric, each.is_ceiling) in HELPED_BY_PLACES]


def _fits(heap: float) -> Requirement:
    return Requirement("memory_peak", "<=", heap, f"memory_peak<={format_size(heap)} (the heap)")


class _Search:
    def __init__(self, question: Question) -> None:
        self.question, scenario = question, question.scenario
        # A crash empties the queue, and so makes waits look short. The heap is a requirement instead.
        self.requirements = list(question.requirements)
        limits = [
            each.limit for each in self.requirements if each.metric == "memory_peak" and each.is_ceiling
        ]
        if (heap := scenario.memory.heap) and not question.heap and heap < min(limits, default=math.inf):
            self.requirements.append(_fits(heap))
        self.judge = Judge(
            scenario.replace({"memory.heap": None}), question.replications, question.confidence
        )
        if question.replications == 1 and not self.judge.is_exact:
            raise InputError("One replication of a random scenario gives no confidence. Ask for 2 or more.")
        self.places: dict[int, int] = {}  # by pool, the queue that was last found for it

    def answer(self) -> Sizing:
        self._lengthen(Trial(self.judge.width(MOST_THREADS), ()))  # as far as the jobs alone call for
        best = self._smallest_pool()
        while best.samples and self._lengthen(best):
            best = self._smallest_pool()
        return self._found(best) if best.meets else self._no_answer(best)

    def _lengthen(self, trial: Trial) -> bool:
        """A run that is too short to settle flatters a small pool. Make it longer, if time allows."""
        scenario = self.judge.configured(trial.changes)
        settling = settling_time(scenario)
        if scenario.horizon >= SETTLED * settling or any(r.is_tied_to_duration for r in self.requirements):
            return False
        seconds = self.judge.replications * expected_seconds(scenario, trial.engine)
        times = math.floor(min(AMPLE * settling / scenario.horizon, LONGEST_LOOK / 2 / (seconds or math.inf)))
        if times >= 2:
            self.judge.start_over({"duration": times * scenario.horizon})
        return times >= 2

    def _found(self, best: Trial) -> Sizing:
        question, judge, smaller = self.question, self.judge, []
        if best.pool > 1:
            smaller.append(self._pool(judge.decide, best.pool - 1))
        if (places := best.changes.get("pool.queue")) and places != UNBOUNDED:
            smaller.append(judge.decide(best.changes | {"pool.queue": places - 1}, self.requirements))
        if not question.heap:
            return Sizing(question, judge, best, smaller, self._headroom(best))

        def with_heap(heap: int) -> Trial:
            trial = judge.look(changes, [*self.requirements, _fits(heap)], replications)
            return replace(trial, changes=changes | {"memory.heap": heap})

        changes, replications = best.changes, best.replications
        need, step = self._heap_needed(best)
        heap = math.ceil(need / step) * step
        if heap > step and not (tight := with_heap(heap - step)).meets:
            smaller.append(tight)
        return Sizing(question, judge, with_heap(heap), smaller, self._headroom(best))

    def _smallest_pool(self) -> Trial:
        """The answer, or else the nearest miss."""
        glance, decide = (partial(self._pool, how) for how in (self.judge.glance, self.judge.decide))
        guess = step = self._first_guess()
        if self.question.queue:  # each pool costs a search of its own, so get near without those first
            guess, step = _steer(self._unbounded, guess, step).pool, 1
        near = _steer(glance, guess, step)
        if not near.meets and (miss := decide(near.pool)).verdict == Verdict.FAILS:
            return miss
        return _steer(decide, near.pool, step=1)

    def _no_answer(self, miss: Trial) -> Sizing:
        """Look for each requirement alone, to tell one that is out of reach from two that conflict."""
        if miss.refusal:
            raise InputError(miss.refusal)
        if miss.overload or miss.verdict == Verdict.UNSURE:
            return Sizing(self.question, self.judge, miss, [])

        def alone(at: int, pool: int) -> Trial:
            trial = self._pool(self.judge.glance, pool)
            return replace(trial, checks=[trial.checks[at]])

        decide, trials, hopeless = partial(self._pool, self.judge.decide), {miss.pool: miss}, []
        for at, check in enumerate(miss.checks):
            if math.isnan(check.mean):
                raise InputError(
                    f"This scenario gives no value of {check.requirement.metric}. "
                    "`beanlab run` shows the metrics that it has."
                )
            if check.verdict != Verdict.MEETS:
                pool = _nearest(_explore(partial(alone, at), miss.pool, step=1)).pool
                trial = trials[pool] = decide(pool)
                if trial.meets:  # the one replication that steered the search was unlucky
                    return self._found(_steer(decide, pool, step=1))
                if trial.checks[at].verdict == Verdict.FAILS:
                    hopeless.append(replace(trial, checks=[trial.checks[at]]))
        if hopeless:
            return Sizing(self.question, self.judge, hopeless[0], hopeless[1:])
        best = trials.pop(_nearest(list(trials.values())).pool)
        return Sizing(self.question, self.judge, best, list(trials.values()), conflict=True)

    def _first_guess(self) -> int:
        """The workers that the mean load keeps busy, and some to spare."""
        scenario = self.judge.scenario
        if self.judge.replay and scenario.horizon:
            rate: float | None = len(self.judge.replay.arrivals) / scenario.horizon
        else:
            rate = offered_rate(scenario)
        busy = (rate or 0) * scenario.mean_service
        return min(math.ceil(busy + math.sqrt(busy)) or scenario.pool.size, MOST_THREADS)

    def _pool(self, how: Try, workers: int) -> Trial:
        """If the queue is sought too, each pool is tried with the fewest places that it needs."""
        changes = self.judge.width(workers)
        if self.question.queue:
            changes["pool.queue"] = self._fewest_places(how, changes)
        return how(changes, self.requirements)

    def _unbounded(self, workers: int) -> Trial:
        return self.judge.glance(self.judge.width(workers) | {"pool.queue": UNBOUNDED}, self.requirements)

    def _fewest_places(self, how: Try, changes: Changes) -> int | str:
        """Unbounded if no number is enough."""
        helped, workers = _helped_by_places(self.requirements), changes["pool.size"]
        unbounded = how(changes | {"pool.queue": UNBOUNDED}, helped)
        if unbounded.samples and not unbounded.meets:
            return UNBOUNDED
        most = int(unbounded.samples["queue_peak"].max()) if unbounded.samples else MOST_THREADS
        nearest = min(self.places, key=lambda pool: abs(pool - workers), default=0)
        guess = self.places.get(nearest, most // 2 if unbounded.samples else 0)
        step = 1 if nearest == workers else 1 + guess // 2
        # An overloaded pool turns its surplus away however many places it has, so try the most first.
        plenty = changes | {"pool.queue": min(most, 1000 * workers)}
        if not unbounded.samples and not how(plenty, helped).meets:
            return UNBOUNDED
        places = first(lambda n: how(changes | {"pool.queue": n}, helped).meets, guess, 0, most, step)
        self.places[workers] = places
        return places

    def _heap_needed(self, best: Trial) -> tuple[float, int]:
        """Bytes, and the step to round up to: three digits, but nothing finer than whole megabytes."""
        need = self.judge.look(best.changes, [_fits(math.inf)], best.replications).checks[0].bound
        scenario = self.judge.configured(best.changes)
        if scenario.replay and scenario.replay.service is not None and not scenario.replay.service.all():
            # A job of no length is in no level over time, yet its payload has to fit for an instant.
            run = simulate(scenario, 1, progress=False).run
            need = max(need, Occupancy(run).all_bytes.peak(touching=True))
        if math.isinf(need):
            raise InputError(
                f"With a pool of {best.pool}, the backlog is still growing when the run ends, so no heap "
                'can be given. Raise duration, or add a requirement such as "wait_p95<=30s".'
            )
        if not need:
            raise InputError("Nothing takes up memory, so there is no heap to size. Set job.payload.")
        return need, 10 ** max(6, math.floor(math.log10(need)) - 2)

    def _headroom(self, best: Trial) -> Headroom:
        """Raise the load by one client, or by one percent, until a requirement is no longer met."""
        scenario, requirements = self.judge.scenario, [check.requirement for check in best.checks]
        now = scenario.clients.count if scenario.clients else 100
        most = min(now * MOST_LOAD, MOST_THREADS)

        def load(units: int) -> Changes:
            if scenario.arrivals:
                return {"arrivals.scale": round(scenario.arrivals.scale * units / now, 10)}
            return {"clients.count": units}

        def under(replications: int, units: int) -> Trial:
            return self.judge.look(best.changes | load(units), requirements, replications)

        near = first(lambda n: not under(1, n).meets, now + 1, now + 1, most, 1 + now // 50)
        limit = first(lambda n: not under(best.replications, n).meets, near - 1, now + 1, most)
        beyond = under(best.replications, limit) if limit <= most else None
        return Headroom((limit - 1 - now) / now, load(limit - 1), beyond)


def _steer(attempt: Callable[[int], Trial], guess: int, step: int) -> Trial:
    """The smallest pool that meets all, or else the nearest miss."""
    seen = _explore(attempt, guess, step)
    if not (near := _nearest(seen)).meets:
        return near
    lowest = 1 + max((trial.pool for trial in seen if trial.pool < near.pool), default=0)
    step = min(step, 1 + (near.pool - lowest) // 2)
    return attempt(first(lambda pool: attempt(pool).meets, near.pool - step, lowest, near.pool - 1, step))


def _explore(attempt: Callable[[int], Trial], guess: int, step: int) -> list[Trial]:
    """Try pools until one meets all, or none can."""
    seen: dict[int, Trial] = {}

    def is_last(pool: int) -> bool:
        """A pool that is never full behaves like any larger one."""
        samples = seen[pool].samples
        return bool(samples and samples["threads_peak"].max() < pool)

    for pool in valley(lambda pool: seen[pool].shortfall, is_last, guess, step, MOST_THREADS):
        seen[pool] = attempt(pool)
        if seen[pool].meets:
            break
    return list(seen.values())


def _nearest(trials: Sequence[Trial]) -> Trial:
    """If none could be run, the largest: what stops it cannot be the pool."""
    if not any(trial.samples for trial in trials):
        return max(trials, key=lambda trial: trial.pool)
    return min(trials, key=lambda trial: (-trial.verdict, trial.shortfall, not trial.samples, trial.pool))
