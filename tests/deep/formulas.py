"""The networks' mathematics in NumPy and float64."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import load
from scipy.special import erf, softmax


def weights_of(model):
    return {k: v.astype("f8") for k, v in load(model.network.weights.tobytes()).items()}


def standardised(values):
    pixels = values[np.isfinite(values).all(axis=2)].astype("f8")
    return (values - pixels.mean(axis=0)) / pixels.std(axis=0, ddof=1)


def whitened(values, count):
    pixels = values[np.isfinite(values).all(axis=2)].astype("f8")
    variance, axes = np.linalg.eigh(np.cov(pixels.T))
    variance, axes = variance[::-1][:count], axes[:, ::-1][:, :count]
    axes = axes * np.sign(axes[abs(axes).argmax(axis=0), range(count)])
    return (values - pixels.mean(axis=0)) @ axes / np.sqrt(variance)


def padded(image, radius):
    return np.pad(np.nan_to_num(image), [(radius, radius)] * 2 + [(0, 0)])


def convolved(image, filters):
    windows = sliding_window_view(image, filters.shape[2:], (0, 1))
    return np.tensordot(windows, filters, ((2, 3, 4), (1, 2, 3)))


def box_mean(image, size):
    return sliding_window_view(image, (size, size), (0, 1)).mean(axis=(3, 4))


def mlp(model, values):
    w, x = weights_of(model), standardised(values)
    for name in "body.0", "body.3":
        x = x @ w[f"{name}.weight"].T + w[f"{name}.bias"]
        x = x * (1 + erf(x / 2**0.5)) / 2
    return softmax(x @ w["head.weight"].T + w["head.bias"], axis=2)


def cnn2d(model, values):
    w = weights_of(model)

    def layer(x, index):
        names = "running_mean", "running_var", "weight", "bias"
        mean, variance, gain, offset = (w[f"body.{index}.1.{name}"] for name in names)
        x = convolved(x, w[f"body.{index}.0.weight"])
        return np.maximum((x - mean) / np.sqrt(variance + 1e-5) * gain + offset, 0)

    x = padded(whitened(values, w["body.0.0.weight"].shape[1]), 6)
    x = layer(box_mean(layer(layer(layer(x, 0), 1), 2), 7), 4)
    scores = convolved(x, w["head.1.weight"]) + w["head.1.bias"]
    return softmax(scores, axis=2) + 0 * values[..., :1]
