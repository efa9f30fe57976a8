import itertools
from datetime import date, timedelta

import numpy as np
import openpyxl
import pytest

from dynvcg.errors import InputError
from dynvcg.fitting.fit import fit
from dynvcg.fitting.regimes import clusters
from dynvcg.mechanisms.offline import solve
from dynvcg.scenario.loading import load

KERNEL = np.array([[0.9, 0.08, 0.02], [0.3, 0.5, 0.2], [0.1, 0.3, 0.6]])
GLUT = np.array([[0.6, 0.2, 0.2], [0.6, 0.3, 0.1], [0.5, 0.3, 0.2]])


def history(length, means=(20, 50, 90), kernels=(KERNEL,), growth=0):
    """Rows of date, price and volume."""
    rng, state, rows = np.random.default_rng(0), 0, []
    for t in range(length):
        level = int(rng.integers(len(kernels)))
        price = (means[state] + rng.normal(0, 1)) * np.exp(growth * t / length)
        rows.append((date(1990, 1, 1) + timedelta(t), round(price, 2), 1000 * (level + 1)))
        state = int((kernels[level][state].cumsum() < rng.random()).sum())
    return rows


ROWS = history(120, means=(-20, 500, 1500))


def plain(day, price, volume):
    return f"{day},{price},{volume}"


@pytest.fixture
def fitted(tmp_path):
    def fitted(
        rows=ROWS, line=plain, top="Date,Price €,Volume", end="", price="Price €", **options
    ):
        path = tmp_path / "prices.csv"
        path.write_text("\n".join([top, *(line(*row) for row in rows), end]), encoding="utf-8")
        return fit(path, price, **options)

    return fitted


def test_a_known_kernel_is_recovered_from_a_file_that_is_newest_first(fitted):
    result = fitted(history(50_000)[::-1])
    assert result.kernel == pytest.approx(KERNEL, abs=0.025)
    assert result.scenario.model.kernel[:, 0] == pytest.approx(result.kernel, abs=1e-5)
    assert result.prices == pytest.approx([20, 50, 90], abs=0.1)
    assert "49,999 steps" in result.account


def test_the_effect_of_supply_is_recovered(fitted):
    model = fitted(history(20_000, kernels=(KERNEL, GLUT)), supply="Volume").scenario.model
    assert model.kernel[:, 0] == pytest.approx(KERNEL, abs=0.04)
    assert model.kernel[:, 1] == pytest.approx(GLUT, abs=0.04)


def test_detrending_finds_the_regimes_under_a_trend(fitted):
    rows = history(30_000, growth=2)
    assert fitted(rows, detrend=True).kernel == pytest.approx(KERNEL, abs=0.04)
    assert fitted(rows).kernel != pytest.approx(KERNEL, abs=0.04)


def test_revenue_is_the_historys_mean_price(fitted):
    rows = history(3000)
    solution = solve(fitted(rows).scenario.model)
    assert solution.revenue == pytest.approx(np.mean([row[1] for row in rows]), rel=0.02)
    assert solution.utilities.min() > 0


def test_clusters_are_the_best_split():
    values = np.sort(np.random.default_rng(1).integers(0, 200, 25)).astype(float)
    best = min(
        sum(part.var() * len(part) for part in np.split(values, cuts))
        for cuts in itertools.combinations(range(1, 25), 3)
    )
    found = clusters(values, 4)
    assert sum(values[found == k].var() * sum(found == k) for k in range(4)) == pytest.approx(best)


def german(day, price, volume):
    return f"{day:%d.%m.%Y};" + f"{price:,.2f} €".translate({44: ".", 46: ","}) + f";{volume}"


EXPORTS = {
    "german": {"line": german, "top": "Auktionen, 1990;;\n\nDatum;Price €;Volume"},
    "american": {"line": lambda d, p, v: f'{d.month}/{d.day}/{d:%y} 4:30 PM,"${p:,.2f}",{v}'},
    "british": {"line": lambda d, p, v: f"{d:%d/%m/%Y},{p},{v}", "rows": ROWS[::-1]},
    "words": {"line": lambda d, p, v: f'"{d:%B %d, %Y}",{p},{v}', "top": "When,Price €,Volume"},
    "short words": {"line": lambda d, p, v: f"{d:%d-%b-%y},{p},{v}"},
    "serial": {"line": lambda d, p, v: f"{(d - date(1899, 12, 30)).days},{p},{v}"},
    "compact": {"line": lambda d, p, v: f"{d:%Y%m%d},{p},{v}"},
    "unix": {"line": lambda d, p, v: f"{(d - date(1970, 1, 1)).days * 86400},{p},{v}"},
    "quarters": {
        "rows": [(f"{1990 + t // 4}Q{t % 4 + 1}", p, v) for t, (_, p, v) in enumerate(ROWS)][::-1]
    },
    "months": {
        "rows": [(f"{1990 + t // 12}-{t % 12 + 1:02}", *r[1:]) for t, r in enumerate(ROWS)][::-1]
    },
    "weekday": {"line": lambda d, p, v: f"{d:%a %d/%m/%Y},{p},{v}"},
    "unnamed": {"top": ",Price €,Volume", "rows": ROWS[::-1]},
    "two unnamed": {"top": ",Price €,Volume,", "rows": ROWS[::-1]},
    "steps": {
        "line": lambda d, p, v: f"{(d - ROWS[0][0]).days},{p},{v}",
        "top": "period,Price €,Volume",
        "rows": ROWS[::-1],
    },
    "parts": {
        "line": lambda d, p, v: f"{d:%Y,%m,%d},{p}",
        "top": "year,month,day,Price €",
        "rows": ROWS[::-1],
    },
    "accounting": {"line": lambda d, p, v: plain(d, p if p > 0 else f"({-p})", v)},
    "shuffled": {"rows": sorted(ROWS, key=lambda row: row[1])},
    "captions": {"top": "Date,Price €,Volume\n,EUR/t,t", "end": "Total,99999,\nSource: us"},
    "blanks": {"end": "1991-01-01,,5\n1991-01-02,n/a,5\n,,"},
    "copies": {"rows": ROWS + ROWS[:9]},
    "same date": {"rows": [(d, round(p + e, 2), v) for d, p, v in ROWS for e in (-7, 7)]},
    "no dates": {"line": lambda d, p, v: f"{p}", "top": "Price €"},
    "filter": {"end": "1990-02-02,7,5", "where": "Volume=1000"},
    "range": {"end": "1995-02-02,7,1000", "where": ["Date<1995-02-02", "Volume>=1"]},
}


@pytest.mark.parametrize("export", EXPORTS)
def test_exports_give_the_same_fit(fitted, export):
    clean, result = fitted(), fitted(**EXPORTS[export])
    assert result.prices == pytest.approx(clean.prices)
    assert (result.counts == clean.counts).all()


def test_a_workbook_with_a_cover_sheet(fitted, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Auction report"])
    sheet = book.create_sheet("Results")
    for row in [["Prices"], [], ["Date", "Price €", "Volume"], *ROWS[::-1]]:
        sheet.append([None, *row])
    book.save(tmp_path / "prices.xlsx")
    assert (fit(tmp_path / "prices.xlsx", "Price €").counts == fitted().counts).all()
    with pytest.raises(InputError, match="did you mean 'Results'"):
        fit(tmp_path / "prices.xlsx", "Price €", sheet="Result")
    (tmp_path / "prices.xlsx").write_text("not a workbook")
    with pytest.raises(InputError, match="can't be read as a workbook"):
        fit(tmp_path / "prices.xlsx", "Price €")


def test_ambiguous_files_need_an_option(fitted):
    monthly = [(date(2000 + t // 12, t % 12 + 1, 1), *row[1:]) for t, row in enumerate(ROWS)]
    export = {"rows": monthly, "line": lambda d, p, v: f"{d:%d/%m/%Y},{p},{v}"}
    with pytest.raises(InputError, match=r"line 3.*01 February 2000 or 02 January 2000"):
        fitted(**export)
    assert (fitted(**export, date_format="%d/%m/%Y").counts == fitted().counts).all()
    export = {"line": lambda d, p, v: f"{d};{p + 5000:,.0f};{v}", "top": "Date;Price €;Volume"}
    with pytest.raises(InputError, match=r"line 2.*decimals or thousands.*--decimal"):
        fitted(**export)
    assert fitted(**export, decimal=".").prices[1] == pytest.approx(5500, abs=1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"price": "Prise"}, "did you mean 'Price €'"),
        ({"rows": ROWS[:5]}, "at least 15 prices"),
        ({"rows": []}, "no rows below its header"),
        ({"rows": [(d, 5, v) for d, _, v in ROWS]}, "hardly ever changes"),
        ({"supply": "Volume"}, "'Volume' hardly ever changes"),
        ({"end": "1995-01-01,about 5,1"}, "line 122, column 'Price €': 'about 5' is not a number"),
        ({"end": "1995-01-01,inf,1"}, "line 122, column 'Price €': 'inf' is infinite"),
        ({"end": "1995-02-30,5,1"}, "line 122, column 'Date'"),
        ({"end": "1995-02-03 99:00,5,1"}, "line 122.*time of day"),
        ({"where": "Volume=7"}, "no row has '7'"),
        ({"where": "Volume"}, "write it like"),
        ({"where": "Date>2020-01-01"}, "no rows are left"),
        ({"states": 1}, "--states must be between"),
        ({"lots": 0}, "--lots must be between"),
        ({"demand": 2}, "--demand needs --lots"),
        ({"lots": 6, "demand": 2}, "--demand must be between 3 and 6"),
    ],
)
def test_refusals(fitted, options, message):
    with pytest.raises(InputError, match=message):
        fitted(**options)


def test_nothing_is_overwritten(fitted, tmp_path):
    out = tmp_path / "market.toml"
    result = fitted(out=out)
    assert (load(out).model.kernel == result.scenario.model.kernel).all()
    with pytest.raises(InputError, match="exists already"):
        fitted(out=out, states=2)
    assert out.read_text(encoding="utf-8") == result.text
