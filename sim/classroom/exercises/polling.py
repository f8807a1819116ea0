"""Exercises on polling. The simulator judges them."""

import sim
from sim.classroom.exercises.exercise import Dice, Exercise, WrongAnswerError, number, require, scenario_of
from sim.scenario import Status

MOST_POLLS = 300  # for one job, after which a strategy has lost anyway


class PollRate(Exercise):
    kind, title = "predict", "How many polls a second?"

    def draw(self, dice: Dice) -> None:
        self.clients, self.interval = dice.between(240, 480, 20), dice.pick([2, 4, 5])
        self.workers, self.service = dice.pick([10, 15, 20, 30]), dice.pick([20, 30, 60])
        self.think = 10 * round(dice.between(25, 45) / 1000 * self.clients * self.service / self.workers)

    def text(self) -> str:
        return f"""
            {self.clients} clients share {self.workers} workers, which are never idle. A job takes
            {self.service} s. Each client polls every {self.interval} s until its report is ready, reads
            it for {self.think} s without polling, and orders the next. How many `polls_a_second` does the
            server get? Work it out on paper, to within 5%."""

    def judge(self, polls_a_second: object) -> str:
        answer = number("polls_a_second", polls_a_second)
        keys = {"clients.count": self.clients, "clients.think": self.think, "job.service": self.service}
        keys |= {"pool.size": self.workers, "polling.interval": self.interval, "duration": 4 * 3600}
        truth = sim.simulate(scenario_of(self.name, keys), 1, progress=False).estimates["polls_per_s"].mean
        require(
            abs(answer * self.interval / self.clients - 1) > 0.05,
            "That would be right if every client polled all the time. Some are reading: how many?",
        )
        require(
            abs(answer / truth - 1) <= 0.05,
            f"That is too {'many' if answer > truth else 'few'}. "
            "Find how many reports the pool finishes each "
            f"second. Each keeps a client reading for {self.think} s, and all the other clients poll.",
        )
        return f"The simulator counts {truth:.1f}. It is the waiting clients that make the load."


class WellTimed(Exercise):
    kind, title = "size", "Ask when there is hope"

    def draw(self, dice: Dice) -> None:
        self.quickest, self.spread = dice.between(60, 180, 10), dice.between(24, 48, 4)
        self.most_polls = dice.between(4, 6)
        self.most_lag = round(0.45 * self.spread / (self.most_polls - 0.5), 1)
        job = {"dist": "uniform", "low": self.quickest, "high": self.quickest + self.spread}
        keys = {"duration": "2h", "arrivals.rate": "5/min", "job.service": job, "pool.size": 64}
        self.scenario = scenario_of(self.name, keys)

    def text(self) -> str:
        return f"""
            An export takes between {self.quickest} and {self.quickest + self.spread} s, and never has to
            wait for a worker. Write a `strategy` that needs at most {self.most_polls} polls a job, and
            notices the result at most {self.most_lag:g} s late, both on average. It is called after the
            order and after each "not yet", and returns the seconds until the next poll. `status.polls`
            counts the polls so far, and `status.waited` is the time since the order.

            To try one out, set `"polling.strategy"` to it in `me.question("{self.name}").scenario`."""

    def judge(self, strategy: object) -> str:
        if not callable(strategy):
            raise WrongAnswerError("Give the function itself, without brackets after its name.")

        def next_gap(status: Status) -> float:
            require(
                status.polls < MOST_POLLS, f"One job has had {MOST_POLLS} polls. Wait longer between them."
            )
            try:
                gap = strategy(status)
            except Exception as error:
                raise WrongAnswerError(f"Your strategy raised {type(error).__name__}: {error}") from None
            return number("the time to the next poll", gap, 0.001, 3600)

        found = sim.simulate(
            self.scenario.replace({"polling.strategy": next_gap}), 1, progress=False
        ).estimates
        polls, lag = found["polls_per_job"].mean, found["notice_lag_mean"].mean
        facts = f"It needs {polls:.1f} polls a job, and notices {lag:.1f} s late."
        require(polls <= self.most_polls, f"{facts} Which of those polls had no chance of a yes?")
        require(lag <= self.most_lag, f"{facts} Ask more often at the times when the job can end.")
        return f"{facts} Knowing the job is worth more than asking often."


EXERCISES = {"7a": PollRate, "7b": WellTimed}
