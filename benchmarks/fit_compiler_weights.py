"""Fits one column of the beam search's weights, in qcompile/compiler/weights.py.

    python benchmarks/fit_compiler_weights.py sparse-thin --generations 60

An evolution strategy starts from the shipped column and lowers the cost of the networks that short
searches find for seeded training blocks: reservoirs, ZZ feature maps and random graphs of 9 to 16
qubits. Held-out blocks then judge the outcome, and the whole table is printed, ready to paste.

It is not claimed to reproduce the shipped weights. They came from an evolution strategy on blocks
of these kinds, but that script, its seeds and its settings were not kept. This one changes no file.

Paste a column only if it gains on the held-out blocks and benchmarks/compiler.py gets no worse. New
weights compile to other gates, so raise `_CACHE_FORMAT` in qcompile/compiler/cache.py with them.
Much larger ones may also take scores past 2^24, where machines can differ: see `beam_scores`.
"""

import argparse
import itertools
import math
from statistics import geometric_mean
from typing import NamedTuple

import networkx as nx
import numpy as np
from qiskit import QuantumCircuit
from qiskit.circuit.library import zz_feature_map
from rich.console import Console
from rich.progress import track
from scipy.stats import binomtest, rankdata

from qcompile import load_layout, reservoir_circuit
from qcompile.compiler.beam import Patch
from qcompile.compiler.beam_kernels import LARGEST_PATCH
from qcompile.compiler.blocks import Block, gates_by_pair, segments_of
from qcompile.compiler.chip import GATE, Chip
from qcompile.compiler.local_search import LocalSearch
from qcompile.compiler.network import Terms
from qcompile.compiler.placement import Placer
from qcompile.compiler.steps import Steps
from qcompile.compiler.weights import COLUMNS, Weights, column_for, fitted_weights
from qcompile.machine import thread_map

QUBITS = range(9, 17)
LATTICES = ("grid:6x6", "grid:3x8")
THIN_LAYOUTS = ("line:16", "ring:16", "heavyhex:3", "tree")
LAYOUTS = {
    "sparse-lattice": LATTICES,
    "dense-lattice": LATTICES,
    "sparse-thin": THIN_LAYOUTS,
    "dense-thin": THIN_LAYOUTS,
    "full": ("full:16",),
}
ANNEALING_STEPS = 20_000
BEAM = 30
LAYER_COST = GATE / 10  # so that depth decides between networks of about the same cost
SIGNIFICANCE = 0.05  # of the sign test on the held-out blocks
FIRST_STEP = 0.3  # the standard deviation of a weight's logarithm, in the first generation
LAST_STEP = 0.1
# These bounds keep the kernels' scores within their 32 bits.
LARGEST_FACTOR = 3  # by which a weight may differ from the shipped one
LARGEST_EXPONENT = 0.9

console = Console(stderr=True)


class Problem(NamedTuple):
    """A block, placed on a patch of a chip."""

    terms: Terms
    chip: Chip
    placement: tuple[int, ...]
    wires: list[int]


def reservoir(qubits, generator):
    """Return a reservoir of one module or two, whose couplings may have a limited reach."""
    modules = [qubits] if generator.random() < 0.6 else [qubits // 2, qubits - qubits // 2]
    reach = None if generator.random() < 0.6 else int(generator.integers(2, 5))
    alpha = float(generator.choice([1.0, 1.1, 1.5, 2.0]))
    return reservoir_circuit(modules, alpha=alpha, reach=reach)


def feature_map(qubits, generator):
    """Return a ZZ feature map on all pairs, or on those within a few places of each other."""
    reach = qubits if generator.random() < 0.5 else int(generator.integers(2, 5))
    all_pairs = itertools.combinations(range(qubits), 2)
    pairs = [(low, high) for low, high in all_pairs if high - low <= reach]
    singles = [(qubit,) for qubit in range(qubits)]
    return zz_feature_map(qubits, reps=1, entanglement={1: singles, 2: pairs})


def random_graph(qubits, generator):
    """Return a coupling at a general angle for each edge of a random graph."""
    density = generator.uniform(0.25, 0.9)
    graph = nx.gnp_random_graph(qubits, density, seed=generator)
    circuit = QuantumCircuit(qubits)
    for low, high in graph.edges:
        circuit.rzz(1.0, low, high)
    return circuit


def random_chip(column, generator):
    """Return a chip of a shape that suits the column. Half of them have uneven error rates."""
    name = str(generator.choice(LAYOUTS[column]))
    if name == "tree":
        graph = nx.random_labeled_tree(LARGEST_PATCH, seed=generator)
    else:
        graph = load_layout(name).copy()
    if generator.random() < 0.5:
        for _, _, coupler in graph.edges(data=True):
            coupler["error"] = 0.003 * generator.lognormal(sigma=0.5)
    return Chip(graph, len(graph))


def try_problem(column, build, generator):
    """Return a random problem from this builder of circuits, or None if it is another column's."""
    qubits = int(generator.choice(QUBITS))
    segments = segments_of(Steps.of(build(qubits, generator)))
    blocks = [segment for segment in segments if isinstance(segment, Block)]
    if not blocks:
        return None
    block = max(blocks, key=lambda block: len(block.angles))
    terms = block.terms()

    chip = random_chip(column, generator)
    placer = Placer(chip, qubits, gates_by_pair(block), modules=[])
    [placement] = placer.placements(1, ANNEALING_STEPS, generator)
    wires = chip.connected(placement[:qubits])
    # The compiler tries the full column on blocks of any density.
    dense = column != "full" and len(terms.pairs) > math.comb(qubits, 2) / 2
    couplers = len(chip.couplers_among(wires))
    if len(wires) > LARGEST_PATCH or column_for(dense, len(wires), couplers) != column:
        return None
    return Problem(terms, chip, placement, wires)


def draw_problems(column, count, generator):
    """Return problems for a column, of the three kinds in turn."""
    builders = (reservoir, feature_map, random_graph)
    problems = []
    while len(problems) < count:
        problem = try_problem(column, builders[len(problems) % len(builders)], generator)
        if problem:
            problems.append(problem)
    return problems


def network_costs(weights, problems, work, seed):
    """Return the cost of the network that a search finds for each problem, or infinity for none."""

    def search_one(index):
        terms, chip, placement, wires = problems[index]
        generator = np.random.default_rng([seed, index])
        search = LocalSearch(Patch(chip, wires, weights), terms, placement, generator, movable=True)
        search.advance(work, BEAM)
        if search.best is None:
            return math.inf
        return search.best.cost + LAYER_COST * search.best.depth

    return np.array(list(thread_map(search_one, range(len(problems)))))


def scaled(shipped, log_factors):
    """Return the weights times these factors. A weight of 0 stays 0: its part is switched off."""
    weights = Weights(*(np.array(shipped) * np.exp(log_factors)).tolist())
    return weights._replace(
        pair_exponent=min(weights.pair_exponent, LARGEST_EXPONENT),
        restore_exponent=min(weights.restore_exponent, LARGEST_EXPONENT),
    )


def evolve(shipped, problems, generations, population, work, generator):
    """Return the weights that a (μ/μ, λ) evolution strategy reaches, in their logarithms.

    Each generation draws mirrored pairs of changes round the mean, and moves the mean to a
    rank-weighted average of the better half. All its members search with the same seed, so that
    luck cancels, and the next generation has another, so that no seed is fitted.

    Members are compared by their mean rank over the problems. Even the shipped dense columns find
    no network for some blocks, and in a mean of costs those few would outweigh all the rest.
    """
    parents = population // 2
    rank_weights = np.log(parents + 0.5) - np.log(np.arange(1, parents + 1))
    limit = math.log(LARGEST_FACTOR)
    mean = np.zeros(len(shipped))
    for generation, step in enumerate(np.geomspace(FIRST_STEP, LAST_STEP, generations), start=1):
        changes = step * generator.standard_normal((parents, len(shipped)))
        members = np.clip(mean + np.concatenate([changes, -changes]), -limit, limit)
        seed = int(generator.integers(1 << 32))
        title = f"Generation {generation} of {generations}"
        shown = track(
            members, title, console=console, disable=not console.is_terminal, transient=True
        )
        costs = [network_costs(scaled(shipped, member), problems, work, seed) for member in shown]
        mean_ranks = rankdata(costs, axis=0).mean(axis=1)
        better_half = members[np.argsort(mean_ranks)[:parents]]
        mean = np.average(better_half, axis=0, weights=rank_weights)

        mean_costs = network_costs(scaled(shipped, mean), problems, work, seed)
        wins, losses = wins_and_losses(mean_costs, network_costs(shipped, problems, work, seed))
        console.print(f"{title}: beats the shipped weights on {wins} blocks, and loses on {losses}")
    return scaled(shipped, mean)


def wins_and_losses(costs, other_costs):
    """Return on how many problems the first costs are the lower, and on how many the higher."""
    return int((costs < other_costs).sum()), int((costs > other_costs).sum())


def rounded(weights):
    """Return the weights to three digits, as they are printed and so as they must be judged."""
    return Weights(*(float(f"{weight:.3g}") for weight in weights))


def verdict(fitted, shipped, problems, work, seed):
    """Return a comment that compares two sets of weights on the same problems and seeds."""
    fitted_costs = network_costs(fitted, problems, work, seed)
    shipped_costs = network_costs(shipped, problems, work, seed)
    wins, losses = wins_and_losses(fitted_costs, shipped_costs)
    lines = [
        f"Of {len(problems)} held-out blocks, these weights win {wins} and lose {losses}.",
        f"They find no network for {np.isinf(fitted_costs).sum()}, "
        f"and the shipped ones for {np.isinf(shipped_costs).sum()}.",
    ]
    both_found = np.isfinite(fitted_costs) & np.isfinite(shipped_costs)
    if both_found.any():
        ratio = geometric_mean(fitted_costs[both_found] / shipped_costs[both_found])
        lines.append(f"Where both find one, theirs costs {ratio:.3f} times as much.")

    if wins and binomtest(wins, wins + losses, alternative="greater").pvalue < SIGNIFICANCE:
        lines.append("By a sign test, that is a gain.")
    else:
        lines.append("By a sign test, that is no clear gain, so keep the shipped weights.")
    return "\n".join(f"# {line}" for line in lines)


def table(column, fitted):
    """Return the source of `FITTED`, with one column replaced."""
    columns = [fitted if name == column else fitted_weights(name) for name in COLUMNS]
    lines = ["FITTED = {"]
    for name in Weights._fields:
        row = ", ".join(f"{getattr(weights, name):g}" for weights in columns)
        lines.append(f'    "{name}": ({row}),')
    lines.append("}")
    return "\n".join(lines)


def parse(arguments):
    """Return the command line's options, or exit with what is wrong with them."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("column", choices=COLUMNS)
    for flag, default, meaning in (
        ("--generations", 60, "generations to run"),
        ("--population", 24, "members of each generation, an even number"),
        ("--blocks", 48, "training blocks, and as many held-out ones"),
        ("--work", 50_000, "states that each search expands"),
        ("--seed", 0, "the seed of the blocks and of the strategy"),
    ):
        parser.add_argument(flag, type=int, default=default, help=f"{meaning} (default {default})")
    options = parser.parse_args(arguments)

    least = {"generations": 1, "population": 2, "blocks": 2, "work": 1, "seed": 0}
    for name, value in least.items():
        if getattr(options, name) < value:
            parser.error(f"--{name} must be at least {value}, not {getattr(options, name)}")
    if options.population % 2:
        parser.error(f"--population must be even, not {options.population}")
    return options


def main(arguments=None):
    """Fit a column, with progress on stderr and the verdict and the table on stdout."""
    options = parse(arguments)
    for_training, for_judging, for_strategy = np.random.default_rng(options.seed).spawn(3)
    console.print(f"Drawing {options.blocks} training and {options.blocks} held-out blocks")
    training = draw_problems(options.column, options.blocks, for_training)
    held_out = draw_problems(options.column, options.blocks, for_judging)

    shipped = fitted_weights(options.column)
    evolved = evolve(
        shipped, training, options.generations, options.population, options.work, for_strategy
    )
    fitted = rounded(evolved)
    print(verdict(fitted, shipped, held_out, options.work, options.seed))
    print(table(options.column, fitted))


if __name__ == "__main__":
    main()
