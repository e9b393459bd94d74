"""Verification and re-identification on patch features, whose atoms saw no person."""

from pathlib import Path

from data import readers
from data.sets import locate
from data.stacks import from_photographs
from experiments.reidentification import rank
from experiments.unseen_scores import no_scores, summarise_tasks
from experiments.verification import verify
from harness import Rows
from rdml import PatchFeatures

N_ATOMS = 48  # which gives about as many features as LBP does


def patch_pair_table(folder: Path, trials: int | None) -> Rows:
    """Run KinFaceW and VIPeR as their own tables do."""
    scores, describe = no_scores(), from_photographs(PatchFeatures(N_ATOMS)).transform
    for data in ("KinFaceW-I", "KinFaceW-II"):
        images, relations = readers.kinfacew(locate(data, folder))
        X = describe(images)
        for listed in relations.values():
            verify(X, listed, scores[f"{data}, patches"])

    cameras = readers.viper(locate("VIPeR", folder))
    A, B = map(from_photographs(PatchFeatures(N_ATOMS), True).transform, cameras)
    rank("patches", A, B, trials, scores)
    return summarise_tasks(scores)
