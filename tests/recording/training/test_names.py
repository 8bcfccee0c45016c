"""Loose tensors get the names that the student has for them."""

import minigrad as mg
from minigrad import nn


def weights(count):
    return [mg.randn(2, 2, requires_grad=True) for _ in range(count)]


def names_in(run):
    return [parameter.name for layer in run.record.layers for parameter in layer.parameters]


def watched(parameters):
    """As a student's `train(parameters)` would, this knows them only as a list."""
    return names_in(mg.watch(parameters))


def test_variables_here_and_in_the_caller():
    C, W1, W2 = weights(3)
    assert names_in(mg.watch([C, W1, W2])) == watched([C, W1, W2]) == ["C", "W1", "W2"]


class Dense:
    def __init__(self):
        (self.weight,) = weights(1)


def test_attributes_of_plain_classes_come_before_places_and_loop_variables():
    (C,), layers = weights(1), [Dense(), Dense()]
    parameters = [C] + [layer.weight for layer in layers]
    for p in parameters:
        p.requires_grad_()
    assert watched(parameters) == ["C", "layers[0].weight", "layers[1].weight"]


def test_a_models_parameters_as_a_list():
    model = nn.Sequential(nn.Linear(2, 2))
    assert names_in(mg.watch(model.parameters())) == ["model.0.weight", "model.0.bias"]


def test_keys_places_and_tensors_that_nothing_names():
    net, params = {"W": weights(1)[0]}, weights(2)
    net["itself"] = net
    assert watched([net["W"], *params]) == ["net['W']", "parameters[1]", "parameters[2]"]
    assert names_in(mg.watch(weights(2))) == ["#0", "#1"]
