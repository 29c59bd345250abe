"""Users' circuits, which a run stores by their content so that it outlives their files."""

from pathlib import Path

from qcompile.circuits.files import read_circuit
from qcompile.circuits.own import transpiled_places
from qcompile.engine.fingerprint import fingerprint
from qcompile.errors import InputError
from qcompile.models.base import CircuitFile
from qcompile.store.files import DamagedFileError, Store
from qcompile.store.keys import key_of
from qcompile.store.runs import circuit_file


def read_circuit_file(path: str) -> CircuitFile:
    """Read a circuit. Its key stays the same when it is saved again, or under another name."""
    try:
        circuit = read_circuit(Path(path))
    except InputError as error:
        raise InputError(f"model.circuit: {error}") from error
    # The names count, as model.inputs chooses by them.
    names = [parameter.name for parameter in circuit.parameters]
    key = key_of(circuit=fingerprint(circuit), parameters=names, places=transpiled_places(circuit))
    return CircuitFile(key, circuit)


def save_circuit(store: Store, file: CircuitFile) -> None:
    """Store and flush a circuit, unless it is there."""
    place = circuit_file(file.key)
    if not store.is_whole(*place):
        store.write_circuit(file.circuit, *place, durable=True)


def stored_circuit(store: Store, key: str, path: str) -> CircuitFile:
    """The circuit that a run read from `path`. The file serves only if its copy is damaged."""
    try:
        return CircuitFile(key, store.read_circuit(*circuit_file(key)))
    except DamagedFileError as damage:
        if Path(path).is_file():
            file = read_circuit_file(path)
            if file.key == key:
                return file
        raise damage.with_way_out(f"put the run's circuit back in {path}") from damage
