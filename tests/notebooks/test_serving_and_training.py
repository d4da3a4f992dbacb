"""The kernels of lessons 14, 17b and 18c, on inputs that the cells leave out."""

from functools import partial

from simulated import in_own_process

from helpers import lessons


@in_own_process("triton")
def test_every_rung_of_attention_takes_bfloat16_and_shared_heads(device):
    import torch

    lesson = lessons.load("14", "attention", "lean_attention", "tma_attention", "MODEST", "error")
    q, k, v = (torch.randn(2, heads, 37, 16, device=device).bfloat16() for heads in (6, 2, 2))
    wide = q.double(), k.double(), v.double()
    exact = torch.nn.functional.scaled_dot_product_attention(*wide, is_causal=True, enable_gqa=True)
    for attend in lesson.attention, lesson.lean_attention, lesson.tma_attention:
        assert lesson.error(attend(q, k, v, lesson.MODEST), exact) < 4e-3


@in_own_process("triton")
def test_attentions_gradients_are_right_with_every_tiling(device):
    import torch

    names = "attention", "attention_step", "plain_attention", "HOPPER", "MODEST", "error"
    lesson = lessons.load("17b", *names)
    for dim, tokens, tiles in (
        (16, 1, lesson.MODEST),
        *((d, 131, t) for d, t in lesson.HOPPER.items()),
    ):
        tensors = torch.randn(4, 1, 2, tokens, dim, device=device).half()
        exact = lesson.attention_step(lesson.plain_attention, *tensors.double())
        ours = lesson.attention_step(partial(lesson.attention, tiles=tiles), *tensors)
        torch.testing.assert_close([x.double() for x in ours], [*exact], atol=5e-3, rtol=2e-3)


@in_own_process("triton")
def test_the_loss_takes_words_that_are_ruled_out_and_flags_a_bad_target(device):
    import torch

    lesson = lessons.load("17b", "cross_entropy_", "loss_and_gradient", "plain_loss")
    logits, targets = (
        torch.randn(2, 20_000, device=device),
        torch.tensor([19_999, 17_000]).to(device),
    )
    logits[:, :16_500] = -torch.inf
    loss, gradient = lesson.loss_and_gradient(lesson.plain_loss, logits, targets)
    assert lesson.cross_entropy_(logits.clone(), targets + 1).isnan().tolist() == [True, False]
    torch.testing.assert_close(
        (lesson.cross_entropy_(logits, targets).sum(), logits), (loss, gradient)
    )


@in_own_process("triton")
def test_ragged_kernels_take_bfloat16_and_batches_with_little_in_them(device):
    import torch

    names = "paged_attention", "plain_attention", "random_cache", "grouped_matmul", "looped_matmul"
    lesson = lessons.load("18c", *names, "error")
    k, v, table, lengths = lesson.random_cache([0, 513, 15], 1, 16, device)
    q, k, v = torch.randn(3, 5, 16, device=device).bfloat16(), k.bfloat16(), v.bfloat16()
    exact = lesson.plain_attention(q.double(), k, v, table, lengths)
    assert lesson.error(lesson.paged_attention(q, k, v, table, lengths), exact) < 4e-3
    for bounds, depth in ([0, 0, 0, 1], 16), ([0, 129, 129, 131], 37):
        x, w = (torch.randn(*s, depth, device=device).bfloat16() for s in ([bounds[-1]], [3, 9]))
        offsets = torch.tensor(bounds, dtype=torch.int32, device=device)
        exact = lesson.looped_matmul(x.double(), w.double(), offsets)
        assert lesson.error(lesson.grouped_matmul(x, w, offsets), exact) < 4e-3
