"""A deployed bean, and what the container does around each of its methods:

    choose the transaction -> take an instance -> run the method -> commit or roll back -> give it back

Synchronous calls, asynchronous jobs and messages all come through `Bean.invoke`.
"""

from concurrent import futures
from typing import TYPE_CHECKING, Any

from reference_impl.calls import Call, Managed
from reference_impl.definitions import BeanDefinition, Method
from reference_impl.errors import (
    BeanError,
    DeploymentError,
    TransactionRolledBackError,
    application_mark,
    log,
    summary,
)
from reference_impl.instances import InstancePool, Instances, SessionInstance, SingletonInstance
from reference_impl.jobs import Job
from reference_impl.proxies import Proxy
from reference_impl.store import Session
from reference_impl.transactions import Transaction, choose

if TYPE_CHECKING:
    from reference_impl.container import Container

Arguments = tuple[Any, ...]
Keywords = dict[str, Any]


class Bean:
    def __init__(self, definition: BeanDefinition, container: "Container") -> None:
        self.definition = definition
        self.container = container
        self.access_timeout = container.access_timeout
        self._here = container.here
        self._store = container.store
        self.shared = SingletonInstance(self) if definition.kind == "singleton" else InstancePool(self)
        self.sessions: dict[Instances, None] = {}  # stateful instances that are still owed a @pre_destroy
        self._local_view = Proxy(self.shared, remote=False)

    def __repr__(self) -> str:
        return f"<{self.definition.kind} bean {self.definition.name}>"

    def proxy(self, instances: Instances | None = None, remote: bool = False) -> Any:
        """A client's reference. For a stateful bean it begins a session, unless `instances` names one."""
        if self.definition.kind == "stateful":
            return Proxy(instances or SessionInstance(self), remote)
        return Proxy(self.shared, remote) if remote else self._local_view

    # One call

    def invoke(
        self,
        instances: Instances,
        method: Method,
        args: Arguments,
        kwargs: Keywords,
        job: Job | None = None,
        receipt: Session | None = None,
    ) -> Any:
        here = self._here
        outer = here.call
        # A job has an outer call only if its caller runs it, and even then it gets none of its transaction.
        callers = outer.transaction if outer is not None and job is None else None
        transaction = (
            choose(method, callers, self._store) if receipt is None else Transaction(self._store, receipt)
        )
        joined = transaction is callers
        call = Call(outer, method, instances, job)
        call.instance = instance = instances.acquire(call, method)
        call.transaction = transaction
        broken = False
        try:
            here.call = call
            result = method.function(instance, *args, **kwargs)
            if job is not None or result is instance:
                _check_result(call, method, result)
            return result
        except BaseException as error:
            mark = application_mark(error, method.raises)
            broken = mark is None
            if transaction is not None and (mark is None or mark.rollback):
                transaction.rollback_only = True
            if not broken or not isinstance(error, Exception):  # Ctrl-C must stay Ctrl-C
                raise
            if job is None or job.future is not None:  # a fire-and-forget job logs all its failures itself
                log.error("System exception in %s", method, exc_info=error)
            doomed = joined and transaction is not None
            wrapper = TransactionRolledBackError if doomed else BeanError
            if isinstance(error, wrapper):
                raise
            raise wrapper(f"{method} failed with {summary(error)}") from error
        finally:
            call.transaction = None
            try:
                if transaction is not None and not joined:
                    transaction.complete()  # before the release: the next call must see this one's writes
            finally:
                here.call = outer
                instances.release(call, method, broken)

    def deliver(self, message: object, receipt: Session) -> None:
        """Run `on_message`. Committing `receipt` acknowledges the message."""
        method = self.definition.methods["on_message"]
        if method.transaction == "REQUIRED":
            self.invoke(self.shared, method, (message,), {}, receipt=receipt)
            return
        try:
            self.invoke(self.shared, method, (message,), {})
        except Exception as error:
            if application_mark(error, method.raises) is not None:
                receipt.commit()
            raise
        receipt.commit()

    # The life of an instance

    def start(self) -> None:
        try:
            if isinstance(self.shared, SingletonInstance):
                if self.definition.options["startup"]:
                    self.shared.instance()
            elif self.definition.kind != "stateful":
                self.shared.fill()
        except BeanError as error:
            raise DeploymentError(str(error)) from error.__cause__

    def create(self, instances: Instances) -> object:
        definition = self.definition
        try:
            instance = definition.cls()
            for reference in definition.references:
                setattr(instance, reference.attribute, self.container.naming.inject(definition, reference))
            self._call_back("post_construct", instances, instance)
        except Exception as error:
            log.error("Could not make an instance of %s", definition.name, exc_info=error)
            raise BeanError(
                f"Making an instance of {definition.name} failed with {summary(error)}"
            ) from error
        if definition.kind == "stateful" and definition.callbacks["pre_destroy"]:
            self.sessions[instances] = None
        return instance

    def destroy(self, instances: Instances, instance: object) -> None:
        try:
            self._call_back("pre_destroy", instances, instance)
        except Exception:
            log.exception("@pre_destroy of %s failed", self.definition.name)

    def close(self) -> None:
        for instances in [*self.sessions, self.shared]:
            instances.close()
        self.sessions.clear()

    def _call_back(self, event: str, instances: Instances, instance: object) -> None:
        for method in self.definition.callbacks[event]:
            call = Call(self._here.call, method, instances)
            call.instance = instance
            with Managed(self._here, call, choose(method, None, self._store)):
                method.function(instance)


def _check_result(call: Call, method: Method, result: object) -> None:
    if result is call.instance:
        raise TypeError(
            f"{method} returned self, which would let its caller in past the container. "
            "Return context.business_object() instead."
        )
    if method.returns == "Future" and not isinstance(result, futures.Future):
        raise TypeError(
            f"{method} promises a Future but returned {type(result).__name__}. Return AsyncResult(value)."
        )
