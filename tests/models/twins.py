"""Both models in PyTorch's functions, straight from the tensors of the published files."""

import torch
from torch.nn import functional as F


def resnet18(weights, x):
    def conv_norm(x, conv, norm, stride):
        kernel = weights[f"{conv}.weight"]
        x = F.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        parts = ("running_mean", "running_var", "weight", "bias")
        return F.batch_norm(x, *(weights[f"{norm}.{part}"] for part in parts))

    x = F.max_pool2d(conv_norm(x, "conv1", "bn1", 2).relu(), 3, 2, 1)
    for at in (f"layer{stage}.{block}" for stage in (1, 2, 3, 4) for block in (0, 1)):
        shrinks = f"{at}.downsample.0.weight" in weights
        y = conv_norm(x, f"{at}.conv1", f"{at}.bn1", 2 if shrinks else 1).relu()
        if shrinks:
            x = conv_norm(x, f"{at}.downsample.0", f"{at}.downsample.1", 2)
        x = (x + conv_norm(y, f"{at}.conv2", f"{at}.bn2", 1)).relu()
    return F.linear(x.mean((2, 3)), weights["fc.weight"], weights["fc.bias"])


def gpt2(weights, ids, layers, heads):
    weights = {name.removeprefix("transformer."): tensor for name, tensor in weights.items()}

    def affine(x, at):
        return x @ weights[f"{at}.weight"] + weights[f"{at}.bias"]

    def norm(x, at):
        return F.layer_norm(x, x.shape[-1:], weights[f"{at}.weight"], weights[f"{at}.bias"])

    x = weights["wte.weight"][ids] + weights["wpe.weight"][torch.arange(ids.shape[1])]
    for at in (f"h.{i}" for i in range(layers)):
        parts = affine(norm(x, f"{at}.ln_1"), f"{at}.attn.c_attn").chunk(3, -1)
        q, k, v = (part.unflatten(-1, (heads, -1)).transpose(1, 2) for part in parts)
        mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
        x = x + affine(mixed.transpose(1, 2).flatten(2), f"{at}.attn.c_proj")
        hidden = F.gelu(affine(norm(x, f"{at}.ln_2"), f"{at}.mlp.c_fc"), approximate="tanh")
        x = x + affine(hidden, f"{at}.mlp.c_proj")
    return norm(x, "ln_f") @ weights["wte.weight"].T
