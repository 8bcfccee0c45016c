"""Layers, losses and the `Module` that holds them, with PyTorch's names and results.

Start reading at `linear.py`, and then `module.py`.
"""

from minigrad.nn import functional as functional
from minigrad.nn import init as init
from minigrad.nn import utils as utils
from minigrad.nn.activations import ELU as ELU
from minigrad.nn.activations import GELU as GELU
from minigrad.nn.activations import LeakyReLU as LeakyReLU
from minigrad.nn.activations import LogSigmoid as LogSigmoid
from minigrad.nn.activations import LogSoftmax as LogSoftmax
from minigrad.nn.activations import ReLU as ReLU
from minigrad.nn.activations import Sigmoid as Sigmoid
from minigrad.nn.activations import SiLU as SiLU
from minigrad.nn.activations import Softmax as Softmax
from minigrad.nn.activations import Softplus as Softplus
from minigrad.nn.activations import Tanh as Tanh
from minigrad.nn.adaptive_pooling import AdaptiveAvgPool1d as AdaptiveAvgPool1d
from minigrad.nn.adaptive_pooling import AdaptiveAvgPool2d as AdaptiveAvgPool2d
from minigrad.nn.adaptive_pooling import AdaptiveMaxPool1d as AdaptiveMaxPool1d
from minigrad.nn.adaptive_pooling import AdaptiveMaxPool2d as AdaptiveMaxPool2d
from minigrad.nn.attention import MultiheadAttention as MultiheadAttention
from minigrad.nn.cells import GRUCell as GRUCell
from minigrad.nn.cells import LSTMCell as LSTMCell
from minigrad.nn.cells import RNNCell as RNNCell
from minigrad.nn.containers import ModuleDict as ModuleDict
from minigrad.nn.containers import ModuleList as ModuleList
from minigrad.nn.containers import ParameterList as ParameterList
from minigrad.nn.containers import Sequential as Sequential
from minigrad.nn.conv_layers import Conv1d as Conv1d
from minigrad.nn.conv_layers import Conv2d as Conv2d
from minigrad.nn.conv_layers import ConvTranspose2d as ConvTranspose2d
from minigrad.nn.data_parallel import DataParallel as DataParallel
from minigrad.nn.dropout import Dropout as Dropout
from minigrad.nn.dropout import Dropout2d as Dropout2d
from minigrad.nn.embedding import Embedding as Embedding
from minigrad.nn.group_normalization import GroupNorm as GroupNorm
from minigrad.nn.group_normalization import InstanceNorm1d as InstanceNorm1d
from minigrad.nn.group_normalization import InstanceNorm2d as InstanceNorm2d
from minigrad.nn.lazy import LazyBatchNorm1d as LazyBatchNorm1d
from minigrad.nn.lazy import LazyBatchNorm2d as LazyBatchNorm2d
from minigrad.nn.lazy import LazyConv1d as LazyConv1d
from minigrad.nn.lazy import LazyConv2d as LazyConv2d
from minigrad.nn.lazy import LazyConvTranspose2d as LazyConvTranspose2d
from minigrad.nn.lazy import LazyLinear as LazyLinear
from minigrad.nn.linear import Flatten as Flatten
from minigrad.nn.linear import Identity as Identity
from minigrad.nn.linear import Linear as Linear
from minigrad.nn.linear import Unflatten as Unflatten
from minigrad.nn.loss_layers import BCELoss as BCELoss
from minigrad.nn.loss_layers import BCEWithLogitsLoss as BCEWithLogitsLoss
from minigrad.nn.loss_layers import CrossEntropyLoss as CrossEntropyLoss
from minigrad.nn.loss_layers import HuberLoss as HuberLoss
from minigrad.nn.loss_layers import KLDivLoss as KLDivLoss
from minigrad.nn.loss_layers import L1Loss as L1Loss
from minigrad.nn.loss_layers import MSELoss as MSELoss
from minigrad.nn.loss_layers import NLLLoss as NLLLoss
from minigrad.nn.loss_layers import SmoothL1Loss as SmoothL1Loss
from minigrad.nn.module import Module as Module
from minigrad.nn.normalization import BatchNorm1d as BatchNorm1d
from minigrad.nn.normalization import BatchNorm2d as BatchNorm2d
from minigrad.nn.normalization import LayerNorm as LayerNorm
from minigrad.nn.parameter import Parameter as Parameter
from minigrad.nn.parameter import UninitializedParameter as UninitializedParameter
from minigrad.nn.pixels import PixelShuffle as PixelShuffle
from minigrad.nn.pixels import ReflectionPad2d as ReflectionPad2d
from minigrad.nn.pixels import ReplicationPad2d as ReplicationPad2d
from minigrad.nn.pixels import ZeroPad2d as ZeroPad2d
from minigrad.nn.pooling_layers import AvgPool1d as AvgPool1d
from minigrad.nn.pooling_layers import AvgPool2d as AvgPool2d
from minigrad.nn.pooling_layers import MaxPool1d as MaxPool1d
from minigrad.nn.pooling_layers import MaxPool2d as MaxPool2d
from minigrad.nn.rare_activations import SELU as SELU
from minigrad.nn.rare_activations import Hardshrink as Hardshrink
from minigrad.nn.rare_activations import Hardtanh as Hardtanh
from minigrad.nn.rare_activations import Mish as Mish
from minigrad.nn.rare_activations import PReLU as PReLU
from minigrad.nn.rare_activations import ReLU6 as ReLU6
from minigrad.nn.rare_activations import Softshrink as Softshrink
from minigrad.nn.rare_activations import Softsign as Softsign
from minigrad.nn.rare_activations import Tanhshrink as Tanhshrink
from minigrad.nn.recurrent import GRU as GRU
from minigrad.nn.recurrent import LSTM as LSTM
from minigrad.nn.recurrent import RNN as RNN
from minigrad.nn.resizing import Upsample as Upsample
from minigrad.nn.transformer import TransformerEncoder as TransformerEncoder
from minigrad.nn.transformer import TransformerEncoderLayer as TransformerEncoderLayer
from minigrad.nn.transformer_decoder import Transformer as Transformer
from minigrad.nn.transformer_decoder import TransformerDecoder as TransformerDecoder
from minigrad.nn.transformer_decoder import TransformerDecoderLayer as TransformerDecoderLayer
from minigrad.runtime import exports, pytorch_names

exports.set_all(globals(), "functional", "init", "utils")
__getattr__ = pytorch_names.module_getattr("torch.nn")
