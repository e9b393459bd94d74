"""Shrinkage LDA, as scikit-learn's eigen solver defines it, but from one covariance.

That solver forms a covariance for each class, which is slow with a hundred classes.
Both give the same map. The timings use scikit-learn's.
"""

import numpy as np
from scipy.linalg import eigh
from sklearn.covariance import empirical_covariance, shrunk_covariance

from rdml._typing import Array
from rdml.scatter import class_means


def lda_map(shrinkage: float, X: Array, y: Array) -> Array:
    """Return the (k, d) discriminant axes of labelled (n, d) rows, the best first."""
    classes, codes = np.unique(y, return_inverse=True)
    means = class_means(X.T, codes)
    within, total = (
        shrunk_covariance(empirical_covariance(rows.astype(float)), shrinkage)
        for rows in (X - means[codes], X)
    )
    d = X.shape[1]
    leading = max(d - len(classes) + 1, 0), d - 1
    return eigh(total - within, within, subset_by_index=leading)[1].T[::-1]
