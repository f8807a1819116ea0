"""Hand the course out: copy it from the installed package to a folder that a student may write to."""

from pathlib import Path
from typing import NamedTuple

from sim.errors import InputError

_HERE = Path(__file__).parent
_WITHHELD = {"solutions", "__pycache__"}


class Handout(NamedTuple):
    """Files, relative to the student's folder."""

    copied: list[Path]
    kept: list[Path]  # they were there already


def course_folder() -> Path:
    """The wheel carries the notebooks inside this package. A checkout has them at its top."""
    for folder in (_HERE / "course", _HERE.parents[1] / "notebooks"):
        if any(folder.glob("*.ipynb")):
            return folder
    raise InputError("This installation has no notebooks. Install beanlab again.")


def copy_course(target: Path) -> Handout:
    """Add the files that `target` lacks. Nothing in it is changed."""
    source = course_folder()
    if target.exists() and not target.is_dir():
        raise InputError(f"{target} is a file. Give a folder, or a name that is not taken.")
    handout = Handout([], [])
    for name in sorted(path.relative_to(source) for path in source.rglob("*") if path.is_file()):
        if not any(part.startswith(".") or part in _WITHHELD for part in name.parts):
            (handout.copied if _copy(source / name, target / name) else handout.kept).append(name)
    return handout


def _copy(source: Path, target: Path) -> bool:
    """Only the bytes: a read-only installation must not give read-only lessons."""
    content = source.read_bytes()
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        file = target.open("xb")
    except FileExistsError:
        return False
    try:
        with file:
            file.write(content)
    except BaseException:
        target.unlink()  # or half a notebook would pass for a student's work the next time
        raise
    return True
