"""What a file's name promises of its content. The command checks a name before any work, so this imports little."""

from pathlib import Path

from qcompile.errors import InputError

# A name with any other ending, such as .txt or .dat, promises nothing.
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
    "binary data": ".parquet .feather .arrow .npy .npz .h5 .hdf5 .mat .pkl .pickle .rds .dta .sav .sqlite .db",
    "a compressed file": ".gz .bz2 .xz .zst .zip .tar .tgz .7z",
}
_FORMAT_OF = {suffix: name for name, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}
_MOST_LINKS = 40  # as many as the system follows


def descriptor_of(path: Path) -> int | None:
    """The number of the open file that a name such as /dev/stdout or /dev/fd/3 stands for, or None."""
    descriptors = Path("/dev/fd").resolve()
    for _ in range(_MOST_LINKS):
        if path.name.isdecimal() and path.parent.resolve() == descriptors:
            return int(path.name)
        if not path.is_symlink():
            break
        path = path.parent / path.readlink()
    return None


def is_stream(path: Path) -> bool:
    """Whether it is a pipe, a device or a file that the shell has opened, which is written to and never replaced."""
    return descriptor_of(path) is not None or (path.exists() and not path.is_file())


def refuse_other_format(path: Path, content: str) -> None:
    """Refuse a name that promises another format than `content`, which is "CSV", "HTML" or "TOML".

    Raises
    ------
    InputError
        If the name's ending is that of another known format, or a symbolic link leads to such a name.
    """
    names = [path, path.readlink()] if path.is_symlink() else [path]
    for name in names:
        promised = _FORMAT_OF.get(name.suffix.lower(), content)
        if promised != content:
            own_suffix = _SUFFIXES[content].split()[0]
            raise InputError(
                f"the name {name} promises {promised}, and this writes {content}: end the name in {own_suffix}"
            )
