"""Learns where the simulator's times are off. Its own constants are fitted on calibration loads alone."""

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesRegressor

from powerstudy.analysis.features import TIME
from powerstudy.analysis.models.analytic import family_weights
from powerstudy.analysis.models.baselines import Scaler
from powerstudy.analysis.models.forests import row_sampling, tree_votes
from powerstudy.analysis.models.throttling import Throttling
from powerstudy.analysis.problem import Floats
from powerstudy.analysis.training import Training

_TREES = 24
# A case that is further off has a cause of its own, which its neighbours do not share.
_LARGEST_LOG_MISS = 0.3


class TimeCorrection:
    def __init__(self, training: Training, throttling: Throttling) -> None:
        rates, cases = training.rates, training.cases
        slowdown = throttling.slowdown(rates, cases["clock_ratio"].fillna(1).to_numpy(float))
        log_miss = np.log(cases["time_s"].to_numpy(float) / (rates[TIME].to_numpy() * slowdown))
        self._columns, self._scaler = rates.columns, Scaler().fit(rates)
        self._forest = ExtraTreesRegressor(
            _TREES, max_features=0.33, min_samples_leaf=2, random_state=0, **row_sampling(len(rates))
        )
        self._forest.fit(
            self._inputs(rates),
            np.nan_to_num(log_miss).clip(-_LARGEST_LOG_MISS, _LARGEST_LOG_MISS),
            family_weights(cases["family"], len(cases)),
        )

    def factor(self, rates: pd.DataFrame) -> Floats:
        inputs = self._inputs(rates.reindex(columns=self._columns))
        return np.asarray(np.exp(tree_votes(self._forest, inputs).mean(axis=1)), float)

    def _inputs(self, rates: pd.DataFrame) -> np.ndarray:
        return np.ascontiguousarray(self._scaler.transform(rates), np.float32)
