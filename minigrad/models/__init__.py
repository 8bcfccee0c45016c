"""Real models, each in one plain file, with their published weights."""

from minigrad.models.gpt2 import GPT2 as GPT2
from minigrad.models.resnet import ResNet as ResNet
from minigrad.models.resnet import ResNet18_Weights as ResNet18_Weights
from minigrad.models.resnet import resnet18 as resnet18
from minigrad.models.tokenizer import Tokenizer as Tokenizer
from minigrad.runtime import exports, pytorch_names

exports.set_all(globals())
__getattr__ = pytorch_names.module_getattr("torchvision.models")
