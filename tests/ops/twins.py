"""What each primitive is in PyTorch, where that is not the function of the same name."""

import numpy as np

from tests.support import needs

torch = needs.module("torch")


def place(a, key, shape):
    positions = torch.arange(int(np.prod(shape))).reshape(shape)[key].flatten()
    return a.new_zeros(shape).flatten().index_add(0, positions, a.flatten()).reshape(shape)


def unfold(a, kernel, stride, dilation):
    rank, first = len(kernel), a.ndim - len(kernel)
    for dim, (cells, step, gap) in enumerate(zip(kernel, stride, dilation, strict=True), first):
        a = a.unfold(dim, gap * (cells - 1) + 1, step)[..., ::gap]
    return a.movedim(tuple(range(-rank, 0)), tuple(range(rank)))


def fold(a, kernel, stride, dilation, shape):
    numbers = torch.arange(int(np.prod(shape))).reshape(shape)
    positions = unfold(numbers, kernel, stride, dilation).flatten()
    return a.new_zeros(shape).flatten().index_add(0, positions, a.flatten()).reshape(shape)


def eigh(a):
    values, vectors = torch.linalg.eigh((a + a.mT) / 2)
    signs = like_numpy(vectors, np.linalg.eigh((a + a.mT).detach().numpy() / 2)[1])
    return torch.cat([values[..., None, :], vectors * signs], -2)


def svd(a):
    u, s, vh = torch.linalg.svd(a, False)
    signs = like_numpy(u, np.linalg.svd(a.detach().numpy(), False)[0])
    return torch.cat([s[..., None, :], vh.mT * signs, u * signs], -2)


def like_numpy(vectors, theirs):
    """The sign of each vector is LAPACK's choice, and the two libraries bring their own."""
    return (vectors.detach() * torch.tensor(theirs)).sum(-2, keepdim=True).sign()


TWINS = {
    "solve": torch.linalg.solve,
    "log_abs_det": lambda a: torch.linalg.slogdet(a)[1],
    "pinv": lambda a, rtol: torch.linalg.pinv(a, rtol=rtol),
    "cholesky": lambda a: torch.linalg.cholesky((a + a.mT) / 2),
    "eigh": eigh,
    "qr": lambda a: torch.linalg.qr(a).Q,
    "svd": svd,
    "unfold": unfold,
    "fold": fold,
    "log_loss": lambda p, y: -(y * p.log() + (1 - y) * (1 - p).log()),
    "cast": lambda a, dtype: a.to(getattr(torch, dtype.name)),
    "move": lambda a, source, target: a.clone(),
    "contiguous": lambda a: a.contiguous() + 0,
    "expand": lambda a, shape: a.expand(shape),
    "sum_to": lambda a, shape: a.sum_to_size(shape),
    "index": lambda a, key: a[key],
    "place": place,
    "put": lambda a, values, positions: a.put(positions, values),
    "overwrite": lambda a, values: a.clone().copy_(values),
    "cat": lambda dim, ends, *tensors: torch.cat(tensors, dim),
    "softmax": lambda a, dim: a.softmax(*dim),
    "log_softmax": lambda a, dim: a.log_softmax(*dim),
    "argsort": lambda a, dim, descending: a.argsort(dim=dim, descending=descending, stable=True),
    "floor_divide": lambda a, b: a.detach() // b.detach(),
}


def twin(name):
    return TWINS.get(name) or getattr(torch, name)
