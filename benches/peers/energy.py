#!/usr/bin/env python3
"""Compare carom's energy error with heyoka's after 100,000 Kepler orbits, at default tolerance, over ten starts.

Exit status 1 when carom's median is more than twice heyoka's at some eccentricity.
"""

import argparse
import math
import statistics
import sys
import tempfile
from decimal import Decimal
from pathlib import Path

sys.dont_write_bytecode = True
from compare import build_carom, build_driver, run  # noqa: E402
from graph import driver_input  # noqa: E402

ORBITS = 100_000
STARTS = 10
ECCENTRICITIES = (0.05, 0.5)

MODEL = """
state = {{ x = {!r}, y = {!r}, vx = {!r}, vy = {!r} }}
define.w = "(x^2 + y^2)^-1.5"
rates = {{ x = "vx", y = "vy", vx = "-x*w", vy = "-y*w" }}
run.until = {!r}
"""


def energy(state: list[float]) -> Decimal:
    x, y, vx, vy = map(Decimal, state)
    return (vx * vx + vy * vy) / 2 - 1 / (x * x + y * y).sqrt()


def pericentre(eccentricity: float, angle: float) -> list[float]:
    distance, speed = 1 - eccentricity, math.sqrt((1 + eccentricity) / (1 - eccentricity))
    return [distance * math.cos(angle), distance * math.sin(angle), -speed * math.sin(angle), speed * math.cos(angle)]


def errors(carom: str, driver: Path, start: list[float]) -> list[float]:
    """The relative errors of carom and of heyoka."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "kepler.toml"
        path.write_text(MODEL.format(*start, ORBITS * math.tau))
        ours = list(run([carom, "run", path, "--json"])["state"].values())
        theirs = run([driver, "default", 1, 0], driver_input(path))["state"]
    return [float(abs(energy(end) / energy(start) - 1)) for end in (ours, theirs)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--carom", help="default: a release build of this checkout")
    carom, driver = parser.parse_args().carom or build_carom(), build_driver()
    is_short = False
    for eccentricity in ECCENTRICITIES:
        rows = [errors(carom, driver, pericentre(eccentricity, 0.1 + 0.6 * start)) for start in range(STARTS)]
        ours, theirs = map(statistics.median, zip(*rows, strict=True))
        print(f"eccentricity {eccentricity}: carom {ours:.1e}, heyoka {theirs:.1e}, ratio {ours / theirs:.2f}")
        is_short |= ours > 2 * theirs
    sys.exit(is_short)


if __name__ == "__main__":
    main()
