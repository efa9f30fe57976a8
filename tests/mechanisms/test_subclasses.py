"""Users' subclasses of built-in mechanisms, parts and strategies."""

import time
from dataclasses import dataclass

import pytest

from dynvcg.errors import InputError
from dynvcg.mechanisms.base import Mechanism
from dynvcg.mechanisms.builtin import FastVcg
from dynvcg.mechanisms.prices import MirrorPrice, PointPrice
from dynvcg.mechanisms.schedules import Geometric
from dynvcg.plugins.base import Choice
from dynvcg.plugins.catalogue import Loader
from dynvcg.strategies.base import Strategy
from dynvcg.strategies.builtin import Shade
from helpers import run_local, two_bidders

pytestmark = pytest.mark.usefixtures("no_long_pauses")


class Plain(Shade):
    factor = 0.5


class Annotated(Shade):
    factor: float = 0.5


@dataclass
class Unannotated(Shade):
    factor = 0.5


@dataclass
class Grandchild(Plain):
    other: int = 1


class PassesOn(Plain):
    def __init__(self, **settings):
        super().__init__(**settings)


@dataclass
class Redeclared(Unannotated):
    factor: float = 0.5


@pytest.mark.parametrize("cls", [Plain, Annotated, Unannotated, Grandchild, PassesOn, Redeclared])
def test_a_class_attribute_is_its_settings_default(cls):
    assert Loader().load(Choice(cls), Strategy).build().factor == 0.5
    assert Loader().load(Choice(cls, {"factor": 0.8}), Strategy).build().factor == 0.8


def test_a_mechanism_from_a_file_plays_as_its_body_says(tmp_path):
    (own := tmp_path / "own.py").write_text(
        "from dynvcg.mechanisms.builtin import FastVcg, Geometric\n"
        "class Slow(Geometric):\n    growth = 0.5\n"
        "class Sub(FastVcg):\n    optimism = 1.0\n    price = 'mirror'\n"
        "    schedule = Geometric(0.5)\n"
    )
    settings = {"name": "fast-vcg", "optimism": 1, "price": "mirror"}
    expected, *others = (
        run_local(two_bidders(mechanism=mechanism)).summary["payments"]
        for mechanism in (
            {**settings, "schedule": {"name": "geometric", "growth": 0.5}},
            {**settings, "schedule": f"{own}:Slow"},
            f"{own}:Sub",
        )
    )
    assert others == [expected] * 2


def test_a_part_in_a_class_body_may_be_a_class():
    class Sub(FastVcg):
        price = MirrorPrice

    assert isinstance(Loader().load(Choice(Sub), Mechanism).build().price, MirrorPrice)


def test_class_attributes_that_cannot_work_are_refused():
    class Large(Shade):
        factor = 5

    class Hidden(Plain):
        def __init__(self):
            super().__init__()

    with pytest.raises(InputError, match="Large, factor = 5"):
        Loader().load(Choice(Large), Strategy)
    with pytest.raises(InputError, match=r"super\(\).__init__\(factor="):
        Loader().load(Choice(Hidden), Strategy)


class StuckPrice(PointPrice):
    def prices(self, beliefs, plans):
        time.sleep(600)


class StuckSchedule(Geometric):
    def phases(self, constants, episode, start):
        time.sleep(600)


class StuckAtOnce(FastVcg):
    def prepare(self, view):
        time.sleep(600)


@pytest.mark.parametrize(
    "mechanism", [{"price": StuckPrice}, {"schedule": StuckSchedule}, {"name": StuckAtOnce}]
)
def test_a_users_mechanism_that_hangs_is_stopped(mechanism):
    with pytest.raises(InputError, match=r"mechanism.*no answer for 0\.5 s"):
        run_local(two_bidders(mechanism={"name": "fast-vcg", **mechanism}, timeout=0.5))


def test_a_built_in_mechanism_may_take_its_time(monkeypatch):
    def slowly(mechanism, disclosure, first_terms=FastVcg.first_terms):
        time.sleep(1)
        return first_terms(mechanism, disclosure)

    monkeypatch.setattr(FastVcg, "first_terms", slowly)
    assert run_local(two_bidders(mechanism="fast-vcg", timeout=0.5)).summary["rounds"] == 2000
