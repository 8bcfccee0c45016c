"""`minigrad run` and `mg.as_torch`, in processes of their own: an alias cannot be undone."""

import subprocess
import sys
import textwrap

import pytest

import minigrad as mg
from minigrad.views.training.script_watcher import MAX_TRAININGS, ScriptWatcher

TRAINING = """
    import torch
    from torch import nn
    torch.manual_seed(0)
    x = torch.randn(64, 4)
    y = (x[:, 0] > 0).long()
    model = nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    for step in range(40):
        loss = nn.functional.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        print(loss.item())
"""


def python(folder, *arguments, **files):
    for name, code in files.items():
        (folder / f"{name}.py").write_text(textwrap.dedent(code), encoding="utf-8")
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def run(folder, script, *arguments, options=(), **files):
    command = ["-m", "minigrad", "run", *options, folder / "script.py", *arguments]
    return python(folder, *command, script=script, **files)


def test_every_way_to_import_gives_minigrad_in_every_file(tmp_path):
    script = """
        import importlib.util, sys
        import helper, minigrad as mg, torchvision
        import torch.nn.functional as F, torch.nn.parallel, torch.backends.cudnn as cudnn
        import torchvision.transforms.functional as TF
        from torch.nn.modules.linear import Linear
        from torch.nn.parameter import Parameter
        from torch.optim.lr_scheduler import StepLR
        from torch.utils.data.dataloader import DataLoader
        from torchvision import datasets, transforms
        from torchvision.transforms import transforms as inner
        from torchvision.utils import make_grid
        assert torch is helper.torch is mg and F is mg.nn.functional and Linear is mg.nn.Linear
        assert TF is mg.transforms.functional and inner.Compose is transforms.Compose
        assert torchvision.io.read_image is mg.io.read_image and datasets is mg.datasets
        assert DataLoader is mg.utils.data.DataLoader and mg.nn.linear.Linear is Linear
        assert mg.nn.__spec__.name == "minigrad.nn" and importlib.util.find_spec("torchvision")
        mg.as_torch()
        print(__name__, sys.argv[1:])
        sys.exit(3)
    """
    done = run(tmp_path, script, "--watch", "-h", helper="import torch")
    assert (done.stderr, done.stdout, done.returncode) == ("", "__main__ ['--watch', '-h']\n", 3)


def test_a_missing_name_says_so_however_it_is_asked_for(tmp_path):
    script = """
        for code in open(__file__.replace("script", "attempts")).read().split("\\n"):
            try:
                exec(code)
                print("worked")
            except (AttributeError, ImportError) as error:
                print(str(error).partition(" is a part of PyTorch that minigrad does not have")[0])
    """
    attempts = {
        "import torch.fft": "torch.fft",
        "from torch import fft": "torch.fft",
        "import torch.distributed.rpc": "torch.distributed",
        "from torch.nn import CTCLoss": "torch.nn.CTCLoss",
        "from torch.nn.functional import ctc_loss": "torch.nn.functional.ctc_loss",
        "from torch.utils.checkpoint import checkpoint": "torch.utils.checkpoint",
        "from torch.distributions import Wishart": "torch.distributions.Wishart",
        "from torchvision.datasets import Kinetics": "torchvision.datasets.Kinetics",
        "from torchvision.utils import flow_to_image": "torchvision.utils.flow_to_image",
        "import torchvision.ops": "torchvision.ops",
        "from torchvision import ops": "torchvision.ops",
        "import torch; torch.nn.ReLU().xpu()": "torch.nn.Module.xpu",
        "import torch._dynamo": "minigrad stands in for PyTorch here, and has no torch._dynamo.",
    }
    done = run(tmp_path, script, attempts="\n".join(attempts))
    assert done.stdout.splitlines() == list(attempts.values()), done.stderr


@pytest.mark.parametrize(
    "code", ["import minigrad.fft", "from minigrad.nn import CTCLoss", "from minigrad import fft"]
)
def test_a_missing_name_says_so_without_the_alias(code):
    with pytest.raises(ImportError, match="a part of PyTorch that minigrad does not have"):
        exec(code)
    assert not hasattr(mg.nn, "CTCLoss")


def test_nothing_is_aliased_unasked_or_beside_the_real_one(tmp_path):
    script = """
        import sys, types, minigrad as mg
        mg.nn, mg.datasets
        assert "torch" not in sys.modules and "torchvision" not in sys.modules
        sys.modules["torch"] = types.ModuleType("torch")
        mg.as_torch()
    """
    done = python(tmp_path, tmp_path / "script.py", script=script)
    assert "RuntimeError: the real torch is imported already" in done.stderr


def test_a_failing_script_keeps_its_run_its_findings_and_its_own_traceback(tmp_path):
    saved = tmp_path / "run.json"
    done = run(tmp_path, TRAINING + "    open('no such file')", options=["--watch", saved])
    loaded = mg.load_run(saved)
    assert loaded.history["loss"] == list(map(float, done.stdout.split()))
    assert (loaded.steps, loaded.status, done.returncode) == (40, "failed", 1)
    assert [finding.code for finding in loaded.findings] == ["missing-zero-grad"]
    assert "! missing-zero-grad" in done.stderr
    assert f'last):\n  File "{tmp_path / "script.py"}", line 14' in done.stderr


def test_a_script_given_as_the_file_to_save_is_not_overwritten(tmp_path):
    with pytest.raises(ValueError, match=r"--watch run\.html SCRIPT"):
        ScriptWatcher(tmp_path / "train.py")


def descend(model, optimizer, steps):
    for _ in range(steps):
        optimizer.zero_grad()
        model(mg.randn(8, 2)).square().mean().backward()
        optimizer.step()


def saved_runs(folder):
    paths = sorted(folder.glob("*.json"), key=lambda path: (len(path.name), path.name))
    return [mg.load_run(path) for path in paths]


def test_each_training_gets_a_run(tmp_path):
    with ScriptWatcher(tmp_path / "run.json"):
        (mg.ones(1, requires_grad=True) * 2).backward()  # no training
        first, second = mg.nn.Linear(2, 1), mg.nn.Linear(2, 1)
        unused = mg.optim.Adagrad(first.parameters())
        waiting = mg.optim.RMSprop(second.parameters())
        descend(first, mg.optim.SGD(first.parameters(), lr=0.1), 3)
        descend(first, mg.optim.Adam(first.parameters()), 4)
        descend(second, waiting, 5)
        w = mg.ones(2, requires_grad=True)
        for _ in range(7):
            w.grad = None
            w.square().sum().backward()
            w.data -= 0.1 * w.grad
    runs = saved_runs(tmp_path)
    assert [(run.name.partition(",")[0], run.steps) for run in runs] == [
        ("SGD", 3),
        ("Adam", 4),
        ("RMSprop", 5),
        ("run", 6),
    ]
    assert not any(run.findings for run in runs) and not unused.state[first.bias]["step"]


def test_a_loss_that_reaches_no_weight_still_gets_a_run(tmp_path):
    model = mg.nn.Linear(2, 1)
    optimizer = mg.optim.SGD(model.parameters())
    with ScriptWatcher(tmp_path / "run.json"):
        descend(lambda x: model(x).detach().requires_grad_(), optimizer, 20)
    (run,) = saved_runs(tmp_path)
    assert [finding.code for finding in run.findings] == ["detached-loss"]


def test_the_halves_of_a_gan_raise_no_alarm_about_each_other(tmp_path):
    mg.manual_seed(0)
    generator, critic = mg.nn.Sequential(mg.nn.Linear(2, 2), mg.nn.Tanh()), mg.nn.Linear(2, 1)
    for_generator, for_critic = (mg.optim.Adam(x.parameters()) for x in (generator, critic))
    with ScriptWatcher(tmp_path / "run.json"):
        for _ in range(30):
            descend(lambda x: critic(generator(x).detach()), for_critic, 1)
            descend(lambda x: critic(generator(x)) - 1, for_generator, 1)
    assert [(run.steps, run.findings) for run in saved_runs(tmp_path)] == [(30, [])] * 2


def test_a_sweep_is_watched_up_to_a_limit(tmp_path, capsys):
    with ScriptWatcher(tmp_path / "run.json"):
        for _ in range(MAX_TRAININGS + 2):
            model = mg.nn.Linear(2, 1)
            descend(model, mg.optim.SGD(model.parameters()), 2)
    assert [run.steps for run in saved_runs(tmp_path)] == [2] * MAX_TRAININGS
    assert f"Only the first {MAX_TRAININGS}" in capsys.readouterr().err
