"""A learner finds that shading pays under pay-as-bid, and then enters a tournament.

It uses the cross-entropy method: try some markups, keep the best, and sample again around them.
"""

import numpy as np

import dynvcg

SETTINGS = {"mechanism.name": "pay-as-bid", "mechanism.episode_scale": 0.3, "rounds": 1_000_000}


def utility(env, markups, seed):
    """The utility a round of holding these markups through one run."""
    env.reset(seed=seed)
    total, over = 0.0, False
    while not over:
        _, reward, over, _, _ = env.step(markups)
        total += reward
    return total


def learn(env, generations=8, trials=16, kept=4, seed=0):
    """A markup for each state. The search starts from the truth, with no lean either way."""
    rng = np.random.default_rng(seed)
    mean, spread = np.zeros(env.action_space.shape), 0.25
    for generation in range(generations):
        tried = rng.normal(mean, spread, (trials, len(mean))).clip(-1, 1)
        scores = [utility(env, markups, seed=generation) for markups in tried]
        best = tried[np.argsort(scores)[-kept:]]
        mean, spread = best.mean(axis=0), best.std(axis=0) + 0.03
    return mean


def as_strategy(markups):
    class Learned(dynvcg.Agent):
        def act(self, observation):
            return markups

    return Learned


def main():
    env = dynvcg.BidderEnv("carbon", "steel", overrides=SETTINGS)
    markups = learn(env)
    print("Markups by state:", markups.round(2))
    for name, action in (("truthful", 0), ("learned", markups)):
        fresh = np.mean([utility(env, action, seed) for seed in range(100, 105)])
        print(f"Utility a round on fresh seeds, {name}: {fresh:.4f}")

    entrants = {"tournament.strategies": ["truthful", "overbid", as_strategy(markups)]}
    result = dynvcg.tournament(
        "carbon", overrides=SETTINGS | entrants, replicates=5, backend="local"
    )
    print(result.standings[["rank", "strategy", "gain", "gain_low", "gain_high"]])


if __name__ == "__main__":
    main()
