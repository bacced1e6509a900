"""The settings in which the family's members differ."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Method:
    depth: int
    search_range: int = 0
    n_updates: int = 0
    projection: int = 0  # terms in a projection; 0 leaves the features as they are
    sparse_projection: bool = False  # if so, `projection` is only the mean number of terms
    pair_share: float = 0  # of a fern's nodes ask whether one feature exceeds another
    bootstrap: bool = False
    dirichlet: float = 0  # added to every count
    rferns: bool = False  # Kursa's thresholds, and his normalization of the counts

    @property
    def n_pairs(self) -> int:
        return round(self.pair_share * self.depth)

    @property
    def mixes_features(self) -> bool:
        return bool(self.projection or self.pair_share)
