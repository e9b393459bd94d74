"""Time PatchFeatures beside histograms of gradients, on one core."""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from data.descriptors import hog_features
from harness import Rows
from rdml import PatchFeatures
from timing import clock

STACKS = (2000, 32, 32), (300, 64, 64, 3), (20, 480, 640, 3)


def feature_table() -> Rows:
    """Return milliseconds an image, which do not depend on what it shows."""
    rows: Rows = []
    for shape in STACKS:
        images = np.random.default_rng(0).random(shape, np.float32)
        with threadpool_limits(1):
            fit, model = clock.timed(partial(PatchFeatures(verbose=False).fit, images))
            ours = clock.timed(partial(model.transform, images))[0]
            theirs = clock.timed(partial(hog_features, images))[0]
        each = {
            "PatchFeatures": 1e3 * ours / len(images),
            "HOG": 1e3 * theirs / len(images),
        }
        rows.append({"image": "×".join(map(str, shape[1:])), "fit": fit, **each})
    return rows
