"""The scorecard's columns, when notes come and go and bids arrive late."""

import numpy as np

import dynvcg
from dynvcg.engine.prepare import prepare
from dynvcg.results.scorecard import Scorecard
from dynvcg.roles.records import EpisodeRecord, StepResult
from helpers import two_bidders

SETUP = prepare(dynvcg.load(two_bidders()))


def scored(*steps):
    """Each step has one episode's notes, and the counts of deliveries by episode."""
    card, visits = Scorecard(SETUP.model.auction, {}), np.ones((2, 3), np.int64)
    card.measure_against(SETUP.stretches, SETUP.benchmark)
    for number, (notes, delivered) in enumerate(steps, 1):
        record = EpisodeRecord(
            number, 6 * number - 6, True, 6, 0, visits, np.zeros(2), np.zeros(2), notes
        )
        counts = {episode: np.full((2, 4), count) for episode, count in delivered.items()}
        card.add(StepResult(6 * number, [record], counts, [], 0.0, None))
    return card


def test_a_note_is_missing_in_the_episodes_that_lack_it():
    card = scored(({"a": 1.0}, {}), ({"b": 2.0}, {}), ({"b": 3.0, "a": 4.0}, {}))
    np.testing.assert_equal(list(card.notes["a"]), [1, np.nan, 4])
    np.testing.assert_equal(list(card.notes["b"]), [np.nan, 2, 3])


def test_late_bids_add_to_their_own_episode():
    card = scored(({}, {1: 1}), ({}, {2: 10}), ({}, {3: 100, 1: 10**15}))
    assert card.delivery_counts[:, 1, 2].tolist() == [10**15 + 1, 10, 100]
