"""The worker's side of `verify`: an examination with no technique to judge and no rival."""

import math
from collections.abc import Sequence
from dataclasses import replace

from helpers.checking import speed
from helpers.checking.cases import Case, InOut
from helpers.checking.examination import Examination
from helpers.checking.languages import AnswerCall
from helpers.checking.trials import Request
from helpers.checking.verdict import Failure, Verdict
from helpers.checking.verifying.description import SizedCase
from helpers.checking.watchdog import Watchdog

# The next case is 8 times as large, and must end in time even if the work grows with its square.
SLOW_MS = 20
MAX_TRACED_PROGRAMS = 600  # each takes milliseconds, and a slow trace is taken for an endless loop


class VerifyRequest(Request):
    """Its exercise was made from a description."""


class Verification(Examination):
    def __init__(self, request: Request, watchdog: Watchdog) -> None:
        super().__init__(request, watchdog)
        self.timed = self.exercise.gpu_cases or self.exercise.cases[-1:]
        self.untraced: list[Case] = []
        self.skipped: list[Case] = []
        self.time = ""
        self.slow = False

    def examine_on_cpu(self) -> None:
        super().examine_on_cpu()
        traced = [case for case in self.exercise.cases if case not in self.untraced]
        self.exercise = self.trials.exercise = replace(self.exercise, cases=traced)
        if self.exercise.any_size and self.language.has_values and not self.gaps:
            self.growth.examine()
            self.gpu_cases += self.growth.further_cases

    def trace(self, case: Case) -> AnswerCall:
        """Once a case is traced, a larger one that is too much for the tracer is only noted."""
        may_drop = bool(self.runs) and not self.gaps
        if may_drop and self.exercise.language == "triton":
            launches = self.growth.probe(case)
            if sum(math.prod(launch.grid) for launch in launches) > MAX_TRACED_PROGRAMS:
                return self.drop(case)
        try:
            call = super().trace(case)
        except Failure as failure:
            if failure.verdict.label != "host_loop":
                raise
            gap = "It launches too many kernels to trace."
            return self.drop(case) if may_drop else AnswerCall({}, gaps=[gap], cut_short=True)
        return self.drop(case) if may_drop and self.language.refusal else call

    def drop(self, case: Case) -> AnswerCall:
        self.untraced.append(case)
        self.language.refusal = ""
        return AnswerCall({}, cut_short=True)

    def apply_rules(self) -> None:
        if not self.gaps and not any(run.launches for run in self.runs.values()):
            cause = "The function launches no kernel, so there is nothing to verify."
            raise Failure("no_launch", f"{cause} {self.language.how_to_launch}")

    def run_on_gpu(self, case: Case) -> None:
        if case not in self.timed:
            super().run_on_gpu(case)
        elif self.slow:
            self.skipped.append(case)
        else:
            self.language.tune = case is self.timed[-1]
            arguments = self.trials.on_gpu(case, self.traced_launches(case))
            work = self.language.repeatable(self.trials.answer, arguments)
            ms, by_gpu = speed.milliseconds(work, self.language.wait)
            self.slow = ms > SLOW_MS
            returned = None if case.results else self.language.invoke(self.trials.answer, arguments)
            self.time = (
                f"Time: {speed.duration(ms)}{' by the wall clock' * (not by_gpu)} ({case}). "
                f"That is {bytes_moved(case, returned) / ms / 1e6:,.1f} GB/s, if each input is "
                "read once and each result written once."
            )

    def conclusion(self) -> Verdict:
        self.gpu_cases = [case for case in self.gpu_cases if case not in self.skipped]
        verdict = super().conclusion()
        tried = self.gpu_cases if self.has_gpu else self.exercise.cases
        verdict.notes = [*sizes_in_words(tried), *verdict.notes]
        left_out = self.untraced + ([] if self.has_gpu else list(self.exercise.gpu_cases))
        if cases := [str(case) for case in dict.fromkeys(left_out)]:
            fate = "only run on the GPU" if self.has_gpu else "left out"
            verdict.notes.append(f"Too large to trace, and so {fate}: {' | '.join(cases)}.")
        verdict.notes += [f"Too slow to go on to {case}." for case in self.skipped[-1:]]
        verdict.notes += [self.time] * bool(self.time)
        return verdict


def bytes_moved(case: Case, returned: object) -> int:
    twice = Case(**{name: spec for name, spec in case.arrays.items() if isinstance(spec, InOut)})
    results = returned if isinstance(returned, tuple | list) else [returned]
    return case.nbytes + twice.nbytes + sum(getattr(result, "nbytes", 0) for result in results)


def sizes_in_words(cases: Sequence[Case]) -> list[str]:
    """For example "Tried with `rows x cols` = 1 x 1, 3 x 5." """
    named = [case.sizes for case in cases if isinstance(case, SizedCase) and case.sizes]
    values = dict.fromkeys(" x ".join(map(str, sizes.values())) for sizes in named)
    return [f"Tried with `{' x '.join(sizes)}` = {', '.join(values)}." for sizes in named[:1]]
