"""The models that the benchmarks train. One text serves minigrad and PyTorch: `m` is either.

Each function returns a function that does one whole float32 training step.
"""


def trainer(m, model, inputs, labels, device):
    model, inputs, labels = model.to(device), inputs.to(device), labels.to(device)
    optimizer, turn = m.optim.Adam(model.parameters()), iter(range(10**9))

    def step():
        batch = next(turn) % len(inputs)
        logits = model(inputs[batch])
        loss = m.nn.functional.cross_entropy(logits.flatten(0, -2), labels[batch].flatten())
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()

    step.model, step.optimizer = model, optimizer
    return step


def classifier(m, layers, batch_shape, device):
    """Eight batches of noise with random labels: the time does not depend on the pictures."""
    inputs, labels = m.rand(8, *batch_shape), m.randint(10, (8, batch_shape[0]))
    return trainer(m, m.nn.Sequential(*layers), inputs, labels, device)


def softmax(m, device):
    return classifier(m, [m.nn.Linear(784, 10)], (200, 784), device)


def mlp(m, device):
    layers = [m.nn.Linear(784, 128), m.nn.ReLU(), m.nn.Linear(128, 10)]
    return classifier(m, layers, (128, 784), device)


def cnn(m, device):
    nn = m.nn
    layers = [nn.Conv2d(1, 16, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    layers += [nn.Conv2d(16, 32, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2)]
    return classifier(
        m, [*layers, nn.Flatten(), nn.Linear(32 * 7 * 7, 10)], (64, 1, 28, 28), device
    )


def lstm(m, device, steps=64):
    class Model(m.nn.Module):
        def __init__(self):
            super().__init__()
            self.embedding = m.nn.Embedding(65, 64)
            self.lstm = m.nn.LSTM(64, 128, batch_first=True)
            self.head = m.nn.Linear(128, 65)

        def forward(self, tokens):
            return self.head(self.lstm(self.embedding(tokens))[0])

    tokens, labels = m.randint(65, (2, 8, 32, steps))
    return trainer(m, Model(), tokens, labels, device)


def transformer(m, device):
    nn = m.nn

    class Block(nn.Module):
        """Pre-norm, with causal attention and a feed-forward layer four times as wide."""

        def __init__(self):
            super().__init__()
            self.norm1, self.norm2 = nn.LayerNorm(128), nn.LayerNorm(128)
            self.attention = nn.MultiheadAttention(128, 4, batch_first=True)
            self.mlp = nn.Sequential(nn.Linear(128, 512), nn.GELU(), nn.Linear(512, 128))
            self.register_buffer("future", m.ones(64, 64).triu(1).bool())

        def forward(self, x):
            h = self.norm1(x)
            x = x + self.attention(h, h, h, attn_mask=self.future, need_weights=False)[0]
            return x + self.mlp(self.norm2(x))

    return trainer(m, Block(), m.randn(8, 32, 64, 128), m.randint(128, (8, 32, 64)), device)


def elementwise(m, device, ops=600):
    """Forward and backward only: this measures the bookkeeping."""
    x, w = (m.randn(8, device=device, requires_grad=True) for _ in range(2))

    def step():
        y = x
        for _ in range(ops // 3):
            y = (y * w + x).tanh()
        x.grad = w.grad = None
        y.sum().backward()

    return step


# Each with its target: our time divided by PyTorch's.
TARGETS = {softmax: 0.81, mlp: 1.2, cnn: 1.4, lstm: 1.65, transformer: 1.65, elementwise: 1.44}
