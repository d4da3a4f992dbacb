"""A Llama model's weights and tokenizer, from the Hugging Face Hub or a folder, for lesson 20."""

import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil
import torch

DEFAULT = "HuggingFaceTB/SmolLM2-135M-Instruct"
# That model's shapes, for when it cannot be had.
SMALL = {
    "hidden_size": 576,
    "intermediate_size": 1536,
    "num_hidden_layers": 30,
    "num_attention_heads": 9,
    "num_key_value_heads": 3,
    "vocab_size": 49152,
    "tie_word_embeddings": True,
}
FILES = ["*.json", "model*.safetensors", "*.jinja", "tokenizer.model"]
# The lesson holds each weight in 16 bits, some of them twice, and in float32 for its reference.
BYTES_PER_WEIGHT = 8


class Unusable(ValueError):
    """The lesson cannot run this model."""


@dataclass(frozen=True, repr=False)
class Checkpoint:
    """`config` and `tokenizer` are transformers'. Random weights have no tokenizer."""

    name: str
    config: Any
    tensors: dict[str, torch.Tensor]
    tokenizer: Any = None

    def __repr__(self) -> str:
        return f"{self.name}: {sum(x.numel() for x in self.tensors.values()):,} weights"

    def prompt(self, question: str) -> list[int]:
        """The tokens that ask it, in the form that the model was trained on."""
        if self.tokenizer is None:
            return [*f"Question: {question}\nAnswer:".encode()]
        if not self.tokenizer.chat_template:
            return self.tokenizer.encode(f"Question: {question}\nAnswer:")
        chat = [{"role": "user", "content": question}]
        text = self.tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
        return self.tokenizer.encode(text, add_special_tokens=False)

    def text(self, tokens: list[int]) -> str:
        if self.tokenizer is None:
            return "".join(chr(32 + token % 95) for token in tokens)
        return self.tokenizer.decode(tokens)

    def ends_answer(self, token: int) -> bool:
        ends = self.config.eos_token_id
        ends = ends if isinstance(ends, list) else [ends]
        return self.tokenizer is not None and token in (*ends, self.tokenizer.eos_token_id)

    def frequencies(self) -> torch.Tensor:
        """Of the rotary embedding, in radians a token, as this model's family stretches them."""
        from transformers.models.llama.modeling_llama import LlamaRotaryEmbedding

        return LlamaRotaryEmbedding(self.config).inv_freq

    def in_transformers(self, dtype: torch.dtype, device: Any) -> Any:
        """Built in `dtype`, since converting it later would also round its rotary frequencies."""
        from transformers import LlamaForCausalLM

        with torch.device("meta"):
            model = LlamaForCausalLM(self.config)
        tensors = {name: x.to(device, dtype) for name, x in self.tensors.items()}
        tensors.setdefault("lm_head.weight", tensors["model.embed_tokens.weight"])
        model.load_state_dict(tensors, assign=True)
        model.model.rotary_emb = type(model.model.rotary_emb)(self.config).to(device)
        return model.eval().requires_grad_(False)


def fetch_model(name: str | Path = DEFAULT) -> Checkpoint:
    """The model with this name on the Hub, or in this folder. Failing that, random weights."""
    try:
        return load(name)
    except Exception as problem:  # the Hub, the network and three file formats each have their own
        cause = " ".join(str(problem).split()) or type(problem).__name__
        print(f"{name} cannot be used. {cause}", file=sys.stderr)
        print("We go on with random weights, so every answer will be nonsense.", file=sys.stderr)
        return random_model(SMALL)


def download(name: str | Path, weights: bool) -> Path:
    from huggingface_hub import errors, hf_hub_download, snapshot_download

    if (folder := Path(name).expanduser()).is_dir():
        return folder
    try:
        if weights:
            return Path(snapshot_download(str(name), allow_patterns=FILES))
        return Path(hf_hub_download(str(name), "config.json")).parent
    except errors.GatedRepoError:
        raise Unusable("Accept its licence on the Hub, and then run `hf auth login`.") from None
    except (errors.RepositoryNotFoundError, errors.HFValidationError):
        raise Unusable("There is no such folder, and no such public model on the Hub.") from None
    except errors.LocalEntryNotFoundError:
        raise Unusable("The Hub did not give it, and it has not been downloaded before.") from None


def load(name: str | Path) -> Checkpoint:
    from safetensors.torch import load_file
    from transformers import AutoTokenizer, LlamaConfig

    folder = download(name, weights=False)  # so as to refuse before any gigabytes
    if not (folder / "config.json").is_file():
        raise Unusable("It has no config.json.")
    settings, _ = LlamaConfig.get_config_dict(folder)
    if (kind := settings.get("model_type")) != "llama":
        raise Unusable(f"Its architecture is {kind!r}, and this lesson builds only 'llama'.")
    require_supported(config := LlamaConfig.from_dict(settings))
    folder = download(name, weights=True)
    tensors: dict[str, torch.Tensor] = {}
    for file in folder.glob("model*.safetensors"):
        tensors |= load_file(file)
    if not tensors:
        raise Unusable("It has no model.safetensors.")
    for part, shape in shapes(config).items():
        if part not in tensors or tensors[part].shape != shape:
            raise Unusable(f"Its configuration calls for {part} of {shape}, which it lacks.")
    tensors = {part: tensors[part] for part in shapes(config)}
    return Checkpoint(str(name), config, tensors, AutoTokenizer.from_pretrained(folder))


def require_supported(config: Any) -> None:
    from transformers.models.llama.modeling_llama import LlamaRotaryEmbedding

    rope = LlamaRotaryEmbedding(config).rope_type
    features = {
        "biases": config.attention_bias or config.mlp_bias,
        f"a gate of {config.hidden_act}": config.hidden_act != "silu",
        "quantised weights": getattr(config, "quantization_config", None),
        f"heads of {config.head_dim}": config.head_dim not in (16, 32, 64, 128),
        f"rotary embeddings of the kind {rope!r}": rope not in ("default", "linear", "llama3"),
    }
    if lacking := [feature for feature, is_there in features.items() if is_there]:
        raise Unusable(f"It has {' and '.join(lacking)}, which this lesson's kernels lack.")
    needed = BYTES_PER_WEIGHT * sum(torch.Size(x).numel() for x in shapes(config).values())
    on_card = torch.cuda.is_available()
    free = torch.cuda.mem_get_info()[0] if on_card else psutil.virtual_memory().available
    if needed > free:
        raise Unusable(f"It would take {needed / 1e9:.1f} GB, and {free / 1e9:.1f} GB are free.")


def shapes(config: Any) -> dict[str, tuple[int, ...]]:
    width, wide, words = config.hidden_size, config.intermediate_size, config.vocab_size
    queries = config.num_attention_heads * config.head_dim
    keys = config.num_key_value_heads * config.head_dim
    layer = {
        "input_layernorm": (width,),
        "self_attn.q_proj": (queries, width),
        "self_attn.k_proj": (keys, width),
        "self_attn.v_proj": (keys, width),
        "self_attn.o_proj": (width, queries),
        "post_attention_layernorm": (width,),
        "mlp.gate_proj": (wide, width),
        "mlp.up_proj": (wide, width),
        "mlp.down_proj": (width, wide),
    }
    found = {"model.embed_tokens.weight": (words, width), "model.norm.weight": (width,)}
    for number in range(config.num_hidden_layers):
        found |= {f"model.layers.{number}.{part}.weight": shape for part, shape in layer.items()}
    return found if config.tie_word_embeddings else found | {"lm_head.weight": (words, width)}


def random_model(settings: dict[str, Any], device: str = "cpu") -> Checkpoint:
    """Each matrix leaves a vector about as long as it was, and each norm's weights are near 1."""
    from transformers import LlamaConfig

    config, tensors = LlamaConfig(**settings), {}
    dice = torch.Generator(device).manual_seed(0)
    for name, shape in shapes(config).items():
        values = torch.randn(shape, generator=dice, device=device)
        values = values * shape[1] ** -0.5 if len(shape) == 2 else 1 + values / 8
        tensors[name] = values.bfloat16()
    return Checkpoint("random weights", config, tensors)
