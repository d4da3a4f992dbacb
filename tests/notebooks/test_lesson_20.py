"""Lesson 20's model against transformers, and what it does with models that it cannot run."""

import json
import os
import re
import time
from itertools import islice

import pytest
from nbclient import NotebookClient
from simulated import in_own_process

from helpers import exercises, lessons

TINY = {
    "hidden_size": 48,
    "intermediate_size": 100,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
    "vocab_size": 259,
}
# As Llama 3 has them, but stretched from a context short enough to show.
LLAMA_3 = {
    "rope_type": "llama3",
    "rope_theta": 500_000.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}


@pytest.fixture
def folder(tmp_path):
    """A model as transformers saves it, in several files."""
    from tokenizers import Tokenizer, models
    from transformers import LlamaConfig, LlamaForCausalLM, PreTrainedTokenizerFast

    config = LlamaConfig(**TINY, rope_parameters=LLAMA_3, initializer_range=0.15)
    LlamaForCausalLM(config).save_pretrained(tmp_path / "model", max_shard_size="100KB")
    words = Tokenizer(models.WordLevel({"word": 0}, unk_token="word"))
    PreTrainedTokenizerFast(tokenizer_object=words).save_pretrained(tmp_path / "model")
    return tmp_path / "model"


def test_a_folder_with_another_llama_gives_transformers_logits(folder):
    import torch
    from transformers import AutoModelForCausalLM

    from helpers.checkpoints import fetch_model

    lesson, checkpoint = lessons.load("20", "build", "forward", "error"), fetch_model(folder)
    assert checkpoint.name == str(folder) and checkpoint.prompt("Why?") == [0]
    model, text = lesson.build(checkpoint, "cpu", torch.float32), torch.randint(259, (90,))
    exact = AutoModelForCausalLM.from_pretrained(folder)(text[None]).logits[0].detach()
    for start, end in (0, 70), (70, 89), (89, 90):
        assert lesson.error(lesson.forward(model, text[start:end], start), exact[end - 1]) < 1e-5


@pytest.mark.parametrize(
    "change, cause",
    [
        ({"model_type": "gpt2"}, "architecture is 'gpt2'"),
        ({"attention_bias": True, "head_dim": 80}, "biases and heads of 80"),
        ({"quantization_config": {"bits": 4}}, "quantised"),
        ({"num_hidden_layers": 3}, "model.layers.2.input_layernorm"),
        ({"vocab_size": 10**10}, "GB are free"),
        ("config.json", "no config.json"),
        ("*.safetensors", "no model.safetensors"),
    ],
)
def test_a_model_that_cannot_run_is_named_and_random_weights_stand_in(
    folder, change, cause, capsys, monkeypatch
):
    from helpers import checkpoints

    monkeypatch.setattr(checkpoints, "SMALL", TINY)
    if isinstance(change, dict):
        config = folder / "config.json"
        config.write_text(json.dumps(json.loads(config.read_text()) | change))
    else:
        for file in folder.glob(change):
            file.unlink()
    assert checkpoints.fetch_model(folder).name == "random weights"
    assert re.search(f"cannot be used.*{cause}.*random weights", capsys.readouterr().err, re.DOTALL)


def test_no_network_and_no_such_folder_are_told_apart(capsys, monkeypatch, tmp_path):
    from huggingface_hub import constants

    from helpers import checkpoints

    monkeypatch.setattr(checkpoints, "SMALL", TINY)
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    for name, cause in (
        (checkpoints.DEFAULT, "not been downloaded"),
        (tmp_path / "x", "no such folder"),
    ):
        assert checkpoints.fetch_model(name).tokenizer is None
        assert cause in capsys.readouterr().err


@in_own_process("triton")
def test_the_fused_step_gives_transformers_logits_and_keeps_inside_its_cache(device):
    import torch

    from helpers.checkpoints import random_model

    lesson = lessons.load("20", "build", "forward", "fused_forward", "in_int8", "error")
    checkpoint = random_model(TINY | {"head_dim": 128})  # whose walk takes several steps
    model, text = (
        lesson.build(checkpoint, device, context=300),
        torch.randint(259, (300,)).to(device),
    )
    exact = checkpoint.in_transformers(torch.float32, device)(text[None]).logits[0]
    lesson.forward(model, text)
    for now, weights, allowed in (
        (0, model, 3e-3),
        (299, model, 3e-3),
        (256, lesson.in_int8(model), 0.05),
    ):
        logits = lesson.fused_forward(weights, text[now : now + 1], text.new_tensor([now]))
        assert lesson.error(logits, exact[now]) < allowed
    before = [layer.cache.clone() for layer in model.layers]
    for now in -1, 300:
        lesson.fused_forward(model, text[:1], text.new_tensor([now]))
    assert all(map(torch.equal, before, (layer.cache for layer in model.layers)))


@pytest.mark.gpu
def test_the_graph_writes_what_the_plain_model_does():
    import torch

    from helpers.checkpoints import random_model

    lesson = lessons.load("20", "build", "write", "write_fast")
    model, prompt = lesson.build(random_model(TINY), "cuda", torch.float32, 40), [5, 6, 7]
    plain = [*lesson.write(model, prompt)]
    assert len(plain) == 38 and [*islice(lesson.write_fast(model, prompt), 99)] == plain


@pytest.mark.gpu
@in_own_process("triton")
def test_the_rival_pays_nothing_for_a_longer_cache(device):
    """A backend that prepares itself for each length would flatter the learner's kernels."""
    import torch

    cells, names = lessons.code_cells(lessons.find_lesson("20")), {}
    exec("import torch, torch.nn.functional as F", names)
    exec(next(cell for cell in cells if "def plain_attend" in cell), names)
    q, cache = (torch.randn(x, device=device).half() for x in [(1, 9, 64), (2, 3, 512, 64)])

    def seconds(length):
        start = time.perf_counter()
        names["plain_attend"](q, *cache[:, :, :length]).cpu()
        return time.perf_counter() - start

    first, again = (min(map(seconds, range(40, 50))) for _ in range(2))
    assert first < 10 * again


@pytest.mark.slow
def test_a_learners_passed_answers_name_paris_and_a_wrong_one_does_not(tmp_path):
    """On the real weights, with no GPU. This needs the network once."""
    notebook = lessons.without_outputs(lessons.find_lesson("20"))
    code = [c for c in notebook.cells if c.cell_type == "code" and not lessons.exercise_in(c)]
    swap = next(cell for cell in code if "helpers.answers(" in cell.source)
    asks = next(cell for cell in code if "Triton: your kernels" in cell.source)
    solve = ""
    for name in re.findall(r'"(\w+)"', swap.source):
        solution, function = exercises.find(name).solution_code()
        solve += f"{solution}\nassert helpers.check({name!r}, {function})\n"
    swap.source = solve + swap.source
    wrong = exercises.find("llama_norm").solution_code()[0].replace("/ width + eps", "+ eps")
    spoilt = code[code.index(asks) + 1]
    spoilt.source = f"""{wrong}
answers["llama_norm"] = llama_norm
chat(QUESTION, most=7, plan=plan_for(yours));"""
    notebook.cells = code[: code.index(spoilt) + 1]
    env = os.environ | {"CUDA_VISIBLE_DEVICES": "", "COURSE_REQUIRE_GPU": "0"}
    NotebookClient(notebook, kernel_name="python3", timeout=600).execute(cwd=tmp_path, env=env)
    table, right, spoilt = (
        "".join(x.get("text") or x.data["text/plain"] for x in cell.outputs)
        for cell in (swap, asks, spoilt)
    )
    assert table.count("yours, passed on") == 6
    assert "The capital of France is Paris." in right and "Paris" not in spoilt
