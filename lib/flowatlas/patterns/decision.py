"""One answer from TRNet's two classifiers."""

import numpy as np

from flowatlas.arrays import Array


def class_probabilities(binary: Array, regular: Array, decision: str) -> Array:
    """For each window, the probability of each class and, last, of "other".

    - `joint`: the binary classifier shares the probability out between "other" and the rest, and the regular
      one divides the rest.
    - `algorithm_2`: the paper's rule. It names one class, with one probability, and the others get 0.
    """
    other = binary[:, 1]
    if decision == "joint":
        return np.column_stack([regular * binary[:, :1], other])
    best = regular.max(axis=1)
    is_other = (other > binary[:, 0]) & (other > best)
    result = np.zeros((len(regular), regular.shape[1] + 1))
    result[np.arange(len(regular)), np.where(is_other, -1, regular.argmax(axis=1))] = np.where(
        is_other, other, best
    )
    return result
