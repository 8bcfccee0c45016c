"""GPT-2 (Radford et al., 2019): a transformer that scores each possible next token.

Every token has a vector, which runs through the model as its *residual stream*. Each block adds to
it twice: attention brings in what earlier tokens hold, and an MLP works on the token alone.
The names are those of the published weights.
"""

import math
import os
from typing import Self

from minigrad import nn
from minigrad.engine.tensor import Tensor, require_tensor
from minigrad.models import hub
from minigrad.ops.creation import arange
from minigrad.ops.joining import cat
from minigrad.ops.random import Generator, multinomial
from minigrad.runtime.errors import ShapeError
from minigrad.runtime.grad_mode import no_grad
from minigrad.serialization import load

# The keys and values of the tokens so far, by layer. A later token cannot change them.
Cache = dict[nn.Module, tuple[Tensor, Tensor]]

SIZES = ("vocab_size", "n_positions", "n_embd", "n_layer", "n_head")
# What a config.json must say, if it speaks of these at all, for its weights to suit this file.
ARCHITECTURE = {
    "model_type": "gpt2",
    "activation_function": "gelu_new",
    "layer_norm_epsilon": 1e-5,
    "scale_attn_weights": True,
    "scale_attn_by_inverse_layer_idx": False,
    "tie_word_embeddings": True,
}


class Attention(nn.Module):
    """Each token takes a weighted mean of the values of the tokens up to itself, in each head."""

    def __init__(self, n_embd: int, n_head: int, dropout: float) -> None:
        super().__init__()
        self.n_head = n_head
        self.c_attn = nn.Linear(n_embd, 3 * n_embd)  # a query, a key and a value
        self.c_proj = nn.Linear(n_embd, n_embd)
        self.dropout = dropout

    def forward(self, x: Tensor, cache: Cache | None = None) -> Tensor:
        batch, length, width = x.shape
        heads = self.c_attn(x).reshape(batch, length, 3, self.n_head, width // self.n_head)
        query, key, value = heads.permute(2, 0, 3, 1, 4)  # each (batch, head, token, feature)
        if cache is not None:
            if self in cache:
                key, value = cat([cache[self][0], key], 2), cat([cache[self][1], value], 2)
            cache[self] = key, value

        scores = query @ key.mT / math.sqrt(query.shape[-1])
        positions = arange(key.shape[2], device=x.device)
        is_future = positions > positions[-length:, None]
        weights = scores.masked_fill(is_future, -math.inf).softmax(-1)
        weights = nn.functional.dropout(weights, self.dropout, self.training)
        return self.c_proj((weights @ value).transpose(1, 2).reshape(batch, length, width))


class MLP(nn.Module):
    """Two layers that see one token at a time. They hold two thirds of a block's weights."""

    def __init__(self, n_embd: int) -> None:
        super().__init__()
        self.c_fc = nn.Linear(n_embd, 4 * n_embd)
        self.gelu = nn.GELU(approximate="tanh")
        self.c_proj = nn.Linear(4 * n_embd, n_embd)

    def forward(self, x: Tensor) -> Tensor:
        return self.c_proj(self.gelu(self.c_fc(x)))


class Block(nn.Module):
    """Attention and an MLP. Each reads a normalized copy of the stream, and adds its result."""

    def __init__(self, n_embd: int, n_head: int, dropout: float) -> None:
        super().__init__()
        self.ln_1 = nn.LayerNorm(n_embd)
        self.attn = Attention(n_embd, n_head, dropout)
        self.ln_2 = nn.LayerNorm(n_embd)
        self.mlp = MLP(n_embd)
        self.dropout = dropout

    def forward(self, x: Tensor, cache: Cache | None = None) -> Tensor:
        x = x + nn.functional.dropout(self.attn(self.ln_1(x), cache), self.dropout, self.training)
        return x + nn.functional.dropout(self.mlp(self.ln_2(x)), self.dropout, self.training)


class GPT2(nn.Module):
    """Token ids `(N, T)` to logits `(N, T, vocab_size)`: after each token, scores for the next.

    The default sizes are those of the smallest GPT-2. `dropout` acts only in training mode.

    >>> model = mg.models.GPT2(vocab_size=50, n_positions=16, n_embd=8, n_layer=2, n_head=2)
    >>> model(mg.tensor([[3, 1, 4]])).shape
    (1, 3, 50)
    """

    def __init__(
        self,
        vocab_size: int = 50257,
        n_positions: int = 1024,
        n_embd: int = 768,
        n_layer: int = 12,
        n_head: int = 12,
        dropout: float = 0.1,
    ) -> None:
        super().__init__()
        if n_head < 1 or n_embd % n_head:
            raise ValueError(f"{n_head} heads cannot share n_embd={n_embd} equally.")
        self.n_positions, self.dropout = n_positions, dropout
        self.wte = nn.Embedding(vocab_size, n_embd)  # what each token is
        self.wpe = nn.Embedding(n_positions, n_embd)  # where it stands
        self.h = nn.ModuleList(Block(n_embd, n_head, dropout) for _ in range(n_layer))
        self.ln_f = nn.LayerNorm(n_embd)
        self.lm_head = nn.Linear(n_embd, vocab_size, bias=False)
        self.lm_head.weight = self.wte.weight  # a token's score is its likeness to the stream

        for name, parameter in self.named_parameters():
            if name.endswith("c_proj.weight"):  # the stream sums 2 * n_layer of their outputs
                nn.init.normal_(parameter, std=0.02 / math.sqrt(2 * n_layer))
            elif parameter.ndim == 2:
                nn.init.normal_(parameter, std=0.02)
            elif name.endswith("bias"):
                nn.init.zeros_(parameter)

    def forward(self, ids: Tensor, cache: Cache | None = None) -> Tensor:
        """With a `cache`, which starts as `{}`, the ids continue those of the earlier calls."""
        start = next(iter(cache.values()))[0].shape[2] if cache else 0
        _require_batch(ids)
        end = start + ids.shape[1]
        if end > self.n_positions:
            raise ShapeError(
                f"this GPT2 reads at most {self.n_positions} tokens, and got {end}. "
                f"Keep the last ones: ids[:, -{self.n_positions}:]."
            )
        x = self.wte(ids) + self.wpe(arange(start, end, device=ids.device))
        x = nn.functional.dropout(x, self.dropout, self.training)
        for block in self.h:
            x = block(x, cache)
        return self.lm_head(self.ln_f(x))

    @no_grad
    def generate(
        self,
        ids: Tensor,
        max_new_tokens: int = 20,
        temperature: float = 1.0,
        top_k: int | None = None,
        generator: Generator | None = None,
    ) -> Tensor:
        """`ids`, `(N, T)`, followed by new tokens that are drawn one at a time.

        The logits are divided by `temperature`, and 0 always takes the likeliest token. `top_k`
        draws among only that many. Of a text longer than `n_positions`, the model sees the end.
        """
        _require_batch(ids)
        if not temperature >= 0 or (top_k is not None and top_k < 1):
            raise ValueError(f"generate needs {temperature=} to be 0 or more, {top_k=} 1 or more.")
        cache: Cache = {}
        for _ in range(max_new_tokens):
            if ids.shape[1] > self.n_positions:  # every token moves to another position
                cache = {}
            logits = self(ids[:, -1:] if cache else ids[:, -self.n_positions :], cache)[:, -1]
            if top_k is not None:
                lowest = logits.topk(min(top_k, logits.shape[1]))[0][:, -1:]
                logits = logits.masked_fill(logits < lowest, -math.inf)
            if temperature == 0:
                chosen = logits.argmax(-1, keepdim=True)
            else:
                chosen = multinomial((logits / temperature).softmax(-1), 1, generator=generator)
            ids = cat([ids, chosen], 1)
        return ids

    @classmethod
    def from_pretrained(cls, name_or_folder: str | os.PathLike[str]) -> Self:
        """A published model, in evaluation mode: "distilgpt2" (353 MB) or "gpt2" (548 MB).

        It may also be another GPT-2 on the Hugging Face hub, as "owner/name", or a folder that
        holds `config.json` and `model.safetensors` as the hub has them.
        """
        config = hub.read_json(name_or_folder, "config.json")
        wrong = [key for key, ours in ARCHITECTURE.items() if config.get(key, ours) != ours]
        wrong += [key for key in SIZES if type(config.get(key)) is not int]
        if wrong:
            raise ValueError(
                f"{name_or_folder} is not a plain GPT-2: in its config.json, "
                f"{wrong[0]} is {config.get(wrong[0])!r}."
            )
        weights = {}
        for name, tensor in load(hub.find(name_or_folder, "model.safetensors"), "cpu").items():
            if not name.endswith((".attn.bias", ".attn.masked_bias")):  # masks, not weights
                # The files hold these as (inputs, outputs), and nn.Linear the other way round.
                is_transposed = ".c_" in name and name.endswith(".weight")
                weights[name.removeprefix("transformer.")] = tensor.T if is_transposed else tensor
        if "wte.weight" in weights:
            weights["lm_head.weight"] = weights["wte.weight"]
        model = cls(**{key: config[key] for key in SIZES}, dropout=config.get("resid_pdrop", 0.1))
        model.load_state_dict(weights)
        return model.eval()


def _require_batch(ids: Tensor) -> None:
    require_tensor("GPT2", ids)
    if ids.ndim != 2 or ids.shape[1] == 0:
        raise ShapeError(
            f"GPT2 takes ids (texts, tokens), with at least one token, and got {ids.shape}. "
            "For one text, pass mg.tensor([tokenizer.encode(text)])."
        )
