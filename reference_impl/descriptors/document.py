"""One descriptor file as a tree that remembers which of its elements were read.

Elements are matched by local name and in any order, so one reader serves EJB 2.0 to 4.0. No DTD or
schema is fetched, and a file that declares an entity is refused.
"""

import difflib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from os.path import expanduser
from pathlib import Path
from typing import TypeVar
from xml.etree.ElementTree import Element, ParseError

from defusedxml import DefusedXmlException
from defusedxml.ElementTree import DefusedXMLParser

from reference_impl.errors import DeploymentError

T = TypeVar("T")

MAX_BYTES = 5_000_000
ROOTS = ("ejb-jar", "sun-ejb-jar", "glassfish-ejb-jar")
_PROSE = {"description", "display-name", "icon", "small-icon", "large-icon"}


class DescriptorError(DeploymentError):
    """A descriptor cannot be read, or does not fit the beans. The message names the file."""

    def __init__(self, message: str) -> None:
        super().__init__(without_passwords(message))


class Node:
    def __init__(self, element: Element, file: str, within: str = "") -> None:
        self.tag = element.tag.rpartition("}")[2]
        self.file = file
        self.within = within  # the bean that it belongs to, if any
        self.text = " ".join((element.text or "").split())
        self._element = element
        self._asked: dict[str, list[Node]] = {}

    def all(self, tag: str) -> list["Node"]:
        if tag not in self._asked:
            children = (child for child in self._element if child.tag.rpartition("}")[2] == tag)
            self._asked[tag] = [Node(child, self.file, self.within) for child in children]
        return self._asked[tag]

    def each(self, *path: str) -> list["Node"]:
        """Every element at this path below."""
        nodes = [self]
        for tag in path:
            nodes = [child for node in nodes for child in node.all(tag)]
        return nodes

    def get(self, *path: str) -> str | None:
        values = list(dict.fromkeys(node.text for node in self.each(*path) if node.text))
        if len(values) > 1:
            raise self.error(f"<{self.tag}> has more than one <{path[-1]}>. Keep one.")
        return values[0] if values else None

    def require(self, tag: str) -> str:
        value = self.get(tag)
        if value is None:
            raise self.error(f"a <{self.tag}> has no <{tag}>. Add it.")
        return value

    def choice(self, tag: str, meanings: Mapping[str, T]) -> T | None:
        value = self.get(tag)
        for spelling, meaning in meanings.items():
            if value and plain(value) == plain(spelling):
                return meaning
        if value:
            raise self.error(f"<{tag}> is {value!r}. Use one of {', '.join(meanings)}.")
        return None

    def number(self, label: str, text: str | None, least: int, most: int) -> int | None:
        if text is not None and not (re.fullmatch(r"[+-]?[0-9]{1,19}", text) and least <= int(text) <= most):
            raise self.error(f"{label} is {text!r}. Give a whole number from {least} to {most}.")
        return None if text is None else int(text)

    def error(self, message: str) -> DescriptorError:
        return DescriptorError(f"{self.file}: {f'in {self.within}, ' if self.within else ''}{message}")

    def unread(self) -> Iterator[tuple["Node", str, str | None]]:
        """Each element that no reader asked for: its parent, its tag, and the tag that it may misspell."""
        for tag in dict.fromkeys(child.tag.rpartition("}")[2] for child in self._element):
            if tag in self._asked:
                for child in self._asked[tag]:
                    yield from child.unread()
            elif tag not in _PROSE:
                meant = difflib.get_close_matches(tag.lower(), self._asked, 1, cutoff=0.88)
                yield self, tag, meant[0] if meant else None


@dataclass
class Document:
    root: Node
    version: str | None

    @property
    def is_standard(self) -> bool:
        return self.root.tag == "ejb-jar"


def plain(name: str) -> str:
    """One spelling for Java's `onMessage` and `RequiresNew`, and Python's `on_message` and `REQUIRES_NEW`."""
    return name.replace("_", "").lower()


def without_passwords(text: str) -> str:
    """No password element is ever read, but a global name may be a URL with one inside."""
    text = re.sub(r"(://[^\s:/@]{0,200}:)\S{0,200}@", r"\1***@", text)
    return re.sub(r"(?i)((?:password|passcode|pwd)=)[^\s&;]+", r"\1***", text)


def parse(path: Path) -> Document:
    try:
        with open(expanduser(path), "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise DescriptorError(
            f"{path}: {error.strerror}. Name a descriptor file, such as ejb-jar.xml."
        ) from None
    if len(data) > MAX_BYTES:
        raise DescriptorError(f"{path} is larger than {MAX_BYTES:,} bytes, the limit for a descriptor.")
    doctype: list[str] = []
    parser = DefusedXMLParser()
    parser.parser.specified_attributes = True  # a DTD's default attributes multiply like entities
    parser.parser.StartDoctypeDeclHandler = lambda name, url, public, subset: doctype.append(public or "")
    try:
        parser.feed(data.lstrip())
        element = parser.close()
    except DefusedXmlException:
        raise DescriptorError(
            f"{path} declares an entity, and none is expanded. Write its text out."
        ) from None
    except ParseError as error:
        line = error.position[0] + data[: len(data) - len(data.lstrip())].count(b"\n")
        raise DescriptorError(
            f"{path} is not well-formed XML: {str(error).partition(':')[0]}, at line {line}. "
            "Mend that line, and check that the file is saved in the encoding that it declares."
        ) from None
    except (LookupError, ValueError) as error:
        raise DescriptorError(f"{path} cannot be decoded ({error}). Save it as UTF-8.") from None
    root = Node(element, str(path))
    if root.tag not in ROOTS:
        raise root.error(f"its root is <{root.tag}>, and a descriptor's is one of {', '.join(ROOTS)}.")
    public = re.search(r"(?:JavaBeans|EJB)\s+(\d\.\d)", " ".join(doctype))
    return Document(root, element.get("version") or (public[1] if public else None))
