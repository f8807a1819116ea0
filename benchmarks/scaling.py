"""Ten times the clients, jobs or duration, in every design and strategy; and the cost of SimPy.

Run: python benchmarks/scaling.py
"""

import time

import sim

STRATEGIES = ("fixed", "backoff", "informed", "blocking", "push", "none")
SERVICE = {"dist": "gamma", "mean": "7s", "cv": 0.8}
BASE = {
    "duration": 600,
    "job": {"service": SERVICE, "payload": "1MB"},
    "pool.size": 12,
    "requests": {"threads": 30, "cost": "2ms"},
}
CLOSED = BASE | {"clients": {"count": 40, "think": {"dist": "exponential", "mean": "20s"}}}
OPEN = BASE | {"arrivals.rate": 1.4}
LARGER = {"pool.size": 120, "requests.threads": 300}
GROWTH = {
    "clients": (CLOSED, LARGER | {"clients.count": 400}),
    "jobs": (OPEN, LARGER | {"arrivals.rate": 14}),
    "duration": (CLOSED, {"duration": 6000}),
}
SETTINGS = [
    {},
    {"polling.strategy": "backoff"},
    {"polling.strategy": "informed"},
    {"memory.heap": "1GB"},
    {"design": "rogue"},
    {"design": "queue"},
    {"polling.strategy": "blocking"},
    {"memory.heap": "300MB"},
    {"job.patience": "5min"},
    {"cpu.cores": 8},
    {"crashes.at": "30min"},
    {"retry.times": 1},
    {"pool.queue": 50, "pool.overflow": "spill"},
    {"pool.queue": 180, "pool.max_size": 32},
    {"pool.queue": 50, "pool.overflow": "block"},
    {"pool.queue": 50, "pool.overflow": "caller-runs"},
]


def timed(scenario, rounds=3):
    times = []
    for _ in range(rounds):
        start = time.process_time()
        engine = sim.simulate(scenario, 1, progress=False).engine
        times.append(time.process_time() - start)
    return min(times), engine


def main():
    print("Time at ten times the size, over the time at the usual size (target: at most 15)")
    print(" " * 16 + "".join(f"{name:>10}" for name in GROWTH))
    for design in ("async", "queue", "rogue"):
        for strategy in STRATEGIES:
            ratios = []
            for keys, larger in GROWTH.values():
                scenario = sim.Scenario.from_dict(keys | {"design": design, "polling.strategy": strategy})
                ratios.append(timed(scenario.replace(larger))[0] / timed(scenario)[0])
            print(f"{design:6} {strategy:9}" + "".join(f"{ratio:10.1f}" for ratio in ratios))

    print("\nOne replication of polling-200, with one thing changed")
    for setting in SETTINGS:
        seconds, engine = timed(sim.Scenario.load("polling-200", setting), rounds=2)
        print(f"{seconds:7.3f} s  {engine:10} {' '.join(f'{k}={v}' for k, v in setting.items())}")


if __name__ == "__main__":
    main()
