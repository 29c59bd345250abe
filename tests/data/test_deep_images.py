"""Images with more than 8 bits a pixel."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import qcompile
from qcompile import InputError
from qcompile.data.dataset import load_dataset
from qcompile.data.images import read_images
from qcompile.data.settings import DataSettings
from qcompile.runner.facts import facts_of

# The classes differ in brightness alone, which a scale for each image would erase.
NOISE = np.random.default_rng(0).integers(60, size=(40, 4, 4))
BYTES = np.concatenate([NOISE[:20] + 196, NOISE[20:]]).astype(np.uint8)
LABELS = ["bright"] * 20 + ["dark"] * 20
FLOATS = (BYTES / 255).astype(np.float32)
TWELVE_BITS = (BYTES * (4095 / 255)).round().astype(np.uint16)
SIXTEEN_BITS = BYTES.astype(np.uint16) * 257
QUICK = {"model.modules": [2], "train.readout": "softmax"}


def saved(name, images, labels=LABELS):
    for number, (image, label) in enumerate(zip(images, labels, strict=True)):
        Path(name, label).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(Path(name, label, f"{number:02}.tif"))
    return Path(name)


def trained(folder):
    return qcompile.submit(None, QUICK | {"data.source": str(folder)})


@pytest.mark.parametrize(
    ("images", "white"),
    [
        (FLOATS, "1"),
        (BYTES.astype(np.float32), "255"),
        (BYTES.astype(np.int32), "255"),
        (TWELVE_BITS, "4,095"),
        (TWELVE_BITS.astype(">u2"), "4,095"),
        (FLOATS * 1e6, "1e+06"),
    ],
    ids=[
        "floats to 1",
        "floats to 255",
        "bytes in 32 bits",
        "12 bits",
        "big-endian",
        "no usual white",
    ],
)
def test_white_is_255_at_any_depth(images, white):
    rows = read_images(saved("images", images))
    np.testing.assert_allclose(rows.features, BYTES.reshape(40, -1), atol=0.04)
    assert rows.notes[0].endswith(f"read with {white} as white")


def test_bytes_and_full_range_16_bits_keep_their_values_and_their_key():
    for name, images in ("8", BYTES), ("16", SIXTEEN_BITS):
        dataset = load_dataset(DataSettings(source=str(saved(name, images))))
        np.testing.assert_array_equal(
            dataset.train.features, BYTES.reshape(40, -1)[dataset.train.ids], strict=True
        )
        assert facts_of(dataset).key == "677b1b559ebc62395c48e18c"  # as 0.2.0 gives it


def test_negative_values_are_kept():
    signed = (BYTES.astype(np.int32) - 128) * 257
    np.testing.assert_allclose(
        read_images(saved("images", signed)).features, BYTES.reshape(40, -1) - 128.0, atol=1e-3
    )


def test_depths_and_colours_may_be_mixed_and_resized():
    images = [
        np.full((4, 4), 0.2, np.float32),
        np.full((8, 8), 4095, np.uint16),
        np.full((6, 6, 3), [1, 2, 3], "u1"),
    ]
    rows = read_images(saved("images", images, "abc"), side=1)
    np.testing.assert_allclose(rows.features, [[51, 51, 51], [255, 255, 255], [1, 2, 3]], atol=1e-3)


def test_test_images_take_the_scale_of_the_training_images():
    saved("images/train", TWELVE_BITS)
    saved(
        "images/test", [np.full((4, 4), 819, np.uint16)], ["dark"]
    )  # Alone, it would pass for 10 bits.
    np.testing.assert_allclose(
        load_dataset(DataSettings(source="images")).test.features, 51, atol=1e-3
    )


@pytest.mark.parametrize("images", [FLOATS, TWELVE_BITS], ids=["floats", "12 bits"])
def test_a_stored_model_keeps_the_scale(images):
    record = trained(saved("images", images))
    assert record.results[0]["accuracy"] == 1
    assert set(qcompile.predict(record, "images/dark").labels) == {"dark"}
    assert qcompile.predict(record, saved("bytes", BYTES)).labels.tolist() == LABELS


def test_a_run_resumes_on_the_same_scale_and_split(store):
    saved("images/train", TWELVE_BITS)
    saved("images/test", TWELVE_BITS[20:], LABELS[20:])
    record = trained("images")
    results = record.results
    for folder in "encodings", "analyses":
        shutil.rmtree(store / folder)
    assert qcompile.resume(record.id).results == results


def test_a_record_that_has_no_levels_reads_16_bits(store):
    record = trained(saved("images", SIXTEEN_BITS))
    [facts] = store.glob("data/*.json")
    description = json.loads(facts.read_text())
    del description["white_levels"]
    facts.write_text(json.dumps(description))
    found = qcompile.predict(record.id, "images")
    assert found.labels.tolist() == LABELS
    assert found.notes == []


def test_new_images_on_another_scale_do_not_pass_in_silence():
    record = trained(saved("images", BYTES))
    [note] = qcompile.predict(record, saved("12", TWELVE_BITS)).notes
    assert "pixel is 4,095" in note
    assert "takes 65,535 as white" in note
    with pytest.raises(
        InputError, match="float pixels up to 1, and the training images have no such scale"
    ):
        qcompile.predict(record, saved("floats", FLOATS))


def test_a_pixel_that_is_no_number_is_refused():
    with pytest.raises(InputError, match=r"00\.tif has pixels that are NaN"):
        read_images(saved("images", [np.array([[0, np.nan]], np.float32)], "a"))


def test_colour_images_that_come_out_black_are_refused():
    with pytest.raises(InputError, match=r"nearly black.*top 8 bits"):
        read_images(Path(saved("dim", np.stack([BYTES >> 6] * 3, axis=-1))))
