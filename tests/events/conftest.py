import pytest

ONLINE = ["ihmdp-vcg", "fast-vcg", "myopic-vcg", "optimistic-vcg", "pay-as-bid"]
SEALED = ["first-price", "second-price", "uniform-price"]
KINDS = [
    *((name, "rounds", False) for name in ["offline-vcg", *ONLINE, *SEALED]),
    *((name, "counts", False) for name in ["offline-vcg", "ihmdp-vcg", "fast-vcg"]),
    *((name, "rounds", True) for name in ["offline-vcg", "fast-vcg", "second-price"]),
    ("fast-vcg", "counts", True),
]


def market(mechanism="fast-vcg", sampling="rounds", unlisted=False):
    """Three bidders who each want one unit. Twenty more, with tiny values, make it unlisted."""
    bidders = [
        {"name": name, "marginal_values": {"lot": [values]}}
        for name, values in {"high": [0.9, 0.8], "mid": [0.5, 0.6], "low": [0.2, 0.3]}.items()
    ]
    small = {"name": "small", "count": 20, "marginal_values": {"lot": [0.01]}}
    short = mechanism in ("ihmdp-vcg", "pay-as-bid", "offline-vcg")
    return {
        "rounds": 4000,
        "seed": 3,
        "sampling": sampling,
        "mechanism": {"name": mechanism, "episode_scale": 0.003 if short else 2},
        "market": {
            "states": ["slack", "tight"],
            "items": {"lot": 5 if unlisted else 1},
            "transitions": {"unsold": [[0.7, 0.3], [0.6, 0.4]], "sold": [[0.5, 0.5], [0.3, 0.7]]},
        },
        "bidders": bidders + [small] * unlisted,
    }


@pytest.fixture(params=KINDS, ids=lambda kind: "-".join(kind[:2]) + "-unlisted" * kind[2])
def any_kind(request):
    return market(*request.param)


@pytest.fixture
def make():
    return market
