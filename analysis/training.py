"""The cases that a predictor learns from: a study's own, and those that it borrows from another GPU's."""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.optimize import least_squares
from threadpoolctl import threadpool_limits

from powerstudy.analysis.clocks import tensor_clock_share, uses_tensor_cores
from powerstudy.analysis.features import case_features
from powerstudy.analysis.models.analytic import AnalyticRegressor
from powerstudy.analysis.models.hybrid import HybridRegressor
from powerstudy.analysis.problem import FEWEST_FAMILIES, FEWEST_ROWS, Floats
from powerstudy.metrics import SIMULATED_PREFIX
from powerstudy.studies import Study

_KEPT = ["case", "family", "role", "power_w", "time_s", "power_limited", "sm_clock_hz"]
# A component's gain strays from the others' only as far as the measurements insist.
_PULL = 0.03
_TYPICAL_ERROR = 0.03


@dataclass(frozen=True, eq=False)
class Training:
    rates: pd.DataFrame
    # The same rows: `_KEPT`; `clock_ratio`, of the measured clock to that below the limit; `pace`, of the
    # rates to those at that clock; and `borrowed`, which marks a power that was not measured here.
    cases: pd.DataFrame
    limit_w: float | None
    # Whether the rates are over simulated times. Those of `cases` are always measured.
    simulated: bool

    @property
    def power_w(self) -> Floats:
        return self.cases["power_w"].to_numpy(float)

    @property
    def at_limit(self) -> np.ndarray:
        return self.cases["power_limited"].eq(True).to_numpy(bool)

    def limited_to(self, columns: Collection[str]) -> "Training":
        return replace(self, rates=self.rates[[name for name in self.rates.columns if name in columns]])

    def fit(self) -> HybridRegressor:
        families = self.cases["family"]
        scored = (self.cases["role"] == "application").groupby(families).transform("any")
        # The matrices are small, and threads cost more than they save.
        with threadpool_limits(1):
            model = HybridRegressor(self.limit_w)
            return model.fit(self.rates, self.power_w, families, scored, self.cases["borrowed"])


def own_training(study: Study, feature_set: str) -> Training | None:
    """None if too few cases have that set's metrics."""
    gpu, simulated = study.info.get("gpu") or {}, feature_set == "simulator"
    usable = study.cases[study.cases["power_w"].astype(float).between(0, np.inf, "neither")]
    rates = case_features(usable, feature_set).values
    cases = usable.loc[rates.index].reindex(columns=[*_KEPT, "power_limit_w"])
    if len(cases) < FEWEST_ROWS or cases["family"].nunique() < FEWEST_FAMILIES:
        return None
    stated_w = cases["power_limit_w"].astype(float).median()
    on_tensor_cores = uses_tensor_cores(usable.loc[rates.index], SIMULATED_PREFIX * simulated)
    free_hz = (gpu.get("sm_clock_hz") or np.nan) * np.where(on_tensor_cores, tensor_clock_share(study), 1)
    cases = cases.assign(clock_ratio=(cases["sm_clock_hz"] / free_hz).clip(upper=1), borrowed=False)
    # A measured time is that at the lowered clock, and a simulated one that at the usual clock.
    cases["pace"] = 1.0 if simulated else cases["clock_ratio"]
    return Training(
        rates.reset_index(drop=True),
        cases.reset_index(drop=True),
        gpu.get("power_limit_w") or (float(stated_w) if stated_w > 0 else None),
        simulated,
    )


def borrowed_training(study: Study, lender: Study, feature_set: str) -> Training | None:
    """The study's cases, and the lender's with the power that their rates would draw on the study's GPU."""
    lent = own_training(lender, feature_set)
    # Components are the same in every feature set, so a study without counters can still borrow them.
    for shared_set in dict.fromkeys([feature_set, "simulator", "counters"]):
        if lent and (own := own_training(study, shared_set)) and (other := own_training(lender, shared_set)):
            break
    else:
        return None
    model = _analytic(other)
    # What the model misses in a case on the lender, it misses here too. That is no difference between GPUs.
    misses = pd.Series(_drawn_over_modelled(model, other), other.cases["case"])
    known_misses = misses.reindex(own.cases["case"], fill_value=1.0).to_numpy()
    gains = _component_gains(model.component_demand_w(own.rates) * known_misses[:, None], own)
    model = model if shared_set == feature_set else _analytic(lent)
    restated_w = _drawn_over_modelled(model, lent) * (model.component_demand_w(lent.rates) @ gains)
    limit_w = own.limit_w or np.inf
    cases = lent.cases.assign(
        power_w=np.minimum(restated_w, limit_w), power_limited=restated_w >= limit_w, borrowed=True
    )
    parts = [replace(lent, cases=cases), *([own] if shared_set == feature_set else [])]
    return Training(
        pd.concat([part.rates for part in parts], ignore_index=True),
        pd.concat([part.cases for part in parts], ignore_index=True),
        own.limit_w,
        lent.simulated,
    )


def _analytic(training: Training) -> AnalyticRegressor:
    return AnalyticRegressor(training.limit_w).fit(training.rates, training.power_w, training.cases["family"])


def _drawn_over_modelled(model: AnalyticRegressor, training: Training) -> Floats:
    ratios = training.power_w / model.component_demand_w(training.rates).sum(axis=1)
    return np.asarray(np.where(training.at_limit, np.maximum(ratios, 1), ratios), float)


def _component_gains(components_w: Floats, own: Training) -> Floats:
    """The factor on each of the lender's components that best gives the power measured here."""

    def errors(log_gains: Floats) -> Floats:
        missed = np.log(components_w @ np.exp(log_gains) / own.power_w)
        # A case at the limit only says that its demand is at least the limit.
        missed = np.where(own.at_limit, np.minimum(missed, 0), missed)
        return np.concatenate([missed, _PULL * (log_gains[1:] - log_gains[1:].mean())])

    start = np.zeros(components_w.shape[1])
    gains: Floats = np.exp(least_squares(errors, start, loss="soft_l1", f_scale=_TYPICAL_ERROR).x)
    return gains
