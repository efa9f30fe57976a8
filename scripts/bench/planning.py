"""Time the planners beside their peers, on one thread: python scripts/bench/planning.py"""

import copy
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from dynvcg.engine.wiring import seller_view
from dynvcg.mechanisms.base import Evidence
from dynvcg.mechanisms.builtin import IhmdpVcg
from dynvcg.mechanisms.offline import solve, welfare_tables
from dynvcg.model.market import Model
from dynvcg.model.random_markets import random_model


def timed(job, prepare=lambda: None, seconds=1.0):
    """The least CPU time of repeated calls, and the result."""
    best, stop = np.inf, time.process_time() + seconds
    while time.process_time() < stop:
        argument = prepare()
        start = time.process_time()
        result = job(argument)
        best = min(best, time.process_time() - start)
    return best, result


def report(what, ours, peer, theirs, target):
    verdict = "ok" if theirs / ours >= target else "MISSED"
    print(
        f"{what:<36}{ours * 1e3:>10.3f} ms   {peer:<19}{theirs * 1e3:>10.1f} ms "
        f"{theirs / ours:>9,.1f}x   target {target:,}x: {verdict}",
        flush=True,
    )


def episode(states, actions, bidders):
    """IHMDP-VCG's LPs after a second episode, and its planner as the first one left it."""
    model = random_model(1, states, actions, bidders, alpha=0.2 / states)
    mechanism = IhmdpVcg()
    mechanism.prepare(seller_view(model, seed=0))
    rng = np.random.default_rng(1)
    visits, transitions, sums = 1000 * states, 0, 0.0
    for k in (1, 2):
        transitions = transitions + rng.multinomial(visits, model.kernel)
        sums = sums + rng.binomial(visits, model.rewards)
        counts = np.full(sums.shape, k * visits)
        evidence = Evidence(k, int(transitions.sum()), transitions, counts, sums)
        if k == 1:
            mechanism.update(evidence)
    beliefs = mechanism.believe(evidence)
    objectives = welfare_tables(model.seller_rewards, beliefs.rewards.high)
    problem = beliefs.kernel.low, beliefs.kernel.high, objectives, mechanism.constants.delta
    return mechanism.planner, problem


def time_planner(planner, problem):
    seconds, best = timed(lambda warm: warm.solve(*problem), lambda: copy.deepcopy(planner))
    return seconds, np.einsum("msa,msa->m", best.occupancies, problem[2])


def against_highs(states, actions, bidders, target):
    """HiGHS's model is built and first solved off the clock; each LP starts from the last basis."""
    from dynvcg.planning.highs import OccupancyLP

    planner, problem = episode(states, actions, bidders)
    low, high, objectives, delta = problem

    def warmed():
        lp = OccupancyLP(low, high, delta)
        lp.maximise(objectives[0])
        return lp

    ours, values = time_planner(planner, problem)
    theirs, expected = timed(lambda lp: [np.vdot(lp.maximise(r), r) for r in objectives], warmed)
    np.testing.assert_allclose(values, expected, atol=1e-6)
    what = f"n + 1 LPs, S={states} A={actions} n={bidders}"
    report(what, ours, "warm-started HiGHS", theirs, target)


def plain_numpy(low, high, rewards, delta, bias):
    """The certified method for one objective, as one would first write it."""
    states, actions = rewards.shape
    every = np.arange(states)
    room, spare = high - low, 1 - low.sum(axis=2, keepdims=True)
    while True:
        order = np.argsort(-bias)
        ranked = room[:, :, order]
        given = np.clip(spare - (ranked.cumsum(axis=2) - ranked), 0, ranked)
        rows = low + given[:, :, np.argsort(order)]
        values = rewards + rows @ bias
        best = values.argmax(axis=1)
        system = np.eye(states) - rows[every, best]
        system[:, 0] += 1
        if np.ptp(values.max(axis=1) - bias) < 1e-10:
            break
        bias = np.linalg.solve(system, rewards[every, best])
    inflow = delta * (rows.sum(axis=(0, 1)) - actions)
    inflow[0] += 1 - states * actions * delta
    return delta * rewards.sum() + np.linalg.solve(system.T, inflow) @ rewards[every, best]


def time_large(states, actions, bidders):
    with threadpool_limits(1):
        seconds, _ = time_planner(*episode(states, actions, bidders))
    status = Path("/proc/self/status").read_text()  # unlike getrusage, it forgets the parent
    return seconds, int(status.split("VmHWM:")[1].split()[0]) / 1024


def against_numpy(states, actions, bidders, target):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        ours, peak = fresh.submit(time_large, states, actions, bidders).result()
    planner, problem = episode(states, actions, bidders)
    low, high, objectives, delta = problem
    starts = list(zip(objectives, planner.biases.copy(), strict=True))
    theirs, expected = timed(lambda _: [plain_numpy(low, high, r, delta, h) for r, h in starts])
    np.testing.assert_allclose(time_planner(planner, problem)[1], expected, atol=1e-8)
    report(f"n + 1 LPs, S={states} A={actions} n={bidders}", ours, "plain NumPy", theirs, target)
    verdict = "ok" if peak < 1024 else "MISSED"
    print(f"  peak memory of the whole process: {peak:.0f} MiB   target 1,024 MiB: {verdict}")


def against_mdp_solvers(states, actions, bidders, target):
    """The peers stop at 1e-8, we at 1e-13. Their inputs are converted off the clock."""
    import mdpsolver
    from mdptoolbox.mdp import RelativeValueIteration

    model = random_model(1, states, actions, bidders, alpha=0.2 / states)
    tables = welfare_tables(model.seller_rewards, model.rewards)
    by_action = np.ascontiguousarray(model.kernel.swapaxes(0, 1))
    kernel_lists, table_lists = model.kernel.tolist(), tables.tolist()

    def toolbox(_):
        solvers = [RelativeValueIteration(by_action, table, epsilon=1e-8) for table in tables]
        for solver in solvers:
            solver.run()
        return [solver.policy for solver in solvers]

    def cpp(_):
        policies = []
        for table in table_lists:
            solver = mdpsolver.model()
            solver.mdp(rewards=table, tranMatWithZeros=kernel_lists)
            solver.solve(criterion="average", tolerance=1e-8, parallel=False)
            policies.append(solver.getPolicy())
        return policies

    ours, solution = timed(lambda _: solve(model))
    for name, peer in (("pymdptoolbox", toolbox), ("mdpsolver", cpp)):
        theirs, policies = timed(peer)
        np.testing.assert_array_equal(policies[0], solution.policy.argmax(axis=1))
        report(f"offline VCG, S={states} A={actions} n={bidders}", ours, name, theirs, target)


def ring(states, bidders, seed, slip):
    """Each action steps left, stays or steps right, and may slip to a neighbour instead."""
    model, every = random_model(seed, 3, 3, bidders, alpha=0.1), np.arange(states)
    kernel, rng = np.zeros((states, 3, states)), np.random.default_rng(seed)
    for action, step in np.ndindex(3, 3):
        kernel[every, action, (every + step - 1) % states] = (
            1 - slip if step == action else slip / 2
        )
    auction = replace(model.auction, states=tuple(map(str, every)), receives=None)
    return Model(auction, kernel, np.zeros((states, 3)), rng.random((bidders, states, 3)))


def against_sparse_lps(states, bidders, seed, slip):
    """HiGHS's sparse matrix is built off the clock. We start from the dense kernel."""
    from scipy import optimize, sparse

    model = ring(states, bidders, seed, slip)
    flows = sparse.kron(sparse.eye(states), np.ones(3)) - sparse.csr_array(
        model.kernel.reshape(-1, states).T
    )
    matrix = sparse.vstack([flows, np.ones(3 * states)]).tocsc()
    totals = np.append(np.zeros(states), 1)
    tables = welfare_tables(model.seller_rewards, model.rewards)
    ours, solution = timed(lambda _: solve(model))
    theirs, gains = timed(
        lambda _: [
            -optimize.linprog(-table.ravel(), A_eq=matrix, b_eq=totals).fun for table in tables
        ]
    )
    np.testing.assert_allclose(solution.utilities, gains[0] - np.array(gains[1:]), atol=1e-5)
    report(f"a ring, S={states} n={bidders} slip={slip}", ours, "sparse HiGHS", theirs, 1)


if __name__ == "__main__":
    with threadpool_limits(1):
        against_highs(10, 9, 8, target=100)
        against_highs(20, 17, 16, target=1000)
        against_mdp_solvers(300, 17, 16, target=5)
        for seed, slip in enumerate((0.0, 0.2, 0.5)):
            against_sparse_lps(1000, 3, seed, slip)
        against_numpy(200, 65, 64, target=10)
