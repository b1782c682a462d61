import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from tables import assert_same_verdicts, blobs, noisy_blobs, probabilities

import noisefilter as nf
from noisefilter.containers import in_memory
from noisefilter.learners.neighbors import learner as neighbors
from noisefilter.learners.neighbors import shards
from noisefilter.learners.neighbors.tiles import (
    Nearest,
    Points,
    search,
    search_among,
    worth_searching,
)
from noisefilter.learners.scaling import MAX_DENSE_INDICATORS


@pytest.fixture
def small_limits(monkeypatch):
    """Call it to make a few thousand rows count as too many for one task."""

    def shrink():
        monkeypatch.setattr(neighbors, "MAX_EXACT_ROWS", 100)
        monkeypatch.setattr(shards, "SHARD_BYTES", 40_000)

    return shrink


@pytest.mark.parametrize("seed", range(8))
def test_the_tile_search_matches_sorting_all_distances(seed):
    random = np.random.default_rng(seed)
    n_rows, k, width = 1_100, [1, 7][seed % 2], [2, 30, 5, 200][seed // 2]
    features = random.integers(3, size=(n_rows, width)).astype(np.float32)
    is_sparse = seed in (4, 5)
    if not is_sparse:  # far from the origin, where float32 products lose the differences
        features += 3_000
    row, party = random.permutation(n_rows), random.integers(4, size=n_rows).astype(np.uint64)
    points = Points(
        row, row.astype(np.int32), party, sparse.csr_array(features) if is_sparse else features
    )
    distances = cdist(features, features, "sqeuclidean")
    distances[party[:, None] == party] = np.inf
    expected = row[np.lexsort((np.broadcast_to(row, distances.shape), distances))[:, :k]]

    assert (search(points, points, Nearest.none(n_rows, k)).row == expected).all()
    halves = (
        search(points, half, Nearest.none(n_rows, k)) for half in (points[:500], points[500:])
    )
    assert (Nearest.merge(*halves).label == expected).all()
    needed = points[np.flatnonzero(worth_searching(points, k))]
    assert (search(points, needed, Nearest.none(n_rows, k)).row == expected).all()
    assert width != 2 or len(needed) == 9 * 2 * k
    if not is_sparse:
        shares = (search_among(points, k, share, 2) for share in range(2))
        assert (Nearest.merge(*shares).row == expected).all()


def test_distances_are_standardised_unless_asked_otherwise():
    data = blobs().assign(x3=lambda frame: frame.x3 * 1e4)
    scaled, unscaled = (
        nf.NeighborFilter(standardize=choice).run(data).summary.accuracy["NearestNeighbors"]
        for choice in (True, False)
    )
    assert scaled > 0.95
    assert unscaled < 0.6


@pytest.mark.parametrize(
    "noise_filter",
    [nf.NeighborFilter(n_neighbors=5, exact=True), nf.HeterogeneousFilter(n_trees=10, exact=True)],
)
def test_the_sharded_exact_search_equals_the_one_in_memory(noise_filter, small_limits):
    data = noisy_blobs(sizes=(1_500,) * 3, gap=2).round(1)
    data["label"] = data.label.mask(data.index % 50 == 0)
    expected = noise_filter.run(data)
    small_limits()
    result = noise_filter.run(data)
    assert_same_verdicts(result, expected)
    assert result.summary.neighbor_recall is None


def test_the_search_by_cells_reaches_its_recall_on_all_rows(small_limits, monkeypatch):
    data = blobs((1_000,) * 12, n_features=8, gap=0)
    monkeypatch.setattr("noisefilter.learners.neighbors.vote.MAX_ANSWERS_TRIED", 0)
    exact = probabilities([nf.NearestNeighbors()], data, None)
    small_limits()
    summary = nf.NeighborFilter().run(data).summary
    assert 0.99 <= summary.neighbor_recall < 1
    assert "recall" in str(summary)
    by_cells = probabilities([nf.NearestNeighbors()], data, None)
    assert 0.988 < (by_cells == exact).all(axis=(1, 2)).mean() < 1
    monkeypatch.setattr(in_memory, "MAX_ROWS", 1_111)
    assert (probabilities([nf.NearestNeighbors()], data, None) == by_cells).all()


def test_a_cell_of_identical_points_is_split_among_shards(small_limits):
    data = blobs((2_000, 2_000))[["label"]].assign(x=1.0)
    expected = nf.NeighborFilter().run(data)
    small_limits()
    assert_same_verdicts(nf.NeighborFilter().run(data), expected)


def test_many_string_columns_do_not_force_a_large_table_to_compare_all_pairs(monkeypatch):
    monkeypatch.setattr("noisefilter.learners.neighbors.learner.MAX_EXACT_ROWS", 100)
    monkeypatch.setitem(MAX_DENSE_INDICATORS, False, 10)
    towns = np.random.default_rng(0).integers(20, size=(2, 600)).astype(str)
    summary = nf.NeighborFilter().run(blobs().assign(a=towns[0], b=towns[1])).summary
    assert summary.neighbor_recall >= 0.99
    assert summary.accuracy["NearestNeighbors"] > 0.9
