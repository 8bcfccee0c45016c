"""Programs with a mistake in the numbers: the start, the rate or the data."""

import minigrad as mg
from gallery import kit
from gallery.kit import batches, blobs, broken, mlp, train, watch
from minigrad import nn, optim
from minigrad.nn import functional as F


def sgd(model, lr=0.1):
    return optim.SGD(model.parameters(), lr=lr)


def adam(model, lr=0.01):
    return optim.Adam(model.parameters(), lr=lr)


@broken("non-finite")
def log_of_zero():
    def loss(logits, y):
        p = logits.sigmoid()
        return -(y * p.log() + (1 - y) * (1 - p).log()).mean()

    x, y = blobs(classes=2, spread=0.5)
    model = mlp(8, 32, 32, 1)
    return train(model, adam(model), batches((x, y.float()[:, None])), loss)


@broken("non-finite")
def unused_branch_of_where():
    def loss(out, y):
        error = out - y
        return mg.where(error > 1, error.sqrt(), error * error).mean()

    model = mlp(1, 16, 1)
    return train(model, adam(model), batches(kit.wave()), loss)


@broken("non-finite")
def one_missing_value():
    x, y = kit.plane(count=2048)
    x[2000, 3] = mg.nan
    model = mlp(5, 16, 1)
    return train(model, adam(model), kit.in_order((x, y)), F.mse_loss)


@broken("non-finite")
def softmax_by_hand_overflows():
    def loss(out, y):
        weights = (out / 0.001).exp()
        return -(weights / weights.sum(1, keepdim=True))[mg.arange(len(y)), y].log().mean()

    model = mlp(8, 16, 4)
    return train(model, adam(model), batches(blobs()), loss)


@broken("symmetric-init")
def constant_weights():
    model = mlp(8, 16, 4, activation=nn.Tanh)
    for parameter in model.parameters():
        nn.init.constant_(parameter, 0.1)
    return train(model, sgd(model), batches(blobs()))


@broken("symmetric-init")
def zeros_by_hand():
    weights = [mg.zeros(shape, requires_grad=True) for shape in [(784, 16), (16,), (16, 10), (10,)]]
    w1, b1, w2, b2 = weights
    with watch(weights) as run:
        for x, y in batches(kit.flat(kit.digits())):
            F.cross_entropy((x @ w1 + b1).relu() @ w2 + b2, y).backward()
            kit.descend(weights, 0.1)
    return run


@broken("overconfident-start")
def unit_normal_weights():
    model = kit.initialized(mlp(784, 32, 10), nn.init.normal_)
    return train(model, sgd(model, 0.01), batches(kit.flat(kit.digits())))


@broken("overconfident-start")
def large_last_layer():
    model = kit.Transformer()
    nn.init.normal_(model.head.weight, std=2.0)
    data = batches(kit.text(), 8, steps=50)
    return train(model, adam(model, 0.001), data, kit.next_token_loss)


@broken("dead-units")
def negative_biases():
    model = mlp(784, 32, 10)
    nn.init.constant_(model[0].bias, -2.0)
    return train(model, sgd(model), batches(kit.flat(kit.digits())))


@broken("dead-units")
def negative_filters():
    model = kit.cnn()
    nn.init.uniform_(model[0].weight, -0.5, 0.0)
    nn.init.zeros_(model[0].bias)
    return train(model, adam(model), batches(kit.small_digits(), 16))


@broken("saturated-units")
def large_weights_into_tanh():
    model = mlp(784, 32, 10, activation=nn.Tanh)
    nn.init.normal_(model[0].weight)
    return train(model, sgd(model), batches(kit.flat(kit.digits())))


@broken("saturated-units")
def large_biases_into_sigmoid():
    model = mlp(1, 16, 1, activation=nn.Sigmoid)
    nn.init.constant_(model[0].bias, 8.0)
    return train(model, sgd(model, 0.01), batches(kit.wave()), F.mse_loss)


@broken("vanishing-gradient")
def deep_sigmoids():
    model = mlp(8, *[16] * 7, 4, activation=nn.Sigmoid)
    return train(model, sgd(model), batches(blobs()))


@broken("vanishing-gradient")
def deep_relus_with_small_weights():
    model = mlp(8, *[32] * 11, 4)
    for layer in model[::2]:
        nn.init.normal_(layer.weight, std=0.5 / layer.in_features**0.5)
        nn.init.zeros_(layer.bias)
    return train(model, optim.SGD(model.parameters(), 0.01, momentum=0.9), batches(blobs()))


@broken("vanishing-gradient")
def long_memory_in_a_plain_rnn():
    x = mg.randn(4096, 30, 1)
    model = kit.sequence_classifier(nn.RNN(1, 8, batch_first=True))
    return train(model, sgd(model, 0.02), batches((x, (x[:, 0, 0] > 0).long()), 16))


@broken("exploding-gradient")
def deep_with_unit_normal_weights():
    model = kit.initialized(mlp(5, *[32] * 7, 1), nn.init.normal_)
    return train(model, sgd(model, 0.001), batches(kit.plane()), F.mse_loss)


@broken("exploding-gradient")
def large_recurrent_weights():
    model = kit.sequence_classifier(nn.RNN(3, 32, batch_first=True))
    nn.init.normal_(model.rnn.weight_hh_l0, std=1.0)
    return train(model, sgd(model), batches(kit.signals(length=30), 16, steps=50))


@broken("lr-too-high")
def regression_diverges():
    model = nn.Linear(5, 1)
    return train(model, sgd(model, 1.5), batches(kit.plane()), F.mse_loss)


@broken("lr-too-high")
def adam_at_rate_one():
    model = mlp(784, 32, 32, 10)
    return train(model, adam(model, 1.0), batches(kit.flat(kit.digits())))


@broken("lr-too-high")
def adam_at_a_tenth():
    model = mlp(784, 128, 10)
    return train(model, adam(model, 0.1), batches(kit.flat(kit.digits()), 64))


@broken("lr-too-high")
def momentum_at_rate_one():
    model = mlp(784, 64, 32, 10)
    optimizer = optim.SGD(model.parameters(), lr=1.0, momentum=0.9)
    return train(model, optimizer, batches(kit.flat(kit.digits()), 64))


@broken("lr-too-low")
def sgd_at_a_millionth():
    model = mlp(784, 16, 10)
    return train(model, sgd(model, 1e-6), batches(kit.flat(kit.digits())))


@broken("lr-too-low")
def adam_at_a_ten_millionth():
    model = mlp(1, 16, 1)
    return train(model, adam(model, 1e-7), batches(kit.wave()), F.mse_loss)


@broken("unscaled-input")
def pixels_up_to_255():
    images, labels = kit.small_digits()
    model = kit.cnn()
    return train(model, sgd(model), batches((255 * images, labels), 16))


@broken("unscaled-input")
def square_feet_and_years():
    x, y = kit.plane(features=3)
    raw = x * mg.tensor([500.0, 1.0, 20.0]) + mg.tensor([1500.0, 3.0, 1980.0])
    model = mlp(3, 16, 1)
    return train(model, sgd(model, 0.01), batches((raw, y)), F.mse_loss)


@broken("unshuffled-data")
def digits_sorted_by_label():
    images, labels = kit.flat(kit.digits())
    order, model = labels.argsort(), mlp(784, 16, 10)
    return train(model, sgd(model), kit.in_order((images[order], labels[order])))


@broken("unshuffled-data")
def positives_after_negatives():
    x = mg.cat([mg.randn(200, 4) - 0.5, mg.randn(200, 4) + 0.5])
    y = mg.cat([mg.zeros(200, 1), mg.ones(200, 1)])
    model = mlp(4, 8, 1)
    return train(model, adam(model), kit.in_order((x, y), 16), nn.BCEWithLogitsLoss())


@broken("overfitting")
def few_noisy_examples():
    data, held_out = kit.split(blobs(features=16, spread=3.0), 48)
    model = mlp(16, 64, 4)
    validate = kit.validation(model, held_out)
    return train(model, adam(model, 0.003), batches(data), after_step=validate)


@broken("overfitting")
def regression_on_noise():
    x = mg.randn(300, 10)
    data, held_out = kit.split((x, x[:, :1] + mg.randn(300, 1)), 40)
    model = mlp(10, 64, 1, activation=nn.Tanh)
    validate = kit.validation(model, held_out, F.mse_loss, every=2, name="test_loss")
    return train(model, adam(model), kit.in_order(data, 40), F.mse_loss, validate)
