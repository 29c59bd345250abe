"""The classical half: preprocessing, readouts and the scikit-learn estimators."""
