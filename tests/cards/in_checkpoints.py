"""Lesson 20's model: two layers of its real shapes, and nothing of transformers but its config."""

import torch

from helpers import checkpoints
from tests.cards.unknown import replace


def install(driver):
    def judge(tokens):
        return type("Result", (), {"logits": torch.ones(1, 1, checkpoints.SMALL["vocab_size"])})

    random_model = checkpoints.random_model

    def two_layers(settings, device="cpu"):
        return random_model(settings | {"num_hidden_layers": 2})

    replace(checkpoints, random_model=two_layers, load=lambda name: two_layers(checkpoints.SMALL))
    replace(
        checkpoints.Checkpoint,
        frequencies=lambda self: torch.ones(self.config.head_dim // 2),
        in_transformers=lambda self, dtype, device: judge,
    )
