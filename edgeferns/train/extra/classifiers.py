"""The scikit-learn faces of ExtraFerns, random ferns and rFerns. See docs/extra-ferns.md."""

from typing import Any

import numpy as np

from edgeferns.errors import require
from edgeferns.train.extra.ensemble import Ensemble
from edgeferns.train.extra.family import CountingFerns
from edgeferns.train.extra.method import Method
from edgeferns.train.extra.out_of_bag import out_of_bag

_MOST_TERMS = 32


class ExtraFernsClassifier(CountingFerns):
    """Random nodes whose thresholds are optimized together (Kumazawa et al., 2021).

    Parameters
    ----------
    n_ferns : int, default=1000
    depth : int, default=15
        Only the leaves that training fills are stored.
    search_range : int, default=8
        R: how far, in 8-bit steps, a threshold may move in one update.
    n_updates : int, default=30
        U: how many times all thresholds move.
    projection : int, default=0
        E: nodes read random sums and differences of this many features. True means 2.
    sparse_projection : bool, default=False
        Whether E is only the mean number of terms, as in sparse random projection.
    pair_share : float, default=0
        The share of a fern's nodes that compare two features, as random ferns do.
    bootstrap : bool, default=False
    dirichlet : float, default=0
        The prior count of every class in every leaf.
    class_prior : "uniform" or array of shape (classes,), optional
        By default, the classes' shares of the rows.
    flash : str or int, optional
        A budget on Cortex-M0+. `n_ferns` and `depth` are then upper limits.
    input_type, categorical_features, time_ordered, n_jobs, random_state
        As for `FernClassifier`.

    Attributes
    ----------
    model_ : Model
    n_leaves_ : ndarray of shape (ferns,)
        The leaves that are not empty.
    validation_accuracy_ : float or None
        Under a budget, the accuracy of the chosen size on the held-out rows that chose it.
    """

    def __init__(
        self,
        n_ferns: int = 1000,
        depth: int = 15,
        search_range: int = 8,
        n_updates: int = 30,
        projection: int | None = 0,
        *,
        sparse_projection: bool = False,
        pair_share: float = 0,
        bootstrap: bool = False,
        dirichlet: float = 0,
        class_prior: Any = None,
        flash: str | int | None = None,
        input_type: str | None = None,
        categorical_features: Any = None,
        time_ordered: bool = False,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.n_ferns = n_ferns
        self.depth = depth
        self.search_range = search_range
        self.n_updates = n_updates
        self.projection = projection
        self.sparse_projection = sparse_projection
        self.pair_share = pair_share
        self.bootstrap = bootstrap
        self.dirichlet = dirichlet
        self.class_prior = class_prior
        self.flash = flash
        self.input_type = input_type
        self.categorical_features = categorical_features
        self.time_ordered = time_ordered
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _method(self) -> Method:
        terms = self._setting("projection", 0, _MOST_TERMS) if self.projection else 0
        require(terms or not self.sparse_projection, "sparse_projection needs a projection")
        return Method(
            self._depth(),
            self._setting("search_range", 0, 255),
            self._setting("n_updates", 0, 1000),
            2 if self.projection is True else terms,
            bool(self.sparse_projection),
            self._number("pair_share", 0, 1),
            bool(self.bootstrap),
            self._number("dirichlet", 1e-9, 1000) if self.dirichlet else 0,
        )


class RandomFernsClassifier(CountingFerns):
    """Ferns that compare random pairs of features (Özuysal et al., 2007).

    It suits features of one kind, such as pixels. Parameters and attributes are as for
    `ExtraFernsClassifier`.
    """

    def __init__(
        self,
        n_ferns: int = 1000,
        depth: int = 10,
        *,
        dirichlet: float = 1,
        class_prior: Any = None,
        flash: str | int | None = None,
        input_type: str | None = None,
        categorical_features: Any = None,
        time_ordered: bool = False,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.n_ferns = n_ferns
        self.depth = depth
        self.dirichlet = dirichlet
        self.class_prior = class_prior
        self.flash = flash
        self.input_type = input_type
        self.categorical_features = categorical_features
        self.time_ordered = time_ordered
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _method(self) -> Method:
        prior = self._number("dirichlet", 1e-9, 1000) if self.dirichlet else 0
        return Method(self._depth(), pair_share=1, dirichlet=prior)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # two features allow only one question
        return tags


class RFernsClassifier(CountingFerns):
    """Bagged ferns with random features and thresholds (Kursa, 2014).

    Parameters and attributes are as for `ExtraFernsClassifier`, and:

    Attributes
    ----------
    oob_score_, oob_error_ : float
        The share of training rows that the ferns which did not draw them get right, and wrong.
    feature_importances_ : ndarray of shape (features,)
        How far a fern's score of the true class falls, in nats, when the feature is shuffled among
        those rows. A useless feature gets about 0, and may get less.
    """

    def __init__(
        self,
        n_ferns: int = 1000,
        depth: int = 10,
        *,
        class_prior: Any = "uniform",
        flash: str | int | None = None,
        input_type: str | None = None,
        categorical_features: Any = None,
        time_ordered: bool = False,
        n_jobs: int | None = -1,
        random_state: Any = None,
    ) -> None:
        self.n_ferns = n_ferns
        self.depth = depth
        self.class_prior = class_prior
        self.flash = flash
        self.input_type = input_type
        self.categorical_features = categorical_features
        self.time_ordered = time_ordered
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _method(self) -> Method:
        return Method(self._depth(), bootstrap=True, dirichlet=1, rferns=True)

    def _adopt(self, ensemble: Ensemble) -> None:
        super()._adopt(ensemble)
        self.oob_score_, falls = out_of_bag(ensemble)
        self.oob_error_ = 1 - self.oob_score_
        columns = [channel.column for channel in ensemble.data.encoder.channels] or range(
            len(falls)
        )
        self.feature_importances_ = np.bincount(columns, falls, self.n_features_in_)
