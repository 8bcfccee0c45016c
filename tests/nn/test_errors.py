"""The mistakes that beginners make, and what each error teaches."""

from collections import OrderedDict

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn
from minigrad.nn import functional as F


def ones(*shape):
    return mg.ones(shape)


def labels(*shape):
    return mg.zeros(shape, dtype=mg.int64)


class Forgetful(nn.Module):
    def __init__(self, with_layer):
        if with_layer:
            self.fc = nn.Linear(1, 1)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.shift = nn.Parameter(mg.ones(5))

    def forward(self, x):
        return x + self.shift


MISTAKES = [
    # Building a model
    ("Forgetful(True)", AttributeError, "super().__init__()"),
    ("Forgetful(False).eval()", AttributeError, "super().__init__()"),
    ("nn.Module()(ones(1))", NotImplementedError, "Define forward"),
    ("nn.Sequential([nn.ReLU()])", TypeError, "nn.Sequential(*layers)"),
    ("nn.Sequential(nn.ReLU)", TypeError, "Make one: ReLU(...)"),
    ("nn.Sequential(F.relu)", TypeError, "such as nn.ReLU()"),
    ("nn.ModuleList(nn.ReLU())", TypeError, "in one list"),
    ("nn.ModuleList([nn.ReLU()])(ones(1))", NotImplementedError, "Loop over it"),
    ("nn.ReLU(ones(2))", TypeError, "nn.ReLU(...)(x)"),
    ("nn.MSELoss(ones(2), ones(2))", TypeError, "nn.MSELoss(...)(output, target)"),
    ("nn.CrossEntropyLoss(ones(2, 3), labels(2))", TypeError, "is a class"),
    ("setattr(nn.Linear(1, 1), 'weight', ones(1, 1))", TypeError, "Wrap it in nn.Parameter"),
    ("nn.Parameter([1.0])", mg.DTypeError, "mg.tensor(...)"),
    ("nn.Parameter(labels(2))", mg.DTypeError, ".float()"),
    ("nn.Linear(784 / 2, 10)", mg.DTypeError, "use //"),
    ("nn.Linear(1, 1).to(mg.int64)", mg.DTypeError, "cannot be int64"),
    ("nn.Linear(1, 1).train([1])", ValueError, "only sets a mode"),
    ("nn.Linear(1, 1).load_state_dict('model.pt')", TypeError, "mg.load(path)"),
    ("nn.Linear(1, 1).register_buffer('weight', ones(1))", KeyError, "already has"),
    ("nn.ReLU().register_backward_hook", AttributeError, "register_full_backward_hook"),
    ("nn.init.zeros_(nn.Linear(1, 1, bias=False).bias)", mg.DTypeError, "bias=False"),
    ("nn.Conv3d", AttributeError, "torch.nn.Conv3d is a part of PyTorch"),
    ("F.grid_sample", AttributeError, "minigrad does not have"),
    ("nn.init.dirac_", AttributeError, "minigrad does not have"),
    ("nn.utils.weight_norm", AttributeError, "minigrad does not have"),
    # Options
    ("nn.MSELoss('sum')", TypeError, "reduction='sum'"),
    ("nn.MSELoss(reduction='avg')", ValueError, "'mean', 'sum', 'none'"),
    ("F.cross_entropy(ones(2, 3), labels(2), reduction='avg')", ValueError, "'mean'"),
    ("nn.Embedding(3, 2, sparse=True)", ValueError, "no sparse gradients"),
    ("nn.Dropout(20)", ValueError, "from 0 to 1"),
    ("nn.Conv2d(1, 1, 3, stride=2, padding='same')", ValueError, "stride of 1"),
    ("nn.Conv2d(3, 4, 3, groups=2)", ValueError, "must divide"),
    ("nn.Conv2d(1, 1, (3, 3, 3))", ValueError, "one number or 2"),
    ("nn.MultiheadAttention(10, 3)", ValueError, "3 heads cannot share"),
    ("nn.init.xavier_uniform_(ones(3))", mg.ShapeError, "For a bias"),
    ("nn.utils.clip_grad_norm_(nn.Linear(1, 1), 1)", TypeError, "model.parameters()"),
    # Inputs
    ("nn.Linear(784, 10)(ones(8, 1, 28, 28))", mg.ShapeError, "Flatten each sample"),
    ("nn.Linear(100, 10)(ones(8, 16, 4, 4))", mg.ShapeError, "then Linear(256, 10)"),
    ("nn.Linear(1, 1)(ones(50))", mg.ShapeError, "x.unsqueeze(1)"),
    ("nn.Linear(2, 1)(ones(2).double())", mg.DTypeError, "the input with .float()"),
    ("nn.Linear(2, 1)(np.ones(2))", mg.DTypeError, "mg.tensor(...)"),
    ("nn.Linear(2, 1)(None)", mg.DTypeError, "without `return`"),
    ("nn.Sequential(nn.GRU(2, 2), nn.Linear(2, 1))(ones(3, 2))", mg.DTypeError, "output, _ ="),
    ("nn.Conv2d(1, 4, 3)(ones(8, 28, 28))", mg.ShapeError, "x.unsqueeze(1)"),
    ("nn.Conv2d(3, 4, 3)(ones(8, 9, 9, 3))", mg.ShapeError, "x.permute(0, 3, 1, 2)"),
    ("nn.Conv2d(3, 4, 3)(ones(8, 1, 9, 9))", mg.ShapeError, "Conv2d(1, 4, ...)"),
    ("nn.Conv2d(1, 4, 3)(ones(8, 784))", mg.ShapeError, "(N, C, H, W)"),
    ("nn.Conv2d(1, 4, 5)(ones(8, 1, 3, 3))", mg.ShapeError, "(5, 5) does not fit"),
    ("nn.MaxPool2d(2)(ones(8, 1, 1, 1))", mg.ShapeError, "fewer layers"),
    ("nn.BatchNorm1d(3)(ones(1, 3))", ValueError, "one value has no variance"),
    ("nn.BatchNorm1d(3)(ones(8, 5))", mg.ShapeError, "BatchNorm1d(5)?"),
    ("nn.BatchNorm1d(3)(ones(8, 5, 3))", mg.ShapeError, "x.transpose(1, 2)"),
    ("nn.BatchNorm2d(3)(ones(8, 3))", mg.ShapeError, "BatchNorm1d is for vectors"),
    ("nn.LayerNorm(3)(ones(8, 5))", mg.ShapeError, "LayerNorm(5)?"),
    ("nn.Embedding(3, 2)(ones(2))", mg.DTypeError, ".long()"),
    ("nn.LSTM(4, 2)(labels(8, 5))", mg.DTypeError, "nn.Embedding first"),
    ("nn.LSTM(1, 2)(ones(8, 5))", mg.ShapeError, "x.unsqueeze(-1)"),
    ("nn.LSTM(4, 2)(ones(5, 8, 4), ones(1, 8, 2))", mg.DTypeError, "(h, c)"),
    ("nn.GRU(4, 2)(ones(8, 5, 4), ones(1, 8, 2))", mg.ShapeError, "batch_first=False, that is 5"),
    ("nn.GRU(4, 2)(ones(0, 5, 4))", mg.ShapeError, "no time step"),
    ("nn.MultiheadAttention(4, 2)(*[ones(5, 8, 3)] * 3)", mg.ShapeError, "(L, N, 4)"),
    ("nn.MultiheadAttention(4, 2)(*[ones(5, 4)] * 3, is_causal=True)", ValueError, "triu(1)"),
    ("nn.MultiheadAttention(4, 2)(*[ones(5, 4)] * 3, labels(5))", mg.DTypeError, "True hides"),
    ("F.scaled_dot_product_attention(*[ones(8, 5, 4)] * 3, ones(8, 5))", mg.ShapeError, "a mask"),
    ("nn.LSTM(4, 2)(ones(5, 4), (None, None))", mg.DTypeError, "LSTM's state h"),
    ("F.silu(np.ones(2))", mg.DTypeError, "mg.tensor(...)"),
    ("F.one_hot(labels(0))", mg.ShapeError, "Pass num_classes"),
    ("F.interpolate(ones(1, 2, 2), 4, mode='bilinear')", mg.ShapeError, "(N, C, H, W)"),
    ("F.interpolate(ones(1, 1, 2, 2), 4, mode='cubic')", ValueError, "'bilinear'"),
    ("nn.utils.rnn.pack_padded_sequence(ones(2, 5), [5, 3])", mg.ShapeError, "batch_first=False"),
    ("nn.utils.rnn.pack_padded_sequence(ones(5, 2), [3, 5])", ValueError, "enforce_sorted=False"),
    # Losses
    ("F.cross_entropy(labels(2), ones(2, 3))", mg.DTypeError, "The scores come first"),
    ("F.cross_entropy(labels(2), labels(2))", mg.DTypeError, "argmax"),
    ("F.cross_entropy(ones(2), labels(2))", mg.ShapeError, "not their argmax"),
    ("F.mse_loss(labels(2), labels(2))", mg.DTypeError, "mse_loss needs floats"),
    ("F.nll_loss(ones(2, 3), labels(2), ones(3).double())", mg.DTypeError, "weight with .float()"),
    ("F.mse_loss(ones(8, 1), ones(8))", mg.ShapeError, "(8, 1) with the target (8,)"),
    ("F.l1_loss(ones(8), ones(8, 1))", mg.ShapeError, "target.squeeze(-1)"),
    ("F.smooth_l1_loss(ones(8, 1), ones(8))", mg.ShapeError, "target.unsqueeze(-1)"),
    ("F.mse_loss(ones(8, 10), labels(8))", mg.ShapeError, "use cross_entropy"),
    ("F.binary_cross_entropy_with_logits(ones(8, 1), ones(8))", mg.ShapeError, "unsqueeze"),
    ("F.binary_cross_entropy(3 * ones(2), ones(2))", ValueError, "BCEWithLogitsLoss). It has 3"),
    ("F.binary_cross_entropy(ones(2), -ones(2))", ValueError, "target from 0 to 1"),
    ("F.cross_entropy(ones(2, 3), 1.5 * ones(2))", mg.DTypeError, "such as 1.5"),
    ("F.cross_entropy(ones(2, 3), labels(2, 1))", mg.ShapeError, "target.squeeze(1)"),
    ("F.cross_entropy(ones(2, 3), labels(2, 3))", mg.ShapeError, ".argmax(1)"),
    ("F.cross_entropy(ones(2, 5, 3), labels(2, 5))", mg.ShapeError, "belong in dim 1"),
    ("F.cross_entropy(ones(4, 3), labels(2))", mg.ShapeError, "batch size"),
    ("F.cross_entropy(ones(2, 1), labels(2) + 1)", IndexError, "yes or no"),
    ("F.cross_entropy(ones(2, 3), [0, 1])", mg.DTypeError, "mg.tensor(...)"),
]


@pytest.mark.parametrize(("code", "kind", "lesson"), MISTAKES, ids=[row[0] for row in MISTAKES])
def test_a_mistake_is_explained(code, kind, lesson):
    with pytest.raises(kind) as caught:
        eval(code, globals() | {"np": np})
    assert lesson in str(caught.value)


def test_an_error_names_the_op_both_operands_the_layer_and_the_fix():
    model = nn.Sequential(OrderedDict(head=nn.Sequential(OrderedDict(fc1=nn.Linear(128, 10)))))
    x = mg.ones(64, 784)
    with pytest.raises(mg.ShapeError) as caught:
        model(x)
    assert str(caught.value) == (
        "linear cannot multiply x (64, 784) by the transpose of head.fc1.weight (10, 128): "
        "784 and 128 must match.\n"
        "head.fc1 is Linear(in_features=128, out_features=10, bias=True). "
        "Did you mean Linear(784, 10)?"
    )


def test_an_engine_error_in_a_forward_gets_its_layer_once():
    model = nn.Sequential(nn.ReLU(), nn.Sequential(Residual()))
    with pytest.raises(mg.ShapeError) as caught:
        model(mg.ones(2, 3))
    cause, place = str(caught.value).splitlines()
    assert "x (2, 3) and 1.0.shift (5,)" in cause
    assert place == "This happened in layer 1.0 (Residual)."


def test_a_batch_on_another_device_names_both_tensors(cuda):
    model, x = nn.Sequential(OrderedDict(fc=nn.Linear(2, 1))).to(cuda), mg.ones(3, 2)
    with pytest.raises(mg.DeviceError, match=r"fc\.weight \(1, 2\) is on cuda:0 and x \(3, 2\)"):
        model(x)


@pytest.mark.parametrize("bad", [3, -1, 1000])
@pytest.mark.parametrize(
    "use",
    [
        lambda ids, table: F.cross_entropy(table, ids),
        lambda ids, table: F.nll_loss(table, ids, table[0], ignore_index=2),
        lambda ids, table: F.embedding(ids, table),
        lambda ids, table: F.one_hot(ids, 3),
    ],
)
def test_a_bad_label_or_id_is_named_on_every_device(use, bad, device):
    ids, table = mg.tensor([0, bad, 2], device=device), mg.ones(3, 3, device=device)
    with pytest.raises(IndexError, match=f"(label|id) {bad}, but .* 0 to 2"):
        use(ids, table).tolist()


def test_a_score_given_as_a_probability_is_refused_on_a_gpu(cuda):
    with pytest.raises(IndexError, match="Apply a sigmoid first"):
        F.binary_cross_entropy(mg.full((2,), 3.0, device=cuda), mg.ones(2, device=cuda)).item()


def test_a_refused_batch_leaves_the_running_statistics_alone():
    norm = nn.BatchNorm1d(3)
    with pytest.raises(ValueError, match="more than 1 value per channel"):
        norm(mg.ones(1, 3))
    assert (norm.num_batches_tracked.item(), norm.running_mean.tolist()) == (0, [0, 0, 0])


@pytest.mark.parametrize(
    ("code", "lesson"),
    [
        ("nn.MSELoss()(ones(8, 3), ones(3))", "they are broadcast"),
        ("nn.Softmax()(ones(2, 3))", "guesses dim=1"),
        ("nn.GRU(2, 2, dropout=0.5)", "does nothing"),
        ("nn.utils.clip_grad_norm_(iter([]), 1)", "no parameters"),
    ],
)
def test_a_warning_points_at_the_users_line(code, lesson):
    with pytest.warns(UserWarning, match=lesson) as caught:
        eval(compile(code, "student.py", "eval"))
    assert caught[0].filename == "student.py"
