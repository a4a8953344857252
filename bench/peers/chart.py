"""Draws reply time against calls from the results of `compare.py`.

Usage: uv run --no-project --with matplotlib bench/peers/chart.py RESULTS PICTURE
"""

import json
import sys
from collections import defaultdict
from pathlib import Path

from matplotlib import pyplot
from matplotlib.ticker import NullLocator

SIDES = {
    "callstream": ("Callstream", "#0b62c4"),
    "pipecat-defaults": ("Pipecat, defaults", "#8c510a"),
    "pipecat-tuned": ("Pipecat, tuned", "#e08214"),
    "pipecat-timer": ("Pipecat, timer", "#c51b7d"),
    "livekit-defaults": ("LiveKit Agents", "#5f6b73"),
}
CALLS, MILLISECONDS = (2, 5, 10, 20, 50, 100, 200), (200, 300, 600, 1000, 2000, 4000)


def draw(axes, loads, share):
    for side, (name, colour) in SIDES.items():
        points = [(one["calls"], one["reply_ms"][share], one["held"]) for one in loads[side]]
        calls, times, held = zip(*sorted(points), strict=True)
        axes.plot(calls, times, color=colour, label=name)
        faces = [colour if one else "white" for one in held]
        axes.scatter(calls, times, facecolors=faces, edgecolors=colour, zorder=3)
    axes.set(xscale="log", yscale="log", xlabel="Calls at once")
    for axis, ticks in ((axes.xaxis, CALLS), (axes.yaxis, MILLISECONDS)):
        axis.set_ticks(ticks, map(str, ticks))
        axis.set_minor_locator(NullLocator())
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(color="#eeeeee")


def main(results, picture):
    loads = defaultdict(list)
    for load in map(json.loads, Path(results).read_text().splitlines()):
        loads[load["side"]].append(load)
    figure, (median, slow) = pyplot.subplots(
        1, 2, figsize=(10, 4.2), sharey=True, layout="constrained"
    )
    draw(median, loads, "p50")
    draw(slow, loads, "p95")
    median.set(title="Median reply", ylabel="Milliseconds")
    slow.set(title="95th percentile")
    slow.axhline(600, color="black", linestyle=":", linewidth=1)
    median.legend(frameon=False, title="Filled points were held", alignment="left")
    figure.savefig(picture, dpi=110)


if __name__ == "__main__":
    main(*sys.argv[1:])
