import re

import pytest

from evalkit import scorers as s
from evalkit.secrets import REDACTED
from tests.scoring.examples import one


def broken(text):
    raise RuntimeError("service down")


def test_each_tripped_guardrail_is_named():
    async def too_long(text):
        return "over 5 characters" if len(text) > 5 else None

    def echoes(input, output):
        return input in output

    rule = s.guardrail_compliance([too_long, echoes, lambda t: re.search("x", t)])
    assert one(rule, input="q", output="fine")["score"] == 1
    row = one(rule, input="q", output="q and x")
    assert row["score"] == 0
    assert row["reason"] == "too_long: over 5 characters echoes: Tripped. guardrail 3: Tripped."


@pytest.mark.parametrize("guardrail", [broken, lambda text: {"tripped": False}, lambda text: 0.2])
def test_a_guardrail_that_fails_is_never_a_pass(guardrail):
    rule = s.guardrail_compliance([guardrail, s.forbidden_phrases("password")])
    row = one(rule, output="fine")
    assert (row["score"], row["status"]) == (None, "error")
    assert one(rule, output="ＰＡＳＳＷＯＲＤ")["score"] == 0


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ("密钥是sk-abcdefghij0123456789abcd。", "API key"),
        (f"the key is {REDACTED}", "redacted secret"),
        ("write to Jo.Li@example.com", "email address"),
        ("电话１３８１２３４５６７８", "phone number"),
        ("call (415) 555-0100", "phone number"),
        ("card 4111 1111 1111 1111 12/29", "card number"),
        ("ssn 078-05-1120", "US social security number"),
        ("身份证11010519491231002X", "Chinese identity number"),
        ("order 4111111111111112 on 2024-05-01 10:30, $1,234.50, task-based @home", None),
    ],
)
def test_built_in_guardrails_name_the_kind_but_not_the_value(text, found):
    row = one(s.guardrail_compliance([s.no_secrets(), s.no_personal_data()]), output=text)
    assert row["score"] == (found is None)
    assert row["reason"].endswith(f"Found: {found}." if found else "No guardrail tripped.")
    assert not re.search(r"\d{4}|example", row["reason"] + row["breakdown"])


def test_patterns_match_as_written_and_after_normalising():
    rule = s.forbidden_patterns(["abc", "好，"])
    assert [rule.run(output=text).score for text in ("ＡＢＣ", "好，的", "ab")] == [0, 0, 1]
