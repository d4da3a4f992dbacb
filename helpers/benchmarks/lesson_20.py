"""A Llama of 16 layers in bfloat16, with random weights, against transformers and a copy."""

import time
from collections.abc import Callable
from functools import cache, partial
from itertools import islice
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from helpers import exercises, lessons
from helpers.benchmarks import Benchmark
from helpers.benchmarks.contest import Contest, relative_error
from helpers.benchmarks.lesson_14 import top_rung

POSITION, CONTEXT, PROMPT = 400, 512, 2048
TOKENS = 100  # that a writer writes, half before POSITION and half after
TOLERANCES = {"bfloat16": 0.03, "int8": 0.1}  # of the logits, against transformers in float32


def larger_model(context: int) -> tuple[ModuleType, Any, Any]:
    import torch

    from helpers.checkpoints import random_model

    names = "build", "write_fast", "in_int8", "weight_bytes", "LARGER"
    lesson = lessons.load("20", *names)
    checkpoint = random_model(lesson.LARGER | {"num_hidden_layers": 16}, "cuda")
    return lesson, checkpoint, lesson.build(checkpoint, "cuda", torch.bfloat16, context)


def error_of(logits: Any, checkpoint: Any, text: Any) -> float:
    import torch

    judge = checkpoint.in_transformers(torch.float32, "cuda")
    exact = judge(text[None], logits_to_keep=1).logits[0, -1].double()
    return relative_error(logits, lambda part: exact[part])


def compiled_step(checkpoint: Any, text: Any) -> Callable[[], Any]:
    """transformers' step with a static cache, compiled into a CUDA graph."""
    import torch
    from transformers import StaticCache

    model, kv = (
        checkpoint.in_transformers(torch.bfloat16, "cuda"),
        StaticCache(checkpoint.config, CONTEXT),
    )
    model(text[None, :-1], past_key_values=kv, logits_to_keep=1)
    token, position = text[None, -1:].clone(), torch.tensor([[POSITION]], device="cuda")
    # The cache counts its own tokens, so each call must first put it back.
    lengths = [layer.cumulative_length for layer in kv.layers]

    @torch.compile(mode="reduce-overhead", fullgraph=True, dynamic=False)
    def step() -> Any:
        for length in lengths:
            length.fill_(POSITION)
        return model(token, position_ids=position, past_key_values=kv).logits[0, -1]

    for tensor in token, position:
        torch._dynamo.mark_static_address(tensor)
    for _ in range(3):  # compile, record, replay
        logits = step().clone()
    if not (miss := error_of(logits, checkpoint, text)) <= 2 * TOLERANCES["bfloat16"]:
        raise ArithmeticError(f"transformers' own error is {miss:.1e}")
    return step


def generation_times(checkpoint: Any, prompt: list[int]) -> Callable[[], list[float]]:
    """When each token of transformers' `generate` arrives. A static cache makes it compile."""
    import torch

    model, times = checkpoint.in_transformers(torch.bfloat16, "cuda"), []
    clock = SimpleNamespace(put=lambda _: times.append(time.perf_counter()), end=lambda: None)
    options = {"cache_implementation": "static", "streamer": clock, "eos_token_id": None}

    def generate() -> list[float]:
        times.clear()
        text = torch.tensor([prompt], device="cuda")
        model.generate(text, max_new_tokens=TOKENS, do_sample=False, **options)
        return times[1:]

    generate()
    if not hasattr(model, "_compiled_call"):
        raise RuntimeError("transformers did not compile its step.")
    return generate


def decode(rival: str, weights: str = "bfloat16") -> Contest:
    import torch

    lesson, checkpoint, model = larger_model(CONTEXT)
    text = torch.randint(len(model.embedding), (POSITION + 1,), device="cuda")
    lesson.forward(model, text[:-1])
    size = lesson.weight_bytes(model)
    stored = lesson.in_int8(model) if weights == "int8" else model
    step = partial(lesson.fused_forward, stored, text[-1:], text.new_tensor([POSITION]))
    graph, logits = lesson.capture(step)
    graph.operands = step  # a graph knows only their addresses, and would not keep them alive
    graph.replay()
    error, tolerance = error_of(logits, checkpoint, text), TOLERANCES[weights]
    contest = partial(Contest, (16, 2048, POSITION), error=error, tolerance=tolerance)
    if rival == "copy":
        half = torch.zeros(size // 2, dtype=torch.uint8, device="cuda")  # read, and written again
        copy = partial(torch.empty_like(half).copy_, half)
        return contest(graph.replay, copy, "copy", size, "GB/s")
    if rival == "step":
        theirs = compiled_step(checkpoint, text)
        return contest(graph.replay, theirs, "transformers' compiled step", 1, "tokens/s")

    prompt = text[: POSITION - TOKENS // 2].tolist()
    return contest(
        lambda: [time.perf_counter() for _ in islice(lesson.write_fast(model, prompt), TOKENS)],
        generation_times(checkpoint, prompt),
        "transformers' compiled generate",
        1,
        "tokens/s",
        milliseconds=lambda write: 1e3 * float(np.median(np.diff(write()))),
    )


def prefill() -> Contest:
    """Lesson 20's `forward`, on the matmul of 18, the attention of 14, and its own solutions."""
    import torch

    lesson, checkpoint, model = larger_model(PROMPT)
    matmul, attention = lessons.load("18", "matmul").matmul, top_rung(64)
    transposed = cache(lambda w: w.T.contiguous())

    def filled(exercise: str, like: Any, *inputs: Any, last: tuple = ()) -> Any:
        solutions[exercise](*inputs, out := torch.empty(like.shape, **kind), *last)
        return out

    def gate(x: Any, gate_up: Any) -> Any:
        gates, ups = matmul(x, transposed(gate_up)).chunk(2, dim=1)
        return torch.nn.functional.silu(gates) * ups

    kind: dict[str, Any] = {"dtype": torch.bfloat16, "device": "cuda"}
    solutions = {name: exercises.find(name).solution() for name in ("llama_norm", "llama_rotate")}
    kernels = {
        "norm": lambda x, weight, eps: filled("llama_norm", x, x, weight, last=(eps,)),
        "rotate": lambda x, *turn: filled("llama_rotate", x, x.contiguous(), *turn),
        "attend": lambda q, k, v: attention(q.transpose(0, 1)[None], k[None], v[None])[0].transpose(
            0, 1
        ),
        "matvec": lambda x, w: matmul(x, transposed(w)),
        "gate": gate,
    }
    text = torch.randint(len(model.embedding), (PROMPT,), device="cuda")
    step = partial(lesson.forward, model, text, 0, [kernels] * 16 + [{}])
    theirs = checkpoint.in_transformers(torch.bfloat16, "cuda")
    rival = partial(theirs, text[None], logits_to_keep=1)
    (graph, logits), (rival_graph, _) = map(lesson.capture, (step, rival))
    graph.operands, rival_graph.operands = step, rival
    graph.replay()
    return Contest(
        (16, 2048, PROMPT),
        graph.replay,
        rival_graph.replay,
        library_name="transformers in a graph",
        amount=PROMPT,
        unit="tokens/s",
        error=error_of(logits, checkpoint, text),
        tolerance=TOLERANCES["bfloat16"],
    )


BENCHMARKS = [
    Benchmark("llama_decode", partial(decode, "generate"), 3.0, "ampere"),
    Benchmark("llama_decode_step", partial(decode, "step"), needs="ampere"),
    Benchmark("llama_decode_int8", partial(decode, "step", "int8"), needs="ampere"),
    Benchmark("llama_bandwidth", partial(decode, "copy"), 0.72, "ampere"),
    Benchmark("llama_prefill", prefill, needs="ampere"),
]
