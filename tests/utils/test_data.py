import collections
import itertools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import minigrad as mg
from minigrad.runtime.errors import DTypeError, ShapeError
from minigrad.utils import data
from minigrad.utils.data import DataLoader, Dataset, Subset, TensorDataset, random_split
from tests.support import needs

Point = collections.namedtuple("Point", "x y")


def numbered(count, device="cpu"):
    labels = mg.arange(count, device=device)
    return TensorDataset(mg.stack([labels, -labels], 1).float(), labels)


def order_of(loader):
    return [label for _, labels in loader for label in labels.tolist()]


def plain(batch):
    """A batch of either library as Python values, with its types spelled out."""
    if hasattr(batch, "tolist"):
        return str(batch.dtype).removeprefix("torch."), batch.tolist()
    if isinstance(batch, dict):
        return {key: plain(value) for key, value in batch.items()}
    if isinstance(batch, list | tuple):
        return type(batch).__name__, [plain(value) for value in batch]
    return batch


EXAMPLES = {
    "int": lambda library, i: i,
    "float": lambda library, i: i / 3,
    "bool": lambda library, i: i > 2,
    "str": lambda library, i: str(i),
    "array": lambda library, i: np.full((2, 1), i, "float32"),
    "NumPy scalar": lambda library, i: np.int32(i),
    "tuple": lambda library, i: (library.ones(2) * i, i, "name"),
    "named tuple": lambda library, i: Point(i, np.arange(i, i + 2)),
    "nested": lambda library, i: {"a": [i, i + 0.5], "b": {"c": library.tensor(i)}},
}
OPTIONS = [
    {},
    {"batch_size": 3},
    {"batch_size": 3, "drop_last": True},
    {"batch_size": 99, "drop_last": True},
    {"batch_size": None},
    {"batch_size": 2, "sampler": [6, 0, 0, 3, -1]},
    {"batch_sampler": [[4, 1], [2]]},
    {"batch_size": 4, "collate_fn": len},
]


def assert_same_as_pytorch(make_dataset, options):
    torch = needs.module("torch")
    ours = DataLoader(make_dataset(mg, data), **options)
    theirs = torch.utils.data.DataLoader(make_dataset(torch, torch.utils.data), **options)
    assert plain(list(ours)) == plain(list(theirs))
    assert (len(ours), ours.batch_size) == (len(theirs), theirs.batch_size)


@pytest.mark.parametrize("batch_size", [3, None])
@pytest.mark.parametrize("kind", EXAMPLES)
def test_collates_as_pytorch_does(kind, batch_size):
    def examples(library, _):
        return [EXAMPLES[kind](library, i) for i in range(7)]

    assert_same_as_pytorch(examples, {"batch_size": batch_size})


@pytest.mark.parametrize("options", OPTIONS, ids=str)
@pytest.mark.parametrize("indices", [list, np.array, "tensor"])
def test_batches_tensors_as_pytorch_does(options, indices):
    def subset_of_subset(library, data):
        whole = data.TensorDataset(library.eye(10), library.arange(10))
        make = library.tensor if indices == "tensor" else indices
        return data.Subset(data.Subset(whole, range(9, 0, -1)), make([8, 1, 1, -2, 0, 5, 3]))

    assert_same_as_pytorch(subset_of_subset, options)


@pytest.mark.parametrize("lengths", [[0.8, 0.2], [0.3, 0.3, 0.4], [1 / 3] * 3, [4, 0, 7], [1]])
def test_splits_into_pytorchs_sizes(lengths):
    torch = needs.module("torch")
    parts = random_split(range(11), lengths)
    assert list(map(len, parts)) == list(
        map(len, torch.utils.data.random_split(range(11), lengths))
    )
    assert sorted(itertools.chain(*parts)) == list(range(11))


def test_a_split_is_random_and_a_generator_repeats_it():
    first, again, other = (
        random_split(range(50), [40, 10], mg.Generator().manual_seed(seed))[1].indices
        for seed in (1, 1, 2)
    )
    assert first == again != other


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(st.integers(0, 30), st.integers(1, 12), st.booleans())
def test_an_epoch_has_each_example_once_with_its_own_label(count, batch_size, drop_last):
    loader = DataLoader(numbered(count), batch_size, shuffle=True, drop_last=drop_last)
    batches = list(loader)
    seen = order_of(batches)
    assert len(batches) == len(loader)
    assert len(set(seen)) == len(seen) == count - drop_last * (count % batch_size)
    assert all(x[:, 0].tolist() == y.tolist() for x, y in batches)


def test_each_epoch_has_a_new_order_which_a_seed_or_a_restored_state_repeats():
    loader = DataLoader(numbered(50), 8, shuffle=True)
    mg.manual_seed(3)
    first, state, second = order_of(loader), mg.get_rng_state(), order_of(loader)
    assert first != second
    mg.set_rng_state(state)
    assert order_of(loader) == second
    mg.manual_seed(3)
    assert order_of(loader) == first


def test_a_generator_leaves_the_default_one_alone():
    before = mg.get_rng_state()
    loaders = [
        DataLoader(numbered(50), 8, True, generator=mg.Generator().manual_seed(1)) for _ in "ab"
    ]
    assert order_of(loaders[0]) == order_of(loaders[1]) != list(range(50))
    assert mg.equal(mg.get_rng_state(), before)


def test_a_subclass_still_sees_each_example():
    class Doubled(TensorDataset):
        def __getitem__(self, index):
            return self.tensors[0][int(index)] * 2

    dataset = Subset(Doubled(mg.arange(4)), [3, 1])
    assert next(iter(DataLoader(dataset, 2))).tolist() == [6, 2]


def test_changing_a_batch_leaves_the_data_alone():
    dataset = numbered(4)
    next(iter(DataLoader(dataset, 4)))[1].zero_()
    assert dataset.tensors[1].tolist() == [0, 1, 2, 3]


def test_gradients_flow_back_to_the_data():
    x = mg.ones(3, requires_grad=True)
    (batch,) = next(iter(DataLoader(TensorDataset(x), 3, sampler=[2, 2, 0])))
    batch.sum().backward()
    assert x.grad.tolist() == [1, 0, 2]


def test_a_sampler_may_be_endless():
    loader = DataLoader(numbered(3), 4, sampler=itertools.cycle(range(3)))
    assert order_of(itertools.islice(loader, 2)) == [0, 1, 2, 0, 1, 2, 0, 1]


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_joins_data_sets_as_pytorch_does(options):
    def joined(library, data):
        return data.TensorDataset(library.arange(3)) + data.ConcatDataset(
            data.TensorDataset(library.arange(size) + 10) for size in (0, 1, 4)
        )

    assert_same_as_pytorch(joined, options)


@pytest.mark.parametrize("indices", [list, np.array, mg.tensor])
def test_a_subset_sampler_shuffles_its_indices_anew(indices):
    loader = DataLoader(numbered(50), 8, sampler=data.SubsetRandomSampler(indices(range(10, 40))))
    first, second = order_of(loader), order_of(loader)
    assert first != second
    assert sorted(first) == sorted(second) == list(range(10, 40))
    assert len(loader) == len(iter(loader)) == 4


def test_a_weighted_sampler_draws_in_proportion():
    loader = DataLoader(numbered(3), 500, sampler=data.WeightedRandomSampler([1, 0, 3], 4000))
    assert np.bincount(order_of(loader)) / 4000 == pytest.approx([0.25, 0, 0.75], abs=0.03)
    assert sorted(data.WeightedRandomSampler(mg.tensor([1, 0, 3]), 2, replacement=False)) == [0, 2]


def test_speed_hints_change_nothing():
    hints = {"num_workers": 2, "pin_memory": True, "prefetch_factor": 2, "persistent_workers": True}
    assert order_of(DataLoader(numbered(5), 2, **hints)) == [0, 1, 2, 3, 4]


def test_batches_are_the_same_on_every_device(device):
    def epoch(where):
        mg.manual_seed(0)
        part, _ = random_split(numbered(20, where), [15, 5])
        return list(DataLoader(part, 4, shuffle=True))

    batches = epoch(device)
    assert {tensor.device.type for batch in batches for tensor in batch} == {device}
    assert plain(batches) == plain(epoch("cpu"))


def test_a_bad_index_is_an_error_on_every_device(device):
    with pytest.raises(IndexError, match="index 7 is out of bounds"):
        list(DataLoader(Subset(numbered(5, device), [1, 7]), 2))


def test_a_batch_costs_a_few_calls_whatever_its_size_and_no_wait(standin):
    dataset = Subset(numbered(600, "cuda:1"), list(range(500)))
    standin.reset()
    assert len(list(DataLoader(dataset, 100, shuffle=True))) == 5
    assert standin.waits == 0, standin.events
    assert standin.calls <= 5 * 2 * 2  # for each batch and tensor, one upload and one indexing


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: TensorDataset(mg.ones(3), mg.ones(4, 2)), ShapeError, r"\(3,\), \(4, 2\)"),
        (lambda: TensorDataset(mg.tensor(1)), ShapeError, "a row for each example"),
        (lambda: TensorDataset(np.ones(3)), DTypeError, "mg.tensor"),
        (lambda: Subset(range(3), mg.ones(3) > 0), DTypeError, "mask"),
        (lambda: Dataset()[0], NotImplementedError, "__getitem__"),
        (lambda: random_split(range(10), [8, 3]), ValueError, "sum to the 10 examples"),
        (lambda: random_split(range(10), [11, -1]), ValueError, "whole counts"),
        (lambda: random_split(range(10), [7.5, 2.5]), ValueError, "whole counts"),
        (lambda: DataLoader(range(3), batch_size=0), ValueError, "positive integer"),
        (lambda: DataLoader(range(3), batch_size=2.0), ValueError, "positive integer"),
        (lambda: DataLoader(range(3), None, drop_last=True), ValueError, "needs a batch_size"),
        (lambda: DataLoader(range(3), shuffle=True, sampler=[0]), ValueError, "sampler"),
        (lambda: DataLoader(range(3), 2, batch_sampler=[[0]]), ValueError, "batch_sampler"),
        (lambda: DataLoader(range(3))[0], TypeError, r"next\(iter\(loader"),
        (lambda: DataLoader(Dataset()), TypeError, "__len__"),
        (lambda: DataLoader(zip("a", "b", strict=True)), TypeError, r"list\(\.\.\.\)"),
        (lambda: list(DataLoader([mg.ones(2), mg.ones(3)], 2)), ShapeError, "Pad or resize"),
        (lambda: list(DataLoader([(1, 2), (1,)], 2)), ShapeError, "length 2 and 1"),
        (lambda: list(DataLoader([None])), DTypeError, "NoneType"),
    ],
)
def test_mistakes_are_explained(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()
