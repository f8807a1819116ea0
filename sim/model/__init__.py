"""The engines. Each turns a scenario and its random draws into a `Run`, whose heart is the job table.

model.py      a whole scenario in a SimPy Environment: start reading here
clients.py    what a client does: submit, wait, poll, cancel, retry, think
requests.py   the request threads, which submits and polls share; pollers.py spares most polls an event
server.py     heap, cores and crashes: what all three designs run on
pool.py       the `async` design; designs.py has `queue` and `rogue`
recursion.py  the same job table without events, where service is first come, first served;
              earliest_free.py has the step that it shares with the request threads
"""

from sim.model.designs import MessageQueue, RogueThreads
from sim.model.job import Job
from sim.model.model import Model
from sim.model.pool import Pool
from sim.model.server import Design, Server

__all__ = ["Design", "Job", "MessageQueue", "Model", "Pool", "RogueThreads", "Server"]
