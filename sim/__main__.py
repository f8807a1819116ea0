"""`python -m sim` is the `beanlab` command."""

from sim.cli import main

if __name__ == "__main__":
    try:
        main()
    finally:
        # Python 3.11 takes a Ctrl-C that passed through `exec`, as in making a dataclass, for unhandled, and
        # would end by that signal instead of our status. The next `exec` makes it forget.
        exec("")
