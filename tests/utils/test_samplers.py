"""Samplers and streams give the batches that PyTorch's do."""

from collections import Counter

import pytest

import minigrad as mg
from minigrad.utils import data
from tests.support.parity import torch


def stream_of(library, count):
    class Stream(library.utils.data.IterableDataset):
        def __iter__(self):
            return ((library.tensor([i, -i]), i) for i in range(count))

        def __len__(self):
            return count

    return Stream()


@pytest.mark.parametrize(
    "code",
    [
        "D.DataLoader(stream, 3)",
        "D.DataLoader(stream + stream, 4, drop_last=True)",
        "D.DataLoader(stream, None)",
        "D.DataLoader(rows, 2, sampler=D.SequentialSampler(range(5)))",
        "D.DataLoader(rows, batch_sampler=D.BatchSampler(D.SequentialSampler(rows), 3, True))",
        "D.DataLoader(rows, None, sampler=D.BatchSampler(range(7), 3, False))",
    ],
)
def test_batches(code):
    def batches(m):
        rows = m.utils.data.TensorDataset(m.eye(7), m.arange(7))
        loader = eval(code, {"D": m.utils.data, "stream": stream_of(m, 7), "rows": rows})
        return len(loader), [[m.as_tensor(x).tolist() for x in batch] for batch in loader]

    assert batches(mg) == batches(torch)


def test_random_sampler_draws_evenly():
    generator = mg.Generator().manual_seed(0)
    counts = Counter(data.RandomSampler(range(4), num_samples=10, generator=generator))
    assert sorted(counts.values()) == [2, 2, 3, 3]
    counts = Counter(data.RandomSampler(range(4), True, 4000, generator))
    assert counts.total() == 4000 and 900 < min(counts.values()) < 1000
    with pytest.raises(ValueError, match="own order"):
        data.DataLoader(stream_of(mg, 3), shuffle=True)
