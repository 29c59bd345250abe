import pickle

import pytest

from qcompile.store.files import DamagedFileError, Store


def test_the_error_for_a_damaged_file_can_pass_between_processes(tmp_path):
    with pytest.raises(DamagedFileError) as caught:
        Store(tmp_path).read_json("missing.json")
    error = caught.value.with_way_out("restore it")

    copy = pickle.loads(pickle.dumps(error))

    assert type(copy) is DamagedFileError
    assert (str(copy), copy.path, copy.cause) == (str(error), error.path, error.cause)
