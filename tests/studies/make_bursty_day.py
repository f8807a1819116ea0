"""Write the made-up log behind the bundled scenario `bursty-day` to standard output."""

import math
import random
from datetime import datetime, timedelta
from statistics import NormalDist

# From this hour on, so many jobs a minute: a quiet night, office hours, and two rushes.
PROFILE = {0: 0.3, 7: 1.5, 9: 12, 9.5: 3, 12: 1.5, 13: 3, 16.75: 16, 17: 1.5, 19: 0.3}


def lognormal(draw, mean, cv):
    variance = math.log(1 + cv**2)
    return mean * math.exp(NormalDist(-variance / 2, math.sqrt(variance)).inv_cdf(draw()))


def lines():
    draw = random.Random(1).random  # the one stream that Python promises never to change
    peak, now = max(PROFILE.values()), 0.0
    yield "created,seconds,payload_kB"
    while (now := now - math.log(1 - draw()) * 60 / peak) < 86_400:
        if draw() * peak < PROFILE[max(hour for hour in PROFILE if hour * 3600 <= now)]:
            stamp = datetime(2025, 3, 3) + timedelta(seconds=int(now))
            yield f"{stamp},{lognormal(draw, 45, 0.8):.1f},{lognormal(draw, 2000, 0.5):.0f}"


if __name__ == "__main__":
    print(*lines(), sep="\n")
