"""Occupancy measures: how often, in the long run, a policy visits each state and allocation.

A measure ρ is [S, A]. Policies, chains and measures may have leading axes, to compute many at once.
"""

import numpy as np

from dynvcg.model.market import Floats


def occupancy(kernel: Floats, policy: Floats, start: int = 0) -> Floats:
    """ρ of a policy. The start matters only if the policy has several recurrent classes."""
    states, actions = kernel.shape[:2]
    by_state = policy.reshape(-1, states, actions).swapaxes(0, 1)
    chains = (by_state @ kernel).swapaxes(0, 1)
    representatives = class_representatives(chains)
    system = (np.eye(states) - chains + representatives).swapaxes(1, 2)
    # The chance of ending in each class, from each start.
    ends = (
        representatives[None]
        if representatives.ndim == 2
        else np.linalg.solve(system.swapaxes(1, 2), representatives)
    )
    shares: Floats = np.maximum(np.linalg.solve(system, ends[:, start, :, None]), 0.0)
    return shares.reshape(*policy.shape[:-1], 1) * policy


def induced_policy(rho: Floats) -> Floats:
    """π(a | s), uniform in the states that ρ never visits."""
    total = rho.sum(axis=-1, keepdims=True)
    if np.count_nonzero(total) == total.size:
        return np.asarray(rho / total)
    uniform = np.full(rho.shape, 1 / rho.shape[-1])
    policy: Floats = np.divide(rho, total, out=uniform, where=total > 0)
    return policy


def class_representatives(chains: Floats) -> Floats:
    """K, with K[s, t] = 1 where s is recurrent and t is the first state of its class.

    For any chain P, I − P + K has an inverse Z, and the long-run average of P's powers is Z K Z.
    Chains that are all positive share one [S, S] answer.
    """
    identity = np.eye(chains.shape[-1])
    if chains.min() > 0:
        return identity[:1].repeat(len(identity), axis=0)
    reach = chains + identity > 0
    while True:
        steps = reach.astype(np.float32)
        further = steps @ steps > 0
        if np.array_equal(further, reach):
            break
        reach = further
    recurrent = (reach <= reach.swapaxes(-1, -2)).all(axis=-1, keepdims=True)
    representatives: Floats = identity[reach.argmax(axis=-1)] * recurrent
    return representatives
