"""The kinds of model, each in a folder with its settings, estimators, search space and result."""
