"""The function behind each layer and loss, by custom imported as `F`. You pass in the weights."""

from minigrad.nn.activations import elu as elu
from minigrad.nn.activations import gelu as gelu
from minigrad.nn.activations import leaky_relu as leaky_relu
from minigrad.nn.activations import log_softmax as log_softmax
from minigrad.nn.activations import logsigmoid as logsigmoid
from minigrad.nn.activations import relu as relu
from minigrad.nn.activations import silu as silu
from minigrad.nn.activations import softmax as softmax
from minigrad.nn.activations import softplus as softplus
from minigrad.nn.adaptive_pooling import adaptive_avg_pool1d as adaptive_avg_pool1d
from minigrad.nn.adaptive_pooling import adaptive_avg_pool2d as adaptive_avg_pool2d
from minigrad.nn.adaptive_pooling import adaptive_max_pool1d as adaptive_max_pool1d
from minigrad.nn.adaptive_pooling import adaptive_max_pool2d as adaptive_max_pool2d
from minigrad.nn.attention import scaled_dot_product_attention as scaled_dot_product_attention
from minigrad.nn.convolution import conv1d as conv1d
from minigrad.nn.convolution import conv2d as conv2d
from minigrad.nn.convolution import conv_transpose2d as conv_transpose2d
from minigrad.nn.dropout import dropout as dropout
from minigrad.nn.dropout import dropout2d as dropout2d
from minigrad.nn.embedding import embedding as embedding
from minigrad.nn.embedding import one_hot as one_hot
from minigrad.nn.group_normalization import group_norm as group_norm
from minigrad.nn.group_normalization import instance_norm as instance_norm
from minigrad.nn.linear import linear as linear
from minigrad.nn.losses import binary_cross_entropy as binary_cross_entropy
from minigrad.nn.losses import binary_cross_entropy_with_logits as binary_cross_entropy_with_logits
from minigrad.nn.losses import cross_entropy as cross_entropy
from minigrad.nn.losses import huber_loss as huber_loss
from minigrad.nn.losses import kl_div as kl_div
from minigrad.nn.losses import l1_loss as l1_loss
from minigrad.nn.losses import mse_loss as mse_loss
from minigrad.nn.losses import nll_loss as nll_loss
from minigrad.nn.losses import smooth_l1_loss as smooth_l1_loss
from minigrad.nn.normalization import batch_norm as batch_norm
from minigrad.nn.normalization import layer_norm as layer_norm
from minigrad.nn.normalization import normalize as normalize
from minigrad.nn.padding import pad as pad
from minigrad.nn.pixels import pixel_shuffle as pixel_shuffle
from minigrad.nn.pooling import avg_pool1d as avg_pool1d
from minigrad.nn.pooling import avg_pool2d as avg_pool2d
from minigrad.nn.pooling import max_pool1d as max_pool1d
from minigrad.nn.pooling import max_pool2d as max_pool2d
from minigrad.nn.rare_activations import hardshrink as hardshrink
from minigrad.nn.rare_activations import hardtanh as hardtanh
from minigrad.nn.rare_activations import mish as mish
from minigrad.nn.rare_activations import prelu as prelu
from minigrad.nn.rare_activations import relu6 as relu6
from minigrad.nn.rare_activations import selu as selu
from minigrad.nn.rare_activations import softshrink as softshrink
from minigrad.nn.rare_activations import softsign as softsign
from minigrad.nn.rare_activations import tanhshrink as tanhshrink
from minigrad.nn.resizing import interpolate as interpolate
from minigrad.ops.elementary import sigmoid as sigmoid
from minigrad.ops.elementary import tanh as tanh
from minigrad.ops.statistics import cosine_similarity as cosine_similarity
from minigrad.runtime import exports, pytorch_names

exports.set_all(globals())
__getattr__ = pytorch_names.module_getattr("torch.nn.functional")
