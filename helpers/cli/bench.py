"""Time the lessons' own kernels beside the library, on this GPU."""

import argparse
import json
import math
from pathlib import Path
from typing import Any

from helpers.benchmarks import Benchmark, all_benchmarks
from helpers.benchmarks.contest import Series
from helpers.lessons import UnknownName
from helpers.machine import Machine, require_gpu
from helpers.machine import describe as describe_needs
from warpcheck.gpu import gpu_required

FIELDS = ["id", "size", "card", "rate", "library_rate", "ratio", "error"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("ids", nargs="*", help="which benchmarks to run (default: all)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="save the rows there too")


def choose(ids: list[str]) -> list[Benchmark]:
    known = {benchmark.id: benchmark for benchmark in all_benchmarks()}
    for name in ids:
        if name not in known:
            raise UnknownName(f"There is no benchmark {name!r}. Choose from: {', '.join(known)}.")
    return [known[name] for name in ids or known]


def measure(benchmark: Benchmark, machine: Machine) -> dict[str, Any]:
    """One row. A kernel that is wrong or does not run gets a `failure` in place of its rates."""
    row: dict[str, Any] = dict.fromkeys(FIELDS)
    row.update(id=benchmark.id, card=machine.name, target=benchmark.target)
    try:
        contest = benchmark.prepare()
        row.update(size=list(contest.size), unit=contest.unit, library=contest.library_name)
        row["error"] = contest.error if math.isfinite(contest.error) else None
        if not contest.error <= contest.tolerance:
            raise ArithmeticError(f"the error is {contest.error:.1e}, over {contest.tolerance:.0e}")
        rate, library_rate = contest.rates()
        row.update(rate=rate, library_rate=library_rate, ratio=rate / library_rate)
        if isinstance(contest, Series):
            row.update(each=contest.ratios(), floor=benchmark.floor)
    except Exception as error:  # one broken kernel should not cost the other rows
        row["failure"] = f"{type(error).__name__}: {error}"
    return row


def describe(row: dict[str, Any]) -> str:
    if "failure" in row:
        return f"{row['id']:24} FAILED  {row['failure']}"
    text = (
        f"{row['id']:24} {' x '.join(map(str, row['size'])):>22} {row['rate']:8.1f} {row['unit']:8}"
        f"{row['ratio']:7.1%} of {row['library']} ({row['library_rate']:.1f}); "
        f"error {row['error']:.0e}"
    )
    if row["target"] and row["ratio"] < row["target"]:
        text += f"; under its target of {row['target']:.0%}"
    if "each" in row:
        worst, size = row["each"][0]
        text += f"; at worst {worst:.1%}, for {' x '.join(map(str, size))}"
        if worst < row["floor"]:
            text += f", which is under its floor of {row['floor']:.0%}"
    return text


def run(options: argparse.Namespace) -> int:
    benchmarks = choose(options.ids)
    if options.json and not options.json.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {options.json.parent} to save the rows in.")
    machine = require_gpu("Benchmarks need a GPU.")
    print(machine.name)
    rows, skipped = [], False
    for benchmark in benchmarks:
        if machine.has(benchmark.needs):
            rows.append(measure(benchmark, machine))
            print(describe(rows[-1]), flush=True)
        else:
            skipped = True
            print(f"{benchmark.id:24} needs {describe_needs(benchmark.needs)}")
    if options.json:
        options.json.write_text(json.dumps(rows, indent=1) + "\n")
    return int(any("failure" in row for row in rows) or (skipped and gpu_required()))
