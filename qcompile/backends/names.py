"""The forms that a backend's name takes."""

FORMS = {
    "native": "Our engine: exact, or sampled when shots are given",
    "aer": "Aer's statevector: exact, or sampled when shots are given",
}
