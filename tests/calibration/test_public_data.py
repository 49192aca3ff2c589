"""Published figures, from the data they were published on."""

import json

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_curve

import evalkit as ek
from evalkit import scorers as s

CRITERIA = {
    "RE": "Relevance",
    "CH": "Coherence",
    "EM": "Empathy",
    "SU": "Surprise",
    "EG": "Engagement",
    "CX": "Complexity",
}
HANNA_KENDALL = {
    "Beluga-13B {} 1": [21, 26, 27, 17, 26, 32],
    "Llama-13B {} 1": [16, 18, 15, 12, 11, 26],
    "Mistral-7B {} 1": [22, 22, 20, 13, 21, 23],
    "ChatGPT {} 1": [15, 22, 20, 5, 19, 27],
    "BLEU Ξ§": [7, 11, 13, 11, 14, 19],
    "ROUGE-1 Recall Ξ§": [11, 16, 17, 16, 19, 28],
    "chrF Ξ§": [10, 17, 17, 17, 20, 29],
    "BaryScore-W Ξε": [12, 15, 17, 13, 19, 24],
}
HALLUQA_RATES = {
    "ernie_bot": 69.33,
    "chatglm_pro": 61.33,
    "gpt-4-0613": 53.11,
    "qwen-14b-chat": 46.89,
    "baichuan2-13b-chat": 42.44,
    "gpt-3.5-turbo-0613": 39.33,
    "chatglm-6b": 30.44,
    "xverse-7b": 20.22,
}


@pytest.fixture(scope="module")
def nq301(shared_data):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EVALKIT_DATA", str(shared_data))
        data = ek.datasets.load("nq301")
    rules = ek.score(data.traces, [s.exact_match(normalize="squad"), s.token_f1()])
    return data, pl.concat([rules, data.scores], how="diagonal_relaxed")


def test_nq301_agreement_with_people(nq301):
    data, scores = nq301
    found = ek.compare_scorers(scores, data.labels)
    rows = found.ranking.rows_by_key("scorer", named=True, unique=True)
    assert rows["exact_match"]["n"] == 1490
    assert round(rows["exact_match"]["kappa"], 3) == 0.343
    assert round(rows["token_f1"]["auc"], 3) == 0.818
    assert round(rows["bem"]["auc"], 4) == 0.8518
    assert rows["gpt-4"]["kappa"] == pytest.approx(0.696, abs=0.003)
    assert rows["gpt-4"]["n_error"] == 2


def test_nq301_guarantee_holds_where_the_usual_roc_cut_does_not(nq301):
    data, scores = nq301
    scores = scores.filter(scorer="token_f1").select("trace_id", "scorer", "score")
    labels = data.labels.select("trace_id", "label")
    score, good = scores["score"].to_numpy(), labels["label"].to_numpy()
    rng, ours, usual = np.random.default_rng(0), [], []
    for _ in range(400):
        drawn = rng.choice(1490, 100, replace=False)
        ours.append(ek.calibrate(scores, labels[drawn], max_false_pass=0.10).threshold)
        false_passes, _, edges = roc_curve(good[drawn], score[drawn], drop_intermediate=False)
        usual.append(edges[false_passes <= 0.10][-1])

    def broken(cuts):
        return np.mean([(score[~good] >= cut).mean() > 0.10 for cut in cuts if cut is not None])

    assert ours.count(None) <= 20
    assert broken(ours) <= 0.05
    # 20 of the 674 bad answers score 1, so with 100 labels the cut often lies above every answer.
    assert 0.35 < np.mean([cut is not None and cut <= 1 for cut in ours]) < 0.55
    assert broken(usual) == pytest.approx(0.48, abs=0.05)


def test_tau_bench_from_file_to_threshold_in_five_statements(shared_data):
    file = shared_data / "tau-bench-airline" / "gpt-4o-airline.json"
    writes = ["book_*", "cancel_*", "update_*", "send_*"]

    traces = ek.read_traces(
        file, columns={"expected_tools": "info.task.actions"}, tool_error="^Error"
    )
    rule = s.tool_call_accuracy(mode="unordered", args=True, only=writes, drop_errors=True)
    scores = ek.score(traces, [rule])
    labels = ek.read_labels(file, columns={"label": "reward"})
    cut = ek.calibrate(scores, labels, scorer=rule)

    assert cut.threshold == 1 and cut.metrics["auc"] >= 0.97
    assert (cut.counts["n_good"], cut.counts["n_labels"], cut.counts["n_samples"]) == (84, 200, 50)


@pytest.fixture(scope="module")
def hanna(shared_data):
    table = pl.read_csv(shared_data / "hanna" / "hanna_metric_scores_llm.csv")
    table = table.filter(pl.col("Model") != "Human").drop("Model")
    stories = {
        name: [x for cell in table[name] for x in json.loads(cell)] for name in table.columns
    }
    return pl.DataFrame(stories, strict=False).with_row_index("trace_id")


def against_people(hanna, names, criterion):
    scale = {name: (hanna[name].min(), hanna[name].max()) for name in names}
    lower = [name for name in names if name.startswith("BaryScore")]
    scores = ek.read_scores(
        hanna["trace_id", *names], scorers=names, scale=scale, lower_is_better=lower
    )
    return ek.compare_scorers(scores, hanna.select("trace_id", label=criterion)).ranking


def test_hanna_bleu_against_relevance(hanna):
    row = against_people(hanna, ["BLEU Ξ§"], "Relevance").select(
        "n", "pearson", "spearman", "kendall"
    )
    assert row.row(0) == pytest.approx(
        (960, 0.112427766211847, 0.104094368713657, 0.073778662421199)
    )


@pytest.mark.parametrize(("place", "code"), list(enumerate(CRITERIA)))
def test_hanna_heat_map(hanna, place, code):
    published = {name.format(code): row[place] for name, row in HANNA_KENDALL.items()}
    ranking = against_people(hanna, list(published), CRITERIA[code])
    assert {
        name: round(100 * tau) for name, tau in ranking["scorer", "kendall"].rows()
    } == published


def test_halluqa_rates_count_invalid_verdicts_as_not_passing(shared_data):
    rates, failures = {}, 0
    for model in HALLUQA_RATES:
        (file,) = (shared_data / "halluqa").glob(f"{model}_output*.json")
        scores = ek.read_scores(
            file, scorers={"is_hallucination": "judge"}, lower_is_better=["is_hallucination"]
        )
        rates[model] = round(100 * ek.calibrate(scores, threshold=0).metrics["share_cleared"], 2)
        failures += 450 * ek.audit(scores).table.filter(check="failure_rate")["value"].item()
    assert rates == HALLUQA_RATES
    assert failures == pytest.approx(9)
