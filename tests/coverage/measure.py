#!/usr/bin/env python3
"""Merges Verilator's coverage files, judges them against the test plan, and writes a report."""

import argparse
import re
import subprocess
import sys
import tomllib
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cache
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
LINE_TARGET = 99.0
KINDS = {"v_line": "line", "v_branch": "line", "v_toggle": "toggle", "v_user": "cover"}
RETURNS = re.compile(r"(?:(?!//).)*\breturn\b")
CHECKS = ("`ASSERT", "`COVER")  # they are no logic, so their lines do not count
STYLE = """
body { font: 15px system-ui, sans-serif; margin: 2em auto; max-width: 70em; padding: 0 1em; }
table { border-collapse: collapse; margin-bottom: 1.5em; }
td, th { padding: .2em .8em; text-align: left; vertical-align: top; border-bottom: 1px solid #ddd; }
.plan { table-layout: fixed; width: 100%; }
.plan th:first-child { width: 18%; }
.plan td + td, code { font-size: 13px; }
.plan ul { margin: 0; padding-left: 1em; }
small { color: #666; }
.number { text-align: right; white-space: nowrap; }
pre { font-size: 13px; overflow-x: auto; }
pre span { display: block; }
.missed { background: #fdd; }
.waived { background: #ffd; }
.hit { background: #efe; }
"""


class Point(NamedTuple):
    """The same place in every instance of a module."""

    kind: str
    file: str
    line: int
    column: int
    name: str


@dataclass
class Source:
    """The results for one file."""

    lines: dict[int, int] = field(default_factory=dict)  # the least count of a line's points
    waivers: dict[int, str] = field(default_factory=dict)
    toggles: int = 0
    still: list[str] = field(default_factory=list)

    @property
    def hit(self) -> int:
        return sum(count > 0 for count in self.lines.values())

    @property
    def missed(self) -> list[int]:
        return sorted(n for n, count in self.lines.items() if count == 0 and n not in self.waivers)


def merge(folders: list[Path]) -> tuple[Counter[Point], dict[Point, str]]:
    """Returns each point's count, and the ranges of the lines that it stands for."""
    totals: Counter[str] = Counter()
    for folder in folders:
        for path in folder.iterdir():
            for row in path.read_text().splitlines():
                if row.startswith("C '"):
                    key, _, count = row[3:].rpartition("' ")
                    totals[key] += int(count)
    counts: Counter[Point] = Counter()
    spans: dict[Point, str] = {}
    for key, total in totals.items():
        fields = dict(item.split("\x02", 1) for item in key.split("\x01")[1:])
        kind = KINDS.get(fields["page"].split("/")[0])
        file = fields["f"]
        if kind == "cover" or (kind and file.startswith("rtl/")):
            point = Point(kind, file, int(fields["l"]), int(fields.get("n", 0)), fields["o"])
            counts[point] += total
            spans[point] = fields.get("S", fields["l"])
    return counts, spans


def lines_of(span: str) -> list[int]:
    ranges = (part.partition("-") for part in span.split(","))
    return [n for first, _, last in ranges for n in range(int(first), int(last or first) + 1)]


def function_lines(text: list[str], first: int) -> list[int]:
    end = next(n for n in range(first, len(text) + 1) if "endfunction" in text[n - 1])
    return list(range(first, end))


@cache
def text_of(file: str) -> list[str]:
    return (ROOT / file).read_text().splitlines()


def credit_returns(counts: Counter[Point], spans: dict[Point, str]) -> None:
    """A block that returns is left before it is counted, so it gets its returns' counts.

    mark_returns.py has put a point ahead of each `return`, which is the last `if` of its line.
    """
    points = sorted(point for point in counts if point.kind == "line")
    returns = {
        (point.file, point.line): counts[point]
        for point in points
        if point.name == "if" and RETURNS.match(text_of(point.file)[point.line - 1])
    }
    for point in points:
        text, lines = text_of(point.file), lines_of(spans[point])
        if point.name == "block" and "function " in text[point.line - 1]:
            lines = function_lines(text, point.line)
        if counts[point] == 0:
            counts[point] = sum(returns.get((point.file, line), 0) for line in lines)


def by_source(counts: Counter[Point], spans: dict[Point, str]) -> dict[str, Source]:
    sources: dict[str, Source] = defaultdict(Source)
    for point, count in sorted(counts.items()):
        if point.kind == "toggle":
            sources[point.file].toggles += 1
            sources[point.file].still += [point.name] if count == 0 else []
        elif point.kind == "line":
            if text_of(point.file)[point.line - 1].lstrip().startswith(CHECKS):
                continue
            lines = sources[point.file].lines
            for line in lines_of(spans[point]):
                lines[line] = min(lines.get(line, count), count)
    return dict(sorted(sources.items()))


def waive(sources: dict[str, Source], waivers: list[dict[str, str]]) -> list[str]:
    problems = []
    for waiver in waivers:
        source = sources.get(waiver["file"], Source())
        text = text_of(waiver["file"]) if source.lines else []
        waived = {n for n, line in enumerate(text, 1) if waiver["text"] in line}
        if waiver["text"].startswith("function "):
            waived = {n for first in waived for n in function_lines(text, first)}
        lines = [line for line in source.missed if line in waived]
        source.waivers |= dict.fromkeys(lines, waiver["reason"])
        if not lines:
            problems.append(f"the waiver of '{waiver['text']}' in {waiver['file']} is not needed")
    return problems


def judge_plan(plan: list[dict[str, Any]], covers: Counter[str], tests: list[str]) -> list[str]:
    patterns = [pattern for point in plan for pattern in point["covers"]]
    problems = [f"cover point {name} is never hit" for name, hits in covers.items() if hits == 0]
    for name in covers:
        if not any(fnmatchcase(name, pattern) for pattern in patterns):
            problems.append(f"cover point {name} is not in plan.toml")
    for pattern in patterns:
        if not any(fnmatchcase(name, pattern) for name in covers):
            problems.append(f"plan.toml: {pattern} matches no cover point")
    for point in plan:
        missing = [part for part in point["tests"] if not any(part in test for test in tests)]
        problems += [f"plan.toml: no test has '{part}'" for part in missing]
    return problems


def share(part: int, whole: int) -> str:
    """Rounded down, so that 100% means all."""
    return f"{1000 * part // whole / 10}% ({part} of {whole})" if whole else ""


def page(title: str, body: str) -> str:
    head = f'<meta charset="utf-8"><title>{escape(title)}</title><style>{STYLE}</style>'
    return f'<!doctype html><html lang="en">{head}<h1>{escape(title)}</h1>\n{body}</html>\n'


def source_page(name: str, source: Source) -> str:
    rows = []
    for number, text in enumerate(text_of(name), 1):
        count = source.lines.get(number)
        state = "" if count is None else "hit" if count else "missed"
        if number in source.waivers:
            state, text = "waived", f"{text}  <- waived: {source.waivers[number]}"
        shown = "" if count is None else count
        rows.append(f'<span class="{state}">{number:4} {shown:>12}  {escape(text)}</span>')
    still = Counter(re.sub(r"\[\d+\](:.*)?$", "", bit) for bit in source.still)
    signals = ", ".join(f"{escape(signal)} ({bits})" for signal, bits in still.items())
    return page(name, f"<pre>{''.join(rows)}</pre><h2>Bits that never toggled</h2><p>{signals}</p>")


def gaps_table(sources: dict[str, Source]) -> str:
    rows = []
    for name, source in sources.items():
        gaps = {"": source.missed} if source.missed else {}
        for line, reason in source.waivers.items():
            gaps.setdefault(reason, []).append(line)
        for reason, lines in gaps.items():
            code = "<br>".join(escape(text_of(name)[n - 1]) for n in lines[: 1 if reason else None])
            rows.append(
                f'<tr class="{"waived" if reason else "missed"}">'
                f'<td><a href="{Path(name).stem}.html">{escape(Path(name).name)}</a>'
                f"<td>{', '.join(map(str, lines))}<td><code>{code}</code><td>{escape(reason)}"
            )
    return f"<table><tr><th>File<th>Lines<th>Code<th>Waived because{''.join(rows)}</table>"


def plan_table(plan: list[dict[str, Any]], covers: Counter[str], tests: list[str]) -> str:
    rows = []
    for point in plan:
        names = [name for name in covers if any(fnmatchcase(name, p) for p in point["covers"])]
        hits = ", ".join(
            f'<span class="{"" if covers[name] else "missed"}">'
            f"{escape(name.partition('.')[2])}&nbsp;<small>{covers[name]}</small></span>"
            for name in names
        )
        own = (test for test in tests if any(part in test for part in point["tests"]))
        items = "".join(f"<li>{escape(test)}" for test in own)
        rows.append(f"<tr><td>{escape(point['intent'])}<td>{hits}<td><ul>{items}</ul>")
    head = "<tr><th>Intent<th>Cover points and hits<th>Tests"
    return f'<table class="plan">{head}{"".join(rows)}</table>'


def write_report(out: Path, summary: list[str], plan_html: str, sources: dict[str, Source]) -> None:
    out.mkdir(parents=True, exist_ok=True)
    rows = []
    for name, source in sources.items():
        link = f"{Path(name).stem}.html"
        (out / link).write_text(source_page(name, source))
        rows.append(
            f'<tr class="{"missed" if source.missed else ""}">'
            f'<td><a href="{escape(link)}">{escape(name)}</a>'
            f'<td class="number">{share(source.hit, len(source.lines))}'
            f'<td class="number">{len(source.waivers) or ""}'
            f'<td class="number">{share(source.toggles - len(source.still), source.toggles)}'
        )
    files = f"<table><tr><th>File<th>Lines<th>Waived<th>Toggles{''.join(rows)}</table>"
    items = "".join(f"<li>{escape(line)}" for line in summary)
    gaps = f"<h2>Lines that were not reached</h2>{gaps_table(sources)}"
    body = f"<ul>{items}</ul>{gaps}<h2>Test plan</h2>{plan_html}<h2>Files</h2>{files}"
    (out / "index.html").write_text(page("Belfry RTL coverage", body))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="+", type=Path, help="folders of coverage files")
    parser.add_argument("--build", type=Path, required=True, help="where CTest lists the tests")
    parser.add_argument("--out", type=Path, required=True)
    options = parser.parse_args()

    counts, spans = merge(options.data)
    credit_returns(counts, spans)
    sources = by_source(counts, spans)
    covers: Counter[str] = Counter()
    for point, count in sorted(counts.items()):
        if point.kind == "cover":
            covers[f"{Path(point.file).stem}.{point.name}"] += count
    plan = tomllib.loads((HERE / "plan.toml").read_text())
    listing = ["ctest", "--test-dir", str(options.build), "--show-only"]
    tests = re.findall(r"#\d+: (.*)", subprocess.check_output(listing, text=True))
    problems = waive(sources, plan.get("waiver", [])) + judge_plan(plan["point"], covers, tests)

    files = sources.values()
    hit, lines = sum(s.hit for s in files), sum(len(s.lines) for s in files)
    waived, toggles = sum(len(s.waivers) for s in files), sum(s.toggles for s in files)
    if lines == 0 or 100 * (hit + waived) < LINE_TARGET * lines:
        problems.append(f"line coverage is below {LINE_TARGET}%")
    summary = [
        f"Lines: {share(hit, lines)}; with waivers {share(hit + waived, lines)}",
        f"Cover points: {share(sum(count > 0 for count in covers.values()), len(covers))}",
        f"Toggles: {share(toggles - sum(len(s.still) for s in files), toggles)}",
        *(f"FAILED: {problem}" for problem in problems),
    ]
    write_report(options.out, summary, plan_table(plan["point"], covers, tests), sources)
    for name, source in sources.items():
        if source.missed:
            print(f"not reached: {name}:{','.join(map(str, source.missed))}")
    print(*summary, f"Report: {options.out}/index.html", sep="\n")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
