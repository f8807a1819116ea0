"""The real container over HTTP against the simulator: 200 clients, with fixed and with informed polling.

python benchmarks/live.py
"""

from sim import Scenario
from sim.analysis.metrics import METRICS, format_metric
from sim.studies.live import verify_live
from sim.studies.live.result import MOST_LATE, TOLERANCE

SECONDS = {"fixed": 38, "informed": 15}  # fixed polling cannot be compressed as far


def main() -> None:
    for strategy, seconds in SECONDS.items():
        result = verify_live(Scenario.load("polling-200", {"polling.strategy": strategy}), seconds)
        print(f"polling-200, {strategy} polling. {result.report().subtitle}")
        print(f"{'':20}{'predicted':>12}{'measured':>12}{'difference':>12}{'target':>12}")
        for name, check in result.checks.items():
            predicted, measured = format_metric(name, check.predicted), format_metric(name, check.measured)
            label = METRICS[name].label
            print(f"{label:20}{predicted:>12}{measured:>12}{check.difference:>+12.1%}{TOLERANCE:>12.0%}")
        if result.measured:
            print(f"{'behind the pace':44}{result.measured.pace.share:>12.1%}{MOST_LATE:>12.0%}")
        print(*result.notes, result.verdict, "", sep="\n")


if __name__ == "__main__":
    main()
