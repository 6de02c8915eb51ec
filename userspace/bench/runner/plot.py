# SPDX-License-Identifier: GPL-2.0 OR MIT
"""The distributions of the stalls, as SVG: for each length, the time lost to longer stalls."""

import collections
import math

from .figures import BINS_PER_DECADE

ROWS = ("cache", "turnover")
STYLES = {
    "kgc": 'stroke="#0072b2" stroke-width="2.5"',
    "baseline": 'stroke="#d55e00" stroke-width="2"',
    "incremental": 'stroke="#777" stroke-width="1.5" stroke-dasharray="5 3"',
}
LABELS = {"kgc": "kgc", "baseline": "libgc", "incremental": "libgc, incremental"}
WIDTH, HEIGHT, LEFT, TOP, GAP = 340, 220, 64, 60, 50


def text(x, y, words, anchor="middle", extra=""):
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"{extra}>{words}</text>'


def rule(x1, y1, x2, y2, style='stroke="#ddd"'):
    return f'<path d="M{x1:.0f} {y1:.0f}L{x2:.0f} {y2:.0f}" {style}/>'


def lost_shares(results, row, peer):
    """The share of all the runs that went to stalls, by the logarithm of their length in ns."""
    runs, shares = results.values(row, peer, "lost"), collections.Counter()
    for run in runs:
        shares.update({step / BINS_PER_DECADE: share / len(runs) for step, share in run})
    return shares


def curve(shares, x_of):
    """Rises from right to left, by each length's share of the run."""
    steps, total = "", 0
    for length in sorted(shares, reverse=True):
        total += shares[length]
        steps += f"H{x_of(length):.0f}V{HEIGHT * (1 - total):.1f}"
    return f"M{x_of(max(shares)):.0f} {HEIGHT}{steps}H0"


def panel(row, stalls, decades):
    def x_of(length):
        return WIDTH * (length - decades[0]) / (len(decades) - 1)

    yield text(WIDTH / 2, -10, row, extra=' font-weight="bold"')
    for percent in range(0, 101, 25):
        y = HEIGHT * (1 - percent / 100)
        yield rule(0, y, WIDTH, y) + text(-6, y + 4, f"{percent}%", "end")
    for decade in decades:
        x = x_of(decade)
        yield rule(x, 0, x, HEIGHT) + text(x, HEIGHT + 16, f"{10**decade / 1e6:g}")
    yield text(WIDTH / 2, HEIGHT + 34, "length of a stall, ms")
    for peer in reversed(STYLES):
        if stalls[row, peer]:
            path = curve(stalls[row, peer], x_of)
            yield f'<path d="{path}" fill="none" {STYLES[peer]}/>'


def legend(peers):
    for index, peer in enumerate(peers):
        x, y = LEFT + 110 * index, TOP + HEIGHT + 56
        yield rule(x, y - 4, x + 28, y - 4, STYLES[peer]) + text(x + 34, y, LABELS[peer], "start")


def stall_plot(results):
    """Returns None if there are no stalls to draw."""
    place = results.place
    stalls = {(row, peer): lost_shares(results, row, peer) for row in ROWS for peer in STYLES}
    longest = max(max(each, default=0) for each in stalls.values())
    if not longest:
        return None
    decades = range(int(math.log10(place.stall_us * 1000)), math.ceil(longest) + 1)
    width, height = LEFT + 2 * WIDTH + GAP + 24, TOP + HEIGHT + 70
    title = "Share of the run spent in stalls at least this long. " + place.title.replace("`", "")

    parts = ["<!-- SPDX-License-Identifier: GPL-2.0 OR MIT -->",
             f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
             'font-family="sans-serif" font-size="12">',
             f'<rect width="{width}" height="{height}" fill="white"/>',
             text(width / 2, 22, title, extra=' font-size="14"')]
    for index, row in enumerate(ROWS):
        parts += [f'<g transform="translate({LEFT + index * (WIDTH + GAP)} {TOP})">',
                  *panel(row, stalls, decades), "</g>"]
    parts += legend(peer for peer in STYLES if any(stalls[row, peer] for row in ROWS))
    return "\n".join(parts + ["</svg>\n"])
