"""Fetches public data sets by name: once, from their official homes, with checksums."""

from pathlib import Path
from typing import NamedTuple

from qcompile import progress
from qcompile.data import cifar
from qcompile.errors import InputError
from qcompile.machine import cache_folder
from qcompile.store.atomic import cannot_write

_ARCHIVE_SUFFIX = ".tar.gz"


class Home(NamedTuple):
    """Where a data set is published: the URL of a folder, and the SHA-256 of each file in it."""

    url: str
    sha256: dict[str, str]


HOMES = {
    # The Common Visual Data Foundation's mirror, which the authors allow. Their own page does not
    # serve the files.
    "mnist": Home(
        "https://storage.googleapis.com/cvdf-datasets/mnist/",
        {
            "train-images-idx3-ubyte.gz": (
                "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609"
            ),
            "train-labels-idx1-ubyte.gz": (
                "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c"
            ),
            "t10k-images-idx3-ubyte.gz": (
                "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6"
            ),
            "t10k-labels-idx1-ubyte.gz": (
                "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6"
            ),
        },
    ),
    "fashion-mnist": Home(
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        {
            "train-images-idx3-ubyte.gz": (
                "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84"
            ),
            "train-labels-idx1-ubyte.gz": (
                "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845"
            ),
            "t10k-images-idx3-ubyte.gz": (
                "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073"
            ),
            "t10k-labels-idx1-ubyte.gz": (
                "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5"
            ),
        },
    ),
    "cifar10": Home(
        "https://www.cs.toronto.edu/~kriz/",
        {
            "cifar-10-binary.tar.gz": (
                "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"
            ),
        },
    ),
}


def fetch(name: str) -> Path:
    """Return the cache folder with the files of a data set in `HOMES`, downloading any it lacks.

    Raises
    ------
    InputError
        If a download fails or has the wrong checksum. The message says how to fetch it by hand.
    """
    import pooch

    home = HOMES[name]
    folder = cache_folder() / "data" / name
    pooch.get_logger().setLevel("ERROR")
    with progress.task(f"Fetching {name} (downloaded once)", len(home.sha256)) as advance:
        for file, digest in home.sha256.items():
            try:
                pooch.retrieve(home.url + file, f"sha256:{digest}", fname=file, path=folder)
            except (OSError, ValueError) as error:
                raise _download_error(home, file, error) from error
            if file.endswith(_ARCHIVE_SUFFIX):
                _unpack_cifar(folder / file)
            advance(1)
    return folder


def _download_error(home: Home, file: str, error: Exception) -> InputError:
    cause = "its checksum is wrong" if "hash" in str(error) else type(error).__name__
    all_files = ", ".join(home.sha256)
    unpack_step = ", unpack it" if file.endswith(_ARCHIVE_SUFFIX) else ""
    return InputError(
        f"cannot download {home.url}{file} ({cause}). Fetch {all_files} from {home.url} "
        f"into a folder{unpack_step}, and pass that folder as --data"
    )


def _unpack_cifar(archive: Path) -> None:
    """Unpack CIFAR-10's archive beside itself, unless all its batches are there already."""
    import pooch

    unpacked = archive.with_name(cifar.UNPACKED_FOLDER)
    if cifar.is_whole(unpacked):
        return
    untar = pooch.Untar(extract_dir=".")
    try:
        # With any other action than "update", pooch takes a folder that exists to be complete.
        untar(str(archive), action="update", pooch=None)
    except OSError as error:
        raise cannot_write(unpacked, error) from error
