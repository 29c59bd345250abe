"""The forms that a backend's name takes. With no imports here, the command lists them quickly."""

FORMS = {
    "native": "Our engine: exact, or sampled when shots are given",
    "aer": "Aer's statevector: exact, or sampled when shots are given",
    "native:DEVICE": (
        "Our engine, compiled for an IBM device, under the noise of its shipped snapshot"
    ),
    "aer:DEVICE": "The same on Aer",
    "native:DEVICE@live": "Under the device's present calibration; needs an account. Also with aer",
    "native:DEVICE@RUN": "Under the calibration that a record stored. Also with aer",
    "ibm:DEVICE": "The device itself, through IBM Runtime; asks before it spends",
    "ibm:least-busy": "The device with the shortest queue that is large enough",
    "PROFILE.toml": (
        "An engine, a layout and error rates from a file. aer:PROFILE.toml chooses the engine"
    ),
}
