"""A parity network in closed form, which meets every pair of n qubits on a line in n² − 1 CNOTs.

A search cannot easily beat it for a large, dense block.
"""

from collections.abc import Sequence
from itertools import pairwise

import networkx as nx

from qcompile.compiler.network import Move, ParityNetwork

_SEARCH_STEPS_PER_QUBIT = 200


def find_line(graph: nx.Graph, length: int) -> list[int] | None:
    """Return a path of `length` qubits, or None if a bounded depth-first search finds none.

    The search tries first the qubits with the fewest free neighbours, which it would else cut off.
    """
    roots = sorted(graph, key=lambda wire: (-graph.degree[wire], wire))
    stack = [[root] for root in roots]
    for _ in range(1, _SEARCH_STEPS_PER_QUBIT * length):
        if not stack:
            break
        path = stack.pop()
        if len(path) == length:
            return path
        free = set(graph) - set(path)
        options = []
        for wire in free.intersection(graph[path[-1]]):
            free_neighbours = len(free.intersection(graph[wire]))
            options.append((-free_neighbours, wire))
        stack += [[*path, wire] for _, wire in sorted(options)]
    return None


def line_network(coupled: list[int], line: list[int], placement: Sequence[int]) -> ParityNetwork:
    """Return the network with the `coupled` qubits along `line`.

    The other qubits take the wires of `placement` that are left, in order.
    """
    wire_of = dict(zip(coupled, line, strict=True))
    spare = (wire for wire in placement if wire not in line)
    start = [wire_of[qubit] if qubit in wire_of else next(spare) for qubit in range(len(placement))]

    moves = []
    # Each sweep carries one qubit past all that it has not met, and is one wire shorter.
    for length in range(len(line), 1, -1):
        for left, right in pairwise(line[:length]):
            moves += [Move(right, left), Move(left, right)]
    # A last chain leaves each qubit alone on a wire.
    moves += [Move(control, target) for control, target in pairwise(line[::-1])]
    return ParityNetwork(tuple(start), tuple(moves))
