"""Programs with a mistake in the objective: the loss, a sign, or the targets."""

import minigrad as mg
from gallery import kit
from gallery.kit import Net, batches, blobs, broken, mlp, step, train, watch
from minigrad import nn, optim
from minigrad.nn import functional as F


def adam(model, lr=0.01):
    return optim.Adam(model.parameters(), lr=lr)


@broken("wrong-loss-input")
def nll_loss_on_raw_scores():
    model = mlp(784, 32, 10)
    optimizer = optim.SGD(model.parameters(), lr=0.1)
    return train(model, optimizer, batches(kit.flat(kit.digits())), F.nll_loss)


@broken("wrong-loss-input")
def nll_layer_after_a_recurrent_network():
    model = kit.language_model(nn.GRU(8, 8, batch_first=True))
    data, loss = batches(kit.text(length=3), 8), nn.NLLLoss()
    return train(model, adam(model), data, lambda out, y: loss(out.transpose(1, 2), y))


@broken("wrong-loss-input")
def binary_targets_of_minus_one():
    x, y = kit.rings()
    model = mlp(2, 16, 1)
    return train(model, adam(model), batches((x, 2 * y - 1)), nn.BCEWithLogitsLoss())


@broken("wrong-loss-input")
def targets_before_the_output():
    model, loss = mlp(2, 16, 1), nn.BCEWithLogitsLoss()
    return train(model, adam(model), batches(kit.rings()), lambda out, y: loss(y, out))


@broken("constant-loss")
def cross_entropy_on_one_output():
    model = mlp(2, 16, 1)
    return train(model, adam(model), batches(kit.rings()), nn.CrossEntropyLoss())


@broken("constant-loss")
def softmax_of_one_output():
    model = nn.Sequential(*mlp(2, 16, 1), nn.Softmax(dim=1))
    return train(model, optim.SGD(model.parameters(), lr=0.1), batches(kit.rings()), nn.BCELoss())


@broken("constant-loss")
def output_compared_with_itself():
    model = mlp(5, 3, 5, activation=nn.Tanh)
    optimizer = adam(model)
    with watch(model, optimizer) as run:
        for x, _ in batches(kit.plane()):
            x = model(x)
            step(optimizer, F.mse_loss(x, x))
    return run


@broken("detached-loss")
def loss_rebuilt_from_its_number():
    def loss(out, y):
        return mg.tensor(F.cross_entropy(out, y).item(), requires_grad=True)

    model = mlp(8, 16, 4)
    return train(model, adam(model), batches(blobs()), loss)


@broken("detached-loss")
def loss_on_argmax():
    def loss(out, y):
        return F.mse_loss(out.argmax(1).float().requires_grad_(), y.float())

    model = kit.cnn()
    return train(model, adam(model), batches(kit.small_digits(), 8), loss)


@broken("detached-loss")
def prediction_by_way_of_numpy():
    w = mg.randn(5, 1, requires_grad=True)
    with watch([w]) as run:
        for x, y in batches(kit.plane()):
            predicted = mg.tensor((x @ w).detach().numpy(), requires_grad=True)
            ((predicted - y) ** 2).mean().backward()
    return run


@broken("unbounded-loss")
def kl_term_with_its_sign_flipped():
    return kit.train_vae(lambda mu, logvar: 0.5 * (1 + logvar - mu**2 - logvar.exp()).sum())


@broken("unbounded-loss")
def log_likelihood_without_the_minus():
    w = mg.zeros(8, 4, requires_grad=True)
    with watch([w]) as run:
        for x, y in batches(blobs()):
            counts = (x @ w).exp()
            (counts / counts.sum(1, keepdim=True))[mg.arange(32), y].log().mean().backward()
            kit.descend([w], 0.1)
    return run


@broken("unbounded-loss")
def negated_squared_error():
    model = mlp(1, 16, 1)
    return train(model, adam(model), batches(kit.wave()), lambda out, y: -F.mse_loss(out, y))


@broken("gradient-ascent")
def gradient_added_to_the_data():
    model = mlp(784, 16, 10)
    with watch(model) as run:
        for x, y in batches(kit.flat(kit.digits())):
            model.zero_grad()
            F.cross_entropy(model(x), y).backward()
            for p in model.parameters():
                p.data += 0.1 * p.grad
    return run


@broken("gradient-ascent")
def scalars_that_climb():
    slope, offset = mg.Value(0.5), mg.Value(0.0)
    with watch([slope, offset]) as run:
        for _ in range(kit.STEPS):
            sum(((slope * x + offset).tanh() - y) ** 2 for x, y in [(-1, 1), (2, -1)]).backward()
            for value in (slope, offset):
                value.data += 0.05 * value.grad
                value.grad = 0
    return run


@broken("gradient-ascent")
def adam_told_to_maximize():
    model = kit.cnn()
    optimizer = optim.Adam(model.parameters(), maximize=True)
    return train(model, optimizer, batches(kit.small_digits(), 8))


@broken("clipped-logits")
def relu_after_the_last_layer():
    model = nn.Sequential(*mlp(784, 16, 10), nn.ReLU())
    return train(model, adam(model), batches(kit.flat(kit.digits())))


@broken("clipped-logits")
def relu_in_a_loop_over_all_layers():
    def forward(self, x):
        for layer in self.layers:
            x = F.dropout(layer(x).relu(), 0.1)
        return F.log_softmax(x, dim=1)

    model = Net(forward, layers=nn.ModuleList([nn.Linear(8, 16), nn.Linear(16, 4)]))
    return train(model, adam(model), batches(blobs()), F.nll_loss)


@broken("clipped-logits")
def scores_clamped_like_probabilities():
    model = Net(lambda m, x: m.body(x).clamp(1e-7, 1 - 1e-7), body=mlp(2, 16, 1))
    return train(model, adam(model), batches(kit.rings()), nn.BCEWithLogitsLoss())


@broken("stuck-at-chance")
def images_shuffled_without_their_labels():
    images, labels = kit.flat(kit.digits())
    model = mlp(784, 32, 10)
    data = batches((images[mg.randperm(len(images))], labels))
    return train(model, adam(model, 0.001), data)


@broken("stuck-at-chance")
def two_loaders_that_each_shuffle():
    x, y = kit.rings()
    model = nn.Sequential(mlp(2, 16, 1), nn.Sigmoid())
    data = ((a, b) for (a,), (b,) in zip(batches((x,)), batches((y,)), strict=True))
    return train(model, optim.SGD(model.parameters(), lr=0.1), data, nn.BCELoss())


@broken("stuck-at-chance")
def only_the_inputs_sorted():
    x, y = kit.wave(1024)
    model = mlp(1, 16, 1, activation=nn.Tanh)
    return train(model, adam(model), batches((x.sort(0).values, y)), F.mse_loss)


@broken("future-leak")
def no_causal_mask():
    model = kit.Transformer()
    model.mask = None
    return train(model, adam(model), batches(kit.text(), 8), kit.next_token_loss)


@broken("future-leak")
def attention_softmax_over_the_queries():
    def forward(self, tokens):
        x = self.embedding(tokens)
        query, key, value = self.qkv(x).chunk(3, -1)
        scores = (query @ key.mT / 4).masked_fill(mg.ones(8, 8).tril() == 0, -mg.inf)
        return self.head(x + scores.softmax(1) @ value)

    layers = {"qkv": nn.Linear(16, 48), "head": nn.Linear(16, 12)}
    model = Net(forward, embedding=nn.Embedding(12, 16), **layers)
    kit.initialized(model, lambda weight: nn.init.normal_(weight, std=0.02))
    return train(model, adam(model), batches(kit.text(), 4), kit.next_token_loss)


@broken("future-leak")
def bidirectional_language_model_with_time_first():
    model = kit.language_model(nn.LSTM(8, 8, bidirectional=True))
    data = ((x.T, y.T) for x, y in batches(kit.text(length=6), 8))
    return train(model, adam(model), data, kit.next_token_loss)


@broken("target-is-input")
def transformer_on_unshifted_targets():
    model = kit.Transformer()
    data = ((x, x) for x, _ in batches(kit.text(), 8))
    return train(model, adam(model), data, kit.next_token_loss)


@broken("target-is-input")
def one_hot_rnn_on_unshifted_targets():
    model = Net(
        lambda m, x: m.head(m.rnn(F.one_hot(x, 12).float())[0]),
        rnn=nn.RNN(12, 16, batch_first=True),
        head=nn.Linear(16, 12),
    )
    data = ((x, x) for x, _ in batches(kit.text(length=4), 8))
    return train(model, adam(model), data, kit.next_token_loss)


@broken("target-is-input")
def window_that_holds_its_own_target():
    table, w = (mg.randn(*shape).div(4).requires_grad_() for shape in [(12, 4), (12, 12)])
    with watch([table, w]) as run:
        for x, _ in batches(kit.text(length=3)):
            chances = (table[x].view(-1, 12) @ w).softmax(1)
            (-chances[mg.arange(32), x[:, -1]].log().mean()).backward()
            kit.descend([table, w], 0.1)
    return run
