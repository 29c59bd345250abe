"""What the name of an output says: which format it promises, and whether it is a file at all.

The command checks a name before it does any work, so this module imports little.
"""

from pathlib import Path

from qcompile.errors import InputError

# Each format's usual suffix is first. A name with any other, such as .txt, promises nothing.
_SUFFIXES = {
    "CSV": ".csv",
    "HTML": ".html .htm",
    "TOML": ".toml",
    "tab-separated text": ".tsv .tab",
    "JSON": ".json .jsonl .ndjson .ipynb",
    "YAML": ".yaml .yml",
    "XML": ".xml .graphml",
    "LaTeX": ".tex .latex",
    "marked-up text": ".md .markdown .rst .typ .adoc",
    "source code": ".py .r .sql",
    "a spreadsheet": ".xlsx .xlsm .xlsb .xls .ods .numbers",
    "a document": ".pdf .docx .doc .odt .rtf .pptx .ppt .odp",
    "an image": ".png .svg .jpg .jpeg .gif .tif .tiff .webp .bmp .eps .ps",
    "a circuit": ".qpy .qasm .qasm3",
    "binary data": (
        ".parquet .feather .arrow .npy .npz .h5 .hdf5 .mat .pkl .pickle .rds .dta .sav .sqlite .db"
    ),
    "a compressed file": ".gz .bz2 .xz .zst .zip .tar .tgz .7z",
}
_FORMAT_OF = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_MOST_LINKS = 40  # The system follows no more symbolic links than this in a row.


def descriptor_of(path: Path) -> int | None:
    """Return the file descriptor that a name like /dev/stdout or /dev/fd/3 stands for, if any."""
    descriptors = Path("/dev/fd").resolve()
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and path.parent.resolve() == descriptors:
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def is_stream(path: Path) -> bool:
    """Return whether the name is that of a pipe, a device or a file that the shell has opened.

    Such an output is written to where it stands, and never replaced by a new file.
    """
    if descriptor_of(path) is not None:
        return True
    return path.exists() and not path.is_file()


def refuse_other_format(path: Path, written_format: str) -> None:
    """Refuse a name that promises another format than the one that will be written to it.

    Parameters
    ----------
    path : Path
        The name of the output.
    written_format : {"CSV", "HTML", "TOML"}
        What the output will hold.

    Raises
    ------
    InputError
        If the name's suffix is that of another known format, or the name is a symbolic link to
        such a name.
    """
    names = [path, path.readlink()] if path.is_symlink() else [path]
    for name in names:
        promised = _FORMAT_OF.get(name.suffix.lower(), written_format)
        if promised != written_format:
            usual_suffix = _SUFFIXES[written_format].split()[0]
            raise InputError(
                f"the name {name} promises {promised}, and this writes {written_format}: "
                f"end the name in {usual_suffix}"
            )
