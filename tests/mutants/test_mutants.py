"""A seeded sample of the mutants. `python -m tests.mutants` checks them all."""

import random

import pytest

from tests.mutants.edits import KINDS, mutants
from tests.mutants.judging import equivalents, judged_without_gpu, mutants_of, outcome
from tests.tiers import case

SEED, EACH_EXERCISE = 12, 3


def sample():
    for exercise in judged_without_gpu():
        everything = mutants_of(exercise)
        count = min(EACH_EXERCISE, len(everything))
        chosen = random.Random(f"{SEED} {exercise.id}").sample(everything, count)
        for mutant in chosen:
            name = f"{exercise.id}-{mutant.name}"
            yield case(exercise, mutant, id=name, in_ci=mutant is chosen[0])


@pytest.mark.parametrize(("exercise", "mutant"), list(sample()))
def test_mutant_fails_unless_it_is_equivalent(exercise, mutant):
    equivalent = mutant.name in equivalents().get(exercise.id, {})
    assert outcome(exercise, mutant)[0] == ("passed" if equivalent else "failed")


def test_every_exercise_has_mutants_and_every_listed_one_exists():
    names = {x.id: {mutant.name for mutant in mutants_of(x)} for x in judged_without_gpu()}
    only_words = ["name_the_bottlenecks"]  # its answer has no logic to get wrong
    assert [exercise for exercise in names if not names[exercise]] == only_words
    for exercise, reasons in equivalents().items():
        assert reasons.keys() <= names[exercise] and all(reasons.values())


def test_each_kind_of_mistake_is_made():
    code = (
        "if i < n:\n"
        "    cuda.syncthreads()\n"
        "    a[i, j] = tl.load(p, mask=m)\n"
        "    cuda.threadfence()\n"
        "y = exp(x - row_max).to(tl.float32) / (total + eps)\n"
        "best = -math.inf\n"
        "kernel[(n + 31) // 32, 32](a)\n"
    )
    made = {(mutant.kind, mutant.name) for mutant in mutants(code)}
    assert {kind for kind, _ in made} == KINDS.keys()
    assert made >= {
        ("guard", "if True:"),
        ("bound", "if i <= n:"),
        ("barrier", "pass"),
        ("stabiliser", "y = exp(x).to(tl.float32) / (total + eps)"),
        ("stabiliser", "y = exp(x - row_max).to(tl.float32) / (total)"),
        ("narrow type", "y = exp(x - row_max).to(tl.float16) / (total + eps)"),
        ("identity", "best = -100.0"),
        ("fence", "cuda.threadfence() a[i, j] = tl.load(p, mask=m)"),
        ("swap", "a[j, i] = tl.load(p, mask=m)"),
        ("mask", "a[i, j] = tl.load(p)"),
        ("round down", "kernel[max(1, (n) // 32), 32](a)"),
        ("fixed grid", "kernel[min((n + 31) // 32, 64), 32](a)"),
    }


def test_cuda_cpp_is_mutated_outside_its_comments():
    names = {m.name for m in mutants('source = """\nif (i < n) a[i] = 1;  // i + 1\n"""')}
    assert names == {"if (true) a[i] = 1; // i + 1", "if (i <= n) a[i] = 1; // i + 1"}
