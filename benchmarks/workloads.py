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


def gpt(m, device, width=256, heads=4, tokens=128, vocabulary=65):
    """Six layers, as a student of nanoGPT would write them."""
    nn = m.nn

    class Block(nn.Module):
        def __init__(self):
            super().__init__()
            self.norm1, self.norm2 = nn.LayerNorm(width), nn.LayerNorm(width)
            self.qkv, self.project = nn.Linear(width, 3 * width), nn.Linear(width, width)
            wide = [nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width)]
            self.mlp = nn.Sequential(*wide)

        def forward(self, x):
            parts = self.qkv(self.norm1(x)).split(width, dim=2)
            q, k, v = (part.view(len(x), tokens, heads, -1).transpose(1, 2) for part in parts)
            attended = nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)
            x = x + self.project(attended.transpose(1, 2).reshape(x.shape))
            return x + self.mlp(self.norm2(x))

    class Embeddings(nn.Module):
        def __init__(self):
            super().__init__()
            self.token, self.place = nn.Embedding(vocabulary, width), nn.Embedding(tokens, width)

        def forward(self, ids):
            return self.token(ids) + self.place(m.arange(tokens, device=ids.device))

    layers = [Embeddings(), *(Block() for _ in range(6)), nn.LayerNorm(width)]
    model = nn.Sequential(*layers, nn.Linear(width, vocabulary))
    return trainer(m, model, *m.randint(vocabulary, (2, 8, 8, tokens)), device)


def resnet(m, device):
    """ResNet-18. It is written out, since `mg.models` cannot build a model of PyTorch's."""
    nn = m.nn

    def normed(inputs, outputs, size, stride):
        convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False)
        return nn.Sequential(convolution, nn.BatchNorm2d(outputs))

    class Block(nn.Module):
        def __init__(self, inputs, outputs):
            super().__init__()
            stride = outputs // inputs
            self.first = normed(inputs, outputs, 3, stride)
            self.second = normed(outputs, outputs, 3, 1)
            self.shortcut = nn.Identity() if stride == 1 else normed(inputs, outputs, 1, stride)

        def forward(self, x):
            return (self.second(self.first(x).relu()) + self.shortcut(x)).relu()

    widths = [64, 64, 64, 128, 128, 256, 256, 512, 512]
    layers = [normed(3, 64, 7, 2), nn.ReLU(), nn.MaxPool2d(3, 2, 1)]
    layers += map(Block, widths, widths[1:])
    layers += [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(512, 10)]
    return classifier(m, layers, (8, 3, 128, 128), device)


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
TARGETS = {
    softmax: 0.81,
    mlp: 1.2,
    cnn: 1.0,
    lstm: 1.3,
    transformer: 1.3,
    gpt: 1.3,
    resnet: 1.5,
    elementwise: 1.44,
}
