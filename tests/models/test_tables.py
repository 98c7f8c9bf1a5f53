import numpy as np
import pytest

from croton_models import InputError
from croton_models.data import prepare, read

CLEAN = """\
length,colour,kind
1.5,red,cat
2.5,blue,dog
,red,cat
3.5,,dog
"""
Z = 1.5**0.5  # The lengths' distance from their mean, in deviations.
ENCODED = [[-Z, 0, 1], [0, 1, 0], [0, 0, 1], [Z, 0, 0]]


@pytest.fixture
def load(tmp_path):
    def save_and_prepare(text, target="kind", encoding="utf-8", **options):
        (tmp_path / "pets.csv").write_bytes(text.encode(encoding))
        return prepare(read(tmp_path / "pets.csv", target=target), hold_out={}, **options)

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


def test_columns_that_name_rows_are_left_out(load):
    rows = "".join(f"{i},pet {i},{i % 7},{'cat' if i < 20 else 'dog'}\n" for i in range(40))
    assert load("ID,name,age,kind\n" + rows).features.feature_names == ["age"]
