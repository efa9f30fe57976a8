"""The terms that a page explains, if it uses them."""

import re

_TERMS = {
    "offline VCG": "The benchmark: the auction of a seller who knows how the market moves, with "
    "truthful bidders. It gives the highest welfare that mean values allow.",
    "welfare": "The value that the bidders and the seller receive. Payments don't change it.",
    "utility": "What a bidder receives in value, minus what she pays. The seller's utility is her "
    "revenue plus her own value.",
    "regret": "Offline VCG's figure minus the run's figure.",
    "truthful": "A truthful bidder bids exactly her value.",
    "episode": "The rounds between two updates of the seller's policy and prices.",
    "policy": "The seller's rule for who gets what in each state of the market.",
    "gains from trade": "How much welfare rises when the bidders take part.",
    "match": "One run within a study.",
    "replicate": "One repetition of a study's matches, with its own random numbers.",
    "deviation": "A way of bidding that is not truthful.",
}


def terms_in(text: str) -> dict[str, str]:
    return {term: means for term, means in _TERMS.items() if re.search(rf"(?i)\b{term}", text)}
