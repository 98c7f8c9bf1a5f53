import numpy as np
import pandas as pd
import pytest

from croton_models import InputError, memory
from croton_models.data import Examples, csv_body, csv_decimals, prepare, read, table

CLEAN = """\
length,colour,kind
1.5,red,cat
2.5,blue,dog
,red,cat
3.5,,dog
"""
Z = 1.5**0.5  # The lengths' distance from their mean, in deviations.
ENCODED = [[-Z, 0, 1], [0, 1, 0], [0, 0, 1], [Z, 0, 0]]


@pytest.fixture(autouse=True, params=["whole", "in pieces", "stacked"])
def pieces(request, monkeypatch):
    """As in a large file: blocks whose columns differ in type, and cells beyond the sample."""
    if request.param == "stacked":
        monkeypatch.setattr(csv_body, "FEWEST_COLUMNS_STACKED", 1)
    if request.param != "whole":
        monkeypatch.setattr(csv_body, "BYTES_A_BLOCK", 1)
        monkeypatch.setattr(csv_body, "FEWEST_ROWS_A_BLOCK", 2)
        monkeypatch.setattr(csv_decimals, "CELLS_SAMPLED", 1)
        monkeypatch.setattr(table, "CELLS_A_BLOCK", 1)


@pytest.fixture
def load(tmp_path):
    def save_and_prepare(text, target="kind", encoding="utf-8", header=None, **options):
        (tmp_path / "pets.csv").write_bytes(text.encode(encoding))
        splits = read(tmp_path / "pets.csv", target=target, header=header)
        return prepare(splits, hold_out={}, **options)

    return save_and_prepare


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", "\n\n,,\n"),
        "Pets; a survey,,\n\n" + CLEAN,
        CLEAN.replace("kind", "KIND").replace("1.5,red", "1.5,Red").replace("3.5,,dog", "3.5,,Dog"),
        CLEAN.replace("\n,", "\nN/A,").replace(",,", ",?,"),
        CLEAN.replace("3.5,,dog", "3.5,,d og"),
        CLEAN.replace("kind\n", "kind\n-,-,\n"),
        CLEAN + "length,colour,kind\n",
        CLEAN + "\n7.5,Summe,\n",
        CLEAN.replace("kind\n", "kind\n-,-,\n") + "7.5,,Total\n",
        f"\ufeff{CLEAN}\ufefflength,colour,kind\n",
        CLEAN + '\xa0,"", \n "length",colour\xa0,kind,\n',
        CLEAN.replace("\n", "\r").rstrip(),
        CLEAN.replace("\n", "\r\r\n"),
        CLEAN.replace("dog", "dog, ,"),
        CLEAN.replace("\n,", "\nnULL ,").replace("2.5", "2.5\xa0"),
        CLEAN.replace("2.5", '"2,5"').replace("blue", ' "blue\n"'),
        "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    ],
)
def test_files_as_users_save_them(load, text):
    data = load(text)
    np.testing.assert_allclose(data.train.inputs, ENCODED, atol=1e-6)
    assert data.target.labels == ("cat", "dog")
    assert data.train.targets.tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (CLEAN.replace("2.5", "2.5cm"), "row 3, column 'length': '2.5cm' is not a plain"),
        (CLEAN.replace("2.5", "inf"), "row 3, column 'length'"),
        (CLEAN.replace("2.5", '"2,500"'), "row 3, column 'length': '2,500' could be"),
        (CLEAN.replace("blue,", ""), "row 3: 2 cells"),
        (CLEAN.replace("blue", "blue,green"), "row 3: 4 cells"),
        (CLEAN.replace("blue", '"blue'), "row 3: a quote"),
        (CLEAN.replace("3.5", "1e400"), "row 5, column 'length': '1e400' is not a plain"),
        (CLEAN.replace("3.5", "True"), "row 5, column 'length': 'True' is not a plain"),
        (CLEAN.replace("1.5", '"1,5"').replace("3.5", "3.500"), "row 5, .*'3.500' could be"),
        (CLEAN.replace("1.5", "1.500").replace("3.5", '"3,5"'), "row 2, .*'1.500' could be"),
        ("a;b;kind\n1,500;2;x\n2,500;0.5;y\n", "row 2, column 'a': '1,500' could be"),
        ("a;kind\n950;x\n1.200;y\n", "row 3, column 'a': '1.200' could be"),
        (CLEAN.replace("3.5,,dog", "3.5,"), "row 5: 2 cells"),
        (CLEAN.replace("blue,dog", '"blue,dog"'), "row 3: 2 cells"),
        (CLEAN.replace("blue,dog", "blue,dog,NA,"), "row 3: 5 cells"),
        (CLEAN.replace("1.5,red", '1.5,"r\ned"').replace("blue", '"bl"ue'), "row 3: a quote"),
        (CLEAN.replace("2.5", "2\x005"), "not UTF-8"),
        ("length,kind\nlength,kind\n", "needs a row of column names, and rows of data"),
        ("length  kind\n1.5 cat\n2.5 dog\n", "has spaces between its cells"),
        (CLEAN.replace("colour", "Length"), "two columns are called"),
        (CLEAN.replace("kind", "sort"), "has no column 'kind'; its header has 'length'"),
        ("length,kind\n", "needs a row of column names, and rows of data"),
        ("", "needs a row of column names"),
    ],
)
def test_faults_name_the_file_and_the_row(load, text, cause):
    with pytest.raises(InputError, match=rf"pets\.csv.*{cause}"):
        load(text)


def test_signs_and_codes_are_not_taken_for_slips(load):
    assert len(load("test,kind\n-,-\n+,+\n").train) == 2
    assert load("length,kind\n1,AA\n2,Aa\n3,aa\n").target.labels == ("AA", "Aa", "aa")


@pytest.mark.parametrize(
    "cell",
    [
        *("01.02.2024", "1.2.24", "1. 2. 2024", "01.02.", "2024-02-01", "1/2/2024", "12:30"),
        *("555 1234", "+49 170 1234567", "030 123 456", "1.2.3", "1.234.5", "10.0.0.1", "1,2,3"),
    ],
)
def test_dates_versions_and_telephone_numbers_are_text(load, cell):
    data = load(f"a;kind\n{cell};{cell}\n{cell};{cell}\n{cell};x\n")
    assert data.features.feature_names == [f"a={cell}"]
    assert data.target.labels == (cell, "x")


@pytest.mark.parametrize(
    "cell",
    ["1,234.5", "1.234,5", "1.234.567", "1 234", "1'234", "12,34,567", "$.50", "5 €", "₹5", "(5%)"],
)
def test_formatted_numbers_are_not_taken_for_categories(load, cell):
    with pytest.raises(InputError, match=r"row 2, column 'a': .* is not a plain"):
        load(f"a;kind\n{cell};x\n{cell};y\n")


def test_a_slip_is_found_in_a_column_that_is_mostly_empty(load):
    lengths = {1: "1.5", 3: "2.5", 5: "2.5cm"}
    with pytest.raises(InputError, match=r"row 7, column 'a': '2\.5cm'"):
        load("a,kind\n" + "".join(f"{lengths.get(i, '')},{i % 2}\n" for i in range(2000)))


@pytest.mark.parametrize(
    ("text", "means"),
    [
        ("a;b\n3,;1\n1,5;2\n", {"a": 2.25, "b": 1.5}),
        ("a;b\n3,;1\n1,5\xa0;2\n", {"a": 2.25, "b": 1.5}),
        ("a;b\n1.200;1\n2.500;0.5\n", {"a": 1.85, "b": 0.75}),
        ("a, cm;b, kg\n1,5;2,5\n2,5;3,5\n", {"a, cm": 2, "b, kg": 3}),
        ("a\n1,5\n2,5\n5\n", {"a": 3}),
        (",a\n0,1.5\n1,2.5\n2,5\n", {"a": 3}),
        (",a,,c,d\nx,1,2,3,0\ny,3,4,5,2\n", {"a": 2, "column 3": 3, "c": 4, "d": 1}),
        ("a,b,\n1,2,3\n3,4,5\n", {"a": 2, "b": 3, "column 3": 4}),
        ("0,1,2\n1,0,3\n3,4,5\n", {"0": 2, "1": 2, "2": 4}),
        ("1990,2000,2010\n1,0,3\n3,4,5\n", {"1990": 2, "2000": 2, "2010": 4}),
        ("age,2020\n1,2\n3,4\n", {"age": 2, "2020": 3}),
    ],
)
def test_separator_header_and_decimal_mark_are_told_apart(load, text, means):
    columns = load(text, target=None, supervised=False).features.columns
    assert {column.name: column.mean for column in columns} == pytest.approx(means)


def test_a_category_is_found_with_either_decimal_mark(load, tmp_path):
    features = load("size;kind\n1,5;cat\nbig;dog\nsmall;dog\n").features
    (tmp_path / "new.csv").write_text("size;note\n1,5;x\n1.5;y\n")
    assert features.encode(read(tmp_path / "new.csv")["train"].inputs).tolist() == [[1, 0, 0]] * 2


@pytest.mark.parametrize(
    ("text", "row", "header", "first"),
    [
        ("1.5,2\n3,4\n5,6\n", 1, 0, "column 1"),
        ("1,2,3\n4,5,6\n7,8,9\n", 1, 0, "column 1"),
        ("3,4,5\n4,1,1\n2,5,3\n", 1, 0, "column 1"),
        ("0,1,2,0.5\n4,1,1,1\n2,5,3,1\n", 1, 0, "column 1"),
        ("1.5,red\n,blue\n2.5,pink\n", 1, 0, "column 1"),
        ("red,cat\nblue,dog\nred,dog\n", 1, 0, "column 1=blue"),
        ("a,,,b\n1,7,3,9\n2,5,4,1\n3,3,5,6\n", 2, 1, "a"),
        ("a,b,,,\n1,7,3,9,0\n2,5,4,1,0\n3,3,5,6,1\n", 2, 1, "a"),
        ("Spectra,\n400,450\n1,2\n3,4\n5,6\n", 2, 2, "400"),
    ],
)
def test_a_row_of_data_is_never_taken_for_names(load, text, row, header, first):
    with pytest.raises(InputError, match=f"row {row}: .* looks like data.*--header"):
        load(text, target=None, supervised=False)
    data = load(text, target=None, supervised=False, header=header)
    assert (len(data.train), data.features.feature_names[0]) == (3, first)
    assert len(data.features.columns) == text.splitlines()[-1].count(",") + 1


@pytest.mark.parametrize("rows", ["1 2 3", "1 -1 1 -1 1 1", "0 4 0 0 4", "1,5,9 1,2,8 1,7,7 3,1,1"])
def test_a_sum_by_chance_is_still_data(load, rows):
    header = "a,b,c" if "," in rows else "a"
    data = load("\n".join([header, *rows.split()]), target=None, supervised=False)
    assert len(data.train) == len(rows.split())


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("dose,response\n" + "".join(f"{2**n},{n % 3 + 1}\n" for n in range(11)), 11),
        ("name,dose\n" + "".join(f"n{n},{2**n}\n" for n in range(11)), 11),
        ("day,visits\n1,1\n2,1\n3,1\n4,3\n", 4),
        ("day,visits,mean\nMon,1,2\nTue,1,4\nWed,1,3\nSumme,3,3\n", 3),
        ("day,visits,sales\nMon,1,2\nTue,1,4\nWed,1,3\nYhteensä,3,9\n", 3),
    ],
)
def test_one_sum_makes_a_row_of_totals_only_under_a_label(text, rows, tmp_path):
    (tmp_path / "table.csv").write_text(text, "utf-8")
    assert len(read(tmp_path / "table.csv")["train"].inputs) == rows


@pytest.mark.parametrize("years", ["2019,2020", "1990,2000,2015", "2022,2021,2020"])
def test_years_are_names(load, years):
    rows = "".join(f"{land}{f',{n}.5' * (years.count(',') + 1)}\n" for n, land in enumerate("aba"))
    data = load(f"country,{years}\n{rows}", target="country")
    assert data.features.feature_names == years.split(",")


def test_without_a_header_a_last_column_may_be_mostly_empty(load):
    data = load("1,2,\n3,4,\n5,6,7\n8,9,\n", target=None, supervised=False, header=0)
    assert data.features.feature_names == ["column 1", "column 2", "column 3"]


@pytest.mark.parametrize("name", ["Pipe ID (mm)", "id_score", "days_since_id_check"])
def test_a_measure_that_mentions_an_id_is_a_feature(load, name):
    rows = "".join(f"{7 * n},{'cat' if n % 2 else 'dog'}\n" for n in range(30))
    assert load(f"{name},kind\n{rows}").features.feature_names == [name]


def test_a_header_that_is_given_may_lie_far_down_but_must_exist(load):
    data = load("setting;value\n" * 99 + CLEAN, header=100)
    np.testing.assert_allclose(data.train.inputs, ENCODED, atol=1e-6)
    with pytest.raises(InputError, match="no column names in row 9"):
        load(CLEAN, header=9)


def test_a_table_without_a_header_is_trained_on_and_predicted(cli, plants, tmp_path):
    (tmp_path / "bare.csv").write_text(plants.read_text().partition("\n")[2])
    train = "train logreg --data bare.csv --header 0 --epochs 1 --no-pictures --target"
    assert cli(train, "column 3").status == 0
    assert cli("predict runs/logreg bare.csv").refused("--header")
    assert len(cli("predict runs/logreg bare.csv --header 0").out.splitlines()) == 1 + 120


def test_a_marker_that_could_be_a_class_is_named(load, caplog):
    load(CLEAN + "1.5,red,NA\n")
    assert "row 6, column 'kind': 'NA' means no target" in caplog.text


def test_short_rows_need_more_memory_than_their_bytes_suggest(load, monkeypatch):
    monkeypatch.setattr(memory, "memory_limit", lambda: 20_000)
    assert len(load("a,kind\n" + f"0.{'1' * 95},x\n0.{'2' * 95},y\n" * 5).train) == 10
    with pytest.raises(InputError, match=r"reading .*pets\.csv would take"):
        load("a,kind\n" + "1,x\n2,y\n" * 125)


def test_labels_are_unified_across_the_splits_of_any_source(tmp_path, caplog):
    labels = {"y_train": ["sea lion", "sea lion", "seal"], "y_test": ["Sealion", "seal ", "seal"]}
    np.savez(tmp_path / "pets.npz", x_train=np.eye(3), x_test=np.eye(3), **labels)
    assert read(tmp_path / "pets.npz")["test"].targets.tolist() == ["sea lion", "seal", "seal"]
    assert "reading the label 'Sealion' as 'sea lion'" in caplog.text


def test_another_encoding_is_refused(load):
    with pytest.raises(InputError, match="not UTF-8"):
        load(CLEAN, encoding="utf-16")


def test_columns_can_be_ordinal_categorical_or_ignored(load):
    data = load(CLEAN, ordinal={"Colour": ["red", "blue"]}, ignore=["length"])
    assert np.sign(data.train.inputs).tolist() == [[-1], [1], [-1], [0]]
    names = load(CLEAN, categorical=["length"]).features.feature_names
    assert names == ["length=1.5", "length=2.5", "length=3.5", "colour=blue", "colour=red"]
    with pytest.raises(InputError, match="row 3, column 'colour': 'blue' is not one of"):
        load(CLEAN, ordinal={"colour": ["red"]})
    with pytest.raises(InputError, match="column 'Kind' is the target"):
        load(CLEAN, ignore=["Kind"])


def test_new_rows_are_encoded_by_column_name(load, tmp_path, caplog):
    features = load(CLEAN).features
    (tmp_path / "new.csv").write_text("COLOUR;note;Length\nBLUE;x;3,5\ngreen;y;2,5\n")
    encoded = features.encode(read(tmp_path / "new.csv")["train"].inputs)
    np.testing.assert_allclose(encoded, [[Z, 1, 0], [0, 0, 0]], atol=1e-6)
    assert "row 3, column 'COLOUR': 'green' did not occur in training" in caplog.text


def test_rows_without_a_target_are_set_aside(load, caplog):
    data = load(CLEAN + "9.5,red,\n")
    assert (len(data.train), len(data.all_training_inputs)) == (4, 5)
    assert "no target (first: 6)" in caplog.text


@pytest.mark.parametrize("name", ["ID", "pet_id", "PetId", "petID", "Pet ID", "Unnamed: 0"])
def test_columns_that_name_rows_are_left_out(load, name):
    rows = "".join(f"{i or 1},pet {i},{i},{i}.5,{i % 7},{'ab'[i % 2]}\n" for i in range(40))
    features = load(f"{name},name,paid,pipe_id,store_id,kind\n" + rows).features
    assert features.feature_names == ["paid", "pipe_id", "store_id"]


def test_rows_are_numbered_as_in_a_spreadsheet(tmp_path):
    text = 'Pets\n\nsize,kind\n1,5" cat\n2,"big,\n\n""old"" dog"\n,\nsize,kind\n3,cat\nsize,dink\n'
    (tmp_path / "pets.csv").write_text(text)
    pets = read(tmp_path / "pets.csv", target="kind")["train"]
    assert pets.names.tolist() == [4, 5, 8, 9]
    assert pets.targets.tolist() == ['5" cat', 'big,\n\n"old" dog', "cat", "dink"]


def test_codes_that_look_like_numbers_keep_their_spelling(load, tmp_path):
    text = "code,kind\n007,cat\n7,dog\n1.0,cat\n1,dog\n"
    names = load(text, categorical=["code"]).features.feature_names
    assert names == ["code=007", "code=1", "code=1.0", "code=7"]
    ranks = load(text, ordinal={"code": ["7", "1", "007", "1.0"]}).train.inputs
    assert ranks.ravel().argsort().tolist() == [1, 3, 0, 2]

    features = load("code,kind\n007,cat\n7,dog\nx,cat\nx,dog\n").features
    (tmp_path / "new.csv").write_text("code\n7\n007\n")
    encoded = features.encode(read(tmp_path / "new.csv")["train"].inputs)
    assert encoded.tolist() == [[0, 1, 0], [1, 0, 0]]


def test_true_and_false_are_words(load):
    data = load("tame,kind\nTrue,FALSE\nFalse,TRUE\n")
    assert data.features.feature_names == ["tame=false", "tame=true"]
    assert data.target.labels == ("FALSE", "TRUE")


def test_long_whole_numbers_are_distinct_ids_and_still_numbers(load):
    data = load(f"id,mass,kind\n{2**53},{2**70},cat\n{2**53 + 1},{3 * 2**70},dog\n")
    assert data.features.feature_names == ["mass"]
    np.testing.assert_allclose(data.train.inputs, [[-1], [1]])


@pytest.mark.parametrize("first", ["1,500", "0,500", "1"])
def test_decimal_commas_wherever_they_first_show(load, first):
    data = load(f"a;b;kind\n{first};1;cat\n2,500;2;dog\n4;3,500;dog\n", categorical=["b"])
    assert data.features.columns[0].mean == pytest.approx(
        (float(first.replace(",", ".")) + 6.5) / 3
    )
    assert data.features.feature_names == ["a", "b=1", "b=2", "b=3,500"]


def test_a_row_may_be_longer_than_the_csv_module_lets_a_cell_be(tmp_path):
    values = np.random.default_rng(0).normal(size=(2, 6000))
    header = ",".join(f"{'x' * 20};{n}" if n == 0 else f"{'x' * 20}{n}" for n in range(6000))
    np.savetxt(tmp_path / "wide.csv", values, delimiter=",", header=header, comments="")
    inputs = read(tmp_path / "wide.csv")["train"].inputs
    np.testing.assert_allclose(inputs.numbers(range(6000)).T, values, rtol=1e-12)


def test_a_data_frame_is_encoded_like_a_file():
    lengths = pd.array([15, 25, None, 35], "Int64")
    frame = pd.DataFrame({0: lengths, "colour": ["red", "blue", "red", None], "none": np.nan})
    data = prepare({"train": Examples(frame)}, supervised=False, hold_out={})
    np.testing.assert_allclose(data.train.inputs, ENCODED, atol=1e-6)
    with pytest.raises(InputError, match="row 1, column '0': inf is not a plain"):
        data.features.encode(pd.DataFrame({"colour": "red", "0": [1, np.inf]}))


def test_a_data_frames_categories_and_dates_are_not_numbers():
    days = pd.to_datetime(["2024-01-01", None, "2024-01-02"])
    frame = pd.DataFrame({"zone": pd.Categorical([1, 2, 1]), "day": days})
    data = prepare({"train": Examples(frame)}, supervised=False, hold_out={})
    assert data.train.inputs.tolist() == [[1, 0, 1, 0], [0, 1, 0, 0], [1, 0, 0, 1]]


def test_classes_that_would_merge_as_floats_are_refused(load):
    rows = "".join(f"{n},{2**53 + n % 3}\n" for n in range(9))
    with pytest.raises(InputError, match="too many digits"):
        load("length,kind\n" + rows)


def test_numbers_whose_squares_overflow_are_refused(load):
    with pytest.raises(InputError, match=r"up to 1.7e\+308 are too large"):
        load("length,kind\n1.7e308,cat\n1.6e308,dog\n")
