"""`beanlab lessons`"""

from importlib.util import find_spec
from os.path import expanduser
from pathlib import Path
from typing import Annotated

import typer

from sim.errors import InputError


def lessons(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where the course goes. It is created.")],
    open_lab: Annotated[bool, typer.Option("--open", help="Then start JupyterLab on it.")] = False,
) -> None:
    """Copy the course notebooks into a folder. Files that are there already stay as they are."""
    from sim.classroom.lessons import copy_course

    target = Path(expanduser(folder))
    copied, kept = copy_course(target)
    print(f"Copied {len(copied)} file{'s' * (len(copied) != 1)} to {target}.")
    if kept:
        print(f"Kept {len(kept)} that it had already. For a fresh copy of one, rename it and run this again.")
    if find_spec("jupyterlab") is None:
        advice = 'The lessons need JupyterLab. Install it with: pip install "beanlab[notebooks]"'
        if open_lab:
            raise InputError(advice)
        print(advice)
    elif open_lab:
        from jupyterlab.labapp import LabApp

        first = min(name for name in copied + kept if name.suffix == ".ipynb" and len(name.parts) == 1)
        root = target.resolve()
        arguments = [str(root / first), f"--ServerApp.root_dir={root}"]
        LabApp.launch_instance(arguments)  # type: ignore[no-untyped-call]
    else:
        shown = f'"{target}"' if " " in str(target) else target
        print(f"To start: beanlab lessons {shown} --open")
