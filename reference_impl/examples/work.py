"""The slow job that all the examples share. Replace it with `Container(..., resources={"render": f})`."""

import hashlib
from collections.abc import Callable

Render = Callable[[str, int], str]

SCHEMA = "create table if not exists reports (customer text, report text)"
MAX_PAGES = 10_000
_ROUNDS_A_PAGE = 100_000  # some tens of milliseconds


def render(customer: str, pages: int) -> str:
    """Real work, not a sleep. Like most slow work in C, or any wait for I/O, it lets other threads run."""
    if not isinstance(pages, int) or not 1 <= pages <= MAX_PAGES:
        raise ValueError(f"A report has 1 to {MAX_PAGES} pages, not {pages!r}.")
    checksum = b""
    for _ in range(pages):
        checksum = hashlib.pbkdf2_hmac("sha256", str(customer).encode(), checksum, _ROUNDS_A_PAGE)
    return f"{pages}-page report for {customer} ({checksum[:4].hex()})"
