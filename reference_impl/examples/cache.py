"""Failure 3: with no database to turn to, the thread keeps its results in a shared dict.

Between its look at the cache and its update lies the slow work. Threads that want the same report all
build it, and each update is made from an old copy, which wipes out the updates made since.
"""

import threading

from reference_impl import AsyncResult, Container, Future, asynchronous, resource, singleton, stateless
from reference_impl.examples import work
from reference_impl.examples.evidence import Design, Evidence, Meter, finish, pick, watching

Cache = dict[str, dict[int, str]]  # customer -> pages -> report


@stateless
class RogueCaching:
    cache: Cache = resource()
    render: work.Render = resource(default=work.render)

    def order(self, customer: str, pages: int) -> threading.Thread:
        thread = threading.Thread(target=self._build, args=(customer, pages), name="rogue")
        thread.start()
        return thread

    def _build(self, customer: str, pages: int) -> None:
        reports = self.cache.get(customer, {})
        if pages not in reports:
            self.cache[customer] = {**reports, pages: self.render(customer, pages)}


@singleton
class Shelf:
    """The container's lock makes each method one step. The slow work stays outside, between two steps."""

    cache: Cache = resource()

    def claim(self, customer: str, pages: int) -> bool:
        if pages in self.cache.get(customer, {}):
            return False
        self.put(customer, pages, "in preparation")
        return True

    def put(self, customer: str, pages: int, report: str) -> None:
        self.cache[customer] = {**self.cache.get(customer, {}), pages: report}


@stateless
class AsyncCaching:
    shelf: Shelf = resource()
    render: work.Render = resource(default=work.render)

    @asynchronous
    def order(self, customer: str, pages: int) -> Future[None]:
        if self.shelf.claim(customer, pages):
            self.shelf.put(customer, pages, self.render(customer, pages))
        return AsyncResult(None)


def shared_cache(design: Design = "rogue", render: work.Render = work.render) -> Evidence:
    """Four orders arrive together, two each for two of Ada's reports."""
    beans = pick(design, [RogueCaching], [AsyncCaching, Shelf])
    cache: Cache = {}
    meter = Meter(render)
    orders = [1, 2, 1, 2]
    with watching(), Container(*beans, resources={"cache": cache, "render": meter}) as container:
        service = container.lookup(beans[0].__name__)
        finish(*[service.order("ada", pages) for pages in orders])
    wanted, cached = len(set(orders)), len(cache.get("ada", {}))
    facts = {"wanted": wanted, "built": meter.calls, "cached": cached}
    facts |= {"duplicates": meter.calls - wanted, "lost_updates": wanted - cached}
    return Evidence("each report is built once, and is in the cache", meter.calls == cached == wanted, facts)
