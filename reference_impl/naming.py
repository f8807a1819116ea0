"""Finds what a bean asks for, by injection or by look-up. Java calls this JNDI.

A bean uses *logical* names. A deployment descriptor may bind each to a *global* name, under which the
queue, bean or other resource is really known; a name that nothing binds is its own global name.
"""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from reference_impl.definitions import BeanDefinition, Reference, logical_name
from reference_impl.errors import DeploymentError, NameNotFoundError, NoSuchBeanError
from reference_impl.marks import NO_DEFAULT
from reference_impl.messaging import MessagingError

if TYPE_CHECKING:
    from reference_impl.beans import Bean

Provider = Callable[[str], object]  # from a global name to the resource


class Naming:
    def __init__(
        self, beans: Mapping[str, "Bean"], providers: Mapping[type, Provider], resources: Mapping[str, object]
    ) -> None:
        self._beans = beans
        self._providers = providers  # the container's own kinds of resource
        self._resources = resources  # the application's, by name

    def bean(self, what: object) -> "Bean":
        """The session bean with this name, of this class, or alone in having this base class."""
        found = self._matching(what)
        if len(found) == 1 and found[0].definition.kind != "message-driven":
            return found[0]
        label = getattr(what, "__name__", what)
        if len(found) > 1:
            names = ", ".join(bean.definition.name for bean in found)
            raise NoSuchBeanError(f"Several beans are a {label}: {names}. Ask for one by name.")
        if found:
            raise NoSuchBeanError(
                f"{label} is message-driven, and takes no calls. Send a message to its queue."
            )
        if isinstance(what, type) and label in self._beans:
            raise NoSuchBeanError(
                f"This container holds another class named {label}. If you have run the cell that defines "
                f"{label} again, run the cells that use it too, and make a new Container."
            )
        raise NoSuchBeanError(
            f"No bean {label!r} is deployed; there are: {', '.join(self._beans) or 'none'}. Pass it to "
            "Container(...)."
        )

    def inject(self, bean: BeanDefinition, reference: Reference) -> object:
        name = reference.name
        if name is None and (reference.attribute in self._resources or not self._matching(reference.kind)):
            name = reference.attribute
        try:
            return self.find(bean, reference.kind, name)
        except NameNotFoundError:
            if reference.default is NO_DEFAULT:
                raise
            return reference.default

    def check(self, bean: BeanDefinition) -> None:
        """Try every injection now, so that a mistake shows at deployment."""
        for reference in bean.references:
            try:
                self.inject(bean, reference)
            except (NameNotFoundError, NoSuchBeanError, MessagingError) as error:
                raise DeploymentError(
                    f"{bean.name}.{reference.attribute} cannot be injected. {error}"
                ) from None

    def find(self, bean: BeanDefinition | None, kind: object, name: str | None) -> Any:
        """`kind` is a class, the name of one, or None; `bean` is whose logical name this is."""
        if name is not None:
            name = logical_name(name)
            if bean is not None and kind is None:  # a name alone: the bean may have declared its type
                for reference in bean.references:
                    if name == (reference.name or reference.attribute) and reference.kind is not None:
                        return self.inject(bean, reference)
                kind = bean.declared.get(name)
            if bean is not None:
                name = bean.global_name(name)
            if name in self._resources:
                return self._resources[name]
        for cls, provider in self._providers.items():
            if kind is cls or kind == cls.__name__:
                return provider(name or "")
        matching = self._matching(kind)
        if name in self._beans:
            found = self.bean(name)
            if matching and found not in matching:
                raise NoSuchBeanError(
                    f"The bean {name!r} is no {getattr(kind, '__name__', kind)}. Correct the name."
                )
            return found.proxy()
        is_outdated = isinstance(kind, type) and kind.__name__ in self._beans and not matching
        if is_outdated or (name is None and matching):
            return self.bean(kind).proxy()
        for cls in self._providers:
            if isinstance(kind, type) and kind.__name__ == cls.__name__:  # after `from queue import Queue`
                raise NameNotFoundError(
                    f"That type is {kind.__module__}.{kind.__name__}. "
                    f"Write `from reference_impl import {cls.__name__}` after the other import."
                )
        wanted = " ".join(filter(None, [str(getattr(kind, "__name__", kind or "")), name and repr(name)]))
        known = [*(cls.__name__ for cls in self._providers), *self._beans, *map(repr, self._resources)]
        raise NameNotFoundError(
            f"There is no {wanted}; there are: {', '.join(known)}. Name one of these types, "
            "pass the bean to Container(...), or supply it with Container(resources={name: value})."
        )

    def _matching(self, what: object) -> list["Bean"]:
        beans = self._beans.values()
        if isinstance(what, str):
            named = [bean for bean in beans if bean.definition.name == what]
            return named or [bean for bean in beans if bean.definition.cls.__name__ == what]
        exact = [bean for bean in beans if bean.definition.cls is what]
        return exact or [bean for bean in beans if what in bean.definition.cls.__mro__[:-1]]
