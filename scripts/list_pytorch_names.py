"""Write the list of PyTorch's public names, by which minigrad words its errors for missing ones.

It needs torch, torchvision and tensorboard.
"""

import importlib
import pkgutil
from pathlib import Path

import torch
from torch.utils.tensorboard import SummaryWriter

NAMESPACES = """
    torch torch.accelerator torch.autograd torch.autograd.functional torch.backends torch.cuda
    torch.distributions torch.func torch.linalg torch.nn torch.nn.functional torch.nn.init
    torch.nn.utils torch.nn.utils.rnn torch.optim torch.optim.lr_scheduler torch.random torch.utils
    torch.utils.data torchvision torchvision.datasets torchvision.io torchvision.models
    torchvision.transforms torchvision.transforms.functional torchvision.transforms.v2
    torchvision.utils
""".split()  # noqa: SIM905

owners = {"torch.Tensor": torch.Tensor, "torch.nn.Module": torch.nn.Module}
owners["torch.utils.tensorboard.SummaryWriter"] = SummaryWriter
owners |= {namespace: importlib.import_module(namespace) for namespace in NAMESPACES}
lines = []
for namespace, owner in sorted(owners.items()):
    submodules = [found.name for found in pkgutil.iter_modules(vars(owner).get("__path__", []))]
    names = sorted(name for name in {*dir(owner), *submodules} if name[0] != "_")
    lines.append(" ".join([namespace, *names]) + "\n")
target = Path(__file__).parents[1] / "minigrad" / "runtime" / "pytorch_names" / "names.txt"
target.write_text("".join(lines), encoding="utf-8")
