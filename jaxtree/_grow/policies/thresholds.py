"""Where to put a threshold between the two values that a cut parts."""

import numpy as np
from jaxtyping import Float64

from jaxtree._grow.shared.options import Options
from jaxtree._typing import Host

# Decimal places kept beyond the gap's first digit.
FINER = 3
# Powers of ten up to this one are exact in float64, so scaling by them rounds once.
EXACT_POWER = 22


def cart_thresholds(
    options: Options, low: Float64[Host, "cuts"], high: Float64[Host, "cuts"]
) -> Float64[Host, "cuts"]:
    if options.splitter != "random":
        return midway(low, high)
    # A random cut is its own threshold, as in scikit-learn even with no number above it.
    return np.where(np.isfinite(low), low + 0.0, midway(low, high))


def midway(low: Float64[Host, "cuts"], high: Float64[Host, "cuts"]) -> Float64[Host, "cuts"]:
    """A short number t with low <= t < high; infinity where only missing values lie above."""
    middle = low / 2 + high / 2
    places = FINER - np.floor(np.log10(high - low))
    # Next to an infinity there is no middle.
    below_high = np.where(high == np.inf, 0, high - np.maximum(abs(high), 1))
    threshold = low
    for better, sound in (
        (np.nextafter(high, -np.inf), low == -np.inf),
        (below_high, low == -np.inf),
        (middle, True),
        (rounded(middle, places), True),
    ):
        fits = sound & np.isfinite(better) & (low <= better) & (better < high)
        threshold = np.where(fits, better, threshold)
    return np.where(np.isnan(high), np.inf, threshold + 0.0)


def rounded(
    value: Float64[Host, "cuts"], places: Float64[Host, "cuts"] | int
) -> Float64[Host, "cuts"]:
    """Short in print (0.600001, not 0.6000009999999999), where float64 can round it exactly."""
    scale = 10.0 ** np.minimum(np.abs(places), EXACT_POWER)
    short = np.where(places > 0, np.rint(value * scale) / scale, np.rint(value / scale) * scale)
    exact = (np.abs(places) <= EXACT_POWER) & (abs(value) * 10.0**places < 2**53)
    return np.where(exact, short, value)
