"""Deployment descriptors: ejb-jar.xml declares what beans need, and a GlassFish file binds it.

`document` parses one file safely, `standard` and `glassfish` read the two kinds into the plain data of
`model`, and `binding` lays that over the deployed beans.
"""

import os
from collections.abc import Iterable
from pathlib import Path

from reference_impl.descriptors import glassfish, standard
from reference_impl.descriptors.binding import apply_descriptors
from reference_impl.descriptors.document import DescriptorError, parse
from reference_impl.descriptors.model import Descriptors

__all__ = ["DescriptorError", "Descriptors", "apply_descriptors", "read_descriptors"]

File = str | os.PathLike[str]


def read_descriptors(files: File | Iterable[File]) -> Descriptors:
    """Read any mix of ejb-jar.xml, sun-ejb-jar.xml and glassfish-ejb-jar.xml, whatever they are named."""
    paths = [Path(file) for file in ([files] if isinstance(files, str | os.PathLike) else files)]
    documents = [parse(path) for path in dict.fromkeys(paths)]
    descriptors = Descriptors()
    for document in sorted(documents, key=lambda it: not it.is_standard):  # declare first, then bind
        (standard if document.is_standard else glassfish).read(document, descriptors)
        descriptors.add_file(document)
    descriptors.follow_links()
    return descriptors
