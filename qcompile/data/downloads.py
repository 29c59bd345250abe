"""Public data sets by name: fetched once from their official homes, and checked."""

from pathlib import Path
from typing import NamedTuple

from qcompile import progress
from qcompile.data import cifar
from qcompile.errors import InputError
from qcompile.machine import cache_folder
from qcompile.store.atomic import cannot_write


class Home(NamedTuple):
    url: str
    sha256: dict[str, str]


HOMES = {
    # The Common Visual Data Foundation's mirror, which the authors allow: their own page no longer serves the files.
    "mnist": Home(
        "https://storage.googleapis.com/cvdf-datasets/mnist/",
        {
            "train-images-idx3-ubyte.gz": "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609",
            "train-labels-idx1-ubyte.gz": "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c",
            "t10k-images-idx3-ubyte.gz": "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6",
            "t10k-labels-idx1-ubyte.gz": "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6",
        },
    ),
    "fashion-mnist": Home(
        "http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",
        {
            "train-images-idx3-ubyte.gz": "3aede38d61863908ad78613f6a32ed271626dd12800ba2636569512369268a84",
            "train-labels-idx1-ubyte.gz": "a04f17134ac03560a47e3764e11b92fc97de4d1bfaf8ba1a3aa29af54cc90845",
            "t10k-images-idx3-ubyte.gz": "346e55b948d973a97e58d2351dde16a484bd415d4595297633bb08f03db6a073",
            "t10k-labels-idx1-ubyte.gz": "67da17c76eaffca5446c3361aaab5c3cd6d1c2608764d35dfb1850b086bf8dd5",
        },
    ),
    "cifar10": Home(
        "https://www.cs.toronto.edu/~kriz/",
        {
            "cifar-10-binary.tar.gz": "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd"
        },
    ),
}


def fetch(name: str) -> Path:
    """The folder that holds the data set's files."""
    import pooch

    home, folder = HOMES[name], cache_folder() / "data" / name
    pooch.get_logger().setLevel("ERROR")
    with progress.task(f"Fetching {name} (downloaded once)", len(home.sha256)) as advance:
        for file, digest in home.sha256.items():
            is_archive = file.endswith(".tar.gz")
            try:
                pooch.retrieve(home.url + file, f"sha256:{digest}", file, folder)
            except (OSError, ValueError) as error:
                cause = "its checksum is wrong" if "hash" in str(error) else type(error).__name__
                raise InputError(
                    f"cannot download {home.url}{file} ({cause}). Fetch {', '.join(home.sha256)} from {home.url} into "
                    f"a folder{', unpack it' if is_archive else ''}, and pass that folder as --data"
                ) from error
            if is_archive:
                _unpack(folder / file)
            advance(1)
    return folder


def _unpack(archive: Path) -> None:
    import pooch

    unpacked = archive.with_name(cifar.UNPACKED_FOLDER)
    if cifar.is_whole(unpacked):
        return
    try:
        # For any other action than "update", pooch takes a folder that exists for whole.
        pooch.Untar(extract_dir=".")(str(archive), "update", None)
    except OSError as error:
        raise cannot_write(unpacked, error) from error
