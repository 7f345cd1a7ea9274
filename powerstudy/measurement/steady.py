"""Decides whether a run has reached its steady state, and what power it would then sustain."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from powerstudy.sensors.protocol import Response

Floats = NDArray[np.float64]

# The limiter holds the mean over any one second at the limit, and lets power swing by 30% within it.
LIMITER_PERIOD_S = 1.0
LIMITER_SETTLE_S = 0.15
# A short reading above this share of the limit may belong to a load that the limiter will slow down.
NEAR_LIMIT_SHARE = 0.96
CAPPED_NEAR_LIMIT_SHARE = 0.85
AT_LIMIT_SHARE = 0.985
# After a load at the limit, the clock stays one step low for up to this long, and power 2 to 4% low with it.
# A cap that lasts longer is the load's own: the driver also slows loads with steep current peaks.
CAPPED_SETTLE_S = 0.5
# Leakage follows the die's temperature, which follows power with this time constant. Fitted on an H100:
# each watt that the die has yet to warm up to adds this much.
WARMING_TIME_S = 0.2
WARMING_GAIN = 0.024
# How much the two halves of a steady window may differ.
POWER_DRIFT = 0.008
POWER_DRIFT_OF_LIMIT = 0.002
TIME_DRIFT = 0.01
# When tensor work starts or ends, power moves to its level in steps 0.1 s apart, and is flat between them.
# So a short window must also agree with what came more than a step before its end.
STEP_BEFORE_END_S = (0.135, 0.105)
POWER_STEP = 0.015
# One standard deviation between runs that are minutes apart, below the limit and at it. Most of it is the
# drift of an H100's cooling.
REPEATABILITY, LIMITED_REPEATABILITY = 0.014, 0.0025
# How long to wait, beyond the shortest run, for a load that never becomes steady.
PATIENCE_S = 1.5


@dataclass(frozen=True)
class Run:
    """What has been seen of a load so far. Times count from its start; samples may precede it."""

    sample_times_s: Floats
    sample_powers_w: Floats
    # When each batch of calls ended. Windows begin and end at these, so that they hold whole calls.
    batch_ends_s: Floats
    calls_per_batch: int
    # When the limiter was last seen to hold the clock down; zero if never.
    capped_until_s: float


@dataclass(frozen=True)
class Estimate:
    power_w: float
    uncertainty_w: float
    warming_w: float
    time_s: float
    start_s: float
    end_s: float
    power_limited: bool
    steady: bool
    # Steady, or given up on.
    final: bool


def mean_power_w(times_s: Floats, powers_w: Floats, start_s: float, end_s: float) -> float:
    """Each sample stands for the time since the one before it."""
    weights_s = np.diff(np.clip(times_s, start_s, end_s), prepend=start_s)
    return float(weights_s @ powers_w / weights_s.sum()) if weights_s.any() else float(powers_w[-1])


def warming_w(times_s: Floats, powers_w: Floats, power_w: float, at_s: float) -> float:
    """What `power_w` will gain, or lose, once the die has forgotten the loads before."""
    past = times_s <= at_s
    if not past.any():
        return 0.0
    weights = np.exp((times_s[past] - at_s) / WARMING_TIME_S)
    return WARMING_GAIN * (power_w - float(np.average(powers_w[past], weights=weights)))


def estimate(run: Run, response: Response, limit_w: float | None, shortest_s: float = 0.0) -> Estimate | None:
    """None while the run is too short to say anything."""
    times_s, powers_w = run.sample_times_s, run.sample_powers_w
    if len(times_s) == 0:
        return None
    ends_s = run.batch_ends_s[run.batch_ends_s <= times_s[-1]]
    settled = times_s > response.settle_s
    if len(ends_s) < 3 or not settled.any():
        return None

    near_share = CAPPED_NEAR_LIMIT_SHARE if run.capped_until_s >= times_s[-1] else NEAR_LIMIT_SHARE
    near_limit = bool(limit_w and powers_w[settled].max() >= near_share * limit_w)
    end_s = float(ends_s[-1])
    if near_limit:
        settle_s, window_s = max(response.settle_s, LIMITER_SETTLE_S), LIMITER_PERIOD_S
        span_s = window_s
    else:
        settle_s = max(response.settle_s, min(run.capped_until_s, CAPPED_SETTLE_S))
        window_s = response.window_s
        span_s = max(window_s, 0.6 * (end_s - settle_s))
    first = min(int(np.abs(ends_s - (end_s - span_s)).argmin()), len(ends_s) - 3)
    first -= (len(ends_s) - 1 - first) % 2 * (first > 0)
    ends_s = ends_s[first:]
    start_s, middle_s = float(ends_s[0]), float(ends_s[len(ends_s) // 2])
    if end_s < max(settle_s + window_s, shortest_s) or start_s < 0.9 * settle_s:
        return None

    power_w = mean_power_w(times_s, powers_w, start_s, end_s)
    limited = bool(limit_w and power_w >= AT_LIMIT_SHARE * limit_w)
    gain_w = 0.0 if limited else warming_w(times_s, powers_w, power_w, middle_s)
    batch_times_s = np.diff(ends_s)
    if limited:
        assert limit_w
        drift_w, scatter_w = max(power_w - limit_w, 0.0), 0.0
        steady = drift_w <= POWER_DRIFT * limit_w
    else:
        drift_w = abs(
            mean_power_w(times_s, powers_w, middle_s, end_s)
            - mean_power_w(times_s, powers_w, start_s, middle_s)
        )
        scatter_w = _standard_error(powers_w[(times_s > start_s) & (times_s <= end_s)].tolist())
        step_w = abs(mean_power_w(times_s, powers_w, *(end_s - np.array(STEP_BEFORE_END_S))) - power_w)
        stepping = span_s < STEP_BEFORE_END_S[0] and step_w > POWER_STEP * power_w
        early_s, late_s = (float(np.median(half)) for half in np.array_split(batch_times_s, 2))
        tolerance_w = max(POWER_DRIFT * power_w, POWER_DRIFT_OF_LIMIT * (limit_w or 0))
        steady = drift_w <= tolerance_w and not stepping and abs(late_s / early_s - 1) <= TIME_DRIFT
    level_w = (LIMITED_REPEATABILITY if limited else REPEATABILITY) * power_w
    return Estimate(
        power_w=power_w + gain_w,
        uncertainty_w=float(np.linalg.norm([scatter_w, drift_w / 2, gain_w / 2, level_w])),
        warming_w=gain_w,
        time_s=float(batch_times_s.mean()) / run.calls_per_batch,
        start_s=start_s,
        end_s=end_s,
        power_limited=limited,
        steady=steady,
        final=steady or end_s >= max(settle_s + window_s, shortest_s) + PATIENCE_S * (1 - near_limit / 2),
    )


def _standard_error(values: Sequence[float]) -> float:
    return float(np.std(values, ddof=1) / np.sqrt(len(values))) if len(values) > 1 else 0.0
