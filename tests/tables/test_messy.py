"""Files as people save them give the clean file's result."""

import csv
import io
from datetime import datetime

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

import evalkit as ek
from tests.tables.samples import saved

HEADER = "id,question,output,expected,cost_usd\n"
BODY = '007,"航班, 几点?",None,007,0.5\n010,"say ""hi""\nnow",NA,1.10,1.25\n'
CLEAN = HEADER + BODY
EXPECTED = [
    ("007", "航班, 几点?", "None", ["007"], 0.5),
    ("010", 'say "hi"\nnow', "NA", ["1.10"], 1.25),
]


def rows(traces):
    assert traces.width == 20
    return traces.select("sample_id", "input", "output", "expected", "cost_usd").rows()


def rewritten(**options):
    text = io.StringIO()
    csv.writer(text, **options).writerows(csv.reader(io.StringIO(CLEAN)))
    return text.getvalue()


MESSY = {
    "clean": CLEAN,
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "no final newline": CLEAN.rstrip(),
    "semicolons": rewritten(delimiter=";").replace("0.5", "0,5").replace("1.25", "1,250"),
    "tabs": rewritten(delimiter="\t"),
    "all quoted": rewritten(quoting=csv.QUOTE_ALL),
    "header case": " ID,Question ,OUTPUT,Expected Answer,Cost (USD)\n" + BODY,
    "Chinese header": "编号,问题,模型回答,参考答案,cost\n" + BODY,
    "blank rows": "\n" + HEADER + "\n  \n" + BODY + ",,,,\n,,\n\n",
    "title": "Results, May\n\n" + CLEAN,
    "padded title": "Results,,,,\nModel,gpt-4,,,\n" + CLEAN,
    "sep line": "sep=;\n" + rewritten(delimiter=";"),
    "repeated header": CLEAN.replace("\n010", f"\n{HEADER}010"),
    "spaces": HEADER.replace(",", ", ") + BODY.replace(',"', ', "').replace(",N", ", N"),
    "trailing separator": CLEAN.replace("5\n", "5,\n"),
}


@pytest.mark.parametrize("name", MESSY)
def test_messy_text_gives_the_clean_result(tmp_path, name):
    assert rows(ek.read_traces(saved(tmp_path, "a.csv", MESSY[name]))) == EXPECTED


def test_units_and_totals_are_left_out_aloud(tmp_path):
    path = saved(tmp_path, "a.csv", f"{HEADER},,,,$\n{BODY}Total,,,,1.75\n")
    with pytest.warns(ek.EvalkitWarning) as caught:
        assert rows(ek.read_traces(path)) == EXPECTED
    assert [str(warning.message).split(": ")[1] for warning in caught] == [
        "left out row 2, which holds units.",
        "left out row 6, which holds totals.",
    ]


@pytest.mark.parametrize("encoding", ["gbk", "utf-16", "utf-16-le"])
@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.json"])
def test_other_encodings_are_named_not_guessed(tmp_path, encoding, name):
    texts = {
        "a.csv": "output\n航班\n",
        "a.jsonl": '{"output": "航班"}',
        "a.json": '[{"output": "航班"}]',
    }
    path = saved(tmp_path, name, texts[name].encode(encoding))
    with pytest.raises(ek.ReadError, match="encoding="):
        ek.read_traces(path)
    assert ek.read_traces(path, encoding=encoding)["output"].to_list() == ["航班"]


@pytest.mark.parametrize(
    "outputs",
    [['"Hi" he said', '"Yes"', "plain"], ['"open', "between", 'a 5"'], ['5" disk', '"']],
)
def test_a_tsv_with_bare_quotes(tmp_path, outputs):
    text = "id\toutput\n" + "".join(f"{n}\t{output}\n" for n, output in enumerate(outputs))
    assert ek.read_traces(saved(tmp_path, "a.tsv", text))["output"].to_list() == outputs


def test_data_is_not_mistaken_for_a_header_or_a_total(tmp_path):
    path = saved(tmp_path, "a.csv", "ask,output\nquestion,answer\nsum,5\n")
    traces = ek.read_traces(path, columns={"input": "ask"})
    assert traces["input"].to_list() == ["question", "sum"]


def test_stray_quotes_in_a_csv_stay_in_the_text(tmp_path):
    path = saved(tmp_path, "a.csv", 'id,output\n1,a 5" disk\n2,"Hi" he said\n3,"a,b"\n')
    assert ek.read_traces(path)["output"].to_list() == ['a 5" disk', '"Hi" he said', "a,b"]


@given(
    st.lists(st.text(st.sampled_from('a中,;"\t\n |')), min_size=1, max_size=5),
    st.sampled_from(",;\t"),
)
def test_whatever_the_csv_module_writes_reads_back(tmp_path_factory, outputs, separator):
    if separator == "\t":  # with tabs and line breaks in a cell, it could pass for bare quotes
        outputs = [output.replace("\t", "") if "\n" in output else output for output in outputs]
    text = io.StringIO()
    table = [("id", "output"), *enumerate(outputs)]
    csv.writer(text, delimiter=separator).writerows(table)
    path = saved(tmp_path_factory.getbasetemp(), "written.csv", text.getvalue())
    assert ek.read_traces(path)["output"].fill_null("").to_list() == outputs


def test_users_columns_are_typed_without_damage(tmp_path):
    text = "output,zip,n,x,ok,mixed\na,007,1,0.5,TRUE,1\nb,12,,NaN,false,many\n"
    traces = ek.read_traces(saved(tmp_path, "a.csv", text))
    assert traces[:, 20:].rows() == [("007", 1, 0.5, True, "1"), ("12", None, None, False, "many")]


def test_json_as_python_writes_it(tmp_path):
    lines = ['{"output": "a\\ud83d", "cost_usd": NaN, "id": 7}', '{"output": {"x": 1}, "id": "b"}']
    clean = ek.read_traces([{"output": "a\ufffd", "id": 7}, {"output": '{"x":1}', "id": "b"}])
    for text in ("\ufeff" + "\r\n\r\n".join(lines), f"[{','.join(lines)}]"):
        assert_frame_equal(ek.read_traces(saved(tmp_path, "a.json", text)), clean)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, table in sheets.items():
        sheet = book.create_sheet(name)
        for row in table:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_reads_as_it_looks(tmp_path):
    table = [
        [None, "May results"],
        [],
        [None, "ID", "Output", "Expected", "Cost", "Started at"],
        [None, "007", "NA", 7, 1.2345678e-7, datetime(2025, 1, 2, 3, 4)],
        [],
        [None, 8, datetime(2024, 5, 20), 1.5, None, None],
    ]
    traces = ek.read_traces(workbook(tmp_path / "a.xlsx", notes=[["Read me"]], runs=table))
    assert rows(traces) == [
        ("007", None, "NA", ["7"], 1.2345678e-7),
        ("8", None, "2024-05-20", ["1.5"], None),
    ]
    assert traces["started_at"][0].isoformat() == "2025-01-02T03:04:00+00:00"


def test_two_sheets_of_data_need_a_choice(tmp_path):
    sheets = {name: [["id", "output"], [1, name]] for name in ("v1", "v2")}
    path = workbook(tmp_path / "a.xlsx", **sheets)
    with pytest.raises(ek.ReadError, match=r"sheets v1, v2.*sheet='v1'"):
        ek.read_traces(path)
    assert ek.read_traces(path, sheet="v2")["output"].to_list() == ["v2"]
