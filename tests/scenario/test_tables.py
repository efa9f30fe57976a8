import tomllib

import numpy as np
import pytest
from scipy.sparse import csr_matrix

from dynvcg.errors import InputError
from dynvcg.mechanisms.offline import solve
from dynvcg.scenario.dumping import dumps
from dynvcg.scenario.loading import load
from dynvcg.scenario.tables.long_form import LongTable
from dynvcg.scenario.tables.reading import Axis

KERNEL = """state,action,next_state,probability
slack,keep,slack,0.25
slack,keep,tight,0.75
slack,sell,tight,1
tight,keep,slack,0.5
tight,keep,tight,0.5
tight,sell,slack,1
"""
VALUES = """bidder,state,action,value
steel,tight,sell,1200.5
seller,slack,keep,-3
"""
SCENARIO = """
market.transitions = "kernel.csv"
seller.rewards = "values.csv"
bidders = [{ name = "steel", rewards = "values.csv" }]
"""
FOREST = np.array([[[0.1, 0.9, 0], [0.1, 0, 0.9], [0.1, 0, 0.9]], [[1, 0, 0]] * 3])
HARVEST = np.array([[0, 0], [0, 1], [4, 2]])


def from_files(folder, kernel=KERNEL, values=VALUES):
    for name, text in {"kernel.csv": kernel, "values.csv": values, "a.toml": SCENARIO}.items():
        (folder / name).write_text(text, encoding="utf-8")
    return load(folder / "a.toml")


@pytest.mark.parametrize(
    "saved",
    [
        str,
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: "\ufeffOur market, 2024\n\n" + text.replace("\n", ",\r\n") + ",,,\n",
        lambda text: text.replace(",", "\t").replace("next_state", "Next State"),
    ],
)
def test_long_form(tmp_path, saved):
    scenario = from_files(tmp_path, saved(KERNEL), saved(VALUES))
    for file in tmp_path.iterdir():
        file.unlink()
    for model in (scenario.model, load(tomllib.loads(dumps(scenario))).model):
        assert model.auction.actions == ("keep", "sell")
        assert model.kernel.tolist() == [[[0.25, 0.75], [0, 1]], [[0.5, 0.5], [1, 0]]]
        assert model.rewards.tolist() == [[[0, 0], [0, 1200.5]]]
        assert model.seller_rewards.tolist() == [[-3, 0], [0, 0]]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("stel,slack,sell,1", "line 4, column 'bidder'.*did you mean 'steel'"),
        ("steel,slak,sell,1", "line 4, column 'state'.*did you mean 'slack'"),
        ("steel,tight,sell,1", "line 4.*contradicts line 2"),
        ("steel,slack,sell,", "line 4.*not a number"),
        ("steel,slack,sell,0,5", "line 4: it has 5 cells"),
        ('steel,slack,sell,"0,5"', "line 4.*decimal mark"),
    ],
)
def test_bad_rows(tmp_path, row, message):
    with pytest.raises(InputError, match="values.csv, " + message):
        from_files(tmp_path, values=VALUES + row)


@pytest.mark.parametrize("cell", ["-inf", "-Inf", "-infinity", "−∞"])
def test_minus_infinity_is_read(tmp_path, cell):
    (tmp_path / "v.csv").write_text(f"state,action,value\ns,a,{cell}\ns,b,1.5", encoding="utf-8")
    axes = Axis("state", ["s"]), Axis("action", ["a", "b"]), Axis("bidder", ["seller"])
    assert LongTable(tmp_path / "v.csv").rewards(*axes, "seller").tolist() == [[-np.inf, 1.5]]


def test_both_spellings_of_an_accent_are_one_name(tmp_path):
    kernel = KERNEL.replace("tight", "étroit").replace("étroit", "e\u0301troit", 2)
    model = from_files(tmp_path, kernel, VALUES.replace("tight", "e\u0301troit")).model
    assert model.auction.states == ("slack", "étroit")
    assert model.rewards.tolist() == [[[0, 0], [0, 1200.5]]]


def test_a_missing_transition_row(tmp_path):
    with pytest.raises(InputError, match=r"kernel.csv, state 'slack', action 'sell'.* sum to 0,"):
        from_files(tmp_path, KERNEL.replace("slack,sell,tight,1\n", ""))


@pytest.mark.parametrize("kernel", [FOREST, tuple(FOREST), [csr_matrix(p) for p in FOREST]])
@pytest.mark.parametrize("rewards", [HARVEST, HARVEST.T[:, :, None].repeat(3, axis=2)])
def test_pymdptoolbox_layouts(kernel, rewards):
    market = {"transitions": kernel, "layout": "pymdptoolbox"}
    scenario = load({"market": market, "bidders": [{"name": "owner", "rewards": rewards}]})
    assert solve(scenario.model).welfare == pytest.approx(3.24)


def test_the_other_layout_is_suggested():
    with pytest.raises(InputError, match='layout = "pymdptoolbox"'):
        load({"market": {"transitions": FOREST}, "bidders": [{"name": "a", "rewards": HARVEST}]})


def test_npy_files_hold_numbers_only(tmp_path):
    file = tmp_path / "p.npy"
    document = {"market": {"transitions": file}, "bidders": [{"name": "a", "rewards": HARVEST}]}
    np.save(file, FOREST.swapaxes(0, 1))
    assert solve(load(document).model).welfare == pytest.approx(3.24)
    np.save(file, FOREST.astype(object))
    with pytest.raises(InputError, match="can't be read"):
        load(document)
