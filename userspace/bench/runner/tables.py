# SPDX-License-Identifier: GPL-2.0 OR MIT
"""The results as Markdown: in brief for the terminal, and in full for the manual."""

import textwrap

from .estimates import number
from .figures import FIGURES
from .rows import MEANS


def paragraph(text):
    return textwrap.fill(text, 100, break_on_hyphens=False) + "\n"


def markdown(heading, lines):
    """Leaves out the columns that are empty."""
    lines = [[*map(str, line), *[""] * (len(heading) - len(line))] for line in lines]
    columns = [column for column in zip(heading, *lines) if any(column[1:])]
    columns = [[cell.ljust(width) for cell in (column[0], "-" * width, *column[1:])]
               for column in columns for width in [max(map(len, column))]]
    return "".join(f"| {' | '.join(line)} |\n" for line in zip(*columns))


def ratio_text(ratio, figure, suffix=" speed"):
    """Time is shown as speed, of which more is better."""
    if not ratio:
        return "-"
    return ratio.text(invert=True).replace("×", "×" + suffix) if figure == "time" else ratio.text()


def with_unit(figure):
    return ", ".join(filter(None, (figure, FIGURES[figure][0])))


def figures_of(results, name):
    return [figure for figure in results.rows[name].figures if results.values(name, "kgc", figure)]


def peer_name(row, peer):
    names = {"baseline": row.baseline_name, "control": f"{row.baseline_name} against itself"}
    return names.get(peer, peer)


def judgement(results, names, figure, target):
    if not target:
        return ["", ""]
    return [target.text, results.verdict(names, figure, target).replace("missed", "**missed**")]


def means(results):
    lines = []
    for title, group, figure, target in MEANS:
        names, whole = results.members(group)
        for peer in results.peers(names[0]) if len(names) > 1 else ():
            if mean := results.mean(names, figure, peer):
                judged = target if whole and peer == "baseline" else None
                lines.append([f"{title}: {figure}", len(names), peer_name(results.rows[names[0]], peer),
                              ratio_text(mean, figure), *judgement(results, names, figure, judged)])
    return markdown(["Geometric mean", "Rows", "Peer", "Ratio", "Target", "Verdict"], lines)


def failures(results):
    return "".join(f"- `{name}` on {peer_name(results.rows[name], peer)}: {failure}\n"
                   for name, peer, failure in results.failures())


def compact(results):
    """A line for each row and peer. A cell is kgc's figure, the peer's, and the ratio."""
    figures = [figure for figure in FIGURES
               if any(figure in figures_of(results, name) for name in results.rows)]

    def cell(name, figure, peer):
        if not results.pairs(name, figure, peer):
            return ""
        sides = () if peer == "control" else ("kgc", peer)
        medians = "/".join(number(results.median(name, side, figure)) for side in sides)
        return f"{medians} {ratio_text(results.ratio(name, figure, peer), figure, '')}".strip()

    def verdict(name):
        verdicts = {figure: results.verdict([name], figure, target)
                    for figure, target in results.rows[name].targets.items()}
        unmet = [f"{figure} {verdict}" for figure, verdict in verdicts.items() if verdict != "met"]
        return ", ".join(unmet) or ("met" if verdicts else "")

    lines = [[name, peer_name(row, peer), *(cell(name, figure, peer) for figure in figures),
              verdict(name) if peer == "baseline" else ""]
             for name, row in results.rows.items() for peer in results.peers(name)]
    heading = [with_unit(figure) + ("; speed" if figure == "time" else "") for figure in figures]
    table = markdown(["kgc/peer", "Peer", *heading, "Verdict"], lines)
    return "\n".join(filter(None, (table, means(results), failures(results))))


def group_table(results, names):
    others = [peer for peer in ("control", "incremental", "limit")
              if any(peer in results.peers(name) for name in names)]
    baselines = {results.rows[name].baseline_name for name in names}
    lines = []
    for name in names:
        row = results.rows[name]
        for figure in figures_of(results, name):
            lines.append([
                f"{name}: {with_unit(figure)}", len(results.pairs(name, figure)),
                row.baseline_name if len(baselines) > 1 else "",
                *(number(results.median(name, side, figure)) for side in ("kgc", "baseline")),
                *(ratio_text(results.ratio(name, figure, peer), figure)
                  for peer in ("baseline", *others)),
                *judgement(results, [name], figure, row.targets.get(figure))])
    return markdown(["Figure", "Rounds", "Baseline", "kgc",
                     "Its figure" if len(baselines) > 1 else baselines.pop(), "Ratio",
                     *("Control" if peer == "control" else f"Against {peer}" for peer in others),
                     "Target", "Verdict"], lines)


def full(results):
    parts = [paragraph(results.conditions()), means(results)]
    for group in dict.fromkeys(row.group for row in results.rows.values()):
        parts += [f"### `{group}`\n", group_table(results, results.members(group)[0])]
    return "\n".join(filter(None, (*parts, failures(results))))
