"""Lesson 19's text, pictures and attention, on inputs that the cells leave out."""

import subprocess
import sys
import textwrap
from functools import partial
from types import SimpleNamespace

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from helpers import lessons, plots
from helpers.lessons.prose import course_text


def test_the_text_is_the_prose_without_its_markup(tmp_path, monkeypatch):
    cells = [
        new_markdown_cell("# A title\n\nA **naïve** [link](02_x.ipynb) to `a[i]`,\n2 × 3 < 7."),
        new_code_cell("secret = 1"),
        new_markdown_cell(
            "| a | table |\n$$x^2$$\n<details><summary>Answer</summary> No.</details>"
        ),
    ]
    nbformat.write(new_notebook(cells=cells), tmp_path / "01_words.ipynb")
    monkeypatch.setattr(lessons, "FOLDER", tmp_path)
    assert course_text() == "A title A naive link to a[i], 2 x 3 < 7. Answer No."


def test_a_learners_own_copy_is_loaded_from_its_folder(tmp_path):
    name = lessons.find_lesson("03").name
    with pytest.raises(FileNotFoundError, match=f"no {name} in {tmp_path}"):
        lessons.load("03", "BLOCK", folder=tmp_path)
    nbformat.write(new_notebook(cells=[new_code_cell("BLOCK = 'mine'")]), tmp_path / name)
    assert lessons.load("03", "BLOCK", folder=tmp_path).BLOCK == "mine"


@pytest.mark.parametrize(
    "draw, texts",
    [
        (plots.transformer, {"norm", "attention", "matmul\nto_qkv", "GELU"}),
        (plots.key_value_cache, {"position 3", "With a KV cache"}),
        (plots.cache_in_pieces, {"position: the new row", "loads nothing,\nweighs nothing"}),
    ],
)
def test_diagrams_name_their_parts(draw, texts):
    picture = draw()
    assert texts <= {text.get_text() for text in picture.axes[0].texts}
    assert picture.png().startswith(b"\x89PNG")


def test_the_likeliest_characters_come_first():
    chances = [0.0] * 128
    chances[ord(" ")], chances[ord("e")], chances[ord("\n")] = 0.3, 0.6, 0.1
    picture = plots.next_characters({"$th$": chances}, best=3)
    assert picture.png().startswith(b"\x89PNG")
    (axes,) = picture.axes
    assert [bar.get_height() for bar in axes.patches] == [0.6, 0.3, 0.1]
    assert [name.get_text() for name in axes.get_xticklabels()] == ["e", "space", "\\n"]
    with pytest.raises(ValueError, match="no guesses"):
        plots.next_characters({})


@pytest.fixture(scope="module")
def lesson():
    return lessons.load("19", "attend", "torch_attend", "captured", "choose")


@pytest.mark.parametrize(
    "prompt, message", [("", "1 to 31"), ("x" * 32, "not 32"), ("naïve ×", "ASCII.*'×ï'")]
)
def test_a_prompt_that_the_model_cannot_take_is_named(prompt, message):
    source, _ = lessons.definitions(lessons.find_lesson("19"), ["write", "write_slowly"])
    without_setup = source.replace('helpers.setup("triton")', "Machine(None)")
    lesson = lessons.import_source(f"from helpers.machine import Machine\n{without_setup}")
    model = SimpleNamespace(context=32)
    for write in lesson.write, partial(lesson.write_slowly, length=72):
        with pytest.raises(ValueError, match=message):
            write(model, prompt)


def test_gumbel_noise_draws_from_the_softmax(lesson):
    import torch

    torch.manual_seed(0)
    logits = torch.tensor([0.0, 1.0, -1.0, 0.5])
    shares = lesson.choose(logits.expand(40_000, 4), 0.6).bincount() / 40_000
    torch.testing.assert_close(shares, (logits / 0.6).softmax(0), atol=0.01, rtol=0)
    assert lesson.choose(logits, 0) == 1


@pytest.mark.parametrize("tokens, dim", [(2, 64), (1, 80)])
def test_attend_names_its_limits(lesson, tokens, dim):
    import torch

    with pytest.raises(ValueError, match="one token.*power of two"):
        lesson.attend(torch.empty(tokens, 3, 2, dim), torch.empty(2, 2, 8, dim), torch.tensor([0]))


def test_attend_stores_nothing_past_a_full_cache():
    script = """
        import helpers
        device = helpers.setup("triton").device
        import torch
        from helpers import lessons

        room = torch.zeros(3, 2, 32, 16, dtype=torch.float16, device=device)
        qkv, attend = torch.ones(1, 3, 2, 16).to(room), lessons.load("19", "attend").attend
        for now in -1, 32, 33, 1000:
            assert attend(qkv, room[:2], torch.tensor([now], device=device)).isfinite().all()
        assert not room.any()
    """
    subprocess.run([sys.executable, "-c", textwrap.dedent(script)], check=True)


@pytest.mark.gpu
@pytest.mark.parametrize("heads, context, dim, loudness", [(1, 3, 16, 1), (5, 321, 128, 100)])
def test_one_graph_attends_at_every_position(lesson, heads, context, dim, loudness):
    import torch

    torch.manual_seed(0)
    qkv = torch.zeros(1, 3, heads, dim, dtype=torch.float16, device="cuda")
    cache = qkv.new_full((2, heads, context, dim), torch.nan)  # the future must never be read
    position, out = torch.tensor([0], device="cuda"), qkv.new_empty(1, heads * dim)
    exact_cache = torch.zeros_like(cache, dtype=torch.float64)
    step = lesson.captured(lambda: out.copy_(lesson.attend(qkv, cache, position)))
    for _ in range(context):
        qkv.normal_()[:, 0] *= loudness
        step()
        exact = lesson.torch_attend(qkv.double(), exact_cache, position)
        assert (out - exact).norm() < 5e-4 * exact.norm(), position
        position += 1
    assert torch.equal(cache.double(), exact_cache)
