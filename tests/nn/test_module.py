"""`Module`: its members, its state, its copies and its printing."""

import copy
import gc
import inspect
import pickle
import weakref
from collections import OrderedDict

import pytest

import minigrad as mg
from minigrad import nn
from minigrad.nn import functional as F
from minigrad.recording.graph.record import nodes_of
from minigrad.runtime.observers import Observer
from minigrad.views.graph.opening import open_fused
from tests.support import needs


def zoo(library):
    """A model with every kind of member: shared, missing, unsaved and nested."""
    nn = library.nn

    class Zoo(nn.Module):
        def __init__(self):
            super().__init__()
            self.scale = nn.Parameter(library.ones(1))
            self.register_parameter("absent", None)
            self.register_buffer("steps", library.zeros((), dtype=library.int64))
            self.register_buffer("mask", library.ones(3), persistent=False)
            self.body = nn.Sequential(
                OrderedDict(fc=nn.Linear(3, 3), norm=nn.BatchNorm1d(3), act=nn.ReLU(inplace=True))
            )
            self.heads = nn.ModuleDict({"a": nn.Linear(3, 3), "b": nn.Linear(3, 2, bias=False)})
            self.heads.a.weight = self.body.fc.weight
            self.again = self.body
            self.rest = nn.ModuleList([nn.Tanh(), nn.Tanh(), nn.Dropout(0.1), nn.Tanh()])

        def forward(self, x):
            return self.heads["b"](self.heads["a"](self.body(x * self.mask))) * self.scale

        def extra_repr(self):
            return "a zoo"

    return Zoo()


@pytest.mark.parametrize(
    ("walk", "options"),
    [
        ("named_children", {}),
        ("named_modules", {}),
        ("named_modules", {"prefix": "top", "remove_duplicate": False}),
        ("named_parameters", {}),
        ("named_parameters", {"prefix": "top", "recurse": False}),
        ("named_parameters", {"remove_duplicate": False}),
        ("named_buffers", {}),
    ],
)
def test_walks_are_pytorchs(walk, options):
    torch = needs.module("torch")
    ours, theirs = [[name for name, _ in getattr(zoo(x), walk)(**options)] for x in (mg, torch)]
    assert ours == theirs


def test_keys_and_repr_are_pytorchs():
    ours, theirs = zoo(mg), zoo(needs.module("torch"))
    assert list(ours.state_dict()) == list(theirs.state_dict())
    assert repr(ours) == repr(theirs)


def test_members_are_found_by_path():
    model = zoo(mg)
    assert model.get_submodule("again.fc") is model.body.fc
    assert model.get_parameter("heads.a.weight") is model.body.fc.weight
    assert model.get_buffer("body.norm.running_var") is model.body.norm.running_var
    assert {"scale", "mask", "body"} <= set(dir(model))
    with pytest.raises(AttributeError, match=r"no parameter 'body\.fc\.w'"):
        model.get_parameter("body.fc.w")


def test_members_are_replaced_and_deleted():
    model = nn.Linear(2, 2)
    model.bias = None
    assert list(model.state_dict()) == ["weight"]
    model.extra = 3
    model.extra = nn.Parameter(mg.ones(1))
    model.register_buffer("count", mg.zeros(1))
    model.count = mg.ones(1)
    del model.weight
    assert {key: x.item() for key, x in model.state_dict().items()} == {"extra": 1, "count": 1}
    assert not hasattr(model, "weight")


def test_a_parameter_shares_memory_and_gives_plain_tensors():
    data = mg.zeros(2)
    parameter = nn.Parameter(data)
    data += 1
    assert parameter.tolist() == [1, 1]
    assert (parameter.is_leaf, type(parameter * 2), type(parameter.data)) == (
        True,
        mg.Tensor,
        mg.Tensor,
    )


def test_modes_reach_every_module():
    model, visited = zoo(mg), []
    assert not any(module.training for module in model.eval().modules())
    assert all(module.training for module in model.train().modules())
    assert not any(p.requires_grad for p in model.requires_grad_(False).parameters())
    model.body.apply(visited.append)
    assert visited == [*model.body, model.body]


def test_zero_grad():
    layer = nn.Linear(2, 1)
    layer(mg.ones(2)).backward()
    layer.zero_grad(set_to_none=False)
    assert layer.weight.grad.tolist() == [[0, 0]]
    layer.zero_grad()
    assert layer.weight.grad is None


def test_to_keeps_the_parameters_and_moves_gradients_and_buffers(device):
    model = zoo(mg)
    before = list(model.parameters())
    model(mg.randn(4, 3)).sum().backward()
    gradient = model.scale.grad.item()
    assert model.to(device, mg.float64) is model
    assert list(map(id, model.parameters())) == list(map(id, before))
    for tensor in (*before, *(p.grad for p in before), model.mask, model.body.norm.running_var):
        assert (tensor.device.type, tensor.dtype) == (device, mg.float64)
    assert (model.steps.device.type, model.steps.dtype) == (device, mg.int64)
    assert model.scale.grad.item() == gradient
    model(mg.randn(4, 3, dtype=mg.float64, device=device)).sum().backward()
    assert model.cpu().type(mg.float32).scale.grad.dtype == mg.float32


def test_to_leaves_the_users_own_tensors_and_an_open_graph_alone():
    weights = mg.ones(3)
    nn.CrossEntropyLoss(weights).double()
    assert weights.dtype == mg.float32
    layer = nn.Linear(2, 1)
    loss = layer(mg.ones(2, requires_grad=True))
    layer.to("cpu")
    loss.backward()
    assert layer.bias.grad.item() == 1


def test_load_state_dict_copies_across_dtypes_and_devices(device):
    source, target = zoo(mg).double(), zoo(mg).to(device)
    source(mg.randn(4, 3).double())
    weight = target.body.fc.weight
    assert target.load_state_dict(source.state_dict()) == ([], [])
    assert target.body.fc.weight is weight
    assert (weight.dtype, weight.device.type, weight.requires_grad) == (mg.float32, device, True)
    for key, tensor in target.state_dict().items():
        assert mg.allclose(tensor.cpu().double(), source.state_dict()[key].double())


def test_load_state_dict_loosely_and_by_assigning():
    layer, weight = nn.Linear(2, 1), mg.ones(1, 2, dtype=mg.float64)
    keys = layer.load_state_dict({"weight": weight, "other": weight}, strict=False, assign=True)
    assert (keys.missing_keys, keys.unexpected_keys) == (["bias"], ["other"])
    assert layer.weight.array is weight.array
    assert layer.weight.requires_grad


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda s: s | {"bias": mg.ones(3)}, r"size mismatch for bias: \(3,\) .* \(1,\)"),
        (lambda s: {"weight": s["weight"]}, r"Missing key\(s\): 'bias'"),
        (lambda s: s | {"other": s["bias"]}, r"Unexpected key\(s\): 'other'"),
        (lambda s: s | {"bias": [1.0]}, "bias is a builtins.list"),
        (lambda s: {"model": s, "epoch": 3}, r"checkpoint\['model'\]"),
    ],
)
def test_a_state_dict_that_does_not_fit_changes_nothing(change, message):
    layer = nn.Linear(2, 1)
    before = layer.weight.tolist()
    with pytest.raises(RuntimeError, match=message):
        layer.load_state_dict(change(nn.Linear(2, 1).state_dict()))
    assert layer.weight.tolist() == before


def double_the_output(module, inputs, output):
    return 2 * output


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_is_independent_and_keeps_ties_and_hooks(clone):
    model = nn.Sequential(nn.Linear(3, 3), nn.BatchNorm1d(3), nn.Linear(3, 3), nn.GRUCell(3, 2))
    model[2].weight = model[0].weight
    handle = model.register_forward_hook(double_the_output)
    x = mg.randn(4, 3)
    model(x).sum().backward()
    twin, expected = clone(model), model(x)
    handle.remove()
    nn.init.zeros_(model[0].weight)
    assert twin[2].weight is twin[0].weight
    assert (type(twin[0].weight), twin[0].weight.grad) == (nn.Parameter, None)
    assert mg.equal(twin(x), expected)


def test_a_model_and_its_graph_hold_no_cycle():
    gc.disable()
    try:
        model = nn.Sequential(nn.Linear(2, 2), nn.GRU(2, 2))
        model[0].register_full_backward_hook(lambda *arguments: None)
        loss = model(mg.ones(3, 2))[0].sum()
        loss.backward()
        references = [weakref.ref(x) for x in (model, model[0], model[0].weight, loss.node)]
        del model, loss
        assert [reference() for reference in references] == [None] * 4
    finally:
        gc.enable()


def test_observers_and_scopes_see_each_call():
    events = []

    class Listener(Observer):
        def on_module_start(self, module, inputs):
            events.append(("start", type(module).__name__))

        def on_module_end(self, module, inputs, output):
            events.append(("end", output.shape))

    model = nn.Sequential(OrderedDict(fc=nn.Linear(2, 3)))
    with Listener():
        output = model(mg.ones(2))
    assert events == [("start", "Sequential"), ("start", "Linear"), ("end", (3,)), ("end", (3,))]
    assert [scope.path() for scope in output.node.scope.chain()] == ["Sequential", "fc", "linear"]


@pytest.mark.parametrize("name", ["RNN", "GRU", "LSTM"])
def test_each_time_step_has_a_scope_and_a_named_hidden_state(name):
    output, _ = getattr(nn, name)(2, 3, bidirectional=True)(mg.ones(2, 1, 2))
    nodes = open_fused(nodes_of(output))
    steps = {node.label: node.scope for node in nodes if (node.label or "").startswith("h_")}
    assert sorted(steps) == ["h_l0[0]", "h_l0[1]", "h_l0_reverse[0]", "h_l0_reverse[1]"]
    assert [scope.name for scope in set(steps.values())] == [f"{name.lower()}_cell"] * 4


@pytest.mark.parametrize("kind", [lambda layers: nn.Sequential(*layers), nn.ModuleList])
def test_rows_of_modules_behave_as_lists(kind):
    plain = [nn.Linear(1, size) for size in range(1, 5)]
    row, extra = kind(plain), [nn.Tanh(), nn.ReLU(), nn.ELU()]
    for each in (plain, row):
        each.append(extra[0])
        each.insert(1, extra[1])
        each[-2] = extra[2]
        del each[0]
        each.pop(2)
        each += [extra[0]]
    assert list(row) == plain
    assert list(row[1:3] + row[:1]) == plain[1:3] + plain[:1]
    assert list(row[1:].append(extra[1])) == [*plain[1:], extra[1]]
    assert type(row[:2]) is type(row)
    assert list(row._modules) == ["0", "1", "2", "3", "4"]
    with pytest.raises(IndexError, match="index 5 is out of range for 5"):
        row[5]


def test_all_weights_lists_each_layer_and_direction():
    layer = nn.LSTM(2, 3, num_layers=2, bias=False, bidirectional=True, proj_size=1)
    assert [len(group) for group in layer.all_weights] == [3] * 4
    assert [id(x) for group in layer.all_weights for x in group] == list(
        map(id, layer.parameters())
    )


def test_module_dict_and_parameter_list():
    heads = nn.ModuleDict([("a", nn.Linear(1, 1))])
    heads.update({"b": nn.Tanh()})
    heads["c"] = nn.Linear(1, 1, bias=False)
    assert isinstance(heads.pop("b"), nn.Tanh)
    assert (list(heads), len(heads), "b" in heads) == (["a", "c"], 2, False)
    assert list(heads.state_dict()) == ["a.weight", "a.bias", "c.weight"]
    values = nn.ParameterList([mg.ones(2)]).append(nn.Parameter(mg.ones(3)))
    values[-2] = mg.ones(1)
    assert [p.shape for p in values.parameters()] == [(1,), (3,)]
    assert values[1:][0] is values[1]


NAMESPACES = (nn, F, nn.init, nn.utils, nn.utils.rnn)
PUBLIC = [(space, name) for space in NAMESPACES for name in space.__all__]


def test_every_public_name_has_an_example():
    things = [getattr(space, name) for space, name in PUBLIC]
    assert [x for x in things if callable(x) and ">>>" not in (x.__doc__ or "")] == []


def test_positional_arguments_and_defaults_are_pytorchs():
    """What we take by position, PyTorch takes in the same place, and the defaults agree."""
    torch = needs.module("torch")
    theirs = dict(
        zip(
            NAMESPACES,
            (torch.nn, torch.nn.functional, torch.nn.init, torch.nn.utils, torch.nn.utils.rnn),
            strict=True,
        )
    )
    compared = 0
    for space, name in PUBLIC:
        twins = getattr(space, name), getattr(theirs[space], name)
        try:
            ours, expected = [
                inspect.signature(x.__init__ if inspect.isclass(x) else x).parameters for x in twins
            ]
        except (TypeError, ValueError):  # a namespace, or a function written in C++
            continue
        if name.startswith("Lazy"):  # the options of the layer that it becomes, but for the first
            ours = dict(
                inspect.signature(getattr(nn, name.removeprefix("Lazy")).__init__).parameters
            )
            del ours[list(ours)[1]]
        if "args" in expected or name in ("sigmoid", "tanh"):
            continue
        ours = {key: x for key, x in ours.items() if key != "activation"}  # a function
        expected = {key: x for key, x in expected.items() if key != "activation"}
        by_position = [key for key, x in ours.items() if x.kind is x.POSITIONAL_OR_KEYWORD]
        assert by_position == list(expected)[: len(by_position)], name
        assert {key: expected[key].default for key in ours} == {
            k: x.default for k, x in ours.items()
        }, name
        compared += 1
    assert compared > 60
