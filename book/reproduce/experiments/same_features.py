"""Give the baselines the repair and the features that RDMLClassifier chose."""

import warnings
from pathlib import Path

from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline

import harness
from baselines.classification import image_set_baselines, shrinkage_lda
from baselines.tuning import BestMap
from data.splits import Split, split
from data.tasks import PAPER_TASKS, Task
from experiments.scores import accuracy, summarise
from harness import Rows
from rdml import RDML, RDMLClassifier

MODELS = {
    **{name: image_set_baselines()[name] for name in ("KISSME", "RBF SVM", "NCA")},
    "shrinkage LDA": make_pipeline(PCA(), shrinkage_lda()),
    "RDML": BestMap([RDML()]),
}


def with_classifiers_features(data: Split) -> Split:
    """Pass both parts of a split through the classifier's steps before its metric."""
    pipeline = RDMLClassifier().fit(data.X_train, data.y_train).pipeline_
    X, X_test = data.X_train, data.X_test
    for _, step in pipeline.steps[: list(pipeline.named_steps).index("metric")]:
        X, X_test = step.transform(X), step.transform(X_test)
    return data._replace(X_train=X, X_test=X_test)


def trial_accuracies(task: Task, folder: Path, trial: int) -> list[float]:
    """Return each model's accuracy on one trial."""
    data = with_classifiers_features(split(task, folder, trial))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return [accuracy(model, data) for model in MODELS.values()]


def same_feature_table(folder: Path, trials: int | None) -> Rows:
    """Run the paper's headline tasks."""
    rows: Rows = []
    for task in PAPER_TASKS:
        calls = [(task, folder, trial) for trial in range(trials or task.trials)]
        scores = harness.gather(trial_accuracies, calls, task.name)
        rows += summarise(task.name, list(MODELS), scores)
    return rows
