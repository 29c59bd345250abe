"""Maps a circuit onto a coupling graph, checks the result and accounts for its gates.

Start at `compile.compile_circuit`. A circuit passes through these modules in turn:

1. `steps` reads it as ZZ couplings and other gates, and `dense` breaks up its wide unitaries.
2. `blocks` groups the couplings that commute.
3. `routing` puts each block on the chip as a parity network. `synthesis` searches for the network,
   from a start that `placement` chooses, and `phases` writes it out as gates.
4. `candidates` translates the results to the basis and compares them with Qiskit's own.
5. `check` proves the best one right, `cost` counts it, and `cache` stores it.

These words have one meaning throughout:

coupling
    A ZZ rotation between two logical qubits. A *coupler* joins two physical qubits.
block
    A set of couplings that commute, and so may be applied in any order.
wire
    A physical qubit.
placement
    The wire of each logical qubit. Spare qubits, which stay in |0⟩, follow the circuit's own.
parity
    The XOR of some logical qubits, kept as a bit mask. Under CNOTs, each wire holds one.
parity network
    A sequence of CNOTs under which each coupled pair's parity appears on some wire. One phase gate
    at that moment *applies* the coupling, which until then is *pending*.
fence
    A barrier or delay that no gate may cross.
"""
