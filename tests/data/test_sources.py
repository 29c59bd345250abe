import gzip
import hashlib
import io
import random
import sys
import tarfile
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_iris
from sklearn.model_selection import train_test_split

from qcompile import InputError
from qcompile.data import cifar, downloads
from qcompile.data.dataset import load_dataset
from qcompile.data.idx import read_idx
from qcompile.data.settings import DataSettings

RNG = np.random.default_rng(0)
IMAGES, LABELS = (
    RNG.integers(256, size=(30, 4, 5), dtype=np.uint8),
    np.arange(30, dtype=np.uint8) % 3,
)
COLOUR = RNG.integers(256, size=(30, 32, 32, 3), dtype=np.uint8)


def load(source, **settings):
    return load_dataset(DataSettings(source=str(source), **settings))


def idx_bytes(array):
    return bytes([0, 0, 8, array.ndim]) + np.array(array.shape, ">u4").tobytes() + array.tobytes()


def idx_files(packed=True):
    parts = {
        "train-images-idx3": IMAGES[:20],
        "train-labels-idx1": LABELS[:20],
        "t10k-images-idx3": IMAGES[20:],
        "t10k-labels-idx1": LABELS[20:],
    }
    return {
        f"{name}-ubyte{'.gz' * packed}": (gzip.compress if packed else bytes)(idx_bytes(array))
        for name, array in parts.items()
    }


def cifar_files():
    records = np.hstack([LABELS[:, None], COLOUR.transpose(0, 3, 1, 2).reshape(30, -1)])
    return {
        "data_batch_1.bin": records[:10].tobytes(),
        "data_batch_2.bin": records[10:20].tobytes(),
        "test_batch.bin": records[20:].tobytes(),
    }


def written(folder, files):
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        (folder / name).write_bytes(content)
    return folder


def assert_holds(dataset, images):
    np.testing.assert_array_equal(
        np.vstack([dataset.train.features, dataset.test.features]), images.reshape(30, -1)
    )
    np.testing.assert_array_equal(dataset.test.labels, LABELS[20:])
    assert not dataset.standardize


@pytest.mark.parametrize("packed", [True, False])
def test_idx_folders(tmp_path, packed):
    assert_holds(load(written(tmp_path, idx_files(packed))), IMAGES)


def test_cifar_batches(tmp_path):
    assert_holds(load(written(tmp_path, cifar_files())), COLOUR)
    with pytest.raises(InputError, match=r"test_batch\.bin is cut off"):
        load(written(tmp_path, {"test_batch.bin": bytes(5000)}))


def full_size_cifar(folder, records):
    """Batches with these numbers of records, as sparse files."""
    folder.mkdir()
    for name, count in records.items():
        with (folder / f"{name}.bin").open("wb") as file:
            file.truncate(count * 3073)
    return folder


WHOLE_CIFAR = {f"data_batch_{number}": 10_000 for number in range(1, 6)} | {"test_batch": 10_000}


@pytest.mark.parametrize(
    ("records", "message"),
    [
        ({"data_batch_1": 10_000}, r"lacks data_batch_2\.bin"),
        ({"data_batch_1": 400}, r"data_batch_1\.bin is cut off: it has 400 of 10,000"),
        (
            {name: 10_000 for name in WHOLE_CIFAR if name != "data_batch_5"},
            r"lacks data_batch_5\.bin",
        ),
        ({name: 10_000 for name in WHOLE_CIFAR if name != "test_batch"}, r"lacks test_batch\.bin"),
        (
            WHOLE_CIFAR | {"test_batch": 9_999},
            r"test_batch\.bin is cut off: it has 9,999 of 10,000",
        ),
        ({"data_batch_1": 10, "data_batch_3": 10, "test_batch": 10}, r"lacks data_batch_2\.bin"),
    ],
)
def test_a_partly_unpacked_cifar_is_refused(tmp_path, records, message):
    folder = full_size_cifar(tmp_path / "cifar-10-batches-bin", records)
    assert not cifar.is_whole(folder)
    with pytest.raises(InputError, match=message):
        load(tmp_path)


def test_a_whole_cifar_is_not_unpacked_again(tmp_path):
    assert cifar.is_whole(full_size_cifar(tmp_path / "batches", WHOLE_CIFAR))


def test_an_idx_folder_without_its_test_files(tmp_path):
    training = {name: content for name, content in idx_files().items() if name.startswith("train")}
    folder = written(tmp_path / "idx", training)
    assert "has no test files" in load(folder).cautions[0]
    written(folder, {"t10k-images-idx3-ubyte.gz.part": b""})
    with pytest.raises(InputError, match="lacks t10k-images-idx3-ubyte"):
        load(folder)


def test_npz_with_its_own_split(tmp_path):
    np.savez(
        tmp_path / "a.npz",
        x_train=IMAGES[:20],
        y_train=LABELS[:20],
        X_test=IMAGES[20:],
        y_test=LABELS[20:],
    )
    assert_holds(load(tmp_path / "a.npz"), IMAGES)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"X": [[1.0, 2], [3, np.nan]], "y": [0, 1]}, "row 1, column 1: the value is nan"),
        ({"X": np.array([[print]], object), "y": [0]}, "Python objects"),
        ({"X": np.eye(3), "y": [0, 1]}, "3 rows of features and 2 labels"),
        ({"X": np.eye(3)}, "no labels"),
        ({"X": np.eye(3), "y": [0.5, 1, 2]}, "neither a whole number nor text"),
        ({"things": np.eye(3)}, "name the arrays X and y"),
        ({"X": np.eye(5), "y": [0, 0, 1, 1, 2]}, "class 2 has one row"),
    ],
)
def test_bad_npz(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(InputError, match=message):
        load(tmp_path / "a.npz")


def test_fuzzed_idx_files_are_read_whole_or_refused(tmp_path):
    rng, whole, refused = random.Random(0), idx_bytes(IMAGES[:2]), 0
    for _ in range(1500):
        content = bytearray(whole[: rng.choice([len(whole), rng.randrange(len(whole))])])
        for _ in range(rng.randrange(3) if content else 0):
            content[rng.randrange(min(len(content), 20))] = rng.choice([0, 1, 8, 13, 255])
        packed = gzip.compress(content)
        (tmp_path / "a.idx").write_bytes(
            rng.choice([content, packed, packed[: rng.randrange(len(packed))]])
        )
        try:
            array = read_idx(tmp_path / "a.idx")
            assert 4 + 4 * array.ndim + array.nbytes == len(content)
        except InputError:
            refused += 1
    assert 500 < refused < 1450


def test_the_split_is_the_one_that_the_docs_name():
    X, y = load_iris(return_X_y=True)
    np.testing.assert_array_equal(
        load("iris").test.features,
        train_test_split(X, test_size=30, stratify=y, random_state=42)[1],
    )


def test_subsets_are_stratified_and_nested():
    small, large = (load("breast-cancer", train_rows=rows).train for rows in (40, 200))
    assert set(small.ids) < set(large.ids)
    assert abs((small.labels == "malignant").sum() - 40 * 212 / 569) <= 1


def image_folder(folder, images=IMAGES):
    for number, (image, label) in enumerate(zip(images, LABELS, strict=False)):
        (folder / ["01", "NA", "é"][label]).mkdir(exist_ok=True, parents=True)
        Image.fromarray(image).convert("RGB" if number % 2 else "L").save(
            folder / ["01", "NA", "é"][label] / f"{number:02}.PNG"
        )
    return folder


def test_an_image_folder_with_stray_files(tmp_path):
    folder = image_folder(tmp_path / "train")
    written(folder / "NA", {".DS_Store": b"\0", "._01.png": b"\0", "Thumbs.db": b"\0"})
    dataset = load(folder, test_source=str(image_folder(tmp_path / "held", IMAGES[:3])))
    np.testing.assert_array_equal(
        dataset.train.features, IMAGES[np.argsort(LABELS, kind="stable")].reshape(30, -1)
    )
    assert dataset.test.labels.tolist() == ["01", "NA", "é"]
    assert not dataset.notes


def test_images_that_will_not_open_or_differ_in_size_are_named(tmp_path):
    folder = image_folder(tmp_path / "images")
    Image.new("L", (9, 9)).save(folder / "NA" / "odd.png")
    with pytest.raises(InputError, match=r"odd\.png is 9 × 9.*data\.image_size"):
        load(folder)
    assert load(folder, image_size=3).schema.width == 9
    (folder / "NA" / "odd.png").write_bytes(b"\x89PNG cut")
    with pytest.raises(InputError, match=r"odd\.png will not open"):
        load(folder)


@pytest.fixture
def home(tmp_path, monkeypatch):
    """Serves files on loopback as a data set's home. Gives the list of requests, and the server."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            requests.append(self.path)

    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "home")) as server:

        def serve(name, files):
            written(tmp_path / "home", files)
            digests = {file: hashlib.sha256(content).hexdigest() for file, content in files.items()}
            monkeypatch.setitem(
                downloads.HOMES,
                name,
                downloads.Home(f"http://127.0.0.1:{server.server_port}/", digests),
            )
            return requests, server

        monkeypatch.setenv("QRUN_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield serve
        server.shutdown()


def test_named_data_is_downloaded_once(home):
    requests, _ = home("mnist", idx_files())
    for _ in range(2):
        assert_holds(load("mnist"), IMAGES)
    assert len(requests) == 4


def test_cifar_is_downloaded_once_and_unpacked_until_it_is_whole(home, tmp_path):
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w:gz") as tar:
        tar.add(written(tmp_path / "batches", cifar_files()), "cifar-10-batches-bin")
    requests, _ = home("cifar10", {"cifar-10-binary.tar.gz": archive.getvalue()})
    assert_holds(load("cifar10"), COLOUR)
    [batch] = (tmp_path / "cache").rglob("data_batch_2.bin")
    batch.unlink()
    assert_holds(load("cifar10"), COLOUR)
    assert len(requests) == 1


def test_a_download_that_was_cut_short_is_fetched_again(home, tmp_path):
    requests, _ = home("mnist", idx_files())
    load("mnist")
    [labels] = (tmp_path / "cache").rglob("t10k-labels*")
    labels.write_bytes(labels.read_bytes()[:10])
    assert_holds(load("mnist"), IMAGES)
    assert requests[4:] == ["/t10k-labels-idx1-ubyte.gz"]


def test_a_wrong_checksum_and_no_network_say_what_to_fetch(home, tmp_path):
    _, server = home("fashion-mnist", idx_files())
    written(tmp_path / "home", {"train-images-idx3-ubyte.gz": b"something else"})
    with pytest.raises(InputError, match="checksum is wrong"):
        load("fashion-mnist")
    server.shutdown()
    server.server_close()
    with pytest.raises(
        InputError, match=r"Fetch train-images.*t10k-labels.*pass that folder as --data"
    ):
        load("fashion-mnist")


def test_tfds_without_the_extra_says_how_to_get_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow_datasets", None)
    with pytest.raises(InputError, match=r"pip install '\.\[tfds\]'"):
        load("tfds:mnist")


@pytest.mark.filterwarnings("ignore")
def test_a_prepared_tfds_data_set(tmp_path, monkeypatch, needs):
    needs("QRUN_TEST_TFDS")
    import tensorflow_datasets as tfds

    class Specks(tfds.core.GeneratorBasedBuilder):
        VERSION = tfds.core.Version("1.0.0")

        def _info(self):
            features = {
                "image": tfds.features.Image(shape=(4, 5, 1)),
                "label": tfds.features.ClassLabel(num_classes=3),
            }
            return tfds.core.DatasetInfo(
                builder=self,
                features=tfds.features.FeaturesDict(features),
                supervised_keys=("image", "label"),
                disable_shuffling=True,
            )

        def _split_generators(self, manager):
            return {
                "train": self._generate_examples(range(20)),
                "test": self._generate_examples(range(20, 30)),
            }

        def _generate_examples(self, rows):
            for row in rows:
                Image.fromarray(IMAGES[row]).save(png := io.BytesIO(), "PNG")
                yield row, {"image": png.getvalue(), "label": int(LABELS[row])}

    monkeypatch.setenv("TFDS_DATA_DIR", str(tmp_path))
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
    Specks(file_format="array_record").download_and_prepare(
        download_config=tfds.download.DownloadConfig(try_download_gcs=False)
    )
    assert_holds(load("tfds:specks"), IMAGES)
