"""How large? The smallest pool, and where asked the queue and heap, that meets some requirements.

study.py          `size` itself: start reading here
requirements.py   such as `wait_p95<=30s`, and the test of one
trials.py         one candidate, with as many replications as it takes
search.py         which candidate to try next
answer.py         what comes back, in words; page.py makes a web page of it
"""

from sim.studies.size.answer import Sizing
from sim.studies.size.study import size

__all__ = ["Sizing", "size"]
