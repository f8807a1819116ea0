"""The finished cells of an unfinished sweep, so that it can resume.

Each row is filed under its cell's fingerprint. A row of another scenario, log or release is therefore
never looked up, and a sweep that has been widened still finds the cells that it shares.
"""

import json
from pathlib import Path

from sim.studies.sweep.cells import Row

FORMAT = 1

_in_memory: dict[str, Row] = {}  # for a notebook cell that is interrupted and run again


class Journal:
    """A line of JSON for each cell, in a file beside the output. Without an output it is kept in memory."""

    def __init__(self, out: Path | None) -> None:
        self.path = out and out.with_name(f"{out.name}.partial")
        self.rows = _in_memory if self.path is None else {}
        if self.path and self.path.exists():
            for line in self.path.read_bytes().splitlines():
                try:
                    entry = json.loads(line)
                    if entry["format"] == FORMAT:
                        self.rows[entry["cell"]] = entry["row"]
                except (ValueError, KeyError, TypeError):
                    continue  # cut off as it was written; that cell runs again

    def add(self, fingerprint: str, row: Row) -> None:
        self.rows[fingerprint] = row
        if self.path:
            with self.path.open("a", encoding="utf-8") as file:
                # The line break comes first, so that no entry continues one that was cut off.
                file.write("\n" + json.dumps({"format": FORMAT, "cell": fingerprint, "row": row}))

    def discard(self) -> None:
        self.rows.clear()
        if self.path:
            self.path.unlink(missing_ok=True)
