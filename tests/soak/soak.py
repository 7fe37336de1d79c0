"""A real server under kills, crowds and load, on loopback. Usage: soak.py [PART...]

It fails on a lost session, a wrong hash, an error or a leak. Times are only reported, beside their aims.
"""

import sys
import time

import endurance
import hostile
import journal
import load

PARTS = {
    "kills": endurance.kills,
    "journal": journal.cost,
    "power": journal.power_cuts,
    "many": endurance.many_sessions,
    "crowd": endurance.crowd,
    "latency": load.latency,
    "hostile": hostile.hostile,
    "fairness": load.fairness,
    "spectators": load.spectators,
    "snapshots": load.snapshots,
    "memory": load.memory,
}

if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(PARTS):
        sys.exit(f"soak: no part is called {unknown.pop()}; there are {', '.join(PARTS)}")
    for name in sys.argv[1:] or PARTS:
        start = time.monotonic()
        print(name, flush=True)
        PARTS[name]()
        print(f"  ({time.monotonic() - start:.0f} s)", flush=True)
