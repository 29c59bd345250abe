"""Keys, the names of stored things. Each is a hash of whatever decides the thing's content.

Counts that were paid for are found by these keys, so the hashed bytes must never change.
"""

import hashlib
import json

import numpy as np

KEY_LENGTH = 24  # hexadecimal digits


def key_of(**fields: object) -> str:
    """Return the key of named values that JSON can hold. The order of the names does not count."""
    text = json.dumps(fields, sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:KEY_LENGTH]


def array_key(*arrays: np.ndarray) -> str:
    """Return the key of the arrays' types, shapes and values, however they lie in memory."""
    digest = hashlib.sha256()
    for array in arrays:
        digest.update(f"{array.dtype.str}{array.shape}".encode())
        flat = np.ascontiguousarray(array).reshape(-1)
        digest.update(flat.view(np.uint8).data)
    return digest.hexdigest()[:KEY_LENGTH]
