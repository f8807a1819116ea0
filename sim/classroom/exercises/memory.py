"""Exercises on payloads. The simulator judges the sums, and the explorer the repair."""

from functools import partial
from typing import Any

import sim
from reference_impl import Container
from sim.classroom.exercises.exercise import Dice, Exercise, number, require, scenario_of, whole
from sim.classroom.exercises.proof import a_class, prove, require_a_worker, require_called

SCHEMA = "create table documents (id integer primary key, content blob); create table texts (text text)"
_TOO_SOON = "Can the job see the document before the commit?"


class TimeToCrash(Exercise):
    kind, title = "predict", "How long until the crash?"

    def draw(self, dice: Dice) -> None:
        self.workers, self.service = dice.pick([8, 12, 16, 20]), dice.pick([15, 20, 30])
        self.per_minute = self.workers * 60 // self.service + dice.between(8, 20)
        self.payload = dice.between(3, 8)
        self.heap = 100 * self.payload * dice.between(3, 6)

    def text(self) -> str:
        return f"""
            An idle server has {self.workers} workers, an unbounded queue, and {self.heap} MB of heap for
            payloads. From now on {self.per_minute} jobs arrive each minute, evenly spaced. Each takes
            {self.service} s and carries {self.payload} MB. After how many `minutes` does it crash? Be
            right to within 10%."""

    def judge(self, minutes: object) -> str:
        answer = number("minutes", minutes)
        burst = {"at": 0, "jobs": 90 * self.per_minute, "over": "90min"}
        keys = {"duration": "90min", "arrivals.bursts": [burst], "pool.size": self.workers}
        keys |= {
            "job.service": self.service,
            "job.payload": f"{self.payload}MB",
            "memory.heap": f"{self.heap}MB",
        }
        truth = sim.simulate(scenario_of(self.name, keys), 1, progress=False).crashes[0].time / 60
        require(answer < 30 * truth, "That is far too late. Have you given seconds?")
        require(
            answer >= 0.9 * truth,
            "That is too soon. Finished jobs give their memory back: how many a minute?",
        )
        require(answer <= 1.1 * truth, "That is too late. Take arrivals less departures, times the payload.")
        return f"The simulated server crashes after {truth:.1f} minutes. Only the excess piles up."


class SafeQueue(Exercise):
    kind, title = "size", "A queue that cannot burst the heap"

    def draw(self, dice: Dice) -> None:
        self.workers, self.usual = dice.between(8, 24, 4), dice.between(2, 4)
        self.largest, self.heap = dice.pick([7, 9, 11, 13]), dice.pick([512, 768, 1024, 1536])

    def text(self) -> str:
        return f"""
            Documents are {self.usual} MB on average, and uploads above {self.largest} MB are refused.
            There are {self.workers} workers, and {self.heap} MB of heap for payloads. What is the largest
            number of waiting `places` with which no load whatever can crash the server? Jobs that find
            none are rejected."""

    def _crashes(self, places: int) -> bool:
        keys = {
            "arrivals.bursts": [{"at": 0, "jobs": 1000}],
            "job.service": 30,
            "memory.heap": f"{self.heap}MB",
        }
        keys |= {"job.payload": f"{self.largest}MB", "pool.size": self.workers, "pool.queue": places}
        return bool(sim.simulate(scenario_of(self.name, keys), 1, progress=False).crashes)

    def judge(self, places: object) -> str:
        count = whole("places", places)
        fits_alone = count * self.largest <= self.heap
        cause = (
            "Running jobs hold their documents too."
            if fits_alone
            else "Reckon with the worst day, not the mean."
        )
        require(not self._crashes(count), f"A burst of the largest documents crashes it. {cause}")
        require(
            self._crashes(count + 1), "That is safe, and so is a longer queue, which would reject fewer jobs."
        )
        return "It survives a burst of the largest documents, and with one place more it would not."


class PassAnId(Exercise):
    kind, title = "repair", "Pass an id"

    def draw(self, dice: Dice) -> None:
        self.kilobytes = dice.between(20, 60)

    def text(self) -> str:
        return f"""
            The bean below stores a document of {self.kilobytes} kB, and then hands it to its job all the
            same. Repair it, so that the job carries only an id, and loads the document from the table
            `documents (id, content)`. It has to work in every schedule. An insert's result has a
            `lastrowid`, and a select's has `fetchone()`."""

    def _program(self, bean: type[Any]) -> None:
        document = b"scan" * 250 * self.kilobytes
        read: list[int] = []

        def read_text(content: bytes) -> str:
            require_a_worker(container, "read_text")
            require(content == document, "read_text was given something other than the document.")
            require(
                content is not document,
                "The document stayed in memory while the job waited. Load it by its id.",
            )
            read.append(len(content))
            return "the text"

        with Container(bean, pool_size=1, schema=SCHEMA, resources={"read_text": read_text}) as container:
            container.execute("insert into documents (content) values ('an earlier document')")
            container.lookup(bean).upload(document)
            container.wait_until_idle()
            texts = container.execute("select text from texts")
            payload = sum(job.payload for job in container.jobs())
        require(payload < 1000, f"The job carries {payload:,.0f} bytes.")
        require(texts == [("the text",)], f"The text was not saved. {_TOO_SOON}")
        require_called(read, "read_text")

    def judge(self, bean: object) -> str:
        return prove(partial(self._program, a_class("bean", bean)), if_raised=_TOO_SOON)


EXERCISES = {"6a": TimeToCrash, "6b": SafeQueue, "6c": PassAnId}
