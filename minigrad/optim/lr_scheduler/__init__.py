"""Schedulers change an optimizer's learning rate as training goes on.

Call `scheduler.step()` after `optimizer.step()`: once an epoch, or for `OneCycleLR` once a batch.
"""

from minigrad.optim.lr_scheduler.base import LRScheduler as LRScheduler
from minigrad.optim.lr_scheduler.custom import ChainedScheduler as ChainedScheduler
from minigrad.optim.lr_scheduler.custom import LambdaLR as LambdaLR
from minigrad.optim.lr_scheduler.custom import MultiplicativeLR as MultiplicativeLR
from minigrad.optim.lr_scheduler.custom import SequentialLR as SequentialLR
from minigrad.optim.lr_scheduler.cycles import (
    CosineAnnealingWarmRestarts as CosineAnnealingWarmRestarts,
)
from minigrad.optim.lr_scheduler.cycles import CyclicLR as CyclicLR
from minigrad.optim.lr_scheduler.cycles import OneCycleLR as OneCycleLR
from minigrad.optim.lr_scheduler.decay import ConstantLR as ConstantLR
from minigrad.optim.lr_scheduler.decay import CosineAnnealingLR as CosineAnnealingLR
from minigrad.optim.lr_scheduler.decay import ExponentialLR as ExponentialLR
from minigrad.optim.lr_scheduler.decay import LinearLR as LinearLR
from minigrad.optim.lr_scheduler.decay import MultiStepLR as MultiStepLR
from minigrad.optim.lr_scheduler.decay import PolynomialLR as PolynomialLR
from minigrad.optim.lr_scheduler.decay import StepLR as StepLR
from minigrad.optim.lr_scheduler.plateau import ReduceLROnPlateau as ReduceLROnPlateau
from minigrad.runtime import exports, pytorch_names

_LRScheduler = LRScheduler  # the name that older PyTorch code subclasses

exports.set_all(globals())
__getattr__ = pytorch_names.module_getattr("torch.optim.lr_scheduler")
