"""Every name that minigrad shares with PyTorch takes PyTorch's arguments, but for those listed.

`name@2` is an argument that goes by keyword only, or that has another place than PyTorch's.
"""

import inspect
import re
from pathlib import Path

import pytest

import minigrad as mg
from minigrad.runtime import pytorch_names
from tests.signatures.compare import differences, gaps

NAMESPACES = """
    torch torch.accelerator torch.autograd torch.autograd.functional torch.cuda torch.distributions
    torch.func torch.linalg torch.nn torch.nn.functional torch.nn.init torch.nn.utils
    torch.nn.utils.rnn torch.optim torch.optim.lr_scheduler torch.random torch.utils.data
""".split()  # noqa: SIM905

# The reason, and then the names and the arguments that it covers.
OMITTED = {
    "All tensors are dense and have no names": {
        "arange empty empty_like eye full full_like linspace logspace normal ones ones_like rand "
        "rand_like randint randn randn_like randperm zeros zeros_like Tensor.new_empty "
        "Tensor.new_full Tensor.new_ones Tensor.new_zeros": "layout",
        "full": "names",
        "gather Tensor.gather": "sparse_grad",
    },
    "A function that makes a tensor makes a new one": {
        "arange bernoulli empty eye full linspace logspace multinomial normal ones rand randint "
        "randn randperm range zeros": "out",
    },
    "Forms that PyTorch has deprecated": {
        "add sub": "alpha@1 other@2",
        "subtract Tensor.subtract": "alpha@2",
        "addcdiv addcmul": "tensor1@2 tensor2@3 value@1",
        "addmm": "alpha@2 beta@0 mat1@2 mat1@3 mat2@3 mat2@4",
        "scatter Tensor.scatter Tensor.scatter_": "reduce",
        "Tensor Tensor.new": "other size storage",
        "Tensor.new": "device",
        "autograd.backward": "grad_variables inputs@5",
        "nn.Hardtanh": "max_value min_value",
        "optim.lr_scheduler.ConstantLR.step optim.lr_scheduler.ReduceLROnPlateau.step": "epoch",
    },
    "Another overload, which works by position": {
        "arange": "end@0",
        "max min Tensor.max Tensor.min": "other@1",
        "std std_mean var var_mean Tensor.std Tensor.var": "unbiased@1",
        "scatter Tensor.scatter Tensor.scatter_": "value@3",
        "Tensor.random_": "to@1",
        "nn.functional.conv1d nn.functional.conv2d": "padding='valid'",
        "load": "f@0",
        "save": "f@1",
    },
    "It works by position, and has another name or none": {
        "from_numpy": "ndarray",
        "is_floating_point": "input",
        "set_num_threads": "num",
        "split": "tensor",
        "Generator.set_state": "_new_state",
        "Tensor.random_ Tensor.uniform_": "from_",
        "Tensor.uniform_": "to",
        "Tensor.requires_grad_": "mode",
        "Tensor.to": "other",
        "nn.Sequential.extend": "sequential",
    },
    "Only the stub file has it, and PyTorch refuses it too": {"linspace logspace": "steps=None"},
    "Private, and what follows it goes by keyword": {
        "Tensor.expand": "implicit",
        "nn.Embedding": "_freeze _weight device@10 dtype@11",
        "nn.functional.log_softmax nn.functional.softmax": "_stacklevel dtype@3",
        "func.jacrev": "_preallocate_and_copy",
        "save": "_disable_byteorder_record _use_new_zipfile_serialization",
    },
    "Nothing is pickled": {"load": "mmap pickle_module", "save": "pickle_module pickle_protocol"},
    "It comes after a speed hint or `out`, which go by keyword": {
        "norm": "dtype@5",
        "optim.RMSprop": "maximize@10",
    },
    "There is no vmap, and no forward mode in the engine": {
        "autograd.grad": "is_grads_batched materialize_grads@8",
        "autograd.gradcheck": "check_backward_ad check_batched_forward_grad check_batched_grad "
        "check_forward_ad check_grad_dtypes check_undefined_grad fast_mode masked nondet_tol",
        "func.jacrev": "chunk_size",
    },
    "An input that is not used gets zeros, and never an error": {
        "func.jvp autograd.functional.hessian autograd.functional.hvp autograd.functional.jacobian "
        "autograd.functional.jvp autograd.functional.vhp autograd.functional.vjp": "strict",
        "autograd.functional.hessian": "outer_jacobian_strategy@5 vectorize@4",
        "autograd.functional.jacobian": "strategy@5 vectorize@4",
    },
    "Beyond a first course": {
        "addmm bmm mm": "out_dtype",
        "repeat_interleave": "repeats@0",
        "Tensor.fill_diagonal_": "wrap",
        "Tensor.view": "dtype",
        "linalg.lstsq linalg.svd linalg.svdvals": "driver",
        "linalg.matrix_rank linalg.pinv": "atol hermitian",
    },
}
# Constructors whose arguments neither Python nor a stub file of functions gives
UNREAD = """
    Value device enable_grad iinfo inference_mode no_grad autograd.Variable nn.Parameter
    nn.UninitializedParameter nn.UninitializedParameter.detach
""".split()  # noqa: SIM905


def test_shared_names_take_the_same_arguments_in_the_same_order():
    listed = {}
    for rows in OMITTED.values():
        for names, arguments in rows.items():
            for name in names.split():
                listed.setdefault(name, set()).update(arguments.split())
    found, unread, compared = differences(NAMESPACES)
    assert found == listed
    assert sorted(unread) == sorted(UNREAD)
    assert compared > 900


def test_the_comparison_finds_each_kind_of_gap():
    def theirs(a, b=1, c=2, *, d=3, e=4): ...
    def ours(a, c=2, b=1, *, d=0): ...

    wanted = inspect.signature(theirs).parameters.values()
    assert set(gaps(ours, wanted, is_method=False)) == {"b@1", "c@2", "d=3", "e"}


def test_what_the_manual_calls_missing_is_missing_and_says_so():
    page = (Path(__file__).parents[2] / "docs" / "pytorch.md").read_text(encoding="utf-8")
    paths = re.findall(r"`([\w.]+)`", page.partition("## What is missing")[2])
    assert len(paths) > 30
    for path in paths:
        *parents, name = pytorch_names.ours(path).removeprefix("minigrad.").split(".")
        owner = mg
        for parent in parents:
            owner = getattr(owner, parent)
        with pytest.raises(AttributeError, match="minigrad does not have"):
            getattr(owner, name)
