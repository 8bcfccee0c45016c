"""ResNet (He et al., 2015): a deep CNN whose blocks each learn a change to add to their input.

The sum hands the gradient back unchanged, past the block's layers. That lets a deep network train.
The names are torchvision's, so either library reads the other's weights.
"""

import enum
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from minigrad import nn
from minigrad.engine.tensor import Tensor
from minigrad.models import hub
from minigrad.serialization import load
from minigrad.transforms import CenterCrop, Compose, Normalize, Resize, ToTensor


class BasicBlock(nn.Module):
    """Two convolutions, and a shortcut around them."""

    def __init__(self, in_channels: int, out_channels: int, stride: int = 1) -> None:
        super().__init__()
        # Batch norm subtracts the mean, which would cancel a bias.
        self.conv1 = nn.Conv2d(in_channels, out_channels, 3, stride, padding=1, bias=False)
        self.bn1 = nn.BatchNorm2d(out_channels)
        self.relu = nn.ReLU()
        self.conv2 = nn.Conv2d(out_channels, out_channels, 3, padding=1, bias=False)
        self.bn2 = nn.BatchNorm2d(out_channels)
        self.downsample = None
        if stride != 1 or in_channels != out_channels:  # the shortcut must change shape too
            self.downsample = nn.Sequential(
                nn.Conv2d(in_channels, out_channels, 1, stride, bias=False),
                nn.BatchNorm2d(out_channels),
            )

    def forward(self, x: Tensor) -> Tensor:
        change = self.relu(self.bn1(self.conv1(x)))
        change = self.bn2(self.conv2(change))
        shortcut = x if self.downsample is None else self.downsample(x)
        return self.relu(shortcut + change)


class ResNet(nn.Module):
    """Photos `(N, 3, H, W)` to a score for each class. `blocks` counts those of the four stages.

    >>> mg.models.ResNet(blocks=(1, 1, 1, 1), num_classes=5)(mg.zeros(2, 3, 32, 32)).shape
    (2, 5)
    """

    def __init__(self, *, blocks: Sequence[int] = (2, 2, 2, 2), num_classes: int = 1000) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, stride=2, padding=3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.relu = nn.ReLU()
        self.maxpool = nn.MaxPool2d(3, stride=2, padding=1)
        self.layer1 = _stage(64, 64, blocks[0], stride=1)
        self.layer2 = _stage(64, 128, blocks[1], stride=2)
        self.layer3 = _stage(128, 256, blocks[2], stride=2)
        self.layer4 = _stage(256, 512, blocks[3], stride=2)
        self.avgpool = nn.AdaptiveAvgPool2d((1, 1))
        self.fc = nn.Linear(512, num_classes)
        for module in self.modules():
            if isinstance(module, nn.Conv2d):
                nn.init.kaiming_normal_(module.weight, mode="fan_out", nonlinearity="relu")

    def forward(self, x: Tensor) -> Tensor:
        x = self.maxpool(self.relu(self.bn1(self.conv1(x))))  # 3 × 224 × 224 to 64 × 56 × 56
        x = self.layer1(x)
        x = self.layer2(x)  # 128 × 28 × 28
        x = self.layer3(x)  # 256 × 14 × 14
        x = self.layer4(x)  # 512 × 7 × 7
        return self.fc(self.avgpool(x).flatten(1))


def _stage(in_channels: int, out_channels: int, blocks: int, stride: int) -> nn.Sequential:
    first = BasicBlock(in_channels, out_channels, stride)
    return nn.Sequential(first, *(BasicBlock(out_channels, out_channels) for _ in range(1, blocks)))


class ResNet18_Weights(enum.Enum):
    """The weights that torchvision trained on ImageNet: `IMAGENET1K_V1`, or `DEFAULT`."""

    IMAGENET1K_V1 = "timm/resnet18.tv_in1k"
    DEFAULT = IMAGENET1K_V1

    def transforms(self) -> Compose:
        """The function from a Pillow image to the `(3, 224, 224)` input that the weights expect."""
        normalize = Normalize(mean=[0.485, 0.456, 0.406], std=[0.229, 0.224, 0.225])
        return Compose([Resize(256), CenterCrop(224), ToTensor(), normalize])

    @property
    def meta(self) -> dict[str, Any]:
        """`meta["categories"]` lists the names of the 1,000 classes."""
        synonyms = hub.read_json("microsoft/resnet-50", "config.json")["id2label"]
        return {"categories": [synonyms[str(i)].split(",")[0] for i in range(1000)]}


def resnet18(
    weights: ResNet18_Weights | str | os.PathLike[str] | None = None,
    *,
    progress: bool = True,
    num_classes: int = 1000,
    pretrained: bool = False,
) -> ResNet:
    """ResNet-18, with random weights, or with `weights="DEFAULT"` trained on ImageNet (47 MB).

    `weights` may also be a folder that holds `model.safetensors`. Like any new module, the model
    is in training mode: call `.eval()` before you classify with it. `pretrained=True` is
    torchvision's older way to ask for the default weights.
    """
    model = ResNet(num_classes=num_classes)
    weights = "DEFAULT" if pretrained and weights is None else weights
    if weights is None:
        return model
    if isinstance(weights, str):
        name = weights.removeprefix("ResNet18_Weights.")
        weights = ResNet18_Weights.__members__.get(name, weights)
    if isinstance(weights, ResNet18_Weights):
        if num_classes != 1000:
            raise ValueError(
                "these weights are for 1000 classes. Leave out num_classes, and then replace the "
                f"last layer: model.fc = nn.Linear(512, {num_classes})."
            )
        weights = weights.value
    elif not isinstance(weights, str | os.PathLike) or not Path(weights).expanduser().is_dir():
        raise ValueError(f"weights must be None, 'DEFAULT' or a folder, and {weights!r} is none.")
    model.load_state_dict(load(hub.find(weights, "model.safetensors", progress), "cpu"))
    return model
