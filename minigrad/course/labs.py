"""The bundled debugging labs."""

import minigrad as mg
from minigrad import Tensor, nn, optim
from minigrad.course.debugging import Bug, Lab
from minigrad.nn import functional as F

LAST_HINT = "Let `watch` say what it suspects: `course.investigate({}, findings=True)`."
NEXT_LINE = "\n" + " " * 8

ZERO_GRAD = Bug(
    "stale-gradients",
    "each step still carries the gradients of earlier steps",
    "                optimizer.zero_grad()\n",
    "",
    "missing-zero-grad",
)
SORTED = Bug(
    "sorted-batches",
    "the batches come one class after another",
    "mg.randperm(len(labels))",
    "mg.arange(len(labels))",
    "unshuffled-data",
)
UNSCALED = Bug(
    "unscaled-input", "the inputs are far too large", "pixels / 255", "pixels", "unscaled-input"
)
DOUBLE_SOFTMAX = Bug(
    "double-softmax",
    "the loss is given probabilities where it expects scores",
    "F.cross_entropy(self(pixels), labels)",
    "F.cross_entropy(self(pixels).softmax(dim=1), labels)",
    "double-softmax",
)

dense = Lab(
    "dense_lab",
    title="Debugging lab: a dense network",
    lesson="11_debugging",
    points=3,
    level="hard",
    prompt="""
    Your program trains a network with two hidden layers on 2,000 digits. They arrive sorted by
    class, with pixels from 0 to 255. It has one bug, which depends on your student id and raises
    no error. Find the bug with the views before you search the code for it, and then mend it.
    """,
    hints=[
        "Start with the loss. Does it begin near ln 10 = 2.3? Does it fall, stall, jump or soar?",
        "In Gradient flow, does every layer get a gradient, and does every layer move? Healthy "
        "updates are from 0.0001 to 0.01 of the weights.",
        "In Layers, look for dead units and for units that are all alike. In Graph, read the ops "
        "from the pixels to the loss.",
        LAST_HINT.format("DenseReader"),
    ],
    accuracy=0.75,
    bugs=[
        ZERO_GRAD,
        SORTED,
        UNSCALED,
        DOUBLE_SOFTMAX,
        Bug("rate-too-high", "the steps overshoot", "lr=0.1", "lr=10.0"),
        Bug("rate-too-low", "the steps are too small to matter", "lr=0.1", "lr=0.00001"),
        Bug(
            "identical-units",
            "all units of a layer start alike, and stay so",
            'nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")',
            "nn.init.constant_(layer.weight, 0.01)",
            "symmetric-init",
        ),
        Bug(
            "dead-units",
            "the ReLUs give zero for every input, from the very first step",
            "nn.init.constant_(layer.bias, 0.0)",
            "nn.init.constant_(layer.bias, -3.0)",
        ),
        Bug(
            "cut-graph",
            "no gradient reaches some layer",
            "self.fc2(x)",
            "self.fc2(x.data)",
            "no-gradient",
        ),
        Bug(
            "layer-not-optimized",
            "some layer gets gradients, but is never updated",
            "optim.SGD(self.parameters(),",
            "optim.SGD(self.fc3.parameters(),",
            "parameter-not-optimized",
        ),
    ],
)


@dense.solution
class DenseReader(nn.Module):
    student = ""
    diagnosis = ""  # when you have found the bug, its name in the table above

    def __init__(self) -> None:
        super().__init__()
        self.fc1 = nn.Linear(784, 64)
        self.fc2 = nn.Linear(64, 64)
        self.fc3 = nn.Linear(64, 10)
        for layer in (self.fc1, self.fc2):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            nn.init.constant_(layer.bias, 0.0)  # type: ignore[arg-type]

    def forward(self, pixels: Tensor) -> Tensor:
        x = mg.flatten(pixels / 255, 1)
        x = F.relu(self.fc1(x))
        x = F.relu(self.fc2(x))
        return self.fc3(x)

    def loss(self, pixels: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(self(pixels), labels)

    def make_optimizer(self) -> optim.Optimizer:
        return optim.SGD(self.parameters(), lr=0.1, momentum=0.5)

    def fit(self, optimizer: optim.Optimizer, pixels: Tensor, labels: Tensor) -> None:
        for _ in range(3):
            for batch in mg.randperm(len(labels)).split(50):
                loss = self.loss(pixels[batch], labels[batch])
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()


recurrent = Lab(
    "recurrent_lab",
    title="Debugging lab: a recurrent network",
    lesson="11_debugging",
    points=3,
    level="hard",
    prompt="""
    This program reads each digit from the top down, as four strips of seven rows, and names it
    from its last hidden state. The data is the same, and again there is one bug.
    """,
    hints=[
        "Does the loss fall, stall or jump? In Gradient flow, does every parameter get a gradient, "
        "`cell.weight_hh` too? Are the gradients of like size, and do the weights move?",
        "In Layers, is the hidden state stuck at -1 and 1? In Graph, does every strip lead to the "
        "loss?",
        LAST_HINT.format("StripReader"),
    ],
    accuracy=0.75,
    bugs=[
        ZERO_GRAD,
        SORTED,
        UNSCALED,
        Bug(
            "forgotten-state",
            "the hidden state is not handed from one time step to the next",
            "self.cell(strip, state)",
            "self.cell(strip)",
        ),
        Bug(
            "wrong-time-step",
            "the class is read from a state that has not seen the whole digit",
            "states[-1]",
            "states[0]",
        ),
        Bug(
            "mixed-batch",
            "the strips of different digits are mixed up",
            "reshape(-1, 4, 196).transpose(0, 1)",
            "reshape(4, -1, 196)",
        ),
        Bug(
            "saturated-state",
            "the recurrent weights are so large that they drown the input",
            "std=0.1",
            "std=3.0",
        ),
        Bug(
            "no-update",
            "the gradients are gone before the step can use them",
            f"optimizer.zero_grad(){NEXT_LINE}        loss.backward()",
            f"loss.backward(){NEXT_LINE}        optimizer.zero_grad()",
        ),
    ],
)


@recurrent.solution
class StripReader(nn.Module):
    student = ""
    diagnosis = ""  # when you have found the bug, its name in the table above

    def __init__(self) -> None:
        super().__init__()
        self.cell = nn.RNNCell(196, 64)
        self.scores = nn.Linear(64, 10)
        nn.init.normal_(self.cell.weight_hh, std=0.1)

    def forward(self, pixels: Tensor) -> Tensor:
        strips = (pixels / 255).reshape(-1, 4, 196).transpose(0, 1)  # (time, batch, features)
        state, states = None, []
        for strip in strips:
            state = self.cell(strip, state)
            states.append(state)
        return self.scores(states[-1])

    def loss(self, pixels: Tensor, labels: Tensor) -> Tensor:
        return F.cross_entropy(self(pixels), labels)

    def make_optimizer(self) -> optim.Optimizer:
        return optim.Adam(self.parameters(), lr=0.005)

    def fit(self, optimizer: optim.Optimizer, pixels: Tensor, labels: Tensor) -> None:
        for _ in range(3):
            for batch in mg.randperm(len(labels)).split(50):
                loss = self.loss(pixels[batch], labels[batch])
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
