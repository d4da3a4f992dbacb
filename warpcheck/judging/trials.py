"""Call an answer on one case, with or without the GPU, and look at what it did."""

import contextlib
import copy
import importlib
import io
import math
import sys
from collections.abc import Callable, Iterable
from contextlib import redirect_stdout
from typing import NamedTuple

import numpy as np

from warpcheck.adapters import UnsupportedVersion
from warpcheck.explain import errors
from warpcheck.gpu import Machine
from warpcheck.gpu.memory import enter_context, is_healthy, synchronize
from warpcheck.judging.judge import load_language
from warpcheck.languages.recording import Recording, Retake
from warpcheck.source.origins import is_learners_module
from warpcheck.spec import Spec
from warpcheck.spec.buffers import Buffer, allocate, buffer_for
from warpcheck.spec.cases import Case
from warpcheck.spec.evidence import ElementMap
from warpcheck.spec.launches import LaunchRecord
from warpcheck.spec.verdict import CannotFollow, Failure, NotAttempted
from warpcheck.trace.model.conditions import Conditions
from warpcheck.trace.model.trace import Trace
from warpcheck.worker.parcel import Parcel
from warpcheck.worker.phases import (
    Phase,
    begin_step,
    during,
    if_stopped,
    in_worker,
    state_compilers,
)

LIBRARIES = ("numba", "cupy", "torch", "triton", "cutlass")


def first_failure(cases: Iterable[Case], examine: Callable[[Case], object]) -> None:
    """Fail on the smallest failing case. If that hides the cause, see whether a larger shows it."""
    failures: list[Failure] = []
    for case in cases:
        try:
            examine(case)
        except Failure as failure:
            failure.verdict.case = str(case)
            failures.append(failure)
            if not failure.vague:
                break
            if_stopped(failures[0].verdict)
    if not failures:
        return
    smallest = failures[0].verdict
    pictured = [failure for failure in failures if failure.verdict.evidence]
    pictured.sort(key=lambda failure: failure.verdict.label == "wrong_values")
    clearest = [*pictured, failures[0]][0] if failures[-1].vague else failures[-1]
    if clearest is not failures[0]:
        verdict = clearest.verdict
        if smallest.evidence:
            more = f"A larger case ({verdict.case}) shows more. {verdict.cause}"
            verdict.cause = f"{smallest.cause}\n{more}"
        else:  # one wrong number, of which there is nothing more to say
            verdict.cause += f"\nThat is in a larger case, which shows it best ({verdict.case})."
        verdict.case = smallest.case
    raise clearest


class GPUCall(NamedTuple):
    arguments: list[object]  # which are still on the GPU
    buffers: dict[str, Buffer] | None  # what came back, unless a glance was enough
    returned: object


class Trials:
    def __init__(self, spec: Spec, parcel: Parcel, machine: Machine) -> None:
        self.spec, self.parcel = spec, parcel
        self.language = load_language(spec, machine)
        self.device = self.language.device
        self.launches: dict[Case, list[LaunchRecord]] = {}  # of the cases tried on the CPU
        self.refusal = ""  # why the tracer takes no launch at all
        for name in parcel.imports:
            if name.partition(".")[0] in LIBRARIES:
                with contextlib.suppress(ImportError):
                    importlib.import_module(name)
        self.modules = set(sys.modules)

    def forget_modules(self) -> None:
        """The learner may edit a module that the answer imports, before the next check."""
        for name in sys.modules.keys() - self.modules if in_worker() else ():
            if is_learners_module(sys.modules[name]):
                del sys.modules[name]
        importlib.invalidate_caches()

    def unpack_answer(self) -> None:
        begin_step()
        self.forget_modules()
        try:
            self.answer = self.parcel.unpack()
        except UnsupportedVersion:
            raise
        except Exception as error:
            cause = f"Your function cannot be rebuilt in the checker's own process: {error}"
            raise Failure("cannot_travel", cause) from error

    def invoke(self, case: Case, arrays: dict[str, object], on_gpu: bool = False) -> object:
        given = case.arguments.items()
        arguments = [arrays[name] if name in arrays else copy.deepcopy(x) for name, x in given]
        state_compilers()
        begin_step(str(case), timed=True, on_gpu=on_gpu)
        try:
            with during(Phase.ANSWER):
                returned = self.language.invoke(self.answer, arguments)
                if on_gpu:
                    enter_context()
                    synchronize()
                return None if case.results else self.language.to_numpy(returned)
        except (Failure, NotAttempted, CannotFollow, UnsupportedVersion):
            raise
        except BaseException as error:
            if isinstance(error, KeyboardInterrupt) and not in_worker():
                raise
            raise self.blame(error, on_gpu) from None
        finally:
            begin_step(str(case), on_gpu=on_gpu)

    def blame(self, error: BaseException, on_gpu: bool) -> BaseException:
        """What an exception from the answer means."""
        root, quotes = errors.chain(error)[-1], errors.raised_at(error)
        if isinstance(root, NotImplementedError) and errors.raised_by_learner(error):
            return NotAttempted("Your function raised NotImplementedError.", quotes)
        refusal = self.language.compile_failure(error)
        if on_gpu and not refusal and errors.ran_out_of_memory(error):
            return CannotFollow("The GPU has too little free memory for the check.")
        if not on_gpu and (errors.wants_gpu(error) or self.language.stand_in_may_cause(error)):
            where = "".join(f"Line {line}, `{text}`, " for line, text in quotes)
            return CannotFollow(f"{where or 'Your function '}needs a real GPU.")
        failure = refusal or errors.exception_failure(error, on_gpu, self.spec.language)
        failure.verdict.spoils_worker = on_gpu and not is_healthy()
        return failure

    def on_cpu(
        self,
        case: Case,
        skip_kernels: bool = False,
        extra: Conditions | None = None,
        most_work: float = math.inf,
        retake: Retake | None = None,
    ) -> Recording:
        """`extra` has the conditions for a case that is harder than those which have run."""
        call = Recording(
            allocate(case), skip_kernels, self.refusal, extra or Conditions(most_work=most_work)
        )
        call.is_extra, call.retake = extra is not None, retake
        with self.language.recording(call) as arrays:
            try:
                call.returned = self.invoke(case, arrays)
            except CannotFollow as reason:
                call.gaps.append(str(reason))
                call.cut_short = True
        if not call.too_large:
            self.refusal = call.refusal
        if not case.twist:
            self.launches.setdefault(case, call.launches)
        return call

    def filmed(self, case: Case, call: Recording, wrong: ElementMap) -> Trace | None:
        """The launch that stored the first wrong element, or else the last, to step through."""
        traced = [(n, launch) for n, launch in enumerate(call.launches) if launch.trace]
        if not traced:
            return None
        retake = Retake(traced[-1][0], None)
        for element in np.flatnonzero(wrong.marks.get("wrong", ()))[:1]:
            for number, launch in traced:
                if launch.trace and (rows := launch.stores.get(wrong.name)) is not None:
                    for row in rows[launch.trace.table.element[rows] == element][-1:]:
                        retake = Retake(number, int(row))
        with contextlib.suppress(Failure, NotAttempted, IndexError), redirect_stdout(io.StringIO()):
            return self.on_cpu(case, retake=retake).launches[retake.launch].trace
        return None

    def survey(self) -> dict[Case, list[LaunchRecord]]:
        """The launches of every case, also of those after the one that failed."""
        call = self.language.call
        for case in self.spec.cases:
            if case not in self.launches:
                try:
                    self.on_cpu(case, skip_kernels=True)
                except (Failure, NotAttempted):
                    self.launches[case] = []
        self.language.call = call
        return self.launches

    def on_gpu(self, case: Case, at_a_glance: bool = False) -> GPUCall:
        """With `at_a_glance`, the host keeps no input, unless some result is left as it was."""
        begin_step(str(case), on_gpu=True)
        buffers, arrays, memories = {}, {}, {}
        for name in case.arrays:
            buffers[name] = buffer_for(case, name)
            arrays[name], memories[name] = self.upload(buffers[name])
            if at_a_glance and name not in case.results:
                del buffers[name]
        returned = self.invoke(case, arrays, on_gpu=True)
        for name, buffer in buffers.items():
            self.device.download(memories[name], buffer.memory)
        arguments = list((case.arguments | arrays).values())
        if at_a_glance and buffers and all(b.changed().all() for b in buffers.values()):
            return GPUCall(arguments, None, returned)
        for name in case.arrays.keys() - buffers.keys():
            buffers[name] = buffer_for(case, name)
            self.device.download(memories[name], buffers[name].memory)
        return GPUCall(arguments, buffers, returned)

    def repeatable(self, call: GPUCall) -> Callable[[], object]:
        return self.device.repeatable(lambda: self.language.invoke(self.answer, call.arguments))

    def upload(self, buffer: Buffer) -> tuple[object, object]:
        try:
            return self.device.upload(buffer)
        except Exception as error:
            raise CannotFollow(f"The check's arrays cannot be put on the GPU: {error}") from None
