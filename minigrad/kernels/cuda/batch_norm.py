"""Batch normalization in training.

There are too few channels to keep a GPU busy. So a warp adds up a part of one channel, and a second
launch joins the parts.
"""

from collections.abc import Collection

from minigrad.engine.fused import Vjp
from minigrad.kernels.cuda.program import Program, empty, gpu_kernel
from minigrad.nn.normalization import _batch_norm, _moments
from minigrad.runtime.backend import Array

PART = 1024  # values
_SIZES = "Int channels, Int pixels, Int values, Int parts"  # the last two of each channel

_PART_OF_A_CHANNEL = f"""
    const Int channel = i / parts, start = i % parts * {PART};
    const Int length = values - start < {PART} ? values - start : {PART};
    auto at = [&](Int j) {{
        return ((start + j) / pixels * channels + channel) * pixels + (start + j) % pixels;
    }};
"""
_NORMALIZED = """
    const T scale = 1 / sqrt(moments[channels + channel] + eps);
    auto normalized = [&](Int place) { return (input[place] - moments[channel]) * scale; };
"""

# Sums count from the channel's first value, so that the mean of equal numbers is exact.
MEASURE_PARTS = Program(
    "moments_of_parts",
    f"const T* input, T* partial, {_SIZES}",
    _PART_OF_A_CHANNEL
    + """
    T sum = 0, squares = 0;
    EACH(j, length) sum += input[at(j)] - input[channel * pixels];
    sum = warp_sum(sum);
    EACH(j, length) squares += square(input[at(j)] - input[channel * pixels] - sum / length);
    squares = warp_sum(squares);
    if (LANE == 0) partial[3 * i] = sum, partial[3 * i + 1] = squares, partial[3 * i + 2] = length;
    """,
    by_warp=True,
)

# The variance is that within the parts, plus that between their means (Chan et al., 1979).
JOIN_PARTS = Program(
    "moments",
    f"const T* input, const T* partial, T* moments, {_SIZES}",
    """
    const T *sum = partial + 3 * parts * i, *squares = sum + 1, *length = sum + 2;
    T mean = 0, variance = 0;
    EACH(j, parts) mean += sum[3 * j];
    mean = warp_sum(mean) / values;
    EACH(j, parts)
        variance += squares[3 * j] + length[3 * j] * square(sum[3 * j] / length[3 * j] - mean);
    variance = warp_sum(variance) / values;
    if (LANE == 0) moments[i] = input[i * pixels] + mean, moments[channels + i] = variance;
    """,
    by_warp=True,
)

FORWARD = Program(
    "batch_norm",
    f"const T* input, const T* moments, const T* weight, const T* bias, T* out, T eps, {_SIZES}",
    """
    const Int channel = i / pixels % channels;"""
    + _NORMALIZED
    + """
    out[i] = normalized(i) * (weight ? weight[channel] : 1) + (bias ? bias[channel] : 0);
    """,
)

SUM_GRADIENTS = Program(
    "batch_norm_sums",
    f"const T* input, const T* moments, const T* g, T* partial, T eps, {_SIZES}",
    _PART_OF_A_CHANNEL
    + _NORMALIZED
    + """
    T grad_weight = 0, grad_bias = 0;
    EACH(j, length) {
        grad_weight += g[at(j)] * normalized(at(j));
        grad_bias += g[at(j)];
    }
    grad_weight = warp_sum(grad_weight);
    grad_bias = warp_sum(grad_bias);
    if (LANE == 0) partial[i] = grad_weight, partial[count + i] = grad_bias;
    """,
    by_warp=True,
)

BACKWARD = Program(
    "batch_norm_backward",
    "const T* input, const T* moments, const T* weight, const T* g, const T* sums, T* grad, "
    f"T eps, {_SIZES}",
    """
    const Int channel = i / pixels % channels;"""
    + _NORMALIZED
    + """
    // Normalizing removes a channel's mean and length, so their directions leave the gradient.
    const T removed = (sums[channels + channel] + normalized(i) * sums[channel]) / values;
    grad[i] = (g[i] - removed) * scale * (weight ? weight[channel] : 1);
    """,
)


def _sizes(input: Array) -> tuple[int, int, int, int]:
    channels = input.shape[1]
    values = input.size // channels
    return channels, values // len(input), values, -(-values // PART)


@gpu_kernel(_moments, MEASURE_PARTS, JOIN_PARTS)
def moments(input: Array) -> Array:
    channels, _, _, parts = sizes = _sizes(input)
    partial, out = empty(input, (channels, parts, 3)), empty(input, (2, channels))
    MEASURE_PARTS(channels * parts, input, partial, *sizes)
    JOIN_PARTS(channels, input, partial, out, *sizes)
    return out


@gpu_kernel(_batch_norm, MEASURE_PARTS, JOIN_PARTS, FORWARD, SUM_GRADIENTS, BACKWARD)
def batch_norm(
    input: Array, weight: Array | None, bias: Array | None, eps: float
) -> tuple[Array, Vjp]:
    channels, _, _, parts = sizes = _sizes(input)
    measured = moments(input)
    FORWARD(input.size, input, measured, weight, bias, out := empty(input), eps, *sizes)

    def vjp(g: Array, needed: Collection[str]) -> dict[str, Array]:
        partial, grad = empty(input, (2, channels, parts)), empty(input)
        SUM_GRADIENTS(channels * parts, input, measured, g, partial, eps, *sizes)
        sums = partial.sum(axis=2)
        BACKWARD(input.size, input, measured, weight, g, sums, grad, eps, *sizes)
        return {"input": grad, "weight": sums[0], "bias": sums[1]}

    return out, vjp
