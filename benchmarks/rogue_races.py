"""How often the two races of the examples fire on real threads, with no sleep and no barrier."""

import platform
from collections.abc import Callable

from reference_impl.examples import Evidence, leaked_field, shared_cache

TRIALS = 100

RACES: list[tuple[Callable[..., Evidence], dict[str, Callable[[Evidence], bool]]]] = [
    (
        shared_cache,
        {
            "3 duplicate work": lambda evidence: evidence["duplicates"] > 0,
            "3 lost update": lambda evidence: evidence["lost_updates"] > 0,
        },
    ),
    (leaked_field, {"5 another's data": lambda evidence: evidence["ada_received"] == ["statement of bob"]}),
]

if __name__ == "__main__":
    print(
        f"Trials that went wrong, of {TRIALS}, on {platform.python_implementation()} "
        f"{platform.python_version()}"
    )
    print(f"{'':18}{'rogue':>7}{'target':>8}{'async':>7}{'target':>8}")
    for demonstration, faults in RACES:
        runs = [[demonstration(design) for _ in range(TRIALS)] for design in ("rogue", "async")]
        for title, went_wrong in faults.items():
            rogue, managed = (sum(map(went_wrong, trials)) for trials in runs)
            print(f"{title:18}{rogue:7}{'>= 95':>8}{managed:7}{0:8}")
