"""Choose hyperparameters and thresholds on held-out samples. Samples are rows."""
