"""Name photographs, by a pretrained network's features and RDMLClassifier.

Needs the network extra, and downloads DINOv2-small (about 90 MB) on first use.
"""

import argparse

import numpy as np
from sklearn.preprocessing import normalize
from sklearn.utils import Bunch
from tqdm import tqdm

from rdml import RDMLClassifier, datasets

NETWORK = "facebook/dinov2-small"
MEAN, STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


def embed(images: np.ndarray) -> np.ndarray:
    """Return a row of length 1 for each of (n, h, w, 3) images, from 0 to 1."""
    import torch
    from transformers import AutoModel

    network, rows = AutoModel.from_pretrained(NETWORK).eval(), []
    with torch.inference_mode():
        for start in tqdm(range(0, len(images), 16), NETWORK):
            pixels = torch.from_numpy((images[start : start + 16] - MEAN) / STD)
            rows.append(network(pixels.permute(0, 3, 1, 2)).pooler_output.flatten(1))
    return normalize(torch.cat(rows).numpy())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("known", help="a folder with a subfolder for each class")
    parser.add_argument("new", nargs="+", help="the photographs to name")
    args = parser.parse_args()

    known: Bunch = datasets.load_images(args.known, size=224, color=True)
    new: Bunch = datasets.load_images(args.new, size=224, color=True)
    model = RDMLClassifier().fit(embed(known.images), known.target)
    for file, p in zip(args.new, model.predict_proba(embed(new.images)), strict=True):
        print(f"{file}: {model.classes_[p.argmax()]} ({p.max():.0%})")
