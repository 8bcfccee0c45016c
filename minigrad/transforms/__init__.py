"""Prepare and augment pictures, as `torchvision.transforms` does.

A picture is a Pillow image or a `(..., channels, height, width)` tensor. A random transform draws
once for each call, from the generator that `mg.manual_seed` sets.
"""

from minigrad.runtime import exports, pytorch_names
from minigrad.transforms import functional as functional
from minigrad.transforms.basic import Compose as Compose
from minigrad.transforms.basic import ConvertImageDtype as ConvertImageDtype
from minigrad.transforms.basic import Lambda as Lambda
from minigrad.transforms.basic import Normalize as Normalize
from minigrad.transforms.basic import PILToTensor as PILToTensor
from minigrad.transforms.basic import RandomApply as RandomApply
from minigrad.transforms.basic import ToPILImage as ToPILImage
from minigrad.transforms.basic import ToTensor as ToTensor
from minigrad.transforms.color import ColorJitter as ColorJitter
from minigrad.transforms.color import Grayscale as Grayscale
from minigrad.transforms.cropping import CenterCrop as CenterCrop
from minigrad.transforms.cropping import Pad as Pad
from minigrad.transforms.cropping import RandomCrop as RandomCrop
from minigrad.transforms.cropping import RandomHorizontalFlip as RandomHorizontalFlip
from minigrad.transforms.cropping import RandomVerticalFlip as RandomVerticalFlip
from minigrad.transforms.pictures import InterpolationMode as InterpolationMode
from minigrad.transforms.resizing import RandomResizedCrop as RandomResizedCrop
from minigrad.transforms.resizing import Resize as Resize
from minigrad.transforms.warping import RandomAffine as RandomAffine
from minigrad.transforms.warping import RandomRotation as RandomRotation

exports.set_all(globals(), "functional")
__getattr__ = pytorch_names.module_getattr("torchvision.transforms", "v2")
