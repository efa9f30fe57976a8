"""Call a mechanism, check the terms that it returns, and name it when it fails."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

from dynvcg.errors import InputError
from dynvcg.mechanisms.base import Disclosure, Evidence, Mechanism, Promises, SellerView, Terms
from dynvcg.mechanisms.calendar import Calendar
from dynvcg.mechanisms.terms_check import TermsCheck
from dynvcg.plugins.plugin import Plugin, blame
from dynvcg.time_limits import limited_call


class MechanismHarness:
    """One prepared instance of a mechanism, and its calendar."""

    def __init__(
        self, plugin: Plugin[Mechanism], view: SellerView, horizon: int, timeout: float
    ) -> None:
        self.label, self.scope = plugin.label, plugin.scope()
        self.seconds = 0.0  # spent on setting terms
        self._timeout = math.inf if plugin.built_in else timeout  # a large plan can be slow
        self._checked = TermsCheck(view)
        with self.guard():
            self.mechanism = plugin.create()
            self.mechanism.prepare(view)
            self.calendar = Calendar.of(self.mechanism, horizon, len(view.auction.bidders))

    @contextmanager
    def guard(self) -> Iterator[None]:
        """Every call to the mechanism belongs inside this."""
        with self.scope.entered(), limited_call(self._timeout):
            yield

    def promises(self) -> Promises:
        """With plain Python values, which a summary can store."""
        with self.guard():
            given = self.mechanism.promises()
        if not isinstance(given, Promises):
            raise InputError(f"`promises` must return Promises(...), not {given!r:.60}")
        epsilon = None if given.epsilon is None else float(given.epsilon)
        faster = given.faster and str(given.faster)
        return Promises(epsilon, bool(given.tends_to_vcg), bool(given.overcharges), faster)

    def first_terms(self, disclosure: Disclosure | None) -> Terms:
        with self._planning(0):
            return self._checked(self.mechanism.first_terms(disclosure))

    def update(self, evidence: Evidence) -> Terms:
        with self._planning(evidence.rounds):
            return self._checked(self.mechanism.update(evidence))

    @contextmanager
    def _planning(self, at: int) -> Iterator[None]:
        began = time.perf_counter()
        with blame(f"In round {at:,}, the mechanism {self.label}"), self.guard():
            yield
        self.seconds += time.perf_counter() - began
