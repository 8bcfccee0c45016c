"""What goes wrong around a GPU is an error that says what to do. Nothing falls back silently."""

import importlib

import pytest

import minigrad as mg
from minigrad import nn, optim
from minigrad.nn import functional as F
from minigrad.runtime.errors import DeviceError

WAYS_TO_ASK = {
    "to": lambda: mg.ones(2).to("cuda"),
    "cuda": lambda: mg.ones(2).cuda(),
    "zeros": lambda: mg.zeros(2, device="cuda"),
    "randn": lambda: mg.randn(2, device="cuda:0"),
    "module": lambda: nn.Linear(2, 2).to("cuda"),
    "synchronize": mg.cuda.synchronize,
}


@pytest.mark.parametrize("way", WAYS_TO_ASK)
@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("no cupy", r"CuPy is not installed.*pip install.*cupy-cuda12x"),
        ("no driver", r"no NVIDIA driver\. Install"),
        ("no device", r"sees no device.*CUDA_VISIBLE_DEVICES"),
        ("missing library", r"library is missing.*libcublas.*\[ctk\]"),
    ],
    ids=["no cupy", "no driver", "no device", "missing library"],
)
def test_says_which_step_of_detection_failed(standin, fault, message, way):
    standin.simulate(fault)
    with pytest.raises(DeviceError, match=message):
        WAYS_TO_ASK[way]()
    assert not mg.cuda.is_available()
    assert (mg.cuda.device_count(), str(mg.best_device())) == (0, "cpu")


def test_finds_a_working_gpu(cuda):
    assert mg.cuda.is_available()
    assert str(mg.best_device()) == "cuda"
    assert mg.cuda.get_device_name()
    mg.cuda.synchronize()
    mg.cuda.empty_cache()


def test_a_gpu_that_is_not_there(cuda):
    count = mg.cuda.device_count()
    with pytest.raises(DeviceError, match=f"the last GPU of this machine is cuda:{count - 1}"):
        mg.ones(2, device=f"cuda:{count}")


def named_after(tensor, mask):
    mask.label = f"{tensor.label}_are_ripe"
    return mask


MIXES = {
    "add": lambda a, b: a + b,
    "in place": lambda a, b: a.add_(b),
    "matmul": lambda a, b: a @ b,
    "compare": lambda a, b: a < b,
    "cat": lambda a, b: mg.cat([a, b]),
    "stack": lambda a, b: mg.stack([a, b]),
    "where": lambda a, b: mg.where(named_after(a, a > 0), a, b),
    "linear": F.linear,
    "mse_loss": F.mse_loss,
    "cross_entropy": F.cross_entropy,
}


def check_mixing_is_refused(mix, first, second):
    a = mg.ones(2, 2, device=first)
    b = mg.ones(2, 2, device=second)
    a.label, b.label = "apples", "pears"
    with pytest.raises(DeviceError) as error:
        MIXES[mix](a, b)
    for part in ("apples", "pears", first, second, ".to("):
        assert part in str(error.value)


@pytest.mark.parametrize("mix", MIXES)
def test_mixing_a_gpu_and_the_cpu_names_both_tensors_and_the_fix(cuda, mix):
    check_mixing_is_refused(mix, "cuda:0", "cpu")
    check_mixing_is_refused(mix, "cpu", "cuda:0")


@pytest.mark.parametrize("mix", MIXES)
def test_mixing_two_gpus_names_both_tensors_and_the_fix(standin, mix):
    check_mixing_is_refused(mix, "cuda:0", "cuda:1")


@pytest.mark.parametrize(
    "forward",
    [
        lambda where: nn.Linear(2, 2).to(where)(mg.ones(1, 2)),
        lambda where: nn.Conv2d(1, 1, 2).to(where)(mg.ones(1, 1, 3, 3)),
        lambda where: nn.LSTM(2, 2).to(where)(mg.ones(3, 1, 2)),
        lambda where: nn.BatchNorm1d(2).to(where)(mg.ones(3, 2)),
        lambda where: nn.Embedding(2, 2)(mg.tensor([0], device=where)),
        lambda where: F.cross_entropy(mg.ones(1, 2, device=where), mg.tensor([0])),
    ],
    ids=["Linear", "Conv2d", "LSTM", "BatchNorm1d", "Embedding", "labels"],
)
def test_forgetting_to_move_the_batch_or_the_model(cuda, forward):
    with pytest.raises(DeviceError, match=r"\.to\("):
        forward(cuda)


def test_a_gradient_comes_back_across_devices(standin):
    x = mg.tensor([1.0, 2.0], requires_grad=True)
    (x.to("cuda:1").square().to("cuda:0") * 3).sum().cpu().backward()
    assert (x.grad.tolist(), str(x.grad.device)) == ([6, 12], "cpu")
    assert importlib.import_module("cupy").cuda.runtime.getDevice() == 0


def test_a_tensor_too_large_for_the_gpu(cuda):
    with pytest.raises(mg.cuda.OutOfMemoryError, match="smaller batch"):
        mg.ones(1, device=cuda).expand(2**46) + 1
    assert mg.ones(2, device=cuda).sum().item() == 2


@pytest.mark.parametrize("stage", ["upload", "forward", "backward", "step"])
def test_running_out_of_memory_at_each_stage_of_a_step(standin, stage):
    model = nn.Linear(8, 8).to("cuda")
    optimizer = optim.Adam(model.parameters())

    def reach(name):
        standin.memory_limit = 100 if name == stage else None

    with pytest.raises(mg.cuda.OutOfMemoryError, match=r"cuda:0 is out of memory.*smaller batch"):
        reach("upload")
        x = mg.ones(8, 8).to("cuda")
        reach("forward")
        loss = model(x).square().mean()
        reach("backward")
        loss.backward()
        reach("step")
        optimizer.step()
    assert standin.memory_limit == 100


BAD_INDICES = {
    "cross_entropy": lambda table, bad: F.cross_entropy(table, bad),
    "nll_loss": lambda table, bad: F.nll_loss(table, bad),
    "embedding": lambda table, bad: F.embedding(bad, table),
    "one_hot": lambda table, bad: F.one_hot(bad, 3),
    "gather": lambda table, bad: table.gather(1, bad[:, None]),
}


@pytest.mark.parametrize("bad", [3, 41, -1])
@pytest.mark.parametrize("use", BAD_INDICES)
def test_a_bad_label_or_token_id_is_named_by_the_next_wait(device, use, bad):
    table = mg.ones(3, 3, device=device)
    with pytest.raises(IndexError, match=rf"(?<![-\d]){bad}\b"):
        BAD_INDICES[use](table, mg.tensor([0, bad, 1], device=device)).sum().item()
    assert BAD_INDICES[use](table, mg.tensor([0, 2, 1], device=device)).sum().item() != 0


def test_a_bad_label_is_not_forgotten_among_good_steps(cuda):
    scores = mg.ones(1, 3, device=cuda)
    losses = [F.cross_entropy(scores, mg.tensor([label], device=cuda)) for label in (7, 0, 1, 2)]
    with pytest.raises(IndexError, match="7"):
        losses[-1].item()


def test_a_bad_label_is_reported_before_the_model_is_saved(cuda, tmp_path):
    model = nn.Linear(2, 3).to(cuda)
    F.cross_entropy(model(mg.ones(1, 2, device=cuda)), mg.tensor([7], device=cuda)).backward()
    with pytest.raises(IndexError, match="7"):
        mg.save(model.state_dict(), tmp_path / "model.safetensors")


def test_an_ignored_label_is_no_error(device):
    loss = F.cross_entropy(mg.zeros(2, 2, device=device), mg.tensor([-100, 1], device=device))
    assert loss.item() == pytest.approx(0.693147)
