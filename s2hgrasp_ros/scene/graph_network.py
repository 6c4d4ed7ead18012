"""A small message-passing network that classifies the nodes of a graph."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from ..plumbing.compiled import nan_safe_kernel

WIDTH, MESSAGE, ROUNDS = 64, 24, 3
ROWS = 24
"""BLAS multiplies this many rows at a time on one thread. More would start a second pool."""


class Graph(NamedTuple):
    """Features of nodes (N, F), and of edges (E, G) that run from `sources` to `targets` (E,)."""

    nodes: Any
    sources: Any
    targets: Any
    edges: Any


def graph_layers(nodes: int, edges: int, classes: int) -> dict[str, tuple[int, int]]:
    """Each layer's inputs and outputs, for these numbers of features and of classes."""
    layers = {
        "input": (nodes, WIDTH),
        "edge": (edges, ROUNDS * MESSAGE),
        "output": (WIDTH, classes),
    }
    for k in range(ROUNDS):
        layers |= {f"hidden{k}": (WIDTH, 2 * MESSAGE + WIDTH), f"context{k}": (MESSAGE, WIDTH)}
    return layers


def dense(weights: Mapping[str, Any], name: str, values: Any) -> Any:
    """One linear layer, in numpy or torch."""
    return values @ weights[name] + weights[f"{name}_bias"]


def in_chunks(rows: np.ndarray) -> np.ndarray:
    """Rows (N, F) as float32 (chunks, ROWS, F), padded with zeros."""
    padded = np.zeros((-(-len(rows) // ROWS), ROWS, rows.shape[1]), np.float32)
    padded.reshape(-1, rows.shape[1])[: len(rows)] = rows
    return padded


def graph_forward(
    weights: Mapping[str, Any], nodes: Any, edges: Any, pool: Callable[[Any, Any, int], Any]
) -> Any:
    """Each node's logits, in numpy or torch.

    An edge's message is the rectified sum of MESSAGE columns each of: its source's hidden layer,
    its target's, and its own for that round. `pool` gives the log of one plus each node's sum.
    """
    state, edges = dense(weights, "input", nodes).clip(min=0), dense(weights, "edge", edges)
    for k in range(ROUNDS):
        hidden = dense(weights, f"hidden{k}", state)
        context = dense(weights, f"context{k}", pool(hidden, edges, k * MESSAGE))
        state = state + (hidden[..., 2 * MESSAGE :] + context).clip(min=0)
    return dense(weights, "output", state)


class GraphNetwork:
    """The network in numpy, from weights by name."""

    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self.weights = {name: value.astype(np.float32) for name, value in weights.items()}

    def __call__(self, graph: Graph) -> np.ndarray:
        """(N, classes) logits."""

        def pool(hidden: np.ndarray, edges: np.ndarray, start: int) -> np.ndarray:
            flat = hidden.reshape(-1, hidden.shape[2]), edges.reshape(-1, edges.shape[2])
            sums = _pool(*flat, start, graph.sources, graph.targets)
            return np.log(sums).reshape(-1, ROWS, MESSAGE)

        logits = graph_forward(self.weights, in_chunks(graph.nodes), in_chunks(graph.edges), pool)
        return np.asarray(logits.reshape(-1, logits.shape[2])[: len(graph.nodes)])


@nan_safe_kernel
def _pool(
    hidden: np.ndarray, edges: np.ndarray, start: int, sources: np.ndarray, targets: np.ndarray
) -> np.ndarray:
    sums = np.ones((len(hidden), MESSAGE), np.float32)
    for e in range(len(sources)):
        a, b = np.uint32(sources[e]), np.uint32(targets[e])
        for k in range(MESSAGE):
            message = hidden[a, k] + hidden[b, MESSAGE + k] + edges[e, np.uint32(start + k)]
            sums[b, k] += max(message, np.float32(0))
    return sums
