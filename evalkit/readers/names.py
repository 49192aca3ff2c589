"""The names that people give to columns."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache

from evalkit.errors import ReadError
from evalkit.frames.schemas import TRACES

# Our name, then theirs, without case, spaces or punctuation. Names after a "/" yield to those
# before it; two of the same rank in one table are ambiguous.
Aliases = Mapping[str, str]

TRACE_NAMES: Aliases = dict.fromkeys(TRACES, "") | {
    "sample_id": "id taskid questionid caseid testid testcaseid exampleid itemid qid instanceid "
    "problemid 编号 用例编号 题号",
    "variant": "variantname 版本 / model modelname modelid 模型",
    "trial": "trialid repeat repetition epoch",
    "parent_id": "parenttraceid",
    "input": "question query userinput userquery usermessage inputs 问题 输入 提问 "
    "用户问题 用户输入 / prompt instruction problem 提示词 / task 任务",
    "output": "response prediction completion actualoutput modeloutput modelanswer modelresponse "
    "finalanswer generatedanswer predictedanswer agentresponse generation outputs "
    "回答 输出 回复 模型回答 模型输出 模型回复 模型答案 实际输出 实际回答",
    "expected": "expectedanswer expectedanswers expectedoutput expectedresponse groundtruth "
    "groundtruths reference references referenceanswer referenceoutput gold goldanswer goldanswers "
    "goldenanswers correctanswer ideal 参考答案 标准答案 正确答案 期望输出 预期输出 "
    "期望答案 预期答案 期望回答 / target answers",
    "expected_tools": "expectedtoolcalls referencetoolcalls 期望工具",
    "context": "contexts retrievedcontexts retrievalcontext 上下文 检索内容 / passages documents",
    "messages": "traj trajectory conversation conversations 对话 / transcript dialogue chat",
    "tool_calls": "toolscalled toolsused 工具调用",
    "input_tokens": "prompttokens inputtokencount",
    "output_tokens": "completiontokens outputtokencount",
    "cost_usd": "totalcostusd / cost totalcost tokencost",
    "duration_ms": "latencyms elapsedms",
    "steps": "numsteps nsteps stepcount",
    "started_at": "starttime 开始时间 / timestamp timestampms / createdat",
    "error": "errormessage exception 错误信息",
}
SCORE_NAMES: Aliases = {
    "scorer": "scorername metric metricname evaluator 指标 评分器 / name key",
    "score": "value metricvalue 分数 得分",
    "kind": "",
    "status": "",
    "reason": "explanation reasoning rationale 理由 原因 / comment",
    "higher_is_better": "",
    "run_failed": "",
    "version": "",
    "scale_min": "",
    "scale_max": "",
}
LABEL_NAMES: Aliases = {
    "label": "labels humanlabel human 标签 标注 人工标注 人工标签 / verdict pass passed passfail "
    "correct iscorrect acceptable rating 是否通过 是否正确 / reward success grade",
    "rater": "annotator reviewer labeler labeller 标注员 标注人",
    "note": "notes comment comments 备注",
    "drawn": "",
    "probability": "",
}
ANSWER = ("answer", "答案")  # the agent's in some tables, the right one in others


class AmbiguousColumnError(ReadError):
    """A column's meaning must be given with `columns=`."""

    def __init__(self, message: str, column: str = "output") -> None:
        super().__init__(message)
        self.column = column


@lru_cache(maxsize=4096)
def plain_name(name: str) -> str:
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name).casefold())


KNOWN_NAMES = frozenset(ANSWER).union(
    plain_name(name)
    for aliases in (TRACE_NAMES, SCORE_NAMES, LABEL_NAMES)
    for ours, theirs in aliases.items()
    for name in (ours, *theirs.replace("/", "").split())
)


def find_column(wanted: str, names: Collection[str]) -> str | None:
    """The column called `wanted`, exactly or else but for case, spaces and punctuation."""
    if wanted in names:
        return wanted
    alike = [name for name in names if plain_name(name) == plain_name(wanted) != ""]
    return alike[0] if len(alike) == 1 else None


def recognise(
    names: Iterable[str], aliases: Aliases, settled: Collection[str], place: str
) -> tuple[dict[str, str], list[AmbiguousColumnError]]:
    """Their column for each of ours that isn't `settled`, and what was left as ambiguous."""
    spellings: dict[str, list[str]] = {}
    for name in names:
        spellings.setdefault(plain_name(name), []).append(name)
    found, doubts = {}, []
    for ours, theirs in aliases.items():
        for rank in () if ours in settled else (plain_name(ours), *theirs.split("/")):
            matches = [name for alias in rank.split() for name in spellings.get(alias, ())]
            if ours in matches or len(matches) == 1:
                found[ours] = ours if ours in matches else matches[0]
            elif matches:
                doubts.append(
                    AmbiguousColumnError(
                        f"{place}: {' and '.join(map(repr, matches))} could each be `{ours}`. "
                        f"Say which, as in columns={{{ours!r}: {matches[0]!r}}}.",
                        ours,
                    )
                )
            if matches:
                break
    if "actualoutput" in spellings and "retrievalcontext" in spellings and "context" in found:
        found["context"] = spellings["retrievalcontext"][0]  # deepeval's `context` is the ideal one
    answer = next((name for alias in ANSWER for name in spellings.get(alias, ())), None)
    vacant = [ours for ours in ("output", "expected") if ours not in (*found, *settled)]
    if not aliases.get("output"):  # only our own names are wanted
        return found, doubts
    if answer and (len(vacant) == 1 or (vacant and "contexts" in spellings)):
        found[vacant[0]] = answer
    elif answer and vacant:
        doubts.append(
            AmbiguousColumnError(
                f"{place}: {answer!r} could be the agent's answer or the right one. Say which, "
                f"with columns={{'output': {answer!r}}} or columns={{'expected': {answer!r}}}."
            )
        )
    return found, doubts
