"""Call a mechanism, check the terms that it returns, and name it when it fails."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from numbers import Real
from typing import Any

from dynvcg.errors import InputError
from dynvcg.mechanisms.base import BaseMechanism, Disclosure, Evidence, Promises, SellerView, Terms
from dynvcg.mechanisms.calendar import Calendar
from dynvcg.mechanisms.sealed import Sale
from dynvcg.mechanisms.terms_check import TermsCheck
from dynvcg.plugins.plugin import Plugin, blame
from dynvcg.time_limits import limited_call


class MechanismHarness:
    """One prepared instance of a mechanism, and its calendar."""

    def __init__(
        self, plugin: Plugin[BaseMechanism], view: SellerView, horizon: int, timeout: float
    ) -> None:
        self.label, self.scope = plugin.label, plugin.scope()
        self.seconds = 0.0  # spent on setting terms
        self._built_in, self._timeout = plugin.built_in, timeout
        self._checked = TermsCheck(view)
        self._priced = 0  # the round of the latest sale
        with self.guard():
            self.mechanism: Any = plugin.create()
            self.mechanism.prepare(view)
            self.calendar = Calendar.of(self.mechanism, horizon, len(view.auction.bidders))

    def guard(self) -> AbstractContextManager[None]:
        """Every call to the mechanism belongs inside this. A built-in one has no time limit."""
        return nullcontext() if self._built_in else self._users_code()

    def promises(self) -> Promises:
        """With plain Python values, which a summary can store."""
        with self.guard():
            given = self.mechanism.promises()
        if not isinstance(given, Promises):
            raise InputError(f"`promises` must return Promises(...), not {given!r:.60}")
        epsilon = None if given.epsilon is None else float(given.epsilon)
        faster = given.faster and str(given.faster)
        truthful = bool(given.truthful), bool(given.truthful_for_one_unit)
        return Promises(
            epsilon, bool(given.tends_to_vcg), bool(given.overcharges), faster, *truthful
        )

    def first_terms(self, disclosure: Disclosure | None) -> Terms:
        return self._plan(0, self.mechanism.first_terms, disclosure)

    def update(self, evidence: Evidence) -> Terms:
        return self._plan(evidence.rounds, self.mechanism.update, evidence)

    def revise(
        self, view: SellerView, evidence: Evidence, disclosure: Disclosure | None, terms: Terms
    ) -> Terms:
        """`terms` are those in force, which stay if the mechanism gives no new ones."""
        self._checked.allow_possible(view)

        def revised(*given: Any) -> Any:
            return terms if (new := self.mechanism.revise(*given)) is None else new

        return self._plan(evidence.rounds, revised, view, evidence, disclosure)

    def pricing(self) -> AbstractContextManager[None]:
        """Calls to `prices` belong inside this."""
        return nullcontext() if self._built_in else self._users_code(lambda: self._priced)

    def prices(self, sale: Sale) -> list[float]:
        """Of each unit that a sealed-bid rule sells."""
        self._priced, rule = sale.round, self.mechanism.price
        try:
            prices: list[float] = [rule(rank, sale) for rank in range(sale.sold)]
            for price in prices:
                if not ((type(price) is float or isinstance(price, Real)) and math.isfinite(price)):
                    raise InputError(f"`price` must return a finite number, not {price!r:.60}")
        except (Exception, SystemExit):
            with blame(f"In round {sale.round:,}, the mechanism {self.label}"):
                raise
        return prices

    def _plan(self, at: int, method: Callable[..., Terms], *given: object) -> Terms:
        began = time.perf_counter()
        try:
            with self.guard():
                terms = self._checked(method(*given))
        except (Exception, SystemExit):
            with blame(f"In round {at:,}, the mechanism {self.label}"):
                raise
        self.seconds += time.perf_counter() - began
        return terms

    @contextmanager
    def _users_code(self, progress: Callable[[], object] = lambda: None) -> Iterator[None]:
        with self.scope.entered(), limited_call(self._timeout, progress):
            yield
