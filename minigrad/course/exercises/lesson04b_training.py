"""Lesson 4: batches, the training loop, and when to stop it."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import minigrad as mg
from minigrad import Tensor, nn, optim
from minigrad.course import Exercise
from minigrad.course.exercises._kit import Inputs, Parts, Rng, fill, normal
from minigrad.nn import functional as F
from minigrad.runtime.backend import Array
from minigrad.utils.data import DataLoader

LESSON = "04_gradient_descent"

exercise = Exercise(
    "minibatches",
    title="Deal out the batches",
    lesson=LESSON,
    points=2,
    level="medium",
    prompt=r"""
    An **epoch** shows the model every example once, in a random order, a **batch** at a time.

    The tensors `x` and `y` have one row for each example: `y[i]` is the target of `x[i]`. Return
    one epoch as a list of pairs `(x_batch, y_batch)`, or `yield` the pairs. Every batch has
    `batch_size` rows, but the last may have fewer. `mg.randperm(n)` gives the numbers from 0 to
    `n - 1` in a random order.
    """,
    hints=[
        "Shuffle the row numbers, not the data. A tensor of row numbers works as an index.",
        "`range(0, n, batch_size)` gives the start of each batch. A slice may reach past the end.",
    ],
    forbidden=[DataLoader],
)


@exercise.solution
def minibatches(x: Tensor, y: Tensor, batch_size: int) -> Iterator[tuple[Tensor, Tensor]]:
    """All examples once, shuffled, as pairs (x_batch, y_batch)."""
    order = mg.randperm(len(x))
    for start in range(0, len(x), batch_size):
        rows = order[start : start + batch_size]
        yield x[rows], y[rows]


@exercise.cases(draws=1)
def numbered_examples(rng: Rng, size: int) -> Inputs:
    # Enough examples that no shuffle leaves them in order by chance.
    n, batch_size = [(14, 7), (14, 4), (17, 5), (20, 3), (23, 30)][size - 1]
    x = np.arange(n) + rng.integers(10)
    return x, x + 100, batch_size


@exercise.trial
def one_epoch(answer: Any, x: Array, y: Array, batch_size: int) -> Parts:
    batches = list(answer(mg.tensor(x[:, None]), mg.tensor(y), batch_size))
    return {
        "x": [np.ravel(batch).tolist() for batch, _ in batches],
        "y": [np.ravel(batch).tolist() for _, batch in batches],
    }


@exercise.judge
def judge_epoch(result: Any, x: Array, y: Array, batch_size: int) -> str | None:
    shown, targets = ([value for batch in result[key] for value in batch] for key in "xy")
    examples, sizes = x.tolist(), [len(batch) for batch in result["x"]]
    if len(set(shown)) < len(shown):
        return f"An example is shown more than once: {max(shown, key=shown.count)}"
    if set(shown) != set(examples):
        return f"Examples are missing: {sorted(set(examples) - set(shown))}"
    if [value + 100 for value in shown] != targets:
        return "Inputs and targets do not match: here each y is its x plus 100"
    if set(sizes[:-1]) - {batch_size} or not 0 < sizes[-1] <= batch_size:
        return f"The batches have the wrong sizes: {sizes}"
    return "The examples are not shuffled: they come in their order" if shown == examples else None


@exercise.misconception("You shuffle x and y separately, so the examples lose their targets.")
def shuffled_separately(x: Tensor, y: Tensor, batch_size: int) -> Any:
    return minibatches(x, y[mg.randperm(len(y))], batch_size)


@exercise.misconception("You drop the last batch when it is not full.")
def last_batch_dropped(x: Tensor, y: Tensor, batch_size: int) -> Any:
    return list(minibatches(x, y, batch_size))[: len(x) // batch_size]


@exercise.misconception(
    "You never shuffle. On sorted data, each batch would pull the model its own way."
)
def not_shuffled(x: Tensor, y: Tensor, batch_size: int) -> Any:
    return zip(x.split(batch_size), y.split(batch_size), strict=True)


@exercise.misconception("You draw the rows independently, so some come twice and others never.")
def with_replacement(x: Tensor, y: Tensor, batch_size: int) -> Any:
    return [(x[rows], y[rows]) for rows in mg.randint(len(x), (len(x),)).split(batch_size)]


exercise = Exercise(
    "train_epoch",
    title="The training loop",
    lesson=LESSON,
    points=3,
    level="medium",
    prompt=r"""
    Write the loop that trains every model in this course. `batches` gives pairs of tensors
    `(x, y)`; you can go through it once, and it may have no `len`. For each pair, the loss is
    `loss_fn(model(x), y)`, and `optimizer` takes one step on the gradient of that loss alone.

    Return the mean of the batches' losses, as a Python float.
    """,
    hints=[
        "Each batch needs a forward pass and three calls: one on the loss, two on the optimizer.",
        "`backward()` adds to `.grad`, and `step()` reads it. So where may `zero_grad()` stand?",
        "`loss.item()` is the loss as a plain number, without its graph.",
    ],
)


@exercise.solution
def train_epoch(model: nn.Module, loss_fn: Any, optimizer: optim.Optimizer, batches: Any) -> float:
    """Take one step for each batch, and return the mean loss."""
    losses = []
    for x, y in batches:
        loss = loss_fn(model(x), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return sum(losses) / len(losses)


@exercise.cases(sizes=[1, 2, 3, 4], draws=1)
def lines(rng: Rng, size: int) -> Inputs:
    return normal(rng, 1, 1), normal(rng, size, 2), normal(rng, size, 2)


@exercise.trial
def fit_a_line(answer: Any, weight: Array, x_batches: Array, y_batches: Array) -> Parts:
    model = fill(nn.Linear(1, 1), weight=weight, bias=np.zeros(1))
    xs, ys = (mg.tensor(rows[..., None], dtype=mg.float64) for rows in (x_batches, y_batches))
    optimizer = optim.SGD(model.parameters(), lr=0.1)
    loss = answer(model, F.mse_loss, optimizer, zip(xs, ys, strict=True))
    return {
        "weight and bias after SGD with lr=0.1": [p.item() for p in model.parameters()],
        "result": "a tensor, not a float" if isinstance(loss, Tensor) else loss,
    }


def _losses(model: Any, loss_fn: Any, batches: Any, *calls: Callable[[], Any]) -> list[float]:
    """A loop that makes these calls after each backward pass."""
    losses = []
    for x, y in batches:
        loss = loss_fn(model(x), y)
        loss.backward()
        for call in calls:
            call()
        losses.append(loss.item())
    return losses


@exercise.misconception(
    "The gradients of earlier batches pile up, and are applied again in each step."
)
def missing_zero_grad(model: Any, loss_fn: Any, optimizer: Any, batches: Any) -> Any:
    return np.mean(_losses(model, loss_fn, batches, optimizer.step))


@exercise.misconception(
    "The weights never move. Either no step is taken, or there is no gradient at that moment."
)
def wrong_order(model: Any, loss_fn: Any, optimizer: Any, batches: Any) -> Any:
    return np.mean(_losses(model, loss_fn, batches, optimizer.zero_grad, optimizer.step))


@exercise.misconception("You stop after the first batch. Is your return inside the loop?")
def first_batch_only(model: Any, loss_fn: Any, optimizer: Any, batches: Any) -> Any:
    return train_epoch(model, loss_fn, optimizer, [next(batches)])


@exercise.misconception("You report the loss of the last batch alone.")
def last_loss_only(model: Any, loss_fn: Any, optimizer: Any, batches: Any) -> Any:
    return _losses(model, loss_fn, batches, optimizer.step, optimizer.zero_grad)[-1]


@exercise.misconception(
    "You add up the losses as tensors, which keeps every batch's graph in memory."
)
def graphs_kept(model: Any, loss_fn: Any, optimizer: Any, batches: Any) -> Any:
    return mg.tensor(train_epoch(model, loss_fn, optimizer, batches))


@exercise.runs_as("loop")
def as_loop(answer: Any) -> Callable[..., Any]:
    return answer


exercise = Exercise(
    "early_stopping",
    title="Know when to stop",
    lesson=LESSON,
    points=2,
    level="medium",
    prompt=r"""
    When a model starts to overfit, its loss on the validation data stops falling. That loss is
    noisy, so **early stopping** has some patience: it gives up once `patience` epochs in a row
    have failed to beat the best loss so far, and goes back to the weights of the best epoch.

    `losses` is a list with the validation loss of each epoch, no two of them equal. Return the
    index of the epoch that early stopping goes back to. It cannot know the epochs that come after
    it has given up. With `[5, 3, 4, 6, 1]` the result is 1 for a patience of 2, and 4 for a
    patience of 3.
    """,
    hints=[
        "Go through the list once, and remember the index of the best epoch so far.",
        "That index also tells you for how many epochs you have been waiting.",
    ],
)


@exercise.solution
def early_stopping(losses: list[float], patience: int) -> int:
    """The index of the best epoch, among those that run before patience is lost."""
    best = 0
    for epoch, loss in enumerate(losses):
        if loss < losses[best]:
            best = epoch
        elif epoch - best >= patience:
            break
    return best


@exercise.cases(sizes=[1, 2, 3, 4], draws=1)
def typical_curves(rng: Rng, size: int) -> Inputs:
    curve = [[3, 2, 1], [5, 3, 4, 6, 1], [5, 6, 4, 7, 1], [5, 2, 8, 7, 6, 1]][size - 1]
    return curve, 2


@exercise.cases(sizes=[5, 6, 7, 8])
def noisy_curves(rng: Rng, size: int) -> Inputs:
    return (rng.permutation(size + 2) + 1).tolist(), int(rng.integers(1, 4))


@exercise.misconception(
    "You pick the best of all epochs, even one that comes after training has stopped."
)
def looks_ahead(losses: list[float], patience: int) -> int:
    return losses.index(min(losses))


@exercise.misconception("You wait one epoch too long before you give up.")
def one_too_patient(losses: list[float], patience: int) -> int:
    return early_stopping(losses, patience + 1)


@exercise.misconception(
    "You count all bad epochs, not those in a row. A new best renews the patience."
)
def never_renewed(losses: list[float], patience: int) -> int:
    best = 0
    for epoch in range(1, len(losses)):
        if losses[epoch] < losses[best]:
            best = epoch
        elif (patience := patience - 1) == 0:
            break
    return best
