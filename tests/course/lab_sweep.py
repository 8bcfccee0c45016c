"""Mark every lab's bug, and three sensible mends of it, with many seeds for the training.

python -m tests.course.lab_sweep [--seeds 16] [--lab dense_lab] [--bug cut-graph]

A check always trains with one seed. Other seeds stand for another machine's rounding.
"""

import argparse
import re
import sys
import time

from minigrad.course import debugging
from minigrad.course.labs import NEXT_LINE, dense, recurrent
from minigrad.course.verifying import answer_from

CLASS = [f"student-{number:02}" for number in range(1, 201)]
INDENT, NEXT = " " * 16, NEXT_LINE + " " * 8

# Besides putting back what was there: what else may stand in the bug's place.
SHARED = {
    "stale-gradients": [
        f"{INDENT}self.zero_grad()\n",
        f"{INDENT}for p in self.parameters(): p.grad = None\n",
    ],
    "sorted-batches": [
        "mg.tensor(np.random.permutation(len(labels)))",
        "mg.rand(len(labels)).argsort()",
    ],
    "unscaled-input": ["pixels / 127.5 - 1", "(pixels - 33.3) / 78.6"],
}
MENDS = {
    dense: SHARED
    | {
        "double-softmax": [
            "F.nll_loss(self(pixels).log_softmax(dim=1), labels)",
            "F.nll_loss((self(pixels).softmax(dim=1) + 1e-9).log(), labels)",
        ],
        "rate-too-high": ["lr=0.01", "lr=0.3"],
        "rate-too-low": ["lr=0.01", "lr=0.05"],
        "identical-units": [
            "nn.init.normal_(layer.weight, std=0.01)",
            "nn.init.xavier_uniform_(layer.weight)",
        ],
        "dead-units": ["nn.init.constant_(layer.bias, 0.1)", "pass"],
        "cut-graph": ["self.fc2(x.clone())", "F.linear(x, self.fc2.weight, self.fc2.bias)"],
        "layer-not-optimized": [
            "optim.SGD([p for x in (self.fc1, self.fc2, self.fc3) for p in x.parameters()],",
            'optim.SGD([{"params": x.parameters()} for x in self.children()],',
        ],
    },
    recurrent: SHARED
    | {
        "forgotten-state": [
            "self.cell(strip, states[-1] if states else None)",
            "self.cell(strip, mg.zeros(len(strip), 64) if state is None else state)",
        ],
        "wrong-time-step": ["state", "mg.stack(states).mean(0)"],
        "mixed-batch": [
            "reshape(-1, 4, 196).unbind(1)",
            "flatten(1).split(196, dim=1)",
        ],
        "saturated-state": ["std=0.01", "std=0.2"],
        "no-update": [
            f"self.zero_grad(){NEXT}loss.backward()",
            f"loss.backward(){NEXT}optimizer.step(){NEXT}optimizer.zero_grad(){NEXT}continue",
        ],
    },
}


def student_with(lab, name):
    return next(student for student in CLASS if lab.bug_of(student).name == name)


def mended(lab, bug):
    program = lab.program(student_with(lab, bug.name), mended=True)
    return [program.replace(bug.right, mend) for mend in (bug.right, *MENDS[lab][bug.name])]


def sweep(lab, program, points, seeds):
    """The number of wrong marks, the range of accuracies, and the slowest check's seconds."""
    answer, wrong, accuracies, slowest = answer_from(lab, program), 0, [], 0
    for debugging.TRAINING_SEED in range(seeds):
        start, result = time.process_time(), lab.check(answer)
        slowest = max(slowest, time.process_time() - start)
        wrong += result.score != points or result.status == "error"
        accuracies += map(float, re.findall(r"reads ([\d.]+)%", result.summary))
    return wrong, f"{min(accuracies)}-{max(accuracies)}" if accuracies else "found", slowest


def main():
    labs = {lab.id: lab for lab in MENDS}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=16)
    parser.add_argument("--lab", choices=labs)
    parser.add_argument("--bug", choices=sorted({bug for mends in MENDS.values() for bug in mends}))
    arguments, faults = parser.parse_args(), 0
    print("The accuracy with the bug, and with each mend")
    for lab in [labs[arguments.lab]] if arguments.lab else MENDS:
        for bug in (bug for bug in lab.bugs if arguments.bug in (None, bug.name)):
            programs = mended(lab, bug)
            wanted = {programs[0].replace(bug.right, bug.wrong): 0} | dict.fromkeys(programs, 3)
            results = [sweep(lab, *pair, arguments.seeds) for pair in wanted.items()]
            wrong, ranges, seconds = zip(*results, strict=True)
            faults += sum(wrong)
            verdict = f"{sum(wrong)} wrong marks, slowest check {max(seconds):.1f} s"
            print(f"{lab.id:14}{bug.name:21}", *(f"{x:10}" for x in ranges), verdict, flush=True)
    print(f"{faults} wrong marks, in {time.process_time():.0f} s of processor time.")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
